//! Tensors, derivatives and the compiler behind `tritonia`. Not public API.

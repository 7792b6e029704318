//! The labels of structures, in training and in predictions.

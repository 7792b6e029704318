//! What a trained model knows of its inputs.

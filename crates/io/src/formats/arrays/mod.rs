//! Binary arrays: NumPy's files, IDX and safetensors.

pub mod binary;
pub(super) mod idx;
pub mod npy;
pub(super) mod npz;
pub mod tensor_file;
pub mod version;

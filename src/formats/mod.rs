//! Files of models and of data.

mod array;
mod athena;
pub(crate) mod binary;
mod chgcar;
mod cube;
pub(crate) mod data_file;
mod description;
pub(crate) mod elements;
mod foreign;
mod frame;
mod grid;
mod idx;
mod limits;
mod load;
pub(crate) mod model_file;
pub(crate) mod npy;
mod npz;
mod onnx;
mod options;
pub(crate) mod pipes;
mod resample;
mod save;
mod table;
pub(crate) mod tensor_file;
mod text;
pub(crate) mod version;
mod weights;
pub(crate) mod xyz;

pub use array::{read_array, write_array};
pub use athena::load_athena_with_state;
pub use description::{Description, describe_data};
pub use frame::Frame;
pub use grid::{Grid, read_grid};
#[cfg(feature = "cli")]
pub(crate) use load::{Contents, model_or_data};
pub use options::{Column, ReadOptions};
pub(crate) use save::names_onnx;
pub use table::Table;
pub use weights::load_weights;
pub use xyz::{read_xyz, write_xyz};

//! Files of models and of data.

mod array;
pub(crate) mod binary;
mod chgcar;
mod cube;
pub(crate) mod data_file;
mod description;
mod elements;
mod frame;
mod grid;
mod idx;
pub(crate) mod npy;
mod npz;
mod options;
mod resample;
mod table;
mod text;
mod xyz;

pub use array::{read_array, write_array};
pub use description::{Description, describe_data};
pub use frame::Frame;
pub use grid::{Grid, read_grid};
pub use options::{Column, ReadOptions};
pub use table::Table;
pub use xyz::read_xyz;

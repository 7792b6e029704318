//! A reader for each format, and what tells the formats apart.

mod array;
pub mod binary;
mod chgcar;
mod cube;
pub mod data_file;
mod description;
pub mod elements;
pub mod foreign;
mod frame;
mod grid;
mod idx;
pub mod npy;
mod npz;
mod options;
pub mod pipes;
pub mod resample;
mod table;
pub mod tensor_file;
pub mod text;
pub mod version;
pub mod xyz;

pub use array::{read_array, write_array};
pub use description::{Description, describe_data};
pub use frame::Frame;
pub use grid::{Grid, read_grid};
pub use options::{Column, ReadOptions};
pub use table::Table;
pub use xyz::{read_xyz, write_xyz};

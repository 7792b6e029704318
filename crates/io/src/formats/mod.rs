//! A folder of readers for each kind of data. `data_file` tells a file's format and picks its reader.

mod arrays;
mod atoms;
pub mod column_names;
pub mod data_file;
pub mod foreign;
mod grids;
pub mod meshes;
mod options;
mod table;
pub mod text;
pub mod variables;

pub use arrays::{binary, npy, tensor_file, version};
pub use atoms::frame::Frame;
pub use atoms::xyz::{read_xyz, write_xyz};
pub use atoms::{elements, xyz};
pub use data_file::{
    Description, describe_data, read_array, read_grid, write_array, write_columns,
};
pub use grids::grid::Grid;
pub use options::{Column, ReadOptions};
pub use table::Table;

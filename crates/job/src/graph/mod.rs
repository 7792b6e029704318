//! Data whose samples are graphs.

mod arrays;
mod settings;

pub use arrays::{GraphArrays, with_sizes};
pub use settings::{GraphSettings, Rows};

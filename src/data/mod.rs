//! Data sets: samples in memory, in mapped files or in a file each, and ways to split them.

mod arrays;
mod dataset;
mod loader;
mod mapped;
mod ragged;
mod source;
mod split;

pub use arrays::Arrays;
pub(crate) use dataset::check_samples;
pub use dataset::{Batch, Dataset, Subset};
pub use loader::Loader;
pub use source::Source;
pub use split::{split, split_by_group};

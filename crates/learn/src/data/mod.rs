//! Data sets: samples in memory, in mapped files or in a file each, and ways to split them.

mod arrays;
mod dataset;
mod loader;
mod mapped;
mod ragged;
mod source;
mod split;
mod subset;

pub use arrays::Arrays;
pub use dataset::check_samples;
pub use dataset::{Batch, Dataset};
pub use loader::Loader;
pub use loader::matches;
pub use source::Source;
pub use split::{split, split_by_group};
pub use subset::Subset;

/// Gives equal keys equal numbers, from 0 in the order of first appearance.
fn numbered<K: Ord>(keys: impl IntoIterator<Item = K>) -> Vec<usize> {
    let mut numbers = std::collections::BTreeMap::new();
    let number = |key| {
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    };
    keys.into_iter().map(number).collect()
}

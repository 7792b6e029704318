//! Data whose samples are graphs.

mod arrays;
mod joined;
mod settings;

pub use arrays::{GraphArrays, with_sizes};
pub use joined::separated;
pub use settings::{GraphSettings, Rows};

//! Atomic structures: frames, the elements, and XYZ files.

pub mod elements;
pub(super) mod frame;
pub mod xyz;

//! Plans.

use crate::Error;

pub(crate) fn index_error(index: i64, length: usize) -> Error {
    Error::new(format_args!("index {index} is out of range for an axis of length {length}"))
}

//! Kernels that move or pool elements: padding, pooling, strided copies, gather and scatter.
//!
//! Memory bounds them all, so they work by rows and keep index arithmetic out of inner loops.

mod average;
mod average_axis;
mod average_pairs;
mod blocks;
mod carry;
mod gather;
mod max;
mod max_rows;
mod pad;
mod place;
mod row_sums;
mod scatter;
mod spans;
mod window_sums;

pub use average::{average_pool, average_pool_adjoint};
pub use carry::carry_bytes;
pub use gather::{Indexing, gather};
pub use max::max_pool;
pub use pad::{pad, pad_adjoint};
pub use place::{Piece, place};
pub use row_sums::RowSums;
pub use scatter::scatter;

/// The bytes that a task should move to be worth handing to another thread.
const TASK_BYTES: usize = 128 << 10;

/// How many items of `len` elements make a task.
fn items_per_task<T>(len: usize) -> usize {
    (TASK_BYTES / (len * size_of::<T>()).max(1)).max(1)
}

/// Builds `$kernel` with `$T` as the unsigned integer of an element's size.
macro_rules! for_bits {
    ($element:expr, |$T:ident| $kernel:expr) => {
        $crate::windows::for_types!($element, $T, $kernel, F32 => u32, F64 | I64 => u64, Bool => u8)
    };
}

/// Builds `$kernel` with `$T` as the float type of an element.
macro_rules! for_floats {
    ($element:expr, |$T:ident| $kernel:expr) => {
        $crate::windows::for_types!($element, $T, $kernel, F32 => f32, F64 => f64)
    };
}

macro_rules! for_types {
    ($element:expr, $T:ident, $kernel:expr, $($($name:ident)|+ => $type:ty),+) => {
        match $element {
            $($($crate::ElementType::$name)|+ => {
                type $T = $type;
                $kernel
            })+
            #[allow(unreachable_patterns)]
            other => panic!("this kernel does not take {other:?}"),
        }
    };
}

pub(crate) use {for_bits, for_floats, for_types};

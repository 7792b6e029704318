//! Element types.

use std::fmt;
use std::str::FromStr;

use tritonia_ops::ElementType;

use crate::{Error, bail};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// Single precision.
    F32,
    /// Double precision.
    F64,
    /// Indices, labels and counts.
    I64,
    /// Masks.
    Bool,
}

impl DType {
    /// Whether this is a floating-point type, and so can be differentiated.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Bytes per element.
    #[inline]
    pub fn size(self) -> usize {
        self.element_type().size()
    }

    #[doc(hidden)]
    #[inline]
    pub fn element_type(self) -> ElementType {
        match self {
            Self::F32 => ElementType::F32,
            Self::F64 => ElementType::F64,
            Self::I64 => ElementType::I64,
            Self::Bool => ElementType::Bool,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::I64 => "i64",
            Self::Bool => "bool",
        })
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Ok(match name {
            "f32" => Self::F32,
            "f64" => Self::F64,
            "i64" => Self::I64,
            "bool" => Self::Bool,
            _ => bail!("unknown type `{name}`: the types are f32, f64, i64 and bool"),
        })
    }
}

/// A Rust type that tensors hold: `f32`, `f64`, `i64` or `bool`.
pub trait Element: sealed::Plain + Copy + fmt::Debug + PartialEq + Send + Sync {
    /// The matching tensor type.
    const DTYPE: DType;
}

pub(crate) mod sealed {
    pub trait Plain: Sized {
        fn bytes(values: &[Self]) -> &[u8];
        fn values(bytes: &[u8]) -> &[Self];
    }
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),*) => {$(
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Plain for $rust {
            fn bytes(values: &[Self]) -> &[u8] {
                bytemuck::cast_slice(values)
            }

            fn values(bytes: &[u8]) -> &[Self] {
                bytemuck::checked::cast_slice(bytes)
            }
        }
    )*};
}

elements!(f32 => F32, f64 => F64, i64 => I64, bool => Bool);

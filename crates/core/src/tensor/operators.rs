//! Arithmetic and logical operators.

use std::ops;

use crate::graph::{Binary, Op, Unary};
use crate::scalar;
use crate::scalar::Scalar;
use crate::trace::{apply_all, lift, operation, require};
use crate::{DType, Dim, Tensor};

/// What can stand beside a tensor in an operation: a tensor, or a number, which takes its type.
pub trait Operand: sealed::IntoTensor {}

mod sealed {
    use crate::{DType, Tensor};

    pub trait IntoTensor {
        fn beside(self, dtype: DType) -> Tensor;

        /// The value, if this is a plain number.
        fn number(&self) -> Option<f64> {
            None
        }
    }
}

pub(crate) use sealed::IntoTensor;

impl<T: IntoTensor> Operand for T {}

impl IntoTensor for Tensor {
    fn beside(self, _: DType) -> Tensor {
        self
    }
}

impl IntoTensor for &Tensor {
    fn beside(self, _: DType) -> Tensor {
        self.clone()
    }
}

impl IntoTensor for f64 {
    #[track_caller]
    fn beside(self, dtype: DType) -> Tensor {
        require!(dtype.is_float() || self.fract() == 0.0, "{self} is not an {dtype}: use `cast`");
        Tensor::literal(scalar::cast(Scalar::F64(self), dtype))
    }

    fn number(&self) -> Option<f64> {
        Some(*self)
    }
}

macro_rules! integer_operands {
    ($($integer:ty),*) => {$(
        impl IntoTensor for $integer {
            fn beside(self, dtype: DType) -> Tensor {
                Tensor::literal(scalar::cast(Scalar::I64(self.into()), dtype))
            }

            fn number(&self) -> Option<f64> {
                Some(*self as f64)
            }
        }
    )*};
}

integer_operands!(i32, i64);

impl IntoTensor for Dim {
    fn beside(self, dtype: DType) -> Tensor {
        Tensor::from_dim(self, dtype)
    }
}

impl IntoTensor for &Dim {
    fn beside(self, dtype: DType) -> Tensor {
        Tensor::from_dim(self, dtype)
    }
}

/// Applies an elementwise `op` to operands that are first broadcast to one shape.
#[track_caller]
pub(super) fn broadcasting<const N: usize>(
    name: &'static str,
    op: Op,
    operands: [&Tensor; N],
) -> Tensor {
    operation(name, || {
        let operands = operands.map(lift);
        let shape = Tensor::joint_shape(operands.iter().map(|operand| &operand.ty.shape));
        apply_all(op, &operands.map(|operand| operand.expanded(&shape))).swap_remove(0)
    })
}

macro_rules! binary_operators {
    ($($operator:ident $method:ident $sign:literal $op:ident $assign:ident $assign_method:ident;)*) => {$(
        impl<T: Operand> ops::$operator<T> for &Tensor {
            type Output = Tensor;

            #[track_caller]
            fn $method(self, other: T) -> Tensor {
                broadcasting($sign, Op::Binary(Binary::$op), [self, &other.beside(self.dtype())])
            }
        }

        impl<T: Operand> ops::$operator<T> for Tensor {
            type Output = Tensor;

            #[track_caller]
            fn $method(self, other: T) -> Tensor {
                (&self).$method(other)
            }
        }

        impl<T: Operand> ops::$assign<T> for Tensor {
            #[track_caller]
            fn $assign_method(&mut self, other: T) {
                *self = ops::$operator::$method(&*self, other);
            }
        }

        impl ops::$operator<&Tensor> for f64 {
            type Output = Tensor;

            #[track_caller]
            fn $method(self, tensor: &Tensor) -> Tensor {
                self.beside(tensor.dtype()).$method(tensor)
            }
        }

        impl ops::$operator<Tensor> for f64 {
            type Output = Tensor;

            #[track_caller]
            fn $method(self, tensor: Tensor) -> Tensor {
                self.$method(&tensor)
            }
        }
    )*};
}

binary_operators! {
    Add add "`+`" Add AddAssign add_assign;
    Sub sub "`-`" Sub SubAssign sub_assign;
    Mul mul "`*`" Mul MulAssign mul_assign;
    Div div "`/`" Div DivAssign div_assign;
}

macro_rules! logical_operators {
    ($($operator:ident $method:ident $sign:literal $op:ident;)*) => {$(
        impl<T: Operand> ops::$operator<T> for &Tensor {
            type Output = Tensor;

            #[track_caller]
            fn $method(self, other: T) -> Tensor {
                require!(self.dtype() == DType::Bool, "{} needs bool, not {}", $sign, self.ty);
                broadcasting($sign, Op::Binary(Binary::$op), [self, &other.beside(DType::Bool)])
            }
        }

        impl<T: Operand> ops::$operator<T> for Tensor {
            type Output = Tensor;

            #[track_caller]
            fn $method(self, other: T) -> Tensor {
                (&self).$method(other)
            }
        }
    )*};
}

logical_operators! {
    BitAnd bitand "`&`" Min;
    BitOr bitor "`|`" Max;
}

macro_rules! unary_operators {
    ($($operator:ident $method:ident $sign:literal;)*) => {$(
        impl ops::$operator for &Tensor {
            type Output = Tensor;

            #[track_caller]
            fn $method(self) -> Tensor {
                self.unary($sign, Unary::$operator)
            }
        }

        impl ops::$operator for Tensor {
            type Output = Tensor;

            #[track_caller]
            fn $method(self) -> Tensor {
                (&self).$method()
            }
        }
    )*};
}

unary_operators! {
    Neg neg "`-`";
    Not not "`!`";
}

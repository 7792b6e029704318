//! The operators and functions of expressions.

use std::fmt;

use tritonia_core::Tensor;

/// A function of each point's values.
#[derive(Clone, Copy)]
pub(in crate::pde) struct Function {
    pub(super) name: &'static str,
    pub(super) arguments: usize,
    pub(super) apply: fn(&[Tensor]) -> Tensor,
}

macro_rules! functions {
    ($($name:literal ($($argument:ident),+) => $body:expr;)*) => {
        &[$(Function {
            name: $name,
            arguments: [$(stringify!($argument)),+].len(),
            apply: |arguments| {
                let [$($argument),+] = arguments else { unreachable!("the parser counts them") };
                $body
            },
        }),*]
    };
}

/// A comparison is 1 where it holds, and 0 elsewhere.
const OPERATORS: &[Function] = functions! {
    "-"(a) => -a;
    "*"(a, b) => a * b;
    "/"(a, b) => a / b;
    "^"(a, b) => a.pow(b);
    "<"(a, b) => a.less(b).cast(a.dtype());
    "<="(a, b) => a.less_equal(b).cast(a.dtype());
    ">"(a, b) => a.greater(b).cast(a.dtype());
    ">="(a, b) => a.greater_equal(b).cast(a.dtype());
    "modulus"(square) => square.sqrt();
    "and"(a, b) => (a.not_equal(0) & b.not_equal(0)).cast(a.dtype());
    "or"(a, b) => (a.not_equal(0) | b.not_equal(0)).cast(a.dtype());
};

pub(super) const FUNCTIONS: &[Function] = functions! {
    "sin"(x) => x.sin();
    "cos"(x) => x.cos();
    "tan"(x) => x.tan();
    "asin"(x) => x.atan2(other_side(x));
    "acos"(x) => other_side(x).atan2(x);
    "atan"(x) => x.atan();
    "atan2"(y, x) => y.atan2(x);
    "sinh"(x) => x.sinh();
    "cosh"(x) => x.cosh();
    "tanh"(x) => x.tanh();
    "sech"(x) => 2.0 * (x - (2.0 * x).softplus()).exp();
    "exp"(x) => x.exp();
    "expm1"(x) => x.expm1();
    "log"(x) => x.log();
    "ln"(x) => x.log();
    "log10"(x) => x.log10();
    "log1p"(x) => x.log1p();
    "sqrt"(x) => x.sqrt();
    "abs"(x) => x.abs();
    "sign"(x) => x.sign();
    "floor"(x) => x.floor();
    "ceil"(x) => x.ceil();
    "erf"(x) => x.erf();
    "erfc"(x) => x.erfc();
    "sigmoid"(x) => x.sigmoid();
    "softplus"(x) => x.softplus();
    "min"(a, b) => a.minimum(b);
    "max"(a, b) => a.maximum(b);
};

/// Of a right triangle whose hypotenuse is 1.
fn other_side(side: &Tensor) -> Tensor {
    ((1.0 - side) * (1.0 + side)).sqrt()
}

impl Function {
    /// One that expressions may call.
    pub(super) fn written(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|function| function.name == name).copied()
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        OPERATORS.iter().chain(FUNCTIONS).find(|function| function.name == name).copied()
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

//! Keeps arithmetic in the order in which it was written.
//!
//! XLA's simplifier joins the constants of `1 - p + 1e-8`, turns `a / b / c` into `a / (b * c)`, and so
//! on, which can give 0 or infinity for a number. No option of a plug-in stops that alone. So where one
//! of its patterns would form, we add a zero whose value it cannot see. That changes no bit, and fuses.

use super::{Array, Builder, Element};

/// What the simplifier sees in a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    Constant,
    /// A sum or a difference with a constant.
    Shifted,
    /// A product with a constant.
    Scaled,
    Quotient,
    /// Also a root or an exponential.
    Power,
    /// A bool as a number. A product with one would become a choice, and so lose NaN.
    Flag,
}

impl Form {
    /// That of the results of an operation.
    pub fn of(name: &str, operands: &[Array]) -> Self {
        let constants = operands.iter().filter(|own| own.form() == Self::Constant).count();
        match name {
            "optimization_barrier" | "while" | "if" => Self::Plain,
            _ if constants == operands.len() => Self::Constant,
            "add" | "subtract" if constants > 0 => Self::Shifted,
            "multiply" if constants > 0 => Self::Scaled,
            "divide" => Self::Quotient,
            "power" | "sqrt" | "exponential" => Self::Power,
            "convert" if operands[0].element() == Element::Bool => Self::Flag,
            "negate" | "reshape" | "transpose" | "broadcast_in_dim" | "slice" | "reverse" => {
                operands[0].form()
            }
            _ => Self::Plain,
        }
    }
}

impl Builder {
    /// It is negative, since adding that leaves the sign of any other zero.
    fn hidden_zero(&self, element: Element) -> Array<'_> {
        let id = self.hidden_zeros[usize::from(element == Element::F64)].get_or_init(|| {
            let body = self.text.take();
            let zero = self.number(-0.0, element).map("optimization_barrier");
            self.prelude.borrow_mut().push_str(&self.text.replace(body));
            zero.id
        });
        Array { builder: self, id: *id }
    }
}

/// The `operands` of an elementwise operation, with those hidden that it could be merged with.
pub fn kept_apart<'b, const N: usize>(name: &str, operands: [Array<'b>; N]) -> [Array<'b>; N] {
    use Form::*;
    let forms = operands.map(Array::form);
    if !operands[0].element().is_float() || forms == [Constant; N] {
        return operands;
    }
    std::array::from_fn(|at| {
        let (own, other) = (operands[at], forms[N - 1 - at]);
        let would_merge = match (name, forms[at]) {
            ("add" | "subtract", Shifted) => other == Constant,
            ("multiply" | "divide", Scaled | Flag) | ("divide", Quotient) => true,
            ("multiply", Power) => other == Power,
            ("divide", Power | Constant) => at == 1,
            ("log" | "power" | "sqrt", Power) => true,
            _ => false,
        };
        if would_merge { own + own.builder.hidden_zero(own.element()) } else { own }
    })
}

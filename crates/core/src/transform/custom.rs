//! Derivatives that the user supplies.

use super::record;
use crate::graph::Transform;
use crate::tensors::{leaves, map, with_leaves};
use crate::trace::{fail, lift, placeholder};
use crate::{Result, Tensor, Tensors, compile, ensure};

/// `f(x)`, differentiated by `rule` instead of through `f`.
///
/// `rule(x, y, dx)` gives the tangent of `y = f(x)` along `dx`, and must be linear in `dx`. Reverse
/// mode and higher orders follow from it. Whatever is to be differentiated must be part of `x`.
pub fn custom_jvp<X: Tensors, Y: Tensors>(
    x: &X,
    f: impl FnOnce(&X) -> Result<Y>,
    rule: impl FnOnce(&X, &Y, &X) -> Result<Y>,
) -> Result<Y> {
    compile(|| {
        let y = f(&map(x, Tensor::stop_gradient))?;
        let stand_in = |tensor: &Tensor| placeholder(lift(tensor).ty);
        let (rule_x, rule_y, dx) = (map(x, stand_in), map(&y, stand_in), map(x, stand_in));
        let dy = leaves(&rule(&rule_x, &rule_y, &dx)?);
        let (arguments, results) = (leaves(x), leaves(&y));
        ensure!(dy.len() == results.len(), Shape: "custom_jvp: the rule must give one tangent per result");
        let transform = Transform::CustomJvp { arguments: arguments.len(), results: results.len() };
        let runs = [arguments, results, leaves(&rule_x), leaves(&rule_y), leaves(&dx), dy];
        Ok(with_leaves(y, record("custom_jvp", transform, &[&runs.concat()])?))
    })
}

impl Tensor {
    /// The same values, with every derivative that passes through them multiplied elementwise by
    /// `weight`. The weight applies to the sum over all uses of the result.
    #[must_use]
    #[track_caller]
    pub fn weight_gradient(&self, weight: &Tensor) -> Tensor {
        self.operation("weight_gradient", |x| {
            let weight = lift(weight).expanded(&x.ty.shape);
            custom_jvp(x, |x| Ok(x.clone()), |_, _, dx| Ok(dx * weight))
                .unwrap_or_else(|error| fail(error))
        })
    }
}

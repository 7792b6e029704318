//! Gradients by a module's trainable parameters.

use std::ops::{AddAssign, Mul, MulAssign};
use std::sync::Arc;

use tritonia_core::{Operand, Result, Tensor, Tensors, value_and_grad};

use super::module::{flattened, set_trainable_values};
use super::{Context, Module};

/// One tensor for each trainable parameter of a module, in the order of its visit.
///
/// They add across batches with `+=`, and scale with `*`.
#[derive(Clone, Debug)]
pub struct Gradients {
    paths: Arc<[String]>,
    tensors: Vec<Tensor>,
}

/// The result of `loss`, and the gradient of its first tensor by the trainable parameters.
///
/// The closure must call the module that it is given. Buffer updates stay in `cx`, for
/// [`Context::updates`] of `module`.
///
/// ```
/// use tritonia::nn::{self, Context, Forward, Linear};
/// use tritonia::{DType, Rng, Tensor};
///
/// let model = Linear::new(2, 1, DType::F64, &mut Rng::new(0))?;
/// let x = Tensor::matrix(&[[1.0, 2.0], [3.0, 4.0]]);
/// let mut cx = Context::training(0, 0);
/// let (_, gradients) = nn::gradients(&model, &mut cx, |model, cx| Ok(model.forward(&x, cx)?.sum()))?;
/// assert_eq!(gradients.flat()?.to_vec::<f64>()?, [4.0, 6.0, 2.0]);
/// # Ok::<(), tritonia::Error>(())
/// ```
pub fn gradients<M: Module + Clone, Y: Tensors>(
    module: &M,
    cx: &mut Context,
    loss: impl FnOnce(&M, &mut Context) -> Result<Y>,
) -> Result<(Y, Gradients)> {
    let (mut paths, mut values, mut identities) = (Vec::new(), Vec::new(), Vec::new());
    module.visit(&mut |path, param| {
        identities.push(param.identity);
        if param.is_trainable() {
            paths.push(path.to_owned());
            values.push(param.value().clone());
        }
    });
    // The copy stands in for the original, also in updates of its buffers.
    let (mut copy, mut identities) = (module.clone(), identities.into_iter());
    copy.visit_mut(&mut |_, param| param.identity = identities.next().unwrap_or(param.identity));
    let (result, tensors) = cx.compile(|cx| {
        value_and_grad(&values, |values| {
            set_trainable_values(&mut copy, values.iter().cloned());
            loss(&copy, cx)
        })
    })?;
    Ok((result, Gradients { paths: paths.into(), tensors }))
}

impl Gradients {
    /// From the path and the gradient of each trainable parameter, in the order of the visit.
    #[doc(hidden)]
    pub fn by_path(gradients: impl IntoIterator<Item = (String, Tensor)>) -> Self {
        let (paths, tensors): (Vec<_>, _) = gradients.into_iter().unzip();
        Self { paths: paths.into(), tensors }
    }

    /// The gradient of the parameter at `path`, if that is trainable.
    pub fn get(&self, path: &str) -> Option<&Tensor> {
        self.iter().find(|(own, _)| *own == path).map(|(_, gradient)| gradient)
    }

    /// Each path with its gradient.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.paths.iter().map(String::as_str).zip(&self.tensors)
    }

    /// The gradients alone.
    pub fn tensors(&self) -> &[Tensor] {
        &self.tensors
    }

    /// Each gradient replaced by `change(path, gradient)`.
    #[must_use]
    pub fn map(&self, mut change: impl FnMut(&str, &Tensor) -> Tensor) -> Self {
        let tensors = self.iter().map(|(path, gradient)| change(path, gradient)).collect();
        Self { paths: self.paths.clone(), tensors }
    }

    /// All elements as one vector, laid out as [`Module::flat_parameters`].
    pub fn flat(&self) -> Result<Tensor> {
        flattened(&self.tensors)
    }
}

impl Tensors for Gradients {
    fn for_each_tensor(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
        self.tensors.for_each_tensor(visit);
    }
}

/// # Panics
/// If the two are not gradients of the same parameters.
impl AddAssign<&Gradients> for Gradients {
    #[track_caller]
    fn add_assign(&mut self, other: &Gradients) {
        assert_eq!(self.paths, other.paths, "gradients of different parameters do not add");
        for (sum, term) in self.tensors.iter_mut().zip(&other.tensors) {
            *sum += term;
        }
    }
}

impl AddAssign for Gradients {
    #[track_caller]
    fn add_assign(&mut self, other: Gradients) {
        *self += &other;
    }
}

impl<T: Operand + Clone> MulAssign<T> for Gradients {
    fn mul_assign(&mut self, factor: T) {
        self.tensors.iter_mut().for_each(|gradient| *gradient *= factor.clone());
    }
}

impl<T: Operand + Clone> Mul<T> for Gradients {
    type Output = Self;

    fn mul(mut self, factor: T) -> Self {
        self *= factor;
        self
    }
}

//! Optimising a model's input.

use tritonia_core::ensure;

use crate::loss::Loss;
use crate::nn::{Context, Model, Param};
use crate::optim::Optimiser;
use crate::{Result, Tensor, compile};

/// Looks for the input that gives a wanted output, with the model's weights fixed.
///
/// ```
/// use tritonia::optim::{Optimiser, Sgd};
/// use tritonia::train::InverseDesign;
/// use tritonia::{Tensor, loss::Mse, nn::Activation};
///
/// let (start, target) = (Tensor::matrix(&[[0.0, 0.0]]), Tensor::matrix(&[[0.5, 0.99]]));
/// let design = InverseDesign::new(Optimiser::new(Sgd::new(), 1.0), 100)
///     .bounds(Tensor::vector(&[-1.0]), Tensor::vector(&[1.0]))
///     .run(&Activation::Tanh, &start, &target, &Mse)?;
/// let x = design.input().to_vec::<f64>()?;
/// assert!((x[0] - 0.5f64.atanh()).abs() < 1e-6 && x[1] == 1.0);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[derive(Debug)]
pub struct InverseDesign {
    optimiser: Optimiser,
    steps: usize,
    bounds: Option<(Tensor, Tensor)>,
}

/// The result of an [`InverseDesign`].
#[derive(Clone, Debug)]
pub struct Design {
    input: Tensor,
    loss: f64,
    losses: Vec<f64>,
}

impl Design {
    /// The input with the lowest loss of all that were tried, in the shape of the start.
    pub fn input(&self) -> &Tensor {
        &self.input
    }

    /// Its loss.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// The loss at the start and after each step.
    pub fn losses(&self) -> &[f64] {
        &self.losses
    }

    fn consider(&mut self, input: Tensor, loss: f64) {
        self.losses.push(loss);
        if loss <= self.loss {
            (self.input, self.loss) = (input, loss);
        }
    }
}

impl InverseDesign {
    /// Takes this many steps with `optimiser`, or fewer if its line search stalls.
    pub fn new(optimiser: impl Into<Optimiser>, steps: usize) -> Self {
        Self { optimiser: optimiser.into(), steps, bounds: None }
    }

    /// Keeps the input from `low` to `high`, which broadcast to its shape and may be infinite. The
    /// start and every step are projected onto that box, which a line search does not allow.
    #[must_use]
    pub fn bounds(self, low: Tensor, high: Tensor) -> Self {
        Self { bounds: Some((low, high)), ..self }
    }

    /// Lowers the loss between the output of `model`, in inference, and `target`.
    pub fn run(
        self,
        model: &impl Model,
        start: &Tensor,
        target: &Tensor,
        loss: &impl Loss,
    ) -> Result<Design> {
        self.minimise(start, |x| {
            let outputs = model.call(std::slice::from_ref(x), &mut Context::inference())?;
            ensure!(outputs.len() == 1, "the model has {} outputs: use `minimise`", outputs.len());
            loss.mean(&outputs[0], target)
        })
    }

    /// Lowers any function of the input that gives one number: a model with further, fixed inputs,
    /// say, or a loss with a penalty on the design.
    pub fn minimise(
        mut self,
        start: &Tensor,
        mut objective: impl FnMut(&Tensor) -> Result<Tensor>,
    ) -> Result<Design> {
        ensure!(start.dtype().is_float(), "the start must be f32 or f64, not {}", start.dtype());
        if let Some((low, high)) = &self.bounds {
            ensure!(
                !self.optimiser.searches(),
                "a line search cannot keep to bounds: use an optimiser such as Adam"
            );
            let ordered = compile(|| Ok(low.less_equal(high.cast(low.dtype())).min()))?;
            ensure!(ordered.item()? == 1.0, "each lower bound must be at most its upper bound");
        }
        let mut input = Param::new(self.projected(start)?);
        let mut design =
            Design { input: input.value().clone(), loss: f64::INFINITY, losses: vec![] };
        for _ in 0..self.steps {
            let tried = input.value().clone();
            // A line search gives the loss from after its step.
            let before = self.optimiser.searches().then(|| compile(|| objective(&tried))?.item());
            let loss = self.optimiser.step(&mut input, |x, _| objective(x.value()))?;
            if self.optimiser.stall().is_some() {
                break;
            }
            design.consider(tried, before.unwrap_or(Ok(loss))?);
            input.set(self.projected(input.value())?);
        }
        design.consider(input.value().clone(), compile(|| objective(input.value()))?.item()?);
        Ok(design)
    }

    fn projected(&self, x: &Tensor) -> Result<Tensor> {
        let Some((low, high)) = &self.bounds else { return Ok(x.clone()) };
        let fitted = |bound: &Tensor| bound.cast(x.dtype()).broadcast_to(x.dims());
        compile(|| Ok(x.clamp(fitted(low), fitted(high))))
            .map_err(|error| error.within("the bounds"))
    }
}

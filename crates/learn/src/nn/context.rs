//! What a call needs beside its inputs: the mode, random numbers and buffer updates.

use std::f64::consts::TAU;

use tritonia_core::random::{Moment, derive_keys, random_fractions, random_mask};
use tritonia_core::{DType, Dim, Result, Rng, Tensor, Tensors, compile, ensure, peers};

use super::param::Identity;
use super::{Module, Param};

#[derive(Clone, Debug)]
enum Mode {
    Known {
        training: bool,
    },
    /// A bool of rank 0, true in training, so that one recording holds both modes.
    Traced(Tensor),
}

/// The circumstances of one call of a model: training or inference, its random numbers, and the
/// new values that layers propose for their buffers.
///
/// Make a new one for each step.
#[derive(Debug)]
pub struct Context {
    mode: Mode,
    key: Tensor,
    first_sample: Tensor,
    draws: u32,
    made: Moment,
    updates: Vec<(Identity, Tensor)>,
}

/// A number that changes between steps. As an input of the compiled step, it forces no
/// recompilation.
fn changing(value: i64) -> Tensor {
    Tensor::new(&[value], []).expect("one value has rank 0")
}

/// A number that a compiled step holds as a constant.
fn literal(value: impl Into<f64>, dtype: DType) -> Tensor {
    Tensor::full([0usize; 0], value.into(), dtype)
}

impl Context {
    /// For predictions: no dropout, and stored statistics.
    pub fn inference() -> Self {
        Self::new(Mode::Known { training: false }, changing(0), changing(0))
    }

    /// For one step of training. The seed and the step's number decide every random draw.
    pub fn training(seed: u64, step: u64) -> Self {
        Self::of_step(changing(Self::step_key(seed, step)))
    }

    pub(crate) fn step_key(seed: u64, step: u64) -> i64 {
        Rng::new(seed).stream(step).bits() as i64
    }

    /// For the step of training with this key, an i64 of rank 0.
    #[doc(hidden)]
    pub fn of_step(key: Tensor) -> Self {
        Self::new(Mode::Known { training: true }, key, changing(0))
    }

    fn new(mode: Mode, key: Tensor, first_sample: Tensor) -> Self {
        Self { mode, key, first_sample, draws: 0, made: Moment::now(), updates: Vec::new() }
    }

    /// Says that the batch is the part of the step's samples that starts at this position. Each
    /// sample then gets the same draws however the step is split.
    #[must_use]
    pub fn first_sample(self, position: usize) -> Self {
        Self { first_sample: changing(position as i64), ..self }
    }

    /// A context for recording, from stand-ins for what [`Context::as_inputs`] gives.
    #[doc(hidden)]
    pub fn from_inputs([mode, key, first_sample]: [Tensor; 3]) -> Self {
        Self::new(Mode::Traced(mode), key, first_sample)
    }

    /// The mode (bool, a constant if it is known), a new key (i64) and the first sample's position
    /// (i64), all of rank 0, for a recording made with [`Context::from_inputs`].
    #[doc(hidden)]
    pub fn as_inputs(&mut self) -> [Tensor; 3] {
        let mode = match &self.mode {
            Mode::Known { training } => literal(*training, DType::Bool),
            Mode::Traced(mode) => mode.clone(),
        };
        [mode, self.next_key(), self.first_sample.clone()]
    }

    /// A context for one layer, with draws and updates of its own: for `training` or not, or
    /// without that in this one's mode.
    #[doc(hidden)]
    #[must_use]
    pub fn branch(&mut self, training: Option<bool>) -> Self {
        let mode = training.map_or_else(|| self.mode.clone(), |training| Mode::Known { training });
        Self::new(mode, self.next_key(), self.first_sample.clone())
    }

    /// The result of whichever closure suits the mode.
    ///
    /// Saving a model records both, so they must give one shape and type.
    pub fn by_mode(
        &mut self,
        training: impl FnOnce(&mut Self) -> Result<Tensor>,
        inference: impl FnOnce(&mut Self) -> Result<Tensor>,
    ) -> Result<Tensor> {
        match self.mode.clone() {
            Mode::Known { training: true } => training(self),
            Mode::Known { training: false } => inference(self),
            Mode::Traced(mode) => Ok(mode.select(training(self)?, inference(self)?)),
        }
    }

    /// [`compile`] for a closure that uses this context. Its buffer updates come out with its
    /// result, and are dropped if it fails.
    pub fn compile<T: Tensors>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let earlier = self.updates.len();
        let outcome = compile(|| {
            let result = step(self)?;
            let proposed = self.updates.iter().skip(earlier).map(|(_, value)| value.clone());
            Ok((result, proposed.collect::<Vec<_>>()))
        });
        let (result, values) = outcome.inspect_err(|_| self.updates.truncate(earlier))?;
        self.updates.iter_mut().skip(earlier).zip(values).for_each(|(update, new)| update.1 = new);
        Ok(result)
    }

    fn next_key(&mut self) -> Tensor {
        self.draws += 1;
        let key = derive_keys(&self.key, &literal(self.draws, DType::I64));
        // A loop records this call once for all its steps.
        self.made.rounds_since().iter().fold(key, |key, round| derive_keys(&key, round))
    }

    /// A new key for each sample of `shape`, and the shape of one sample.
    fn sample_keys<'a>(&mut self, shape: &'a [Dim]) -> (Tensor, &'a [Dim]) {
        let key = self.next_key();
        let Some((samples, each)) = shape.split_first() else { return (key, shape) };
        // Where ranks share the batch, this one's rows follow those of the ranks before it.
        let start = &self.first_sample + peers::earlier(&Tensor::from_dim(samples, DType::I64));
        (derive_keys(&key, &(Tensor::arange(samples, DType::I64) + start)), each)
    }

    /// A new mask, `[samples, ..]`, whose elements are true with this probability.
    pub fn random_mask(&mut self, shape: &[Dim], probability: f64) -> Tensor {
        let (keys, each) = self.sample_keys(shape);
        random_mask(&keys, each, probability)
    }

    /// New draws, `[samples, ..]`, from the uniform distribution between 0 and 1.
    pub fn random_uniform(&mut self, shape: &[Dim], dtype: DType) -> Tensor {
        let (keys, each) = self.sample_keys(shape);
        random_fractions(&keys, each, dtype)
    }

    /// New draws, `[samples, ..]`, from the standard normal distribution.
    pub fn random_normal(&mut self, shape: &[Dim], dtype: DType) -> Tensor {
        // Rounding can make a draw exactly 0, which has no logarithm.
        let fraction = self.random_uniform(shape, DType::F64).maximum(f64::EPSILON / 4.0);
        let angle = self.random_uniform(shape, DType::F64) * TAU;
        ((-2.0 * fraction.log()).sqrt() * angle.cos()).cast(dtype)
    }

    /// The value of a buffer, with any update that this context holds for it.
    pub fn latest(&self, buffer: &Param) -> Tensor {
        self.proposal(buffer).unwrap_or(buffer.value()).clone()
    }

    fn proposal(&self, buffer: &Param) -> Option<&Tensor> {
        let latest = self.updates.iter().rfind(|(identity, _)| *identity == buffer.identity);
        latest.map(|(_, value)| value)
    }

    /// Proposes a new value for a buffer. It counts only in training, and passes no gradient.
    pub fn update(&mut self, buffer: &Param, value: Tensor) {
        let value = match &self.mode {
            Mode::Known { training: false } => return,
            Mode::Known { training: true } => value,
            Mode::Traced(mode) => mode.select(value, self.latest(buffer)),
        };
        self.updates.push((buffer.identity, value.stop_gradient()));
    }

    /// The updates proposed for the buffers of `module`, which must be the one that was called and
    /// not a clone of it. Return them from the compiled step, and apply them if that succeeds.
    pub fn updates(&self, module: &(impl Module + ?Sized)) -> Updates {
        let mut by_path = Vec::new();
        if !self.updates.is_empty() {
            module.visit(&mut |path, param| {
                by_path.extend(self.proposal(param).map(|value| (path.to_owned(), value.clone())));
            });
        }
        Updates(by_path)
    }

    pub(super) fn loop_body(&mut self) -> LoopBody {
        let outer = Self { updates: self.updates.clone(), ..self.branch(None) };
        LoopBody { outer, buffers: Vec::new() }
    }

    /// Proposes these values, one for each update that [`LoopBody::record`] gave.
    pub(super) fn adopt(&mut self, body: LoopBody, values: Vec<Tensor>) {
        self.updates.extend(body.buffers.into_iter().zip(values));
    }
}

/// Makes contexts for the body of a traced loop, whose buffer updates must leave it as loop
/// results.
pub(super) struct LoopBody {
    outer: Context,
    buffers: Vec<Identity>,
}

impl LoopBody {
    /// The result of `step`, with random draws of its own for each `number`, and its updates.
    pub(super) fn record<T>(
        &mut self,
        number: &Tensor,
        step: impl FnOnce(&mut Context) -> Result<T>,
    ) -> Result<(T, Vec<Tensor>)> {
        let Context { mode, key, first_sample, updates, .. } = &self.outer;
        let mut cx = Context::new(mode.clone(), derive_keys(key, number), first_sample.clone());
        cx.updates.clone_from(updates);
        let result = step(&mut cx)?;
        let values;
        (self.buffers, values) = cx.updates.into_iter().skip(updates.len()).unzip();
        Ok((result, values))
    }
}

/// New values for buffers, by path, from [`Context::updates`].
#[derive(Clone, Debug, Default)]
pub struct Updates(Vec<(String, Tensor)>);

impl Updates {
    /// Each path with its new value, in the order of the module's visit.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.0.iter().map(|(path, value)| (path.as_str(), value))
    }

    /// The position of each in the module's visit.
    pub(crate) fn positions_in(&self, module: &impl Module) -> Vec<usize> {
        let (mut positions, mut position) = (Vec::new(), 0);
        module.visit(&mut |path, _| {
            positions.extend(self.iter().any(|(own, _)| own == path).then_some(position));
            position += 1;
        });
        positions
    }

    /// Stores the values in the module that they were proposed for, or in a clone of it.
    pub fn apply(self, module: &mut (impl Module + ?Sized)) -> Result<()> {
        let mut pending = self.0.into_iter().peekable();
        if pending.peek().is_some() {
            module.visit_mut(&mut |own, param| {
                if let Some((_, value)) = pending.next_if(|(path, _)| path == own) {
                    param.set(value);
                }
            });
        }
        let left = pending.next().map(|(path, _)| path);
        ensure!(left.is_none(), "the module has no buffer `{}`", left.unwrap_or_default());
        Ok(())
    }
}

impl Tensors for Updates {
    fn for_each_tensor(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
        self.0.iter_mut().for_each(|(_, value)| visit(value));
    }
}

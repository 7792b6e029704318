//! What a workload hands to the harness.

use std::path::Path;
use std::rc::Rc;

use tritonia::formats::write_array;
use tritonia::nn::{self, Context, Module};
use tritonia::optim::{Adam, Optimiser};
use tritonia::{Result, Tensor, compile};

type Named = Vec<(String, Tensor)>;

/// One step, and the arrays that let a peer repeat it.
pub struct Step {
    run: Box<dyn FnMut() -> Result<()>>,
    inputs: Named,
    /// The starting weights, and what the first step computes.
    results: Box<dyn Fn() -> Result<Named>>,
}

impl Step {
    pub fn new(
        run: impl FnMut() -> Result<()> + 'static,
        results: impl Fn() -> Result<Named> + 'static,
    ) -> Self {
        Self { run: Box::new(run), inputs: Vec::new(), results: Box::new(results) }
    }

    pub fn with_inputs(self, inputs: &[(&str, &Tensor)]) -> Self {
        let inputs = inputs.iter().map(|&(name, x)| (format!("input.{name}"), x.clone()));
        Self { inputs: inputs.collect(), ..self }
    }

    /// Writes each array to a `.npy` file of its name.
    pub fn dump(&self, folder: &Path) -> Result<()> {
        let results = (self.results)()?;
        let mut arrays = self.inputs.iter().chain(&results);
        arrays.try_for_each(|(name, x)| write_array(folder.join(format!("{name}.npy")), x))
    }

    /// The step alone, so that the starting weights count towards no peak of memory.
    pub fn into_run(self) -> Box<dyn FnMut() -> Result<()>> {
        self.run
    }
}

pub fn numbered(name: &str, arrays: impl IntoIterator<Item = Tensor>) -> Named {
    arrays.into_iter().enumerate().map(|(i, x)| (format!("{name}.{i}"), x)).collect()
}

pub fn weights(model: &impl Module) -> Named {
    let mut values = Vec::new();
    model.visit(&mut |_, param| values.extend(param.is_trainable().then(|| param.value().clone())));
    numbered("weight", values)
}

/// One step of Adam on `loss`.
pub fn training<M: Module + Clone + 'static>(
    mut model: M,
    loss: impl Fn(&M, &mut Context) -> Result<Tensor> + 'static,
) -> Result<Step> {
    let (start, loss) = (model.clone(), Rc::new(loss));
    let same_loss = Rc::clone(&loss);
    let results = move || {
        let (value, gradients) =
            compile(|| nn::gradients(&start, &mut Context::training(0, 0), &*same_loss))?;
        let gradients = numbered("gradient", gradients.tensors().to_vec());
        Ok([weights(&start), gradients, vec![("value".to_owned(), value)]].concat())
    };
    let mut optimiser = Optimiser::new(Adam::new(), 1e-3);
    Ok(Step::new(move || optimiser.step(&mut model, &*loss).map(drop), results))
}

//! What can be computed from a model, in tensor operations.

use tritonia::nn::{self, Context, Example, Model};
use tritonia::{DType, Dim, Program, Result, Tensor, derivatives, grad, jacobian, jvp};
use tritonia_core::ensure;
use tritonia_core::internal::current;

use crate::array::View;
use crate::model::State;
use crate::signature::{ensure_count, input_tensors, output_forms};
use crate::statistics::statistic_update;

#[derive(Clone, Copy)]
pub enum Function {
    Predict,
    /// `vectors` are upstream gradients. The results are the gradients by the inputs and the
    /// parameters.
    Vjp,
    /// `vectors` are a direction for each input.
    Jvp,
    Jacobian {
        output: usize,
        input: usize,
        /// Whether the input's axes come before the output's, which is the reverse in Fortran.
        input_first: bool,
    },
}

/// A function with the caller's arrays.
pub struct Call<'a> {
    pub function: Function,
    pub inputs: &'a [View],
    pub vectors: &'a [View],
    pub results: &'a [View],
    pub parameter_gradient: Option<&'a View>,
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new(function: Function, inputs: &'a [View], results: &'a [View]) -> Self {
        Self { function, inputs, vectors: &[], results, parameter_gradient: None }
    }

    #[inline]
    pub fn reads(&self) -> impl Iterator<Item = &'a View> {
        self.inputs.iter().chain(self.vectors.iter().filter(|view| view.is_present()))
    }

    #[inline]
    pub fn writes(&self) -> impl Iterator<Item = &'a View> {
        self.results.iter().filter(|view| view.is_present()).chain(self.parameter_gradient)
    }

    /// Writes the call's cache key: the function, and the shape or absence of each array.
    #[inline]
    pub fn write_key(&self, key: &mut Vec<i64>) {
        key.clear();
        match self.function {
            Function::Predict => key.push(0),
            Function::Vjp => key.push(1),
            Function::Jvp => key.push(2),
            Function::Jacobian { output, input, input_first } => {
                key.extend([3, output as i64, input as i64, input_first.into()]);
            }
        }
        let last = self.parameter_gradient.map_or(&[][..], std::slice::from_ref);
        for list in [self.inputs, self.vectors, self.results, last] {
            for view in list {
                if view.is_present() {
                    key.extend_from_slice(view.shape());
                }
                key.push(if view.is_present() { -1 } else { -2 });
            }
            key.push(-3);
        }
    }

    /// Copies of [`Call::reads`], in the model's types and shapes.
    pub fn arguments(&self, program: &Program) -> Result<Vec<Tensor>> {
        let mut arguments = input_tensors(program, self.inputs)?;
        let inputs: Vec<_> = arguments.iter().map(Example::from).collect();
        let outputs = output_forms(program, &inputs, || Ok(arguments.clone()))?;
        let (forms, count, kind) = match self.function {
            Function::Predict => (&[][..], self.results.len(), ""),
            Function::Vjp => (&outputs[..], self.vectors.len(), "the upstream gradient of output"),
            Function::Jvp => (&inputs[..], self.results.len(), "the direction of input"),
            Function::Jacobian { .. } => (&[][..], outputs.len(), ""),
        };
        ensure_count(count, outputs.len(), "output")?;
        for (index, (vector, form)) in self.vectors.iter().zip(forms).enumerate() {
            if vector.is_present() {
                vector.ensure_fits(form.shape(), &format!("{kind} {}", index + 1))?;
                arguments.push(vector.tensor(form)?);
            }
        }
        Ok(arguments)
    }

    /// Checks [`Call::writes`] against the shapes of what [`Call::apply`] gives.
    pub fn check_results(&self, program: &Program, shapes: &[Vec<usize>]) -> Result<()> {
        let name = |index: usize| match self.function {
            Function::Predict => format!("output `{}`", program.outputs()[index]),
            Function::Jvp => format!("the tangent of output `{}`", program.outputs()[index]),
            Function::Vjp => format!("the gradient of input `{}`", program.inputs()[index].name()),
            Function::Jacobian { .. } => "the Jacobian".into(),
        };
        let names = present(self.results).map(name).chain(["the parameters' gradient".into()]);
        (self.writes().zip(shapes).zip(names))
            .try_for_each(|((view, shape), name)| view.ensure_fits(shape, &name))
    }

    /// A tensor for each of [`Call::writes`], and after the parameters' gradient any
    /// [`statistic_update`].
    pub fn apply(&self, state: &State, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
        let (inputs, vectors) = arguments.split_at(self.inputs.len());
        let wanted = |all: Vec<Tensor>| present(self.results).map(|i| all[i].clone()).collect();
        match self.function {
            Function::Predict => state.program.call(inputs, &mut state.context()).map(wanted),
            Function::Jvp => {
                let varied = PartialApplication::new(state, inputs, present(self.vectors))?;
                ensure!(!vectors.is_empty(), "no direction is given");
                Ok(wanted(jvp(&varied.start(), &vectors.to_vec(), |x| varied.run(x))?.1))
            }
            Function::Vjp => self.pull_back(state, inputs, vectors),
            Function::Jacobian { output, input, input_first } => {
                let varied = PartialApplication::new(state, inputs, [input].into_iter())?;
                let f = |x: &Tensor| Ok(varied.run(std::slice::from_ref(x))?.swap_remove(output));
                Ok(vec![matrix(&inputs[input], f, &self.results[0], input_first)?])
            }
        }
    }

    fn pull_back(
        &self,
        state: &State,
        inputs: &[Tensor],
        upstream: &[Tensor],
    ) -> Result<Vec<Tensor>> {
        ensure!(!upstream.is_empty(), "no upstream gradient is given");
        let weighted = |outputs: Vec<Tensor>| {
            let terms = present(self.vectors).zip(upstream);
            let terms = terms.map(|(index, weights)| (&outputs[index] * weights).sum());
            terms.fold(Tensor::zeros([0usize; 0], DType::F64), |sum, t| sum + t.cast(DType::F64))
        };
        let varied = PartialApplication::new(state, inputs, present(self.results))?;
        let mut gradients = match varied.positions.is_empty() {
            true => Vec::new(),
            false => grad(&varied.start(), |x| varied.run(x).map(weighted))?,
        };
        if self.parameter_gradient.is_some() {
            let loss = |program: &Program, cx: &mut Context| program.call(inputs, cx).map(weighted);
            gradients.push(nn::gradients(&state.program, &mut state.context(), loss)?.1.flat()?);
            gradients.extend(statistic_update(state, inputs)?);
        }
        Ok(gradients)
    }
}

fn present(views: &[View]) -> impl Iterator<Item = usize> {
    (0..views.len()).filter(|&index| views[index].is_present())
}

/// A model as a function of some of its inputs.
struct PartialApplication<'a> {
    state: &'a State,
    inputs: &'a [Tensor],
    positions: Vec<usize>,
}

impl<'a> PartialApplication<'a> {
    fn new(
        state: &'a State,
        inputs: &'a [Tensor],
        positions: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let positions: Vec<_> = positions.collect();
        for input in positions.iter().map(|&position| &state.program.inputs()[position]) {
            ensure!(input.dtype().is_float(), "there is no derivative by input `{input}`");
        }
        Ok(Self { state, inputs, positions })
    }

    fn start(&self) -> Vec<Tensor> {
        self.positions.iter().map(|&position| self.inputs[position].clone()).collect()
    }

    fn run(&self, values: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut inputs = self.inputs.to_vec();
        self.positions.iter().zip(values).for_each(|(&at, value)| inputs[at] = value.clone());
        self.state.program.call(&inputs, &mut self.state.context())
    }
}

/// The whole Jacobian if `result` has room for just that, and otherwise one for each sample.
fn matrix(
    x: &Tensor,
    f: impl Fn(&Tensor) -> Result<Tensor>,
    result: &View,
    input_first: bool,
) -> Result<Tensor> {
    let count = |dims: &[Dim]| dims.iter().fold(Dim::from(1usize), |count, dim| count * dim);
    let size = |dims: &[Dim]| current(&count(dims));
    let arranged = |matrices: Tensor, batch: &[Dim], outputs: &[Dim], inputs: &[Dim]| {
        Ok(match input_first {
            true => matrices.transpose().reshape([batch, inputs, outputs].concat()),
            false => matrices.reshape([batch, outputs, inputs].concat()),
        })
    };
    let (of_x, of_y) = (x.dims(), f(x)?.dims());
    let samples = |dims: &[Dim]| dims.first().map(current);
    let has_batch = samples(&of_x).is_some() && samples(&of_x) == samples(&of_y);
    let is_whole = size(&of_x).saturating_mul(size(&of_y)) == result.len() as i64;
    if !has_batch || (is_whole && samples(&of_x) > Some(1)) {
        return arranged(jacobian(x, f)?.reshape([count(&of_y), count(&of_x)]), &[], &of_y, &of_x);
    }

    let (batch, inputs, outputs) = (&of_x[0], &of_x[1..], &of_y[1..]);
    let rows = x.reshape([batch.clone(), count(inputs)]);
    let of_rows = |rows: &Tensor| {
        let f =
            |rows: &Tensor| Ok(f(&rows.reshape(&of_x))?.reshape([batch.clone(), count(outputs)]));
        // One sample cannot be coupled to another.
        if current(batch) <= 1 {
            return f(rows);
        }
        let advice = "the model mixes samples, so give an array for the whole Jacobian";
        derivatives(rows, f).and_then(|rows| rows.value()).map_err(|error| error.within(advice))
    };
    // Samples are independent, so one forward or reverse pass serves the same element of them all.
    let matrices = if size(inputs) <= size(outputs) {
        jacobian(&Tensor::zeros([count(inputs)], x.dtype()), |shift| of_rows(&(&rows + shift)))?
    } else {
        jacobian(&rows, |rows| Ok(of_rows(rows)?.sum_over(0)))?.permute([1, 0, 2])
    };
    arranged(matrices, &of_x[..1], outputs, inputs)
}

//! Recurrent layers. Each direction is one loop, whatever the length of the sequence.

use tritonia_core::{DType, Dim, Result, Tensor, ensure, scan};

use crate::onnx::import::interpreter::Rule::Many;
use crate::onnx::import::interpreter::{Call, OperatorTable};

pub(super) const OPERATORS: OperatorTable = &[
    ("GRU", Many(|n| layer(n, &["Sigmoid", "Tanh"], 1, gru))),
    ("LSTM", Many(|n| layer(n, &["Sigmoid", "Tanh", "Tanh"], 2, lstm))),
    ("RNN", Many(|n| layer(n, &["Tanh"], 1, plain))),
];

type Function = fn(&Tensor) -> Tensor;

/// One direction of a layer.
struct Cell<'a> {
    call: &'a Call<'a>,
    direction: isize,
    hidden: Dim,
    /// `[gates * hidden, hidden]`.
    weight: Tensor,
    /// The part of the state's bias that a GRU's reset gate scales. All other biases are in the input.
    reset_bias: Option<Tensor>,
    activations: Vec<Function>,
    clip: Option<f64>,
}

/// The next state, from the last one and this step's input times its weights.
type Step = fn(&Cell, &[Tensor], &Tensor) -> Result<Vec<Tensor>>;

impl Cell<'_> {
    /// The share of `count` gates, from gate `first` on, along an axis.
    fn gates(&self, x: &Tensor, axis: isize, first: usize, count: usize) -> Tensor {
        x.slice_by(axis, &self.hidden * first, &self.hidden * count, 1)
    }

    fn gate(&self, x: &Tensor, number: usize) -> Tensor {
        self.gates(x, -1, number, 1)
    }

    /// What the state adds to these gates.
    fn feedback(&self, state: &Tensor, first: usize, count: usize) -> Tensor {
        state.matmul(&self.gates(&self.weight, 0, first, count).transpose())
    }

    fn activate(&self, number: usize, x: &Tensor) -> Tensor {
        self.activations[number](&self.clip.map_or_else(|| x.clone(), |clip| x.clamp(-clip, clip)))
    }
}

fn plain(cell: &Cell, state: &[Tensor], input: &Tensor) -> Result<Vec<Tensor>> {
    Ok(vec![cell.activate(0, &(input + cell.feedback(&state[0], 0, 1)))])
}

/// The gates are stored as update, reset, candidate.
fn gru(cell: &Cell, state: &[Tensor], input: &Tensor) -> Result<Vec<Tensor>> {
    let h = &state[0];
    let both = cell.activate(0, &(cell.gates(input, -1, 0, 2) + cell.feedback(h, 0, 2)));
    let (update, reset) = (cell.gate(&both, 0), cell.gate(&both, 1));
    let remembered = match &cell.reset_bias {
        Some(bias) => reset * (cell.feedback(h, 2, 1) + bias),
        None => cell.feedback(&(reset * h), 2, 1),
    };
    let candidate = cell.activate(1, &(cell.gate(input, 2) + remembered));
    Ok(vec![(1.0 - &update) * candidate + update * h])
}

/// The gates are stored as input, output, forget, candidate.
fn lstm(cell: &Cell, state: &[Tensor], input: &Tensor) -> Result<Vec<Tensor>> {
    let sums = input + cell.feedback(&state[0], 0, 4);
    let peepholes = cell.call.optional(7).map(|all| all.at(0, cell.direction));
    let gate = |number, memory: &Tensor| {
        let seen = peepholes.iter().map(|weights| cell.gate(weights, number) * memory);
        cell.activate(0, &seen.fold(cell.gate(&sums, number), |sum, seen| sum + seen))
    };
    let admit = gate(0, &state[1]);
    let retain = if cell.call.flag("input_forget")? { 1.0 - &admit } else { gate(2, &state[1]) };
    let memory = retain * &state[1] + admit * cell.activate(1, &cell.gate(&sums, 3));
    Ok(vec![gate(1, &memory) * cell.activations[2](&memory), memory])
}

fn activations(n: &Call, defaults: &[&str], direction: usize) -> Result<Vec<Function>> {
    let names: Vec<&str> = match n.texts("activations")? {
        Some(all) => all.iter().skip(direction * defaults.len()).map(String::as_str).collect(),
        None => defaults.to_vec(),
    };
    ensure!(names.len() >= defaults.len(), "each direction needs {} activations", defaults.len());
    let function = |name: &str| -> Result<Function> {
        match name.to_lowercase().as_str() {
            "sigmoid" => Ok(Tensor::sigmoid),
            "tanh" => Ok(Tensor::tanh),
            "relu" => Ok(Tensor::relu),
            _ => n.refuse(format!("the activation `{name}`")),
        }
    };
    names.into_iter().map(function).collect()
}

/// Gives the outputs of all steps, then each part of the last state.
fn layer(n: &Call, defaults: &[&str], states: usize, step: Step) -> Result<Vec<Tensor>> {
    let backwards: &[bool] = match n.text_or("direction", "forward")? {
        "forward" => &[false],
        "reverse" => &[true],
        "bidirectional" => &[false, true],
        other => return n.refuse(format!("the direction `{other}`")),
    };
    let batch_first = n.flag("layout")?;
    let swapped = |x: Tensor| if batch_first { x.swap_axes(0, 1) } else { x };
    let x = swapped(n.input(0)?);
    ensure!(x.rank() == 3, "the input needs three axes, not {:?}", x.dims());
    let (mut outputs, mut ends) = (Vec::new(), vec![Vec::new(); states]);
    for (direction, &backward) in (0..).zip(backwards) {
        let weight = n.input(2)?.at(0, direction);
        let (rows, hidden) = (weight.dim(0), weight.dim(1));
        let own = |all: Option<Tensor>, shape: &[Dim]| match all {
            Some(all) => all.at(0, direction),
            None => Tensor::zeros(shape, x.dtype()),
        };
        let biases = own(n.optional(3), &[&rows * 2]).reshape([2.into(), rows]);
        let shape = [x.dim(1), hidden.clone()];
        let start =
            |part: usize| own(n.optional(5 + part).map(swapped), &shape).broadcast_to(&shape);
        let (mut by_state, mut reset_bias) = (biases.at(0, 1), None);
        if n.flag("linear_before_reset")? {
            let last = by_state.slice_by(0, &hidden * 2, &hidden, 1);
            let others = by_state.slice_by(0, 0, &hidden * 2, 1);
            (by_state, reset_bias) = (Tensor::concat([&others, &last.zeros_like()], 0), Some(last));
        }
        let cell = Cell {
            call: n,
            direction,
            hidden,
            weight,
            reset_bias,
            activations: activations(n, defaults, direction as usize)?,
            clip: n.float("clip")?.map(|&clip| clip.into()),
        };
        // As one matrix, so that the product adds the bias.
        let inputs = x.reshape([x.dim(0) * x.dim(1), x.dim(2)]);
        let inputs = inputs.matmul(&n.input(1)?.at(0, direction).transpose());
        let inputs =
            (&inputs + (biases.at(0, 0) + by_state)).reshape([x.dim(0), x.dim(1), inputs.dim(1)]);
        let (end, all) = sweep(&cell, step, (0..states).map(start).collect(), inputs, backward)?;
        outputs.push(all);
        ends.iter_mut().zip(end).for_each(|(parts, part)| parts.push(part));
    }
    let outputs = Tensor::stack(&outputs, 1);
    let outputs = if batch_first { outputs.permute([2, 0, 1, 3]) } else { outputs };
    Ok([outputs]
        .into_iter()
        .chain(ends.iter().map(|parts| swapped(Tensor::stack(parts, 0))))
        .collect())
}

/// The last state and the output of each step. Past its own length, a sample keeps its state and
/// gives zeros.
fn sweep(
    cell: &Cell,
    step: Step,
    start: Vec<Tensor>,
    inputs: Tensor,
    backward: bool,
) -> Result<(Vec<Tensor>, Tensor)> {
    let oriented = |x: Tensor| if backward { x.flip(0) } else { x };
    let times = oriented(Tensor::arange(inputs.dim(0), DType::I64));
    let lengths = cell.call.optional(4).map(|lengths| lengths.unsqueeze(1));
    let (end, outputs) = scan(&start, &(oriented(inputs), times), |state, (input, time)| {
        let next = step(cell, state, input)?;
        let Some(running) = lengths.as_ref().map(|lengths| time.less(lengths)) else {
            return Ok((next.clone(), next[0].clone()));
        };
        let held = next.iter().zip(state).map(|(next, last)| running.select(next, last));
        Ok((held.collect(), running.select(&next[0], 0)))
    })?;
    Ok((end, oriented(outputs)))
}

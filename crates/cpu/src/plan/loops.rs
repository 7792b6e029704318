//! Runs the body of a loop, step by step.

use std::ops::Range;

use tritonia_ir::graph::Scan;
use tritonia_kernels::{Disjoint, Kernel, Outcome, Reads, Team, Writes};

use super::arena::aligned;
use super::buffers::Buffers;
use super::{Bound, Plan};

/// A loop over all the rows of its operands, or over a run of them.
pub(super) struct Loop {
    body: Bound,
    carried: usize,
    sliced: usize,
    length: usize,
    reverse: bool,
    /// Whether a step that has the inputs of the one before is skipped.
    skips_repeats: bool,
    state_bytes: usize,
    /// The bytes that one step takes of each operand, and gives to each output.
    input_bytes: Vec<usize>,
    output_bytes: Vec<usize>,
}

/// Where a step's bytes lie in an operand or an output.
#[derive(Clone, Copy, Default)]
pub(super) struct Part {
    pub(super) start: usize,
    /// From one step's item to the next, in a sequence or a stack.
    pub(super) pitch: usize,
}

impl Part {
    fn at(self, step: usize, len: usize) -> Range<usize> {
        let start = self.start + step * self.pitch;
        start..start + len
    }
}

pub(super) fn bind(scan: &Scan, body: &Plan, sizes: &[usize]) -> Box<dyn Kernel> {
    Box::new(Loop::new(scan, scan.length.at(sizes) as usize, body, sizes))
}

impl Loop {
    pub(super) fn new(scan: &Scan, length: usize, body: &Plan, sizes: &[usize]) -> Self {
        let [input_bytes, output_bytes]: [Vec<_>; 2] = [&body.inputs, &body.outputs]
            .map(|types| types.iter().map(|ty| ty.bytes_at(sizes)).collect());
        Self {
            body: body.bind(sizes),
            carried: scan.carried,
            sliced: scan.sliced,
            length,
            reverse: scan.reverse,
            skips_repeats: !scan.all_reduces(),
            state_bytes: input_bytes[..scan.carried].iter().copied().map(aligned).sum(),
            input_bytes,
            output_bytes,
        }
    }

    /// Runs all steps. `input(number)` and `output(number)` say where the loop's bytes lie. A state
    /// whose operand is `None` starts from zeros.
    ///
    /// # Safety
    /// Nothing else touches those parts of the outputs meanwhile, and no two of them overlap.
    pub(super) unsafe fn run_on<'a>(
        &self,
        input: impl Fn(usize) -> (Option<&'a [u8]>, Part),
        output: impl Fn(usize) -> (&'a Disjoint<'a, u8>, Part),
        scratch: &mut [u8],
        team: Team,
    ) -> Outcome {
        let (mut spare, scratch) = scratch.split_at_mut(2 * self.state_bytes);
        let mut room = |&len: &usize| {
            &mut spare.split_off_mut(..aligned(len)).expect("room for the state")[..len]
        };
        let state_bytes = &self.input_bytes[..self.carried];
        let mut even: Buffers<_> = state_bytes.iter().map(&mut room).collect();
        let mut odd: Buffers<_> = state_bytes.iter().map(&mut room).collect();
        let (mut now, mut next) = (&mut even, &mut odd);
        for (number, state) in now.iter_mut().enumerate() {
            match input(number) {
                (Some(first), part) => state.copy_from_slice(&first[part.at(0, state.len())]),
                (None, _) => state.fill(0),
            }
        }
        let step_at = |count: usize| if self.reverse { self.length - 1 - count } else { count };
        let read = |number: usize, step: usize| {
            let (operand, part) = input(number);
            let step = if number < self.carried + self.sliced { step } else { 0 };
            &operand.unwrap_or_default()[part.at(step, self.input_bytes[number])]
        };
        let stacked = |number: usize, step: usize| {
            let (stack, part) = output(number);
            // SAFETY: the caller vouches for the part, and each step has its own item.
            unsafe { stack.part(part.at(step, self.output_bytes[number])) }
        };
        let (sequences, stacks) =
            (self.carried..self.carried + self.sliced, self.carried..self.output_bytes.len());
        let mut is_at_rest = false;
        for count in 0..self.length {
            let step = step_at(count);
            if self.skips_repeats && count > 0 {
                let before = step_at(count - 1);
                // `next` still holds the state that entered the last step that was run.
                is_at_rest = sequences.clone().all(|it| read(it, step) == read(it, before))
                    && (is_at_rest || now.iter().eq(next.iter()));
                if is_at_rest && sequences.is_empty() && stacks.is_empty() {
                    break;
                } else if is_at_rest {
                    stacks
                        .clone()
                        .for_each(|it| stacked(it, step).copy_from_slice(stacked(it, before)));
                    continue;
                }
            }
            let (mut reads, mut writes) = (Buffers::new(), Buffers::new());
            reads.extend(now.iter().map(|state| &**state));
            reads.extend((self.carried..self.input_bytes.len()).map(|number| read(number, step)));
            writes.extend(next.iter_mut().map(|state| &mut **state));
            writes.extend(stacks.clone().map(|number| stacked(number, step)));
            self.body.run(&reads, &mut writes, scratch, team)?;
            drop((reads, writes));
            std::mem::swap(&mut now, &mut next);
        }
        for (number, state) in now.iter().enumerate() {
            let (last, part) = output(number);
            // SAFETY: the caller vouches for the part.
            unsafe { last.part(part.at(0, state.len())) }.copy_from_slice(state);
        }
        Ok(())
    }
}

impl Kernel for Loop {
    fn scratch_bytes(&self, threads: usize) -> usize {
        2 * self.state_bytes + self.body.scratch_bytes(threads)
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let outputs: Buffers<_> = outputs.iter_mut().map(|output| Disjoint::new(output)).collect();
        let whole = |pitch: usize| Part { start: 0, pitch };
        let input = |number: usize| (Some(inputs[number]), whole(self.input_bytes[number]));
        let output = |number: usize| (&outputs[number], whole(self.output_bytes[number]));
        // SAFETY: the outputs are this call's alone.
        unsafe { self.run_on(input, output, scratch, team) }
    }
}

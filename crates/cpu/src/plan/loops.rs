//! Runs the body of a loop, step by step.

use tritonia_ir::graph::Scan;
use tritonia_kernels::{Kernel, Outcome, Reads, Team, Writes};

use super::arena::aligned;
use super::buffers::Buffers;
use super::{Bound, Plan};

struct Loop {
    body: Bound,
    carried: usize,
    sliced: usize,
    length: usize,
    reverse: bool,
    state_bytes: usize,
}

pub(super) fn bind(scan: &Scan, body: &Plan, sizes: &[usize]) -> Box<dyn Kernel> {
    Box::new(Loop {
        body: body.bind(sizes),
        carried: scan.carried,
        sliced: scan.sliced,
        length: scan.length.at(sizes) as usize,
        reverse: scan.reverse,
        state_bytes: body.inputs[..scan.carried].iter().map(|ty| aligned(ty.bytes_at(sizes))).sum(),
    })
}

impl Kernel for Loop {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.state_bytes + self.body.scratch_bytes(threads)
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (first, rest) = inputs.split_at(self.carried);
        let (sequences, shared) = rest.split_at(self.sliced);
        let (last, stacks) = outputs.split_at_mut(self.carried);
        let (mut spare, scratch) = scratch.split_at_mut(self.state_bytes);
        let mut other: Buffers<_> = (first.iter())
            .map(|state| {
                &mut spare.split_off_mut(..aligned(state.len())).expect("room for the state")
                    [..state.len()]
            })
            .collect();
        let mut last: Buffers<_> = last.iter_mut().map(|state| &mut **state).collect();
        // The state alternates between two buffers, starting so that it ends in the outputs.
        let (mut now, mut next) = if self.length.is_multiple_of(2) {
            (&mut last, &mut other)
        } else {
            (&mut other, &mut last)
        };
        now.iter_mut().zip(first).for_each(|(state, first)| state.copy_from_slice(first));
        for count in 0..self.length {
            let step = if self.reverse { self.length - 1 - count } else { count };
            let item = |len: usize| step * (len / self.length)..(step + 1) * (len / self.length);
            let reads: Buffers<_> = (now.iter().map(|state| &**state))
                .chain(sequences.iter().map(|sequence| &sequence[item(sequence.len())]))
                .chain(shared.iter().copied())
                .collect();
            let results = stacks.iter_mut().map(|stack| {
                let range = item(stack.len());
                &mut stack[range]
            });
            let mut writes: Buffers<_> =
                next.iter_mut().map(|state| &mut **state).chain(results).collect();
            self.body.run(&reads, &mut writes, scratch, team)?;
            drop((reads, writes));
            std::mem::swap(&mut now, &mut next);
        }
        Ok(())
    }
}

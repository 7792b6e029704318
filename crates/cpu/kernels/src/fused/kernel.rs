//! A program bound to shapes: cuts the elements into blocks, and runs the stages on each.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::lookup::Table;
use super::loops::{Addresses, MOST_PREFETCHES};
use super::lower::{Code, Stage, Storage};
use super::staging::{Layout, SLACK_BYTES};
use super::{FusedProgram, InputKinds, Lookup, Slot};
use crate::{Kernel, Outcome, Reads, Team, View, Writes, level_2_cache_bytes};

/// What one block of all the operands may take: the smallest common first-level cache.
const CACHE_BYTES: usize = 32 << 10;
/// The widest tile of a chain.
const TILE_BYTES: usize = 1 << 10;
const MOST_TILES_IN_A_BLOCK: usize = 4;
/// A broadcast that repeats within this many bytes is laid out once, not for each block.
const LONGEST_PERIOD_BYTES: usize = 4 << 10;
/// The least work, in the units of [`Code::cost`], that is worth handing to another thread.
const TASK_COST: usize = 1 << 17;
const MOST_TASKS: usize = 64;

/// The kernel that runs `program` on every element of `shape`, reading inputs through `inputs`.
///
/// The indices of each of the `lookups` are one more buffer, and its input's view is not used.
///
/// # Panics
/// If a step does not take its operands' type, or the views do not fit the program and the shape.
pub fn fused(
    program: &Arc<FusedProgram>,
    shape: &[usize],
    inputs: &[View],
    lookups: &[Lookup],
) -> Box<dyn Kernel> {
    let graph = &program.graph;
    assert_eq!(inputs.len(), graph.inputs.len(), "the number of a fused loop's inputs");
    let len: usize = shape.iter().product();
    if len == 0 {
        return Box::new(Fused::default());
    }
    let mut kinds = InputKinds::default();
    let mut inputs: Vec<Input> = (inputs.iter().zip(&graph.inputs).enumerate())
        .map(|(number, (view, element))| {
            let (isa, element_bytes) = (program.isa, element.size());
            let access = match lookups.iter().position(|lookup| lookup.input == number) {
                Some(at) => {
                    let (lookup, indices, count) = (lookups[at], graph.inputs.len() + at, shape[0]);
                    let row_bytes = len / count * element_bytes;
                    Access::Gathered(Table {
                        isa,
                        lookup,
                        indices,
                        count,
                        row_bytes,
                        element_bytes,
                    })
                }
                None => Access::of(Layout::new(isa, shape, view, element_bytes), element_bytes),
            };
            kinds.uniform |= u64::from(matches!(access, Access::Uniform(_))) << number;
            kinds.dense |= u64::from(matches!(access, Access::Dense(_))) << number;
            Input { extent: access.extent(), access, element_bytes, staging: 0 }
        })
        .collect();
    let output_bytes: SmallVec<_> =
        graph.outputs.iter().map(|&node| graph.nodes[node].element.size()).collect();
    let dense = inputs.iter().filter(|input| matches!(input.access, Access::Dense(_)));
    let bytes: usize = dense.map(|input| &input.element_bytes).chain(&output_bytes).sum();
    kinds.exceed_cache = len.saturating_mul(bytes) > level_2_cache_bytes();
    let code = program.code(kinds);

    let varying = inputs.len() - kinds.uniform.count_ones() as usize + graph.outputs.len();
    let tiles = CACHE_BYTES / TILE_BYTES / (code.registers + varying).max(1);
    let block = (tiles.clamp(1, MOST_TILES_IN_A_BLOCK) * TILE_BYTES / code.element_bytes).min(len);
    let room = |elements: usize| (elements * code.element_bytes + SLACK_BYTES).next_multiple_of(64);

    let slots = inputs.len() + graph.outputs.len() + code.storage.len();
    let registers = ((slots + code.storage.len()) * WORD).next_multiple_of(64);
    let mut worker_bytes = registers + code.registers * room(block);
    for input in &mut inputs {
        input.staging = worker_bytes;
        worker_bytes += match input.access {
            Access::Uniform(_) | Access::Dense(_) => 0,
            Access::Periodic(_, period) => room(period + block),
            Access::Strided(_) | Access::Gathered(_) => room(block),
        };
    }
    let tasks = (len.saturating_mul(code.cost) / TASK_COST).clamp(1, MOST_TASKS);
    Box::new(Fused {
        inputs,
        output_bytes,
        len,
        block,
        task_len: len.div_ceil(tasks).next_multiple_of(block),
        registers,
        register_bytes: room(block),
        worker_bytes,
        code,
    })
}

/// The room for an address or a uniform value.
const WORD: usize = 8;

enum Access {
    Uniform(Layout),
    Dense(Layout),
    Periodic(Layout, usize),
    Strided(Layout),
    Gathered(Table),
}

impl Access {
    fn of(layout: Layout, element_bytes: usize) -> Self {
        match layout.period().filter(|period| period * element_bytes <= LONGEST_PERIOD_BYTES) {
            _ if layout.is_uniform() => Self::Uniform(layout),
            _ if layout.is_dense() => Self::Dense(layout),
            Some(period) => Self::Periodic(layout, period),
            None => Self::Strided(layout),
        }
    }

    fn extent(&self) -> usize {
        match self {
            Self::Uniform(it) | Self::Dense(it) | Self::Periodic(it, _) | Self::Strided(it) => {
                it.extent
            }
            Self::Gathered(table) => table.extent(),
        }
    }
}

struct Input {
    /// The bytes that its buffer must have.
    extent: usize,
    element_bytes: usize,
    access: Access,
    /// Where copies go in a worker's scratch.
    staging: usize,
}

/// A worker's scratch holds the table of addresses, the uniforms, the registers, and staged inputs.
#[derive(Default)]
struct Fused {
    code: Arc<Code>,
    inputs: Vec<Input>,
    /// The size of each output's element.
    output_bytes: SmallVec<[usize; 8]>,
    len: usize,
    block: usize,
    task_len: usize,
    /// Where the registers start in a worker's scratch.
    registers: usize,
    register_bytes: usize,
    worker_bytes: usize,
}

/// The start of an output, of which each task writes its own range.
#[derive(Clone, Copy)]
struct Output(*mut u8);

// SAFETY: tasks touch disjoint ranges.
unsafe impl Sync for Output {}

impl Kernel for Fused {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.worker_bytes * if self.task_len < self.len { threads } else { 1 }
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        if self.len == 0 {
            return Ok(());
        }
        assert!(inputs.len() >= self.inputs.len() && outputs.len() == self.output_bytes.len());
        for (input, buffer) in self.inputs.iter().zip(inputs) {
            check(buffer, input.extent, input.element_bytes);
            if let Access::Gathered(table) = &input.access {
                table.check(inputs)?;
            }
        }
        for (&element_bytes, buffer) in self.output_bytes.iter().zip(outputs.iter()) {
            check(buffer, self.len * element_bytes, element_bytes);
        }
        let starts = outputs.iter_mut().map(|buffer| Output(buffer.as_mut_ptr()));
        if team.threads() == 1 || self.len <= self.task_len {
            // SAFETY: the buffers were checked, and nothing else runs on them.
            unsafe { self.run_range(0..self.len, inputs, starts, scratch) };
            return Ok(());
        }
        let starts: SmallVec<[Output; 64]> = starts.collect();
        let tasks = self.len.div_ceil(self.task_len);
        team.run_with_scratch(tasks, scratch, self.worker_bytes, |task, scratch| {
            let range = task * self.task_len..self.len.min((task + 1) * self.task_len);
            // SAFETY: the buffers were checked, and each task has its own range.
            unsafe { self.run_range(range, inputs, starts.iter().copied(), scratch) };
        });
        Ok(())
    }
}

#[inline]
fn check(buffer: &[u8], bytes: usize, alignment: usize) {
    assert!(buffer.len() >= bytes, "a buffer is too short");
    assert!(buffer.as_ptr().addr() & (alignment - 1) == 0, "a buffer is not aligned");
}

impl Fused {
    /// # Safety
    /// The buffers hold the kernel's arrays, and `range` of the outputs is this call's alone.
    unsafe fn run_range(
        &self,
        range: Range<usize>,
        inputs: &[&[u8]],
        outputs: impl Iterator<Item = Output>,
        scratch: &mut [u8],
    ) {
        check(scratch, self.worker_bytes, WORD);
        let scratch = scratch.as_mut_ptr();
        let table = scratch.cast::<*mut u8>();
        // SAFETY: `fused` laid out the scratch for these slots, registers and copies. Each block
        // lies within `range`, and the stages were made for the types of their slots.
        unsafe {
            let output_slots = table.add(self.inputs.len());
            for (slot, (output, bytes)) in outputs.zip(&self.output_bytes).enumerate() {
                *output_slots.add(slot) = output.0.add(range.start * bytes);
            }
            self.address_storage(scratch);
            for (slot, (input, buffer)) in self.inputs.iter().zip(inputs).enumerate() {
                match &input.access {
                    Access::Uniform(layout) => {
                        *table.add(slot) = buffer.as_ptr().add(layout.origin()).cast_mut();
                    }
                    Access::Periodic(layout, period) => {
                        let len = range.end.min(period + self.block);
                        layout.copy(buffer, 0, len, scratch.add(input.staging));
                    }
                    _ => {}
                }
            }
            run_stages(&self.code.prelude, table, 1, false);

            let mut start = range.start;
            while start < range.end {
                let len = self.block.min(range.end - start);
                for (slot, (input, buffer)) in self.inputs.iter().zip(inputs).enumerate() {
                    let staging = scratch.add(input.staging);
                    *table.add(slot) = match &input.access {
                        Access::Uniform(_) => continue,
                        Access::Dense(layout) => {
                            let at = layout.origin() + start * input.element_bytes;
                            buffer.as_ptr().add(at).cast_mut()
                        }
                        Access::Periodic(_, period) => {
                            staging.add(start % period * input.element_bytes)
                        }
                        Access::Strided(layout) => layout.find(buffer, start, len, staging),
                        Access::Gathered(rows) => {
                            rows.copy(inputs, start, len, staging);
                            staging
                        }
                    };
                }
                run_stages(&self.code.body, table, len, self.len > self.block);
                for (slot, bytes) in self.output_bytes.iter().enumerate() {
                    *output_slots.add(slot) = (*output_slots.add(slot)).add(len * bytes);
                }
                start += len;
            }
        }
    }

    /// Fills the table's slots for constants, uniforms and registers.
    ///
    /// # Safety
    /// `scratch` is one worker's.
    #[inline]
    unsafe fn address_storage(&self, scratch: *mut u8) {
        let first = self.inputs.len() + self.output_bytes.len();
        let uniforms = scratch.wrapping_add((first + self.code.storage.len()) * WORD);
        let mut next_register = scratch.wrapping_add(self.registers);
        for (index, storage) in self.code.storage.iter().enumerate() {
            let address = match storage {
                Storage::Constant(bytes) => std::ptr::from_ref(bytes).cast_mut().cast(),
                Storage::Uniform => uniforms.wrapping_add(index * WORD),
                Storage::Register => {
                    let after = next_register.wrapping_add(self.register_bytes);
                    std::mem::replace(&mut next_register, after)
                }
            };
            // SAFETY: the table, at the start of the scratch, has a slot for each storage.
            unsafe { *scratch.cast::<*mut u8>().add(first + index) = address };
        }
    }
}

/// # Safety
/// Each slot of `table` points to what the stages expect there, for a block of `len` elements.
#[inline]
unsafe fn run_stages(stages: &[Stage], table: *const *mut u8, len: usize, prefetches: bool) {
    for stage in stages {
        // SAFETY: passed on from the caller.
        unsafe {
            match stage {
                Stage::Chain(run, instructions) => run(instructions, table, len),
                Stage::Loop(run, slots, wanted) => {
                    let address = |slot: Slot| *table.add(slot.into());
                    let wanted = if prefetches { &wanted[..] } else { &[] };
                    let mut ahead = [std::ptr::null(); MOST_PREFETCHES];
                    for (array, prefetch) in ahead.iter_mut().zip(wanted) {
                        *array =
                            address(prefetch.slot).wrapping_add(len * prefetch.step).cast_const();
                    }
                    run(
                        &Addresses { arrays: slots.map(address), ahead: &ahead[..wanted.len()] },
                        len,
                    );
                }
            }
        }
    }
}

//! A program bound to shapes: cuts the elements into blocks, and runs the stages on each.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::blocks::{Blocks, LONG_ROW, greatest_common_divisor};
use super::lookup::Table;
use super::loops::{Addresses, MOST_PREFETCHES};
use super::lower::{Code, Stage, Storage};
use super::reductions::Reducer;
use super::staging::{Layout, SLACK_BYTES};
use super::{FusedProgram, FusedShape, InputKinds, Slot};
use crate::microkernels::piece;
use crate::{Kernel, Outcome, Reads, Team, Writes, level_2_cache_bytes};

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
/// A loop of fewer elements would gain too little from machine code.
const LONG_LOOP: usize = 256;

/// The kernel that runs `program` on every element of `shape`.
///
/// # Panics
/// If a step does not take its operands' type, or the arrays do not fit the program and each other.
pub fn fused(program: &Arc<FusedProgram>, shape: &FusedShape) -> Box<dyn Kernel> {
    let (graph, len) = (&program.graph, shape.len);
    assert_eq!(shape.inputs.len(), graph.inputs.len(), "the number of a fused loop's inputs");
    let element = |output: usize| graph.nodes[graph.outputs[output]].element;
    let stored = 0..graph.outputs.len() - shape.unstored;
    let output_bytes: SmallVec<_> = stored.map(|output| element(output).size()).collect();
    let reducers = |pieces: usize| {
        let all = shape.reductions.iter();
        all.map(|it| Reducer::new(program.isa, element(it.output), it, pieces)).collect()
    };
    if len == 0 {
        return Box::new(Fused { output_bytes, reducers: reducers(0), ..Fused::default() });
    }
    let (mut inputs, row) = inputs_and_row(program, shape);
    let set = |is_in: fn(&Access) -> bool| {
        inputs.iter().rfold(0, |set, input| set << 1 | u64::from(is_in(&input.access)))
    };
    let dense = inputs.iter().filter(|input| matches!(input.access, Access::Dense(_)));
    let bytes: usize = dense.map(|input| &input.element_bytes).chain(&output_bytes).sum();
    let kinds = InputKinds {
        uniform: set(|access| matches!(access, Access::Uniform(_) | Access::UniformInRow(_))),
        dense: set(|access| matches!(access, Access::Dense(_))),
        far: if len.saturating_mul(bytes) > level_2_cache_bytes() { !0 } else { shape.far },
        is_long: len >= LONG_LOOP,
    };
    let code = program.code(kinds);

    let varying = inputs.len() - kinds.uniform.count_ones() as usize + graph.outputs.len();
    let tiles = CACHE_BYTES / TILE_BYTES / (code.registers + varying).max(1);
    let wanted = tiles.clamp(1, MOST_TILES_IN_A_BLOCK) * TILE_BYTES / code.element_bytes;
    let blocks = Blocks::new(len, row, wanted, !shape.reductions.is_empty());
    let room = |elements: usize| (elements * code.element_bytes + SLACK_BYTES).next_multiple_of(64);

    let slots = inputs.len() + graph.outputs.len() + code.storage.len();
    let registers = ((slots + code.storage.len()) * WORD).next_multiple_of(64);
    let mut worker_bytes = registers + (shape.unstored + code.registers) * room(blocks.len);
    for input in &mut inputs {
        input.staging = worker_bytes;
        worker_bytes += match input.access {
            Access::Uniform(_) | Access::UniformInRow(_) | Access::Dense(_) => 0,
            Access::Periodic(_, period) => room(period + blocks.len),
            Access::Strided(_) | Access::Gathered(_) => room(blocks.len),
        };
    }
    let tasks = (len.saturating_mul(code.cost) / TASK_COST).clamp(1, MOST_TASKS);
    Box::new(Fused {
        inputs,
        output_bytes,
        unstored: shape.unstored,
        reducers: reducers(blocks.pieces()),
        len,
        blocks,
        task_blocks: blocks.count.div_ceil(tasks),
        registers,
        register_bytes: room(blocks.len),
        worker_bytes,
        code,
    })
}

/// How each input is read, and the length of the rows that blocks keep to.
fn inputs_and_row(program: &FusedProgram, shape: &FusedShape) -> (Vec<Input>, usize) {
    let (isa, elements) = (program.isa, &program.graph.inputs);
    let lookup = |input: usize| shape.lookups.iter().position(|lookup| lookup.input == input);
    let layouts: SmallVec<[_; 4]> = (shape.inputs.iter().zip(elements))
        .map(|((lengths, view), element)| {
            assert_eq!(lengths.iter().product::<usize>(), shape.len, "an input's elements");
            Layout::new(isa, lengths, view, element.size())
        })
        .collect();
    let long_runs = |stride: isize| {
        let viewed = layouts.iter().enumerate().filter(|&(input, _)| lookup(input).is_none());
        viewed.filter_map(move |(_, layout)| layout.runs(stride)).filter(|&run| run >= LONG_ROW)
    };
    let reduced = shape.reductions.iter().map(|reduction| shape.len / reduction.rows);
    let mut row = reduced.chain(long_runs(0)).fold(shape.len, greatest_common_divisor);
    if shape.reductions.is_empty() {
        row = long_runs(1).fold(row, greatest_common_divisor);
        row = if row < LONG_ROW { shape.len } else { row };
    }
    let inputs = layouts.into_iter().enumerate().map(|(input, layout)| {
        let element_bytes = elements[input].size();
        let access = match lookup(input) {
            Some(at) => {
                let (lookup, indices) = (shape.lookups[at], elements.len() + at);
                let count = shape.inputs[input].0[0];
                let row_bytes = shape.len / count * element_bytes;
                Access::Gathered(Table { isa, lookup, indices, count, row_bytes, element_bytes })
            }
            None if row >= LONG_ROW && layout.runs(0) >= Some(LONG_ROW) && row < shape.len => {
                Access::UniformInRow(layout)
            }
            None => Access::of(layout, element_bytes),
        };
        Input { extent: access.extent(), access, element_bytes, staging: 0 }
    });
    (inputs.collect(), row)
}

/// The room for an address or a uniform value.
const WORD: usize = 8;

enum Access {
    Uniform(Layout),
    UniformInRow(Layout),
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
            Self::Uniform(it)
            | Self::UniformInRow(it)
            | Self::Dense(it)
            | Self::Periodic(it, _)
            | Self::Strided(it) => it.extent,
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

/// A worker's scratch holds the table of addresses, the uniforms, the outputs that are not stored,
/// the registers, and staged inputs. Before the workers' lie the results of reductions' pieces.
#[derive(Default)]
struct Fused {
    code: Arc<Code>,
    inputs: Vec<Input>,
    /// The size of each stored output's element.
    output_bytes: SmallVec<[usize; 8]>,
    unstored: usize,
    reducers: Vec<Reducer>,
    len: usize,
    blocks: Blocks,
    task_blocks: usize,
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
        let workers = if self.task_blocks < self.blocks.count { threads } else { 1 };
        let joins = self.joins().map(|(_, kernel, _)| kernel.scratch_bytes(threads));
        self.piece_bytes() + joins.fold(workers * self.worker_bytes, usize::max)
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let (mut pieces, scratch) = scratch.split_at_mut(self.piece_bytes());
        if self.len > 0 {
            self.check(inputs, outputs)?;
            let (stored, reduced) = outputs.split_at_mut(self.output_bytes.len());
            let mut starts = SmallVec::<[Output; 32]>::new();
            starts.extend(stored.iter_mut().map(|buffer| Output(buffer.as_mut_ptr())));
            let mut free = pieces.as_mut_ptr();
            for (reducer, buffer) in self.reducers.iter().zip(reduced) {
                let bytes = reducer.join.as_ref().map(|&(_, bytes)| bytes);
                starts.push(Output(if bytes.is_some() { free } else { buffer.as_mut_ptr() }));
                free = free.wrapping_add(bytes.unwrap_or(0));
            }
            let count = self.blocks.count;
            if team.threads() == 1 || count <= self.task_blocks {
                // SAFETY: the buffers were checked, and nothing else runs on them.
                unsafe { self.run_blocks(0..count, inputs, &starts, scratch) };
            } else {
                let tasks = count.div_ceil(self.task_blocks);
                team.run_with_scratch(tasks, scratch, self.worker_bytes, |task, scratch| {
                    let blocks = piece(task, self.task_blocks, count);
                    // SAFETY: the buffers were checked, and each task has its own blocks.
                    unsafe { self.run_blocks(blocks, inputs, &starts, scratch) };
                });
            }
        }
        for (output, join, bytes) in self.joins() {
            let own = pieces.split_off_mut(..bytes).expect("room for the pieces");
            join.run(&[own], &mut outputs[output..=output], scratch, team)?;
        }
        Ok(())
    }
}

#[inline]
fn check(buffer: &[u8], bytes: usize, alignment: usize) {
    assert!(buffer.len() >= bytes, "a buffer is too short");
    assert!(buffer.as_ptr().addr() & (alignment - 1) == 0, "a buffer is not aligned");
}

impl Fused {
    /// For each reduction of several pieces to a row: its result's number, its kernel and its bytes.
    fn joins(&self) -> impl Iterator<Item = (usize, &dyn Kernel, usize)> {
        let numbered = (self.output_bytes.len()..).zip(&self.reducers);
        numbered.filter_map(|(number, it)| it.join.as_ref().map(|it| (number, &*it.0, it.1)))
    }

    fn piece_bytes(&self) -> usize {
        self.joins().map(|(.., bytes)| bytes).sum()
    }

    #[inline]
    fn check(&self, inputs: Reads, outputs: &[&mut [u8]]) -> Outcome {
        let results = self.output_bytes.len() + self.reducers.len();
        assert!(inputs.len() >= self.inputs.len() && outputs.len() == results);
        for (input, buffer) in self.inputs.iter().zip(inputs) {
            check(buffer, input.extent, input.element_bytes);
            if let Access::Gathered(table) = &input.access {
                table.check(inputs)?;
            }
        }
        let stored = self.output_bytes.iter().map(|&element| (self.len * element, element));
        let reduced = self.reducers.iter().map(|reducer| (reducer.bytes, reducer.element_bytes));
        for ((bytes, element_bytes), buffer) in stored.chain(reduced).zip(outputs) {
            check(buffer, bytes, element_bytes);
        }
        Ok(())
    }

    /// # Safety
    /// The buffers hold the kernel's arrays, and these blocks of the outputs are this call's alone.
    unsafe fn run_blocks(
        &self,
        blocks: Range<usize>,
        inputs: &[&[u8]],
        outputs: &[Output],
        scratch: &mut [u8],
    ) {
        check(scratch, self.worker_bytes, WORD);
        let scratch = scratch.as_mut_ptr();
        let table = scratch.cast::<*mut u8>();
        let (stored, reduced) = outputs.split_at(self.output_bytes.len());
        // SAFETY: `fused` laid out the scratch for these slots, registers and copies. Each block
        // lies within the arrays, and the stages were made for the types of their slots.
        unsafe {
            let output_slots = table.add(self.inputs.len());
            self.address_storage(scratch);
            for (input, buffer) in self.inputs.iter().zip(inputs) {
                if let Access::Periodic(layout, period) = &input.access {
                    let len = self.len.min(period + self.blocks.len);
                    layout.copy(buffer, 0, len, scratch.add(input.staging));
                }
            }
            for block in self.blocks.each(blocks) {
                let (start, len) = (block.start, block.len);
                for (slot, (output, bytes)) in stored.iter().zip(&self.output_bytes).enumerate() {
                    *output_slots.add(slot) = output.0.add(start * bytes);
                }
                for (slot, (input, buffer)) in self.inputs.iter().zip(inputs).enumerate() {
                    let staging = scratch.add(input.staging);
                    let in_place = |at: usize| buffer.as_ptr().add(at).cast_mut();
                    *table.add(slot) = match &input.access {
                        Access::Uniform(_) | Access::UniformInRow(_) if !block.starts_row => {
                            continue;
                        }
                        Access::Uniform(layout) => in_place(layout.origin()),
                        Access::UniformInRow(layout) => in_place(layout.position(start)),
                        Access::Dense(layout) => {
                            in_place(layout.origin() + start * input.element_bytes)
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
                if block.starts_row {
                    run_stages(&self.code.prelude, table, 1, false);
                }
                run_stages(&self.code.body, table, len, self.blocks.count > 1);
                for (reducer, results) in self.reducers.iter().zip(reduced) {
                    reducer.run(&self.blocks, block, *output_slots.add(reducer.output), results.0);
                }
            }
        }
    }

    /// Fills the table's slots for outputs that are not stored, constants, uniforms and registers.
    ///
    /// # Safety
    /// `scratch` is one worker's.
    #[inline]
    unsafe fn address_storage(&self, scratch: *mut u8) {
        let first = self.inputs.len() + self.output_bytes.len() + self.unstored;
        let uniforms = scratch.wrapping_add((first + self.code.storage.len()) * WORD);
        let mut next_register = scratch.wrapping_add(self.registers);
        for slot in first - self.unstored..first {
            // SAFETY: the table, at the start of the scratch, has a slot for each output.
            unsafe { *scratch.cast::<*mut u8>().add(slot) = next_register };
            next_register = next_register.wrapping_add(self.register_bytes);
        }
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
                Stage::Chain { run, instructions, native, .. } => {
                    let done = native.map_or(0, |native| native.run(table, len));
                    if done < len {
                        run(instructions, table, done..len);
                    }
                }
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

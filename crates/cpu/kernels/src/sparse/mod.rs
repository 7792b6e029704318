//! Sparse tensor products, with the gathers before them and the scatter after them.
//!
//! Each element of the result is summed by one task, over items and terms in order. So the bits do not
//! depend on how the work is shared, and no partial results are kept.

mod sweep;

use std::ops::Range;

use smallvec::SmallVec;
use sweep::{Source, Sweep};

use crate::kernel::{check_indices, elements, elements_mut};
use crate::simd::Float;
use crate::{Disjoint, ElementType, InstructionSet, Kernel, Outcome, Reads, Team, View, Writes};

/// The multiplications that are worth a task of their own.
const TASK_WORK: usize = 1 << 16;
/// Longer rows are cut to this many channels, so that the components stay in cache.
const CHANNEL_RUN: usize = 512;

/// One factor of a [`SparseShape`].
pub struct SparseFactor {
    /// `[rows, components]`, or with a third axis of channels, whose stride is 1.
    pub shape: SmallVec<[usize; 6]>,
    /// Where its elements lie.
    pub view: View,
    /// Whether indices choose its row for each item.
    pub is_indexed: bool,
}

/// A sum of products for each item and channel. The inputs are the factors, then the indices of those
/// that have any, then those of the result's rows if it is scattered.
pub struct SparseShape<'a> {
    /// In the order of the inputs.
    pub factors: Vec<SparseFactor>,
    /// Where each list of indices starts in its input.
    pub index_offsets: SmallVec<[usize; 4]>,
    /// For each term, the component of the result and then that of each factor, sorted by the first.
    pub places: &'a [u32],
    /// For each term, the bits of an f64.
    pub coefficients: &'a [u64],
    /// How many products there are.
    pub items: usize,
    /// The result's rows and components.
    pub result: [usize; 2],
    /// Whether the result is summed over the channels.
    pub sums_channels: bool,
    /// Whether items are added into the rows that the last indices name.
    pub is_scattered: bool,
}

/// The kernel of a sparse product of floats.
pub fn sparse_product(
    isa: InstructionSet,
    element: ElementType,
    shape: SparseShape,
) -> Box<dyn Kernel> {
    match element {
        ElementType::F32 => Box::new(Product::<f32>::new(isa, shape)),
        _ => Box::new(Product::<f64>::new(isa, shape)),
    }
}

struct Product<T> {
    isa: InstructionSet,
    factors: Vec<SparseFactor>,
    index_offsets: SmallVec<[usize; 4]>,
    /// The factors that are read as vectors, and then the one that is broadcast, if there is one.
    order: SmallVec<[usize; 8]>,
    /// How many of them are vectors. One without channels may be too, with the same number in each lane.
    vectors: usize,
    /// For each term, its element in each vector's row, and then in the broadcast one's.
    offsets: Vec<isize>,
    coefficients: Vec<T>,
    /// Where the terms of each component of the result start, and where the last end.
    starts: Vec<u32>,
    items: usize,
    rows: usize,
    channels: usize,
    sums_channels: bool,
    is_scattered: bool,
}

/// The part of the result that one task writes.
struct Share {
    items: Range<usize>,
    rows: Range<usize>,
    components: Range<usize>,
    channels: Range<usize>,
}

fn part(length: usize, number: usize, parts: usize) -> Range<usize> {
    length * number / parts..length * (number + 1) / parts
}

impl<T: Float> Product<T> {
    fn new(isa: InstructionSet, shape: SparseShape) -> Self {
        let SparseShape { factors, places, result: [rows, components], .. } = shape;
        let mut order: SmallVec<[usize; 8]> = (0..factors.len()).collect();
        order.sort_by_key(|&factor| factors[factor].shape.len() == 2);
        let last_is_plain = factors[order[order.len() - 1]].shape.len() == 2;
        let vectors = factors.len() - usize::from(last_is_plain && factors.len() > 1);
        let (mut offsets, mut starts) = (Vec::with_capacity(places.len()), vec![0; components + 1]);
        for term in places.chunks(factors.len() + 1) {
            starts[term[0] as usize + 1] += 1;
            let offset = |&factor: &usize| {
                assert!((term[factor + 1] as usize) < factors[factor].shape[1]);
                term[factor + 1] as isize * factors[factor].view.strides[1]
            };
            offsets.extend(order.iter().map(offset));
            offsets.extend((vectors == factors.len()).then_some(0));
        }
        (0..components).for_each(|component| starts[component + 1] += starts[component]);
        let coefficients = shape.coefficients.iter().map(|&bits| T::from_f64(f64::from_bits(bits)));
        let channels = factors[order[0]].shape.get(2).copied().unwrap_or(1);
        for SparseFactor { shape: own, view, is_indexed } in &factors {
            assert!(*is_indexed || own[0] == shape.items);
            assert!(own.len() == 2 || own[2] == channels && (channels < 2 || view.strides[2] == 1));
        }
        assert!(starts[components] as usize == coefficients.len());
        assert!(shape.is_scattered || rows == shape.items);
        Self {
            isa,
            factors,
            index_offsets: shape.index_offsets,
            order,
            vectors,
            offsets,
            coefficients: coefficients.collect(),
            starts,
            items: shape.items,
            rows,
            channels,
            sums_channels: shape.sums_channels,
            is_scattered: shape.is_scattered,
        }
    }

    fn components(&self) -> usize {
        self.starts.len() - 1
    }

    /// The elements of one component of the result.
    fn width(&self) -> usize {
        if self.sums_channels { 1 } else { self.channels }
    }

    fn whole(&self) -> Share {
        let (items, rows, components) = (0..self.items, 0..self.rows, 0..self.components());
        Share { items, rows, components, channels: 0..self.channels }
    }

    /// Whether threads would get unequal numbers of items, if each took a run of the rows.
    fn is_lopsided(&self, targets: &[i64], threads: usize) -> bool {
        (0..threads).any(|thread| {
            let rows = part(self.rows, thread, threads);
            let own = targets.iter().filter(|&&row| rows.contains(&(row as usize))).count();
            2 * own * threads > 3 * self.items
        })
    }

    /// A run of the components, with about an equal share of the terms.
    fn balanced(&self, number: usize, parts: usize) -> Range<usize> {
        let edge = |number: usize| match number == parts {
            true => self.components(),
            false => {
                let terms = self.coefficients.len() * number / parts;
                self.starts.partition_point(|&start| (start as usize) < terms)
            }
        };
        edge(number)..edge(number + 1)
    }
}

/// Checks that all the elements of `factor` lie in `bytes`, and gives the first.
fn first_element<T: Float>(factor: &SparseFactor, bytes: &[u8]) -> *const T {
    let axes = factor.shape.iter().zip(&factor.view.strides);
    let reaches = axes.map(|(&length, &stride)| (length as isize - 1) * stride);
    let offset = factor.view.offset as isize;
    let (low, high) = reaches.fold((offset, offset), |(a, b), by| (a + by.min(0), b + by.max(0)));
    assert!(low >= 0, "a view starts before its buffer");
    elements::<T>(bytes, high as usize + 1).as_ptr().wrapping_offset(offset)
}

impl<T: Float> Kernel for Product<T> {
    fn run(&self, inputs: Reads, outputs: Writes, _: &mut [u8], team: Team) -> Outcome {
        let result = elements_mut::<T>(outputs[0], self.rows * self.components() * self.width());
        let mut lists = inputs[self.factors.len()..].iter().zip(&self.index_offsets);
        let mut next_list = |rows: usize| {
            let (bytes, &offset) = lists.next().expect("each list of indices is an input");
            let indices = &elements::<i64>(bytes, offset + self.items)[offset..];
            check_indices(indices, rows).map(|()| indices)
        };
        let mut indices = SmallVec::<[Option<&[i64]>; 8]>::new();
        for factor in &self.factors {
            indices.push(factor.is_indexed.then(|| next_list(factor.shape[0])).transpose()?);
        }
        let targets = self.is_scattered.then(|| next_list(self.rows)).transpose()?;
        if self.items * self.channels * self.coefficients.len() == 0 {
            result.fill(T::ZERO);
            return Ok(());
        }
        let source = |&number: &usize| {
            let factor = &self.factors[number];
            Source {
                first: first_element(factor, inputs[number]),
                row_stride: factor.view.strides[0],
                indices: indices[number],
                has_channels: factor.shape.len() == 3,
            }
        };
        let sources: SmallVec<[Source<T>; 8]> = self.order.iter().map(source).collect();
        let result = Disjoint::new(result);
        let sweep = |share| {
            let (sources, result) = (&sources[..], &result);
            // SAFETY: the views and the indices have been checked, and no two shares below overlap.
            unsafe { Sweep { product: self, sources, targets, result, share }.run(self.isa) }
        };
        let work = self.items * self.coefficients.len() * self.channels.max(16);
        let tasks = (work / TASK_WORK).clamp(1, 16 * team.threads());
        let threads = tasks.min(team.threads());
        match targets {
            Some(targets) if threads > 1 && self.is_lopsided(targets, threads) => {
                team.run(threads, &|task, _| {
                    sweep(Share { components: self.balanced(task, threads), ..self.whole() })
                });
            }
            Some(_) => team.run(threads, &|task, _| {
                sweep(Share { rows: part(self.rows, task, threads), ..self.whole() })
            }),
            None if self.width() > CHANNEL_RUN && self.items < tasks => {
                team.run(self.channels.div_ceil(CHANNEL_RUN), &|task, _| {
                    let channels = task * CHANNEL_RUN..self.channels.min((task + 1) * CHANNEL_RUN);
                    sweep(Share { channels, ..self.whole() })
                });
            }
            None => team.run(tasks, &|task, _| {
                sweep(Share { items: part(self.items, task, tasks), ..self.whole() })
            }),
        }
        Ok(())
    }
}

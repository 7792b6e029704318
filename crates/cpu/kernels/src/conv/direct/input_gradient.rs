//! The adjoint of a convolution in its input.
//!
//! The taps of one phase touch every `stride`-th cell of the padded input, and what those cells get
//! is a correlation of `dy` with the same taps reversed. Where that is the whole of `dx` it is
//! written in place. Otherwise each phase is added to `dx` through the boundary.

use smallvec::SmallVec;

use super::Lengths;
use super::correlation::{Correlation, Direct, Inputs, WeightLayout};
use super::patch::{Patch, Sweep};
use super::walk::Direction;
use crate::kernel::elements_mut;
use crate::microkernels::{Matrix, Schedule};
use crate::simd::Float;
use crate::{Boundary, ConvAxis, ConvShape, InstructionSet, Kernel, Outcome, Reads, Team, Writes};

pub fn build<T: Float>(
    isa: InstructionSet,
    shape: &ConvShape,
    lengths: Lengths,
) -> Box<dyn Kernel> {
    let phases_along = |axis: &ConvAxis| Sweep::forward(axis).repeat().0.min(axis.taps);
    let mut phases = (0..super::volume(shape, phases_along)).filter_map(|mut index| {
        let axes = shape.axes.iter().map(|axis| {
            let phase = index % phases_along(axis);
            index /= phases_along(axis);
            AxisPhase::new(axis, phase)
        });
        let axes = axes.collect::<Option<SmallVec<[_; 3]>>>()?;
        Some((correlation::<T>(isa, shape, &axes), axes))
    });
    if shape.axes.iter().all(|axis| axis.stride == 1 && !folds(axis))
        && let Some((correlation, _)) = phases.next()
    {
        return Box::new(Direct::new(correlation, shape.batch, lengths));
    }
    let phases = phases.map(|(correlation, axes)| Phase::new(correlation, &axes, shape.batch));
    Box::new(SumOfPhases { phases: phases.collect(), lengths })
}

/// The sweep over `dy` that gives all of `dx`, along an axis of stride 1 that does not fold.
pub fn adjoint_sweep(axis: &ConvAxis) -> Sweep {
    AxisPhase::new(axis, 0).expect("an axis has a real cell").over_dy
}

/// Whether a circular axis gives each cell its gradient by a circular correlation.
fn wraps(axis: &ConvAxis) -> bool {
    axis.boundary == Boundary::Circular && axis.stride == 1 && axis.output == axis.input
}

/// Whether the gradient of the padding must be computed and added to that of real cells.
pub fn folds(axis: &ConvAxis) -> bool {
    let last = Sweep::forward(axis).position(axis.output - 1, axis.taps - 1);
    let padded = axis.before > 0 || last >= axis.input as isize;
    padded && axis.boundary != Boundary::Zero && !wraps(axis)
}

/// One phase along one axis.
struct AxisPhase {
    over_dy: Sweep,
    /// Where the results land.
    over_dx: Sweep,
    last_tap: usize,
    period: usize,
}

impl AxisPhase {
    /// `None` if the phase touches no real cell.
    fn new(axis: &ConvAxis, phase: usize) -> Option<Self> {
        let forward = Sweep::forward(axis);
        let (period, shift) = forward.repeat();
        let taps = (axis.taps - phase).div_ceil(period);
        let (first_seen, halo) = (forward.position(0, phase), (taps - 1) * shift);
        let (origin, outputs) = if folds(axis) {
            (first_seen, axis.output + halo)
        } else {
            let first = first_seen.rem_euclid(axis.stride as isize);
            (first, axis.input.saturating_sub(first as usize).div_ceil(axis.stride))
        };
        let over_dy = Sweep {
            length: axis.output,
            boundary: if wraps(axis) { Boundary::Circular } else { Boundary::Zero },
            origin: (origin - first_seen) / axis.stride as isize - halo as isize,
            stride: 1,
            dilation: shift,
            outputs,
            taps,
        };
        let over_dx = Sweep { outputs, origin, taps: 1, ..forward };
        let last_tap = phase + (taps - 1) * period;
        (outputs > 0).then_some(Self { over_dy, over_dx, last_tap, period })
    }
}

fn correlation<T: Float>(
    isa: InstructionSet,
    shape: &ConvShape,
    axes: &[AxisPhase],
) -> Correlation<T> {
    let mut weights = WeightLayout::forward(shape);
    (weights.source, weights.target) = (weights.target, weights.source);
    for (step, axis) in weights.taps.iter_mut().zip(axes) {
        weights.first += axis.last_tap * *step as usize;
        *step *= -(axis.period as isize);
    }
    let sweeps: SmallVec<[_; 3]> = axes.iter().map(|axis| axis.over_dy).collect();
    let (sources, targets) = (shape.filters / shape.groups, shape.channels / shape.groups);
    Correlation::new(isa, [shape.groups, sources, targets], &sweeps, weights)
}

/// One phase along every axis.
///
/// A *layer* is the blocks that share their place along the first axis. Layers of real cells add to
/// different parts of `dx`, so they run side by side; those with padding follow, one by one.
struct Phase<T> {
    correlation: Correlation<T>,
    /// The patch that a block's results are written to, and then added to `dx` from.
    landing: Patch,
    inner_layers: Schedule,
    padded_layers: Schedule,
}

impl<T: Float> Phase<T> {
    fn new(correlation: Correlation<T>, axes: &[AxisPhase], batch: usize) -> Self {
        let Correlation { channels, ref blocks, .. } = correlation;
        let sweeps: SmallVec<[_; 3]> = axes.iter().map(|axis| axis.over_dx).collect();
        let landing = Patch::new(&sweeps, blocks);
        let results = channels.bundle * channels.target_chunk * landing.channel_pitch;
        let (per_layer, shares) = (blocks.cuts[0].later_blocks, batch * channels.shares());
        let schedule = |items| {
            Schedule::new(items, per_layer * correlation.work(), correlation.scratch() + results)
        };
        let inner_layers = schedule(shares * blocks.count() / per_layer);
        Self { padded_layers: schedule(shares), inner_layers, correlation, landing }
    }

    /// # Safety
    /// The inputs and `dx` are valid, and nothing else uses `dx`.
    unsafe fn run(&self, inputs: Inputs<T>, dx: Matrix<T>, scratch: &mut [T], team: Team<'_>) {
        let Correlation { isa, channels, ref blocks, .. } = self.correlation;
        let per_layer = blocks.cuts[0].later_blocks;
        let layers = blocks.count() / per_layer;
        let is_inner = |layer: usize| self.landing.starts_inside(layer * per_layer);
        let add_layer = |index: usize, layer: usize, own: *mut T| {
            let (sample, share) =
                (index / channels.shares(), channels.share(index % channels.shares()));
            let results = own.wrapping_add(self.correlation.scratch());
            let out = (Matrix::rows(results, self.landing.channel_pitch), self.landing.run_pitch);
            for block in layer * per_layer..(layer + 1) * per_layer {
                let planes = (dx.at(0, 0).start, channels.target_planes(sample, &share));
                // SAFETY: scratch holds a patch and the results. No other task has this share,
                // unless both have inner layers, which reach different cells.
                unsafe {
                    self.correlation.compute(inputs, (sample, &share, block), out, own);
                    self.landing.transfer(isa, Direction::Scatter, planes, block, results);
                }
            }
        };
        self.inner_layers.run(team, scratch, |item, own| {
            if is_inner(item % layers) {
                add_layer(item / layers, item % layers, own);
            }
        });
        self.padded_layers.run(team, scratch, |item, own| {
            (0..layers)
                .filter(|&layer| !is_inner(layer))
                .for_each(|layer| add_layer(item, layer, own));
        });
    }
}

/// The sum of the phases.
struct SumOfPhases<T> {
    phases: Vec<Phase<T>>,
    lengths: Lengths,
}

impl<T: Float> Kernel for SumOfPhases<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        let needs = self.phases.iter().map(|phase| phase.inner_layers.scratch(threads));
        needs.max().unwrap_or(0) * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        const CLEARED_AT_ONCE: usize = 1 << 15;
        let inputs = Inputs::new(inputs, self.lengths);
        let dx = elements_mut::<T>(outputs[0], self.lengths[2]);
        let scratch = elements_mut(scratch, self.scratch_bytes(team.threads()) / size_of::<T>());
        team.run_chunks(dx, CLEARED_AT_ONCE, |_, chunk, _| chunk.fill(T::ZERO));
        for phase in &self.phases {
            // SAFETY: every buffer's length is checked above.
            unsafe { phase.run(inputs, Matrix::rows(dx.as_mut_ptr(), 0), scratch, team) };
        }
        Ok(())
    }
}

//! Fourier transforms along one axis of an array.

use tritonia_fft::{Line, plan_f32, plan_f64};
use tritonia_ops::Fourier;

use crate::kernel::{elements, elements_mut};
use crate::simd::Float;
use crate::{Disjoint, ElementType, Kernel, Outcome, Reads, Team, Writes};

/// Neighbouring lines that are copied together, so that whole cache lines are used.
const STRIP: usize = 16;
const TASK_ELEMENTS: usize = 1 << 13;

/// Transforms `[outer, .., inner]` numbers, real or complex, along the middle axis. `points`, at
/// least 1, is the length of the signal.
pub fn fourier(element: ElementType, kind: Fourier, shape: [usize; 3]) -> Box<dyn Kernel> {
    match element {
        ElementType::F32 => Box::new(AlongAxis::new(plan_f32(kind, shape[1]), kind, shape)),
        ElementType::F64 => Box::new(AlongAxis::new(plan_f64(kind, shape[1]), kind, shape)),
        _ => unreachable!("a Fourier transform takes floats"),
    }
}

/// The lines of the input or of the output.
#[derive(Clone, Copy)]
struct Side {
    numbers: usize,
    parts: usize,
}

impl Side {
    fn reals(self) -> usize {
        self.numbers * self.parts
    }
}

struct AlongAxis<T> {
    line: Box<dyn Line<T>>,
    from: Side,
    to: Side,
    outer: usize,
    inner: usize,
}

impl<T: Float> AlongAxis<T> {
    fn new(line: Box<dyn Line<T>>, kind: Fourier, [outer, points, inner]: [usize; 3]) -> Self {
        let [from, to] = kind.parts();
        let side = |parts, other| Side {
            numbers: if other < parts { points / 2 + 1 } else { points },
            parts,
        };
        Self { line, from: side(from, to), to: side(to, from), outer, inner }
    }

    fn width(&self) -> usize {
        self.inner.min(STRIP)
    }

    fn scratch_per_worker(&self) -> usize {
        self.width() * (self.from.reals() + self.to.reals()) + self.line.scratch()
    }

    /// Transforms the lines of one plane from `first` on, as many as a strip has.
    ///
    /// # Safety
    /// Nothing else uses those lines of `output`.
    unsafe fn strip(
        &self,
        input: &[T],
        output: &Disjoint<T>,
        [plane, first]: [usize; 2],
        own: &mut [T],
    ) {
        let (Self { from, to, inner, .. }, width) = (self, self.width().min(self.inner - first));
        let (gathered, own) = own.split_at_mut(width * from.reals());
        let (results, own) = own.split_at_mut(width * to.reals());
        let scratch = &mut own[..self.line.scratch()];
        let row = |side: &Side, number: usize| {
            let start = ((plane * side.numbers + number) * inner + first) * side.parts;
            start..start + width * side.parts
        };
        if *inner == 1 {
            gathered.copy_from_slice(&input[row(from, 0).start..][..from.reals()]);
            // SAFETY: the plane is this one line.
            let line = unsafe { output.part(row(to, 0).start..row(to, to.numbers).start) };
            return self.line.run(gathered, line, scratch);
        }
        for number in 0..from.numbers {
            let (row, lines) = (&input[row(from, number)], &mut gathered[number * from.parts..]);
            copy_numbers(from.parts, width, (row, 1), (lines, from.numbers));
        }
        for (line, result) in gathered.chunks_mut(from.reals()).zip(results.chunks_mut(to.reals()))
        {
            self.line.run(line, result, scratch);
        }
        for number in 0..to.numbers {
            // SAFETY: these are elements of the strip's own lines.
            let row = unsafe { output.part(row(to, number)) };
            copy_numbers(to.parts, width, (&results[number * to.parts..], to.numbers), (row, 1));
        }
    }
}

/// Copies `count` numbers of 1 or 2 parts. Each slice comes with its step, in numbers.
fn copy_numbers<T: Float>(parts: usize, count: usize, from: (&[T], usize), to: (&mut [T], usize)) {
    if parts == 1 {
        (0..count).for_each(|at| to.0[at * to.1] = from.0[at * from.1]);
    } else {
        let (source, target) = (from.0.as_chunks::<2>().0, to.0.as_chunks_mut::<2>().0);
        (0..count).for_each(|at| target[at * to.1] = source[at * from.1]);
    }
}

impl<T: Float> Kernel for AlongAxis<T> {
    fn scratch_bytes(&self, threads: usize) -> usize {
        threads * self.scratch_per_worker() * size_of::<T>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let len = |side: Side| self.outer * self.inner * side.reals();
        if len(self.to) == 0 {
            return Ok(());
        }
        let input = elements(inputs[0], len(self.from));
        let output = Disjoint::new(elements_mut(outputs[0], len(self.to)));
        let scratch = elements_mut(scratch, team.threads() * self.scratch_per_worker());
        let per_plane = self.inner.div_ceil(STRIP);
        let strips = self.outer * per_plane;
        let per_task = TASK_ELEMENTS.div_ceil(self.width() * self.from.reals());
        let tasks = strips.div_ceil(per_task);
        team.run_with_scratch(tasks, scratch, self.scratch_per_worker(), |task, own| {
            for strip in task * per_task..strips.min((task + 1) * per_task) {
                let place = [strip / per_plane, strip % per_plane * STRIP];
                // SAFETY: each strip belongs to one task.
                unsafe { self.strip(input, &output, place, own) };
            }
        });
        Ok(())
    }
}

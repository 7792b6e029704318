//! Transforming a block's tiles along all their axes, one axis at a time.
//!
//! A pass along an earlier axis takes a whole slab of cells, so tiles that overlap along the later
//! axes share it.

use smallvec::SmallVec;

use super::pass::{Line, Map, Pass};
use crate::conv::channels_last::Vectors;
use crate::conv::channels_last::tiling::{Block, TiledAxis, Tiling};
use crate::conv::channels_last::window::Window;
use crate::microkernels::{Loop, Matrix};
use crate::simd::Float;

/// How the tiles lie along one axis of a dense array of cells.
#[derive(Clone, Copy)]
struct Axis {
    points: usize,
    /// The cells of a tile.
    len: usize,
    groups: usize,
    phases: usize,
    period: usize,
    /// The cells of the later axes.
    pitch: usize,
}

/// The tiles of one sample of a block, or the one tile of a stencil's taps.
pub struct Transform(SmallVec<[Axis; 3]>);

impl Transform {
    pub fn new(
        tiling: &Tiling,
        block: &Block,
        window: &Window,
        len: fn(TiledAxis) -> usize,
    ) -> Self {
        let axes = tiling.0.iter().enumerate().map(|(index, &axis)| Axis {
            points: axis.inputs(),
            len: len(axis),
            groups: block.groups[index].len(),
            phases: axis.phases(),
            period: axis.period(),
            pitch: window.pitch(index),
        });
        Self(axes.collect())
    }

    pub fn of_taps(tiling: &Tiling) -> Self {
        let axes = tiling.0.iter().enumerate().map(|(index, axis)| {
            let pitch = tiling.0[index + 1..].iter().map(|later| later.sweep.taps).product();
            let (points, len) = (axis.inputs(), axis.sweep.taps);
            Axis { points, len, groups: 1, phases: 1, period: 0, pitch }
        });
        Self(axes.collect())
    }

    /// The cells that hold the results of all passes but the last.
    pub fn spare_cells(&self) -> usize {
        let earlier = self.0[..self.0.len() - 1].iter().rev();
        earlier.fold(0, |later, axis| axis.points * (axis.pitch + later))
    }

    /// Maps between `cells` and `values`, which is `[points, tiles]`. Each entry of either is `vectors`.
    ///
    /// # Safety
    /// All three arrays are valid, and nothing else uses `spare` or the one that is written.
    pub unsafe fn run<T: Float>(
        &self,
        map: Map,
        vectors: Vectors,
        [cells, spare]: [*mut T; 2],
        values: Matrix<T>,
    ) {
        Walk { map, vectors }.visit(&self.0, (1, Matrix::rows(cells, 0)), values, spare);
    }
}

struct Walk {
    map: Map,
    vectors: Vectors,
}

impl Walk {
    /// `slabs` has a row for each of the `done` points of the earlier axes.
    fn visit<T: Float>(
        &self,
        axes: &[Axis],
        (done, slabs): (usize, Matrix<T>),
        values: Matrix<T>,
        spare: *mut T,
    ) {
        let (Axis { points, len, groups, phases, period, pitch }, later) = (axes[0], &axes[1..]);
        let (slab, lanes) = (pitch * self.vectors.padded(), self.vectors.lanes as isize);
        let pass = |first: usize, values: Matrix<T>, [outer, inner]: [Loop; 2]| {
            let step = (phases * slab) as isize;
            let cells = Line { start: slabs.at(0, first * slab).start, step, len };
            let values = Line { start: values.start, step: values.row, len: points };
            let earlier = Loop { count: done, from: slabs.row, to: points as isize * values.step };
            let vectors = Loop { count: pitch * self.vectors.count(), from: lanes, to: lanes };
            let loops = without_single_steps([earlier, outer, inner, vectors]);
            self.vectors.isa.dispatch(&Pass { map: self.map, cells, values, loops });
        };
        if later.is_empty() {
            let (from, to) = (slab as isize, values.column);
            let groups =
                Loop { count: groups, from: period as isize * from, to: phases as isize * to };
            return pass(0, values, [groups, Loop { count: phases, from, to }]);
        }
        let later_tiles: usize = later.iter().map(|axis| axis.groups * axis.phases).product();
        let passed = Matrix::rows(spare, slab);
        let (done, spare) = (done * points, passed.at(done * points, 0).start);
        for tile in 0..groups * phases {
            let first = tile / phases * period + tile % phases;
            if self.map != Map::Collect {
                pass(first, passed, [Loop::ONCE; 2]);
            }
            self.visit(later, (done, passed), values.at(0, tile * later_tiles), spare);
            if self.map == Map::Collect {
                pass(first, passed, [Loop::ONCE; 2]);
            }
        }
    }
}

/// The same loops, with those that take one step moved outermost, where they cost nothing.
fn without_single_steps(loops: [Loop; 4]) -> [Loop; 4] {
    let mut kept = [Loop::ONCE; 4];
    let mut free = kept.len();
    for each in loops.iter().rev().filter(|each| each.count > 1) {
        free -= 1;
        kept[free] = *each;
    }
    kept
}

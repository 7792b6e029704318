//! The cost model that chooses the size of a tile along each axis, or direct convolution.
//!
//! Costs are in vector multiply-adds, for one group of one sample.

use smallvec::SmallVec;

use super::matrices::{Points, SIZES};
use crate::InstructionSet;
use crate::conv::channels_last::tiling::{TiledAxis, Tiling};
use crate::conv::channels_last::{Stencil, Vectors};
use crate::conv::direct::Sweep;
use crate::simd::Float;

/// Fewer are a fixed stencil or a first layer, whose fields may span any range of magnitudes.
const FEWEST_CHANNELS: usize = 8;
/// Allows F(4, 3) along three axes, whose error in `f32` is a few millionths of the largest output.
const MOST_ERROR_GROWTH: f64 = 12.0;
/// Bounds the scratch for the transformed weights, and that for the least block, a group of tiles.
const MOST_WEIGHT_BYTES: usize = 48 << 20;
const MOST_GROUP_BYTES: usize = 4 << 20;

/// Of each multiply-add of direct convolution, with its share of copying and of ragged ends.
const DIRECT: f64 = 1.15;
/// Of moving a vector between a grid and a window.
const TRANSPOSE: f64 = 6.0;
/// Of a vector's value at a point: all the passes, and the product's load or store.
const TRANSFORM: f64 = 6.0;
/// Of making and loading a vector of transformed weights, which a few samples are taken to share.
const WEIGHT: f64 = 4.0;
/// The factor on all but transposing, where a block of a useful size spills from the L2 cache.
const SPILLING: f64 = 1.25;
const SPILLING_TILE_BYTES: usize = 64 << 10;

pub fn cheapest<T: Float>(
    isa: InstructionSet,
    stencil: &Stencil,
    [sources, targets]: [Vectors; 2],
) -> Option<Tiling> {
    if sources.channels.min(targets.channels) < FEWEST_CHANNELS || stencil.taps() == 1 {
        return None;
    }
    let cost = |tiling: &Tiling| {
        let (points, tiles) = (tiling.volume(TiledAxis::inputs), tiling.tiles());
        let weight_bytes =
            stencil.groups * points * sources.channels * targets.padded() * size_of::<T>();
        let tile_bytes = points * (sources.padded() + targets.padded()) * size_of::<T>();
        let group_bytes = tiling.volume(TiledAxis::phases).saturating_mul(tile_bytes);
        if weight_bytes > MOST_WEIGHT_BYTES || group_bytes > MOST_GROUP_BYTES {
            return f64::INFINITY;
        }
        let vectors = (sources.count() + targets.count()) as f64;
        let products = (sources.channels * targets.count()) as f64 * (tiles as f64 + WEIGHT);
        let spilling = if tile_bytes > SPILLING_TILE_BYTES { SPILLING } else { 1.0 };
        let cells = tiles * tiling.volume(|axis| axis.outputs);
        spilling * points as f64 * (products + TRANSFORM * vectors * tiles as f64)
            + TRANSPOSE * vectors * cells as f64
    };
    let terms = stencil.taps() * stencil.sources * stencil.targets;
    let vectors = stencil.volume(|sweep| sweep.outputs).div_ceil(isa.lanes_and_registers::<T>().0);
    let direct = DIRECT * vectors as f64 * terms as f64;
    let costed = accurate_tilings(&stencil.sweeps).map(|tiling| (cost(&tiling), tiling));
    let (least, tiling) = costed.min_by(|a, b| a.0.total_cmp(&b.0))?;
    (least < direct).then_some(tiling)
}

fn accurate_tilings(sweeps: &[Sweep]) -> impl Iterator<Item = Tiling> {
    (0..SIZES.len().pow(sweeps.len() as u32)).filter_map(move |mut choices| {
        let (mut axes, mut growth) = (SmallVec::new(), 1.0);
        for &sweep in sweeps {
            let Points { count, error_growth, .. } = SIZES[choices % SIZES.len()];
            choices /= SIZES.len();
            match sweep.taps {
                1 => axes.push(TiledAxis { sweep, outputs: 1 }),
                taps if taps >= count => return None,
                taps => {
                    axes.push(TiledAxis { sweep, outputs: count + 1 - taps });
                    growth *= error_growth;
                }
            }
        }
        (growth <= MOST_ERROR_GROWTH).then_some(Tiling(axes))
    })
}

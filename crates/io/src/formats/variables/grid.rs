//! The axes of what is picked from a file, to tell whether two arrays lie the same way.

use serde::{Deserialize, Serialize};
use tritonia_core::{DType, Result, bail, ensure};

use super::{Stack, Variable};

/// What rounding to single precision may do to a coordinate.
const ROUNDING: f64 = 1e-6;

/// Part of the model file's format: fields may be added, but never renamed.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Grid {
    /// Those of a sample, with only the first and the last of their positions.
    axes: Vec<Axis>,
    /// Those whose positions have become channels.
    levels: Vec<Axis>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
struct Axis {
    name: String,
    length: usize,
    /// None without a coordinate.
    positions: Vec<f64>,
}

impl Axis {
    fn of(stack: &Stack, variable: &Variable, axis: usize) -> Result<Self> {
        let values = stack.file.coordinate(variable, axis).map(|own| own.values(DType::F64));
        let mut positions = values.map_or(Ok(Vec::new()), |own| own?.to_vec::<f64>())?;
        // JSON has no NaN.
        if positions.iter().any(|own| !own.is_finite()) {
            positions.clear();
        }
        Ok(Self { name: variable.axes[axis].clone(), length: variable.shape()[axis], positions })
    }

    fn ends(&self) -> Option<[f64; 2]> {
        Some([*self.positions.first()?, *self.positions.last()?])
    }
}

/// The axes of `own` that `other` names too, each with its namesake.
fn pairs<'a>(own: &'a [Axis], other: &'a [Axis]) -> impl Iterator<Item = (&'a Axis, &'a Axis)> {
    let named = own.iter().filter(|axis| !axis.name.is_empty());
    named.filter_map(|axis| Some((axis, other.iter().find(|it| it.name == axis.name)?)))
}

impl Grid {
    /// That of one sample of `stack`.
    pub fn of(stack: &Stack) -> Result<Self> {
        let (plain, mut grid) = (stack.plainest(), Self::default());
        let has_samples =
            stack.shape.len() - usize::from(!stack.channels.is_empty()) == plain.shape().len();
        let first = usize::from(has_samples);
        for axis in first..plain.axes.len() {
            let mut axis = Axis::of(stack, plain, axis)?;
            axis.positions = axis.ends().map_or(Vec::new(), Vec::from);
            grid.axes.push(axis);
        }
        for own in stack.variables.iter().filter(|own| own.axes.len() > plain.axes.len()) {
            grid.levels.push(Axis::of(stack, own, first)?);
        }
        Ok(grid)
    }

    /// For a comparison with other variables, which may have levels of their own.
    pub fn without_levels(&self) -> Self {
        Self { axes: self.axes.clone(), levels: Vec::new() }
    }

    /// Whether the file names none of its axes.
    pub fn is_unknown(&self) -> bool {
        self.axes.iter().chain(&self.levels).all(|axis| axis.name.is_empty())
    }

    /// Refuses axes in another order or direction than those of `other`, and other levels. `whose`
    /// says where that is, as in "in training".
    pub fn check_lies_as(&self, other: &Self, whose: &str) -> Result<()> {
        let order = |a, b| Vec::from_iter(pairs(a, b).map(|(axis, _)| &*axis.name));
        let (own, wanted) = (order(&self.axes, &other.axes), order(&other.axes, &self.axes));
        ensure!(
            own == wanted,
            Shape: "its axes are in the order {}, but {} {whose}",
            own.join(", "),
            wanted.join(", ")
        );
        for (own, known) in pairs(&self.axes, &other.axes) {
            if let (Some([a, b]), Some([c, d])) = (own.ends(), known.ends()) {
                let name = own.name.escape_debug();
                let is_flipped = (b - a) * (d - c) < 0.0;
                ensure!(!is_flipped, "`{name}` runs from {a} to {b}, but from {c} to {d} {whose}");
            }
        }
        for (own, known) in pairs(&self.levels, &other.levels) {
            let (name, own, known) = (own.name.escape_debug(), &own.positions, &known.positions);
            let differ = own.iter().zip(known).any(|(a, b)| (a - b).abs() > ROUNDING * b.abs());
            ensure!(!differ, "the levels of `{name}` are {own:?}, but {known:?} {whose}");
        }
        Ok(())
    }

    /// Refuses an axis that covers another place than its namesake in `other`, beyond the half
    /// cell of a staggered grid.
    pub fn check_covers(&self, other: &Self, whose: &str) -> Result<()> {
        for (own, known) in pairs(&self.axes, &other.axes).filter(|(a, b)| a.length == b.length) {
            let (Some([a, b]), Some([c, d])) = (own.ends(), known.ends()) else { continue };
            let cell = (d - c).abs() / (known.length - 1).max(1) as f64;
            if known.length > 1 && (a - c).abs().max((b - d).abs()) > 0.75 * cell {
                let name = own.name.escape_debug();
                bail!("`{name}` runs from {a} to {b}, but from {c} to {d} {whose}");
            }
        }
        Ok(())
    }
}

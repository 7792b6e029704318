//! What must hold on a boundary or at given points.

use tritonia_core::Tensor;

use super::Text;

/// Equations on a part of the boundary or at given points, or measurements. Each adds its mean
/// squared residual to the loss.
#[doc(alias = "boundary_condition", alias = "initial_condition")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Condition {
    pub(super) place: Place,
    pub(super) equations: Vec<Text>,
    pub(super) name: Option<Text>,
    pub(super) weight: f64,
    pub(super) filter: Option<Text>,
    pub(super) points_per_part: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Place {
    Parts(Vec<Text>),
    Points(Tensor),
    Measured { quantity: Text, points: Tensor, values: Tensor },
}

impl Condition {
    /// On these parts of the boundary: `t_min`, `x_max` and so on for the ends of the ranges, or the
    /// names of shapes and of a cloud's parts. Equations may use the outward normal: `u_n`, `n_x`.
    pub fn on(parts: impl IntoIterator<Item: Into<Text>>) -> Self {
        Self::new(Place::Parts(parts.into_iter().map(Into::into).collect()))
    }

    /// At these `[points, variables]`, such as the one where a pressure is fixed.
    pub fn at(points: Tensor) -> Self {
        Self::new(Place::Points(points))
    }

    /// A field, or any expression, has these `values` at these `[points, variables]`.
    pub fn measured(quantity: impl Into<Text>, points: Tensor, values: Tensor) -> Self {
        Self::new(Place::Measured { quantity: quantity.into(), points, values })
    }

    fn new(place: Place) -> Self {
        Self {
            place,
            equations: Vec::new(),
            name: None,
            weight: 1.0,
            filter: None,
            points_per_part: None,
        }
    }

    /// Adds an equation that holds there.
    pub fn equation(mut self, equation: impl Into<Text>) -> Self {
        self.equations.push(equation.into());
        self
    }

    tritonia_core::setters! {
        /// What the history calls it, instead of `condition_1` and so on.
        pub fn name(name: impl Into<Text>) { name: Some(name.into()) }
        /// A factor on its part of the loss. The default is 1.
        pub fn weight(weight: f64) { weight }
        /// How many points to draw on each part of the boundary. With stages the default is 200.
        pub fn points(points_per_part: usize) { points_per_part: Some(points_per_part) }
        /// Keeps only the points where a comparison such as `y > 0` holds.
        pub fn only_where(comparison: impl Into<Text>) { filter: Some(comparison.into()) }
    }
}

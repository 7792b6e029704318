//! Operations with regions: reductions, sorting, loops and branches.

use super::{Array, Builder, Element, Type, integers, list};

#[derive(Clone, Copy, PartialEq)]
pub enum Combiner {
    /// Of bools, whether any is true.
    Sum,
    Product,
    Max,
    Min,
}

impl Combiner {
    pub fn identity(self) -> f64 {
        [0.0, 1.0, f64::NEG_INFINITY, f64::INFINITY][self as usize]
    }

    pub fn apply<'b>(self, a: Array<'b>, b: Array<'b>) -> Array<'b> {
        let names = match a.element() {
            Element::Bool => ["or", "and", "or", "and"],
            _ => ["add", "multiply", "maximum", "minimum"],
        };
        a.zip(names[self as usize], b)
    }

    pub(super) fn region(self, like: Array<'_>) -> String {
        let types = vec![Type(like.element(), Vec::new()); 2];
        like.builder.region(types, |own| vec![self.apply(own[0], own[1])])
    }
}

impl<'b> Array<'b> {
    /// The `axes` stay, with a length of 1.
    pub fn reduce(self, combiner: Combiner, axes: &[usize]) -> Self {
        let (mut kept, mut shape) = (self.shape(), self.shape());
        for &axis in axes.iter().rev() {
            kept[axis] = 1;
            shape.remove(axis);
        }
        if kept == self.shape() {
            return self;
        }
        let start = self.builder.number(combiner.identity(), self.element());
        let (attribute, ty) =
            (format!("dimensions = {}", integers(axes)), Type(self.element(), shape));
        let region = combiner.region(self);
        self.builder.operation(("reduce", &attribute), &[self, start], &[region], vec![ty])[0]
            .reshape(&kept)
    }

    /// To rank 0.
    pub fn reduce_all(self, combiner: Combiner) -> Self {
        self.reduce(combiner, &Vec::from_iter(0..self.rank())).reshape(&[])
    }

    pub fn sum(self, axis: usize) -> Self {
        self.reduce(Combiner::Sum, &[axis])
    }

    pub fn max(self, axis: usize) -> Self {
        self.reduce(Combiner::Max, &[axis])
    }

    /// The greatest element over `axes`, and the least of the `labels` where it stands. NaN is greatest.
    pub fn first_max(self, axes: &[usize], labels: Self) -> [Self; 2] {
        let best = self.reduce(Combiner::Max, axes);
        let wins = self.is("EQ", best) | self.is_nan();
        [best, wins.select(labels, f64::INFINITY).reduce(Combiner::Min, axes)]
    }

    pub fn arg_max(self, axis: usize) -> Self {
        self.first_max(&[axis], self.positions(axis))[1]
    }

    /// Sums over windows of `taps` cells along `axis`, after so many zeros are put at each end.
    pub fn window_sums(
        self,
        axis: usize,
        [taps, stride, dilation]: [usize; 3],
        zeros: [usize; 2],
    ) -> Self {
        let each =
            |value| integers((0..self.rank()).map(|own| if own == axis { value } else { 1 }));
        let ends =
            (0..self.rank()).map(|own| format!("{:?}", if own == axis { zeros } else { [0; 2] }));
        let attributes = format!(
            "window_dimensions = {}, window_strides = {}, window_dilations = {}, \
             padding = dense<[{}]> : tensor<{}x2xi64>",
            each(taps),
            each(stride),
            each(dilation),
            list(ends),
            self.rank()
        );
        let length =
            (self.length(axis) + zeros[0] + zeros[1] - (taps - 1) * dilation - 1) / stride + 1;
        let (ty, zero) = (
            Type(self.element(), self.shape_with(axis, length)),
            self.builder.number(0.0, self.element()),
        );
        let region = Combiner::Sum.region(self);
        self.builder.operation(("reduce_window", &attributes), &[self, zero], &[region], vec![ty])
            [0]
    }

    /// The positions that sort `axis`: stably, and NaN last.
    pub fn arg_sort(self, axis: usize) -> Self {
        let operands = [self, self.positions(axis)];
        let types = [0, 0, 1, 1].map(|own| Type(operands[own].element(), Vec::new()));
        let precedes = |x: &[Self]| vec![x[0].is("LT", x[1]) | x[1].is_nan() & !x[0].is_nan()];
        let attributes = format!("dimension = {axis} : i64, is_stable = true");
        let (region, results) =
            (self.builder.region(types, precedes), operands.map(|own| own.ty()));
        self.builder.operation(("sort", &attributes), &operands, &[region], results.into())[1]
    }
}

impl Builder {
    /// Takes up to `count` steps, each of which is given its number. If there is a `flag` among the
    /// state, they end when it is false.
    pub fn repeat<'b>(
        &'b self,
        (count, flag): (usize, Option<usize>),
        first: &[Array<'b>],
        step: impl FnOnce(Array<'b>, &[Array<'b>]) -> Vec<Array<'b>>,
    ) -> Vec<Array<'b>> {
        let first = [&[self.integer(0)], first].concat();
        let types = Vec::from_iter(first.iter().map(Array::ty));
        let goes_on = |own: &[Array<'b>]| {
            vec![flag.iter().fold(own[0].is("LT", count), |all, flag| all & own[1 + flag])]
        };
        let body = |own: &[Array<'b>]| [vec![own[0] + 1], step(own[0], &own[1..])].concat();
        let regions = [self.region(types.clone(), goes_on), self.region(types.clone(), body)];
        self.operation(("while", ""), &first, &regions, types).split_off(1)
    }

    /// The same for a state of fixed length, with no flag.
    pub fn steps<'b, const N: usize>(
        &'b self,
        count: usize,
        first: [Array<'b>; N],
        step: impl FnOnce(Array<'b>, [Array<'b>; N]) -> [Array<'b>; N],
    ) -> [Array<'b>; N] {
        let fixed = |all: &[Array<'b>]| std::array::from_fn(|at| all[at]);
        fixed(&self.repeat((count, None), &first, |number, own| step(number, fixed(own)).into()))
    }

    /// The values that are `known` if `is_known` holds, and otherwise what `compute` gives.
    pub fn unless<'b>(
        &'b self,
        is_known: Array<'b>,
        known: &[Array<'b>],
        compute: impl FnOnce() -> Vec<Array<'b>>,
    ) -> Vec<Array<'b>> {
        let regions = [self.region([], |_| known.to_vec()), self.region([], |_| compute())];
        self.operation(("if", ""), &[is_known], &regions, known.iter().map(Array::ty).collect())
    }
}

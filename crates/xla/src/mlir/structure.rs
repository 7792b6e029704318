//! Operations that move elements about.

use std::ops::Range;

use super::{Array, Combiner, Type, integers, list};

impl<'b> Array<'b> {
    fn rearranged(self, op: (&str, &str), others: &[Self], shape: Vec<usize>) -> Self {
        self.builder.apply(op, &[&[self], others].concat(), Type(self.element(), shape))
    }

    /// `value` for `axis`, and `other(axis)` for the rest, as an attribute.
    fn for_axis(self, axis: usize, value: i64, other: impl Fn(usize) -> usize) -> String {
        integers((0..self.rank()).map(|own| if own == axis { value } else { other(own) as i64 }))
    }

    /// From rank 0, or along axes of length 1.
    pub fn broadcast(self, shape: &[usize]) -> Self {
        if self.shape() == shape {
            return self;
        }
        let axes = format!("broadcast_dimensions = {}", integers(0..self.rank()));
        self.rearranged(("broadcast_in_dim", &axes), &[], shape.to_vec())
    }

    pub fn reshape(self, shape: &[usize]) -> Self {
        if self.shape() == shape {
            self
        } else {
            self.rearranged(("reshape", ""), &[], shape.to_vec())
        }
    }

    /// Gives its elements to a value that has only been declared.
    pub fn reshape_as(self, declared: Self) {
        let (from, to) = (self.ty(), declared.ty());
        let line = format!("{declared} = \"stablehlo.reshape\"({self}) : ({from}) -> ({to})\n");
        self.builder.text.borrow_mut().push_str(&line);
    }

    /// With these `lengths` in place of some `axes`.
    pub fn regroup(self, axes: Range<usize>, lengths: &[usize]) -> Self {
        let mut shape = self.shape();
        shape.splice(axes, lengths.iter().copied());
        self.reshape(&shape)
    }

    /// Its axes, with ones of length 1 around them, as those from `first` on of so many.
    pub fn along(self, first: usize, rank: usize) -> Self {
        self.reshape(&[vec![1; first], self.shape(), vec![1; rank - first - self.rank()]].concat())
    }

    pub fn transpose(self, order: &[usize]) -> Self {
        if order.is_sorted() {
            return self;
        }
        let shape = order.iter().map(|&axis| self.length(axis)).collect();
        self.rearranged(("transpose", &format!("permutation = {}", integers(order))), &[], shape)
    }

    pub fn move_axis(self, from: usize, to: usize) -> Self {
        let mut order = Vec::from_iter((0..self.rank()).filter(|&axis| axis != from));
        order.insert(to, from);
        self.transpose(&order)
    }

    pub fn reverse(self, axes: Range<usize>) -> Self {
        self.rearranged(("reverse", &format!("dimensions = {}", integers(axes))), &[], self.shape())
    }

    /// `count` positions from `start` on, a `step` apart. There is at least one.
    pub fn slice(self, axis: usize, start: usize, count: usize, step: isize) -> Self {
        let reach = (count - 1) * step.unsigned_abs();
        if step < 0 {
            return self.slice(axis, start - reach, count, -step).reverse(axis..axis + 1);
        }
        if count == self.length(axis) {
            return self;
        }
        let attributes = format!(
            "start_indices = {}, limit_indices = {}, strides = {}",
            self.for_axis(axis, start as i64, |_| 0),
            self.for_axis(axis, (start + reach + 1) as i64, |own| self.length(own)),
            self.for_axis(axis, step as i64, |_| 1)
        );
        self.rearranged(("slice", &attributes), &[], self.shape_with(axis, count))
    }

    /// Its positions a `step` apart from `start` on, in an axis of this `length` that is otherwise
    /// `fill`. Those that lie outside are cut off.
    pub fn spread(self, axis: usize, [start, step]: [i64; 2], length: usize, fill: f64) -> Self {
        let reach = (self.length(axis) as i64 - 1).max(0) * step.abs();
        if step < 0 {
            return self.reverse(axis..axis + 1).spread(axis, [start - reach, -step], length, fill);
        }
        let after = length as i64 - start - reach - i64::from(self.length(axis) > 0);
        if (start, after, self.length(axis)) == (0, 0, length) {
            return self;
        }
        let [low, high, between] =
            [start, after, step - 1].map(|own| self.for_axis(axis, own, |_| 0));
        let attributes = format!(
            "edge_padding_low = {low}, edge_padding_high = {high}, interior_padding = {between}"
        );
        let fill = self.builder.number(fill, self.element());
        self.rearranged(("pad", &attributes), &[fill], self.shape_with(axis, length))
    }

    pub fn concat(parts: &[Self], axis: usize) -> Self {
        let shape = parts[0].shape_with(axis, parts.iter().map(|part| part.length(axis)).sum());
        let attribute = format!("dimension = {axis} : i64");
        if let [only] = parts {
            *only
        } else {
            parts[0].rearranged(("concatenate", &attribute), &parts[1..], shape)
        }
    }

    fn starts(self, axis: usize, position: Self) -> Vec<Self> {
        let zero = self.builder.integer(0);
        (0..self.rank()).map(|own| if own == axis { position } else { zero }).collect()
    }

    /// One `position` of `axis`, which keeps a length of 1.
    pub fn at(self, axis: usize, position: Self) -> Self {
        let shape = self.shape_with(axis, 1);
        let sizes = format!("slice_sizes = {}", integers(&shape));
        self.rearranged(("dynamic_slice", &sizes), &self.starts(axis, position), shape)
    }

    /// With `part` at a `position` of `axis`.
    pub fn with_part(self, axis: usize, position: Self, part: Self) -> Self {
        let operands = [vec![part], self.starts(axis, position)].concat();
        self.rearranged(("dynamic_update_slice", ""), &operands, self.shape())
    }

    /// The axes but for `axis`, as the field `name` of an attribute.
    fn others(self, name: &str, axis: usize) -> String {
        let others = list((0..self.rank()).filter(|&own| own != axis));
        if others.is_empty() { others } else { format!("{name} = [{others}], ") }
    }

    /// Looks up a vector of `indices` along `axis`, or one index for each element of the result. Those
    /// that are out of range are moved to the nearest end.
    pub fn gather(self, axis: usize, indices: Self) -> Self {
        let (others, sizes, shape) = match indices.rank() {
            1 => {
                let shape = self.shape_with(axis, indices.length(0));
                (self.others("offset_dims", axis), self.shape_with(axis, 1), shape)
            }
            rank => {
                let names = ["operand_batching_dims", "start_indices_batching_dims"];
                (names.map(|name| self.others(name, axis)).concat(), vec![1; rank], indices.shape())
            }
        };
        if self.length(axis) == 0 || shape.contains(&0) {
            return self.builder.full(0.0, &Type(self.element(), shape));
        }
        let attributes = format!(
            "dimension_numbers = #stablehlo.gather<{others}collapsed_slice_dims = [{axis}], \
             start_index_map = [{axis}], index_vector_dim = {}>, slice_sizes = {}",
            indices.rank(),
            integers(sizes)
        );
        self.rearranged(("gather", &attributes), &[indices], shape)
    }

    /// Combines its elements into an axis of this `length`, by `indices` as for a gather. Those that
    /// are out of range are dropped.
    pub fn scatter(self, combiner: Combiner, axis: usize, indices: Self, length: usize) -> Self {
        let ty = Type(self.element(), self.shape_with(axis, length));
        let start = self.builder.full(combiner.identity(), &ty);
        if length == 0 || self.shape().contains(&0) {
            return start;
        }
        let others = match indices.rank() {
            1 => self.others("update_window_dims", axis),
            _ => ["input_batching_dims", "scatter_indices_batching_dims"]
                .map(|name| self.others(name, axis))
                .concat(),
        };
        let attribute = format!(
            "scatter_dimension_numbers = #stablehlo.scatter<{others}inserted_window_dims = [{axis}], \
             scatter_dims_to_operand_dims = [{axis}], index_vector_dim = {}>",
            indices.rank()
        );
        let region = combiner.region(self);
        self.builder.operation(
            ("scatter", &attribute),
            &[start, indices, self],
            &[region],
            vec![ty],
        )[0]
    }
}

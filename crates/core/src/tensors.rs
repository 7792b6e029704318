//! Collections of tensors, which transforms take and give.

use crate::Tensor;

/// Tensors in a fixed order: one tensor, or a tuple, array, `Vec` or `Option` of such.
///
/// Transforms take and give any of these, and a gradient has the form of its argument.
pub trait Tensors: Clone {
    /// Calls `visit` on each tensor, always in the same order.
    fn for_each_tensor(&mut self, visit: &mut dyn FnMut(&mut Tensor));
}

impl Tensors for Tensor {
    fn for_each_tensor(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
        visit(self);
    }
}

macro_rules! collections {
    ($([$($generics:tt)*] $collection:ty;)*) => {$(
        impl<T: Tensors, $($generics)*> Tensors for $collection {
            fn for_each_tensor(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
                self.iter_mut().for_each(|item| item.for_each_tensor(visit));
            }
        }
    )*};
}

collections! {
    [] Vec<T>;
    [] Option<T>;
    [const N: usize] [T; N];
}

impl Tensors for () {
    fn for_each_tensor(&mut self, _: &mut dyn FnMut(&mut Tensor)) {}
}

macro_rules! tuples {
    ($(($($item:ident $index:tt),+))*) => {$(
        impl<$($item: Tensors),+> Tensors for ($($item,)+) {
            fn for_each_tensor(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
                $(self.$index.for_each_tensor(visit);)+
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// The tensors of `tree`, in order.
pub fn leaves(tree: &impl Tensors) -> Vec<Tensor> {
    let mut leaves = Vec::new();
    tree.clone().for_each_tensor(&mut |tensor| leaves.push(tensor.clone()));
    leaves
}

/// `tree` with its tensors replaced, in order, by the next ones of `leaves`.
pub fn with_leaves<T: Tensors>(mut tree: T, leaves: impl IntoIterator<Item = Tensor>) -> T {
    let mut leaves = leaves.into_iter();
    tree.for_each_tensor(&mut |tensor| *tensor = leaves.next().expect("one leaf for each tensor"));
    tree
}

/// `tree` with `replace` applied to each tensor.
pub(crate) fn map<T: Tensors>(tree: &T, mut replace: impl FnMut(&Tensor) -> Tensor) -> T {
    let mut tree = tree.clone();
    tree.for_each_tensor(&mut |tensor| *tensor = replace(tensor));
    tree
}

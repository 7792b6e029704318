//! Options that may differ between spatial axes.

use crate::trace::require;

/// One value for all spatial axes, or an array with one for each: `2` or `[2, 1, 1]`.
#[derive(Clone, Debug, PartialEq)]
pub struct PerAxis<T>(Vec<T>);

impl<T: Clone> PerAxis<T> {
    pub(super) fn for_axes(&self, axes: usize, what: &str) -> Vec<T> {
        if let [shared] = self.0.as_slice() {
            return vec![shared.clone(); axes];
        }
        require!(self.0.len() == axes, "{what} has {} entries for {axes} axes", self.0.len());
        self.0.clone()
    }
}

impl<T> AsRef<[T]> for PerAxis<T> {
    fn as_ref(&self) -> &[T] {
        &self.0
    }
}

impl<T> From<T> for PerAxis<T> {
    fn from(value: T) -> Self {
        Self(vec![value])
    }
}

impl<T> From<Vec<T>> for PerAxis<T> {
    fn from(values: Vec<T>) -> Self {
        Self(values)
    }
}

impl<T: Clone> From<&[T]> for PerAxis<T> {
    fn from(values: &[T]) -> Self {
        Self(values.to_vec())
    }
}

impl<T, const N: usize> From<[T; N]> for PerAxis<T> {
    fn from(values: [T; N]) -> Self {
        Self(values.into())
    }
}

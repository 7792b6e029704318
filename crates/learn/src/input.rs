//! The signature of a program: what each input is called, and which tensors it accepts.

use std::fmt;

use tritonia_core::internal::{current, untraced};
use tritonia_core::{DType, Dim, Result, Tensor, bail, ensure};

/// One input of a `Program`: a name, a type, and axes that are fixed or free.
///
/// It displays as `x: f32[batch, 3]`.
#[doc(alias = "signature", alias = "dynamic_axes")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    name: String,
    dtype: DType,
    shape: Vec<usize>,
    free: Vec<Option<String>>,
}

impl Input {
    /// An input of exactly this shape, until [`Input::free`] frees some of its axes.
    pub fn new(name: impl Into<String>, shape: impl AsRef<[usize]>, dtype: DType) -> Self {
        let shape = shape.as_ref().to_vec();
        Self { name: name.into(), dtype, free: vec![None; shape.len()], shape }
    }

    /// An input with the type and shape of `example`.
    pub fn like(name: impl Into<String>, example: &Tensor) -> Self {
        Self::new(name, example.shape(), example.dtype())
    }

    /// Lets an axis take any length. Axes with the same `name`, in any input, must be equal.
    ///
    /// The length given before stays as the example that the model is traced with.
    ///
    /// # Panics
    /// If there is no such axis.
    #[must_use]
    #[track_caller]
    pub fn free(mut self, axis: usize, name: impl Into<String>) -> Self {
        assert!(axis < self.free.len(), "input `{self}` has no axis {axis}");
        self.free[axis] = Some(name.into());
        self
    }

    /// The input's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type that the input is cast to.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis. That of a free axis is only an example.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The name of an axis, if it is free.
    pub fn free_name(&self, axis: usize) -> Option<&str> {
        self.free.get(axis)?.as_deref()
    }

    /// The same input under another name.
    #[doc(hidden)]
    pub fn named(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    /// The same input in `dtype`, if it is a float.
    #[doc(hidden)]
    pub fn with_floats_of(&self, dtype: DType) -> Self {
        Self { dtype: if self.dtype.is_float() { dtype } else { self.dtype }, ..self.clone() }
    }

    /// Each axis's length, and its name if it is free.
    #[doc(hidden)]
    pub fn axes(&self) -> impl Iterator<Item = (usize, Option<&str>)> {
        self.shape.iter().copied().zip(self.free.iter().map(Option::as_deref))
    }

    fn cast(&self, given: &Tensor) -> Tensor {
        match self.dtype {
            dtype if dtype == given.dtype() => given.clone(),
            // Integers may decide shapes, and so must stay readable.
            dtype if !dtype.is_float() && !given.is_traced() => untraced(|| given.cast(dtype)),
            dtype => given.cast(dtype),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axis =
            |(length, name): (usize, Option<&str>)| name.map_or(length.to_string(), Into::into);
        let axes: Vec<_> = self.axes().map(axis).collect();
        write!(f, "{}: {}[{}]", self.name, self.dtype, axes.join(", "))
    }
}

/// Checks `given` against the signature, and casts each tensor to its declared type.
pub fn admit(inputs: &[Input], given: &[Tensor]) -> Result<Vec<Tensor>> {
    if inputs.len() != given.len() {
        let names: Vec<_> = inputs.iter().map(|input| format!("`{input}`")).collect();
        let plural = if names.len() == 1 { "" } else { "s" };
        let (wanted, names) = (names.len(), names.join(", "));
        bail!(Shape: "the model takes {wanted} input{plural} ({names}), but got {}", given.len());
    }
    let mut seen = Vec::<(&str, &str, Dim)>::new();
    for (input, tensor) in inputs.iter().zip(given) {
        let dims = tensor.dims();
        let fits = |((length, name), dim): ((usize, Option<&str>), &Dim)| {
            name.is_some() || dim.matches(&length.into())
        };
        ensure!(
            dims.len() == input.shape.len() && input.axes().zip(&dims).all(fits),
            Shape: "input `{input}` cannot take the shape {dims:?}"
        );
        for ((_, name), dim) in input.axes().zip(dims) {
            let Some(name) = name else { continue };
            match seen.iter().find(|(earlier, ..)| *earlier == name) {
                Some((_, owner, first)) => {
                    ensure!(
                        first.matches(&dim),
                        Shape: "`{name}` is {} in input `{input}`, but {first} in input `{owner}`",
                        current(&dim)
                    );
                }
                None => seen.push((name, &input.name, dim)),
            }
        }
    }
    Ok(inputs.iter().zip(given).map(|(input, tensor)| input.cast(tensor)).collect())
}

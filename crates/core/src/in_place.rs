//! An elementwise function that overwrites its own operands, as an optimiser's update does.

use tritonia_cpu::AdamLoop;

use crate::compile::lowered;
use crate::device::runs_on_the_cpu;
use crate::graph::Type;
use crate::trace::{self, Captures};
use crate::{DType, Result, Tensor, ensure};

/// A function that is recorded once, and then applied to many sets of tensors of any shapes.
///
/// A set is some tensors that change, and one of the same type and shape that is only read.
pub struct InPlace(tritonia_cpu::InPlace);

impl InPlace {
    /// Whether this thread's back end can run one.
    pub fn is_available() -> bool {
        runs_on_the_cpu()
    }

    /// Records `f`, which must treat all elements alike. It is given `changing` vectors, the one
    /// that is read and so many `numbers`, and gives the new values of the changing ones. With
    /// `adam`, it must be what that loop computes.
    pub fn new(
        dtype: DType,
        [changing, numbers]: [usize; 2],
        adam: Option<AdamLoop>,
        f: impl FnOnce(&[Tensor], &Tensor, &[Tensor]) -> Vec<Tensor>,
    ) -> Result<Self> {
        let recording = trace::record(Captures::Fixed, || {
            let inputs = |count: usize, ty: Type| (0..count).map(move |_| trace::input(ty.clone()));
            let vectors =
                Vec::from_iter(inputs(changing + 1, Type::new(dtype, [trace::free_dim(2)])));
            let numbers = Vec::from_iter(inputs(numbers, Type::new(dtype, [0usize; 0])));
            Ok(f(&vectors[..changing], &vectors[changing], &numbers))
        })?;
        ensure!(recording.captured.is_empty(), Internal: "an update in place has captured a tensor");
        tritonia_cpu::InPlace::new(lowered(&recording)?, adam).map(Self)
    }

    /// Must be called unless the changing tensors of the next run are all that the last has left.
    pub fn forget_values(&mut self) {
        self.0.forget_values();
    }

    /// Applies the function to each set, whose `changing` tensors follow one another. One that
    /// shares its memory is copied first, so no clone of it changes.
    ///
    /// If the first tensor of some set would not be finite, nothing changes, and this gives the
    /// earliest such set.
    pub fn run<'a>(
        &mut self,
        changing: impl Iterator<Item = &'a mut Tensor>,
        read: &'a [Tensor],
        numbers: &[f64],
    ) -> Result<Option<usize>> {
        self.0.run(changing.map(Tensor::bytes_mut), read.iter().map(Tensor::bytes), numbers)
    }
}

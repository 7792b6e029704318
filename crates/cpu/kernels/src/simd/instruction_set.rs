//! The instruction sets that kernels are compiled for.

#[cfg(target_arch = "aarch64")]
use super::neon;
use super::{Float, Vector, scalar};
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};

/// An instruction set that this processor runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstructionSet(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// Work on elements of type `T`, written once for every instruction set.
pub trait VectorTask<T> {
    /// What the work returns.
    type Output;

    /// Does the work. Mark it `#[inline(always)]`.
    fn run<V: Vector<Element = T>>(self) -> Self::Output;
}

macro_rules! dispatch {
    ($name:ident, $element:ty, $vector:ident) => {
        #[inline(always)]
        pub(super) fn $name<Task: VectorTask<$element>>(self, task: Task) -> Task::Output {
            match self.0 {
                Kind::Scalar => run::<scalar::$vector, _>(task),
                #[cfg(target_arch = "x86_64")]
                Kind::Avx2 => run::<avx2::$vector, _>(task),
                #[cfg(target_arch = "x86_64")]
                Kind::Avx512 => run::<avx512::$vector, _>(task),
                #[cfg(target_arch = "aarch64")]
                Kind::Neon => run::<neon::$vector, _>(task),
            }
        }
    };
}

#[inline(always)]
fn run<V: Vector, Task: VectorTask<V::Element>>(task: Task) -> Task::Output {
    V::vectorize(
        #[inline(always)]
        || task.run::<V>(),
    )
}

impl InstructionSet {
    /// The fastest instruction set.
    pub fn best() -> Self {
        Self::detected().last().unwrap_or(Self(Kind::Scalar))
    }

    /// Every instruction set, from scalar to the best.
    pub fn available() -> Vec<Self> {
        Self::detected().collect()
    }

    fn detected() -> impl Iterator<Item = Self> {
        let sets = [
            (Kind::Scalar, true),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx2, pulp::x86::V3::is_available()),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx512, pulp::x86::V4::is_available()),
            #[cfg(target_arch = "aarch64")]
            (Kind::Neon, pulp::aarch64::Neon::is_available()),
        ];
        sets.into_iter().filter_map(|(set, runs)| runs.then_some(Self(set)))
    }

    /// The instruction set with vectors half as wide, where this processor has one that is as capable.
    pub fn narrower(self) -> Option<Self> {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => Some(Self(Kind::Avx2)),
            _ => None,
        }
    }

    /// `scalar`, `avx2`, `avx512` or `neon`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Scalar => "scalar",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => "avx512",
            #[cfg(target_arch = "aarch64")]
            Kind::Neon => "neon",
        }
    }

    /// Runs `task` on this instruction set's vectors.
    #[inline(always)]
    pub fn dispatch<T: Float, Task: VectorTask<T>>(self, task: Task) -> Task::Output {
        T::dispatch(self, task)
    }

    dispatch!(dispatch_f32, f32, F32s);
    dispatch!(dispatch_f64, f64, F64s);

    /// Runs an `#[inline(always)]` closure of plain loops, which the compiler may vectorise with
    /// this instruction set.
    #[inline(always)]
    pub fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        struct Plain<Work>(Work);
        impl<R, Work: FnOnce() -> R> VectorTask<f32> for Plain<Work> {
            type Output = R;
            #[inline(always)]
            fn run<V>(self) -> R {
                self.0()
            }
        }
        self.dispatch(Plain(work))
    }

    /// [`Vector::LANES`] and [`Vector::REGISTERS`], for planning outside the dispatch.
    pub fn lanes_and_registers<T: Float>(self) -> (usize, usize) {
        struct Sizes;
        impl<T> VectorTask<T> for Sizes {
            type Output = (usize, usize);
            fn run<V: Vector>(self) -> (usize, usize) {
                (V::LANES, V::REGISTERS)
            }
        }
        self.dispatch::<T, _>(Sizes)
    }
}

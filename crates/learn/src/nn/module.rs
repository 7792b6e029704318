//! The traits of a model: it holds parameters, and it can be called.

use std::collections::BTreeMap;

use tritonia_core::internal::{current, untraced};
use tritonia_core::{
    Convolution, DType, Pad, Padding, PerAxis, Result, Tensor, Window, bail, checked, compile,
    ensure,
};

use super::{Context, Param};

/// Anything that holds [`Param`]s. Each is known by its path, such as `blocks.0.weight`.
///
/// Derive it. Every field must be a module, which options, vectors, arrays and boxes of modules
/// are, and so are plain settings such as numbers. Mark any other field `#[module(skip)]`.
///
/// ```
/// use tritonia::nn::{Context, Dropout, Forward, Linear, Module};
/// use tritonia::{DType, Result, Rng, Tensor};
///
/// #[derive(Clone, Debug, Module)]
/// struct Skip {
///     linear: Linear,
///     dropout: Dropout,
/// }
///
/// impl Forward for Skip {
///     fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor> {
///         let h = self.linear.forward(x, cx)?.tanh();
///         Ok(x + self.dropout.forward(&h, cx)?)
///     }
/// }
///
/// let linear = Linear::new(4, 4, DType::F64, &mut Rng::new(0))?;
/// let block = Skip { linear, dropout: Dropout::new(0.1)? };
/// assert_eq!(block.parameter("linear.weight")?.shape(), [4, 4]);
/// assert_eq!(block.parameter_count(), 20);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    note = "derive `Module` for it, hold a tensor in a `Param`, or mark the field `#[module(skip)]`"
)]
pub trait Module {
    /// Calls `visitor` with the path of each parameter, of any role, always in the same order.
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param));

    /// As [`Module::visit`], to change the parameters.
    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param));

    /// The number of trainable elements.
    fn parameter_count(&self) -> usize {
        let mut count = 0;
        self.visit(&mut |_, param| count += if param.is_trainable() { param.count() } else { 0 });
        count
    }

    /// The value of the parameter at `path`.
    fn parameter(&self, path: &str) -> Result<Tensor> {
        let mut found = None;
        self.visit(&mut |own, param| {
            if own == path {
                found = Some(param.value().clone());
            }
        });
        found.ok_or_else(|| unknown_path(self, path))
    }

    /// Replaces the parameter at `path` with a value of the same shape, cast to its type.
    fn set_parameter(&mut self, path: &str, value: &Tensor) -> Result<()> {
        let old = self.parameter(path)?;
        let (own, given) = (old.shape(), value.shape());
        ensure!(own == given, Shape: "parameter `{path}` has shape {own:?}, not {given:?}");
        self.visit_mut(&mut |own, param| {
            if own == path {
                param.set(value.cast(old.dtype()));
            }
        });
        Ok(())
    }

    /// Stops training the parameters at or under `path`, which is `""` for all of them.
    /// Running statistics still follow the data.
    fn freeze(&mut self, path: &str) -> Result<()> {
        set_frozen(self, path, true)
    }

    /// Undoes [`Module::freeze`] at or under `path`.
    fn unfreeze(&mut self, path: &str) -> Result<()> {
        set_frozen(self, path, false)
    }

    /// All trainable elements as one vector, `[parameter_count]`, in the order of the visit.
    fn flat_parameters(&self) -> Result<Tensor> {
        flattened(&trainable_values(self))
    }

    /// The inverse of [`Module::flat_parameters`]. The values are cast to the parameters' types.
    fn set_flat_parameters(&mut self, flat: &Tensor) -> Result<()> {
        let count = self.parameter_count();
        let fits = flat.rank() == 1 && current(&flat.dim(0)) == count as i64;
        ensure!(fits, Shape: "the flat parameters need shape [{count}], not {:?}", flat.dims());
        let values = compile(|| {
            let mut start = 0;
            let part = |old: &Tensor| {
                let length = old.shape().iter().product::<usize>();
                start += length;
                flat.slice_by(0, start - length, length, 1).reshape(old.shape()).cast(old.dtype())
            };
            Ok(trainable_values(self).iter().map(part).collect::<Vec<_>>())
        })?;
        set_trainable_values(self, values);
        Ok(())
    }

    /// Converts every floating-point parameter, of any role, to f32 or f64.
    fn set_dtype(&mut self, dtype: DType) -> Result<()> {
        ensure!(dtype.is_float(), "parameters are f32 or f64, not {dtype}");
        checked(|| {
            self.visit_mut(&mut |_, param| {
                if param.value().dtype().is_float() {
                    param.set(untraced(|| param.value().cast(dtype)));
                }
            });
            Ok(())
        })
    }

    /// Whether a call is known only to record, and to record the same for as long as the module
    /// holds the same [`Param`]s. A trainer then replays its steps. A user's code is never taken for that.
    #[doc(hidden)]
    fn is_pure(&self) -> bool {
        false
    }
}

/// A module that maps one tensor to another. Every one is a [`Model`].
pub trait Forward: Module {
    /// Applies the module to a batch.
    fn forward(&self, x: &Tensor, cx: &mut Context) -> Result<Tensor>;
}

/// A module with any number of inputs and outputs.
pub trait Model: Module {
    /// Applies the model to a batch of each input.
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>>;
}

impl<F: Forward + ?Sized> Model for F {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        Ok(vec![self.forward(only(inputs)?, cx)?])
    }
}

/// The input of a layer that takes one.
#[doc(hidden)]
pub fn only<T>(inputs: &[T]) -> Result<&T> {
    let [input] = inputs else { bail!(Shape: "takes 1 input, not {}", inputs.len()) };
    Ok(input)
}

/// The values of the trainable parameters, in the order of the visit.
#[doc(hidden)]
pub fn trainable_values(module: &(impl Module + ?Sized)) -> Vec<Tensor> {
    let mut values = Vec::new();
    module
        .visit(&mut |_, param| values.extend(param.is_trainable().then(|| param.value().clone())));
    values
}

/// The inverse of [`trainable_values`].
#[doc(hidden)]
pub fn set_trainable_values(
    module: &mut (impl Module + ?Sized),
    values: impl IntoIterator<Item = Tensor>,
) {
    let mut values = values.into_iter();
    module.visit_mut(&mut |_, param| {
        if param.is_trainable() {
            param.set(values.next().expect("one value for each trainable parameter"));
        }
    });
}

pub(super) fn flattened(tensors: &[Tensor]) -> Result<Tensor> {
    ensure!(!tensors.is_empty(), "the model has no trainable parameters");
    compile(|| Ok(Tensor::concat(&tensors.iter().map(|t| t.flatten(0)).collect::<Vec<_>>(), 0)))
}

fn set_frozen(module: &mut (impl Module + ?Sized), path: &str, frozen: bool) -> Result<()> {
    let mut found = path.is_empty();
    module.visit_mut(&mut |own, param| {
        let rest = own.strip_prefix(path);
        if path.is_empty() || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.')) {
            param.set_frozen(frozen);
            found = true;
        }
    });
    if found { Ok(()) } else { Err(unknown_path(module, path)) }
}

fn unknown_path(module: &(impl Module + ?Sized), path: &str) -> tritonia_core::Error {
    const MOST_SHOWN: usize = 20;
    let mut paths = Vec::new();
    module.visit(&mut |own, _| paths.push(own.to_owned()));
    let more = if paths.len() > MOST_SHOWN { " and more" } else { "" };
    paths.truncate(MOST_SHOWN);
    tritonia_core::Error::new(format_args!(
        "no parameter at `{path}`: the paths are {paths:?}{more}"
    ))
}

/// The longest path that is put together on the stack. A training step visits its model several times.
const SHORT_PATH_BYTES: usize = 96;

/// Calls `visit` with the path of `rest` under `name`.
fn with_path(name: &str, rest: &str, visit: &mut dyn FnMut(&str)) {
    if rest.is_empty() {
        return visit(name);
    }
    let mut buffer = [b'.'; SHORT_PATH_BYTES];
    let Some(path) = buffer.get_mut(..name.len() + 1 + rest.len()) else {
        return visit(&format!("{name}.{rest}"));
    };
    path[..name.len()].copy_from_slice(name.as_bytes());
    path[name.len() + 1..].copy_from_slice(rest.as_bytes());
    visit(str::from_utf8(path).expect("its parts are text"));
}

/// Visits `child` under `name`, for the code that `#[derive(Module)]` writes.
#[doc(hidden)]
pub fn visit_child<M: Module + ?Sized>(
    name: &str,
    child: &M,
    visitor: &mut dyn FnMut(&str, &Param),
) {
    child.visit(&mut |rest, param| with_path(name, rest, &mut |path| visitor(path, param)));
}

/// As [`visit_child`], to change the parameters.
#[doc(hidden)]
pub fn visit_child_mut<M: Module + ?Sized>(
    name: &str,
    child: &mut M,
    visitor: &mut dyn FnMut(&str, &mut Param),
) {
    child.visit_mut(&mut |rest, param| with_path(name, rest, &mut |path| visitor(path, param)));
}

impl Module for Param {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        visitor("", self);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        visitor("", self);
    }

    fn is_pure(&self) -> bool {
        true
    }
}

impl<M: Module + ?Sized> Module for Box<M> {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        (**self).visit(visitor);
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        (**self).visit_mut(visitor);
    }

    fn is_pure(&self) -> bool {
        (**self).is_pure()
    }
}

impl<M: Module> Module for Option<M> {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        self.iter().for_each(|module| module.visit(visitor));
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        self.iter_mut().for_each(|module| module.visit_mut(visitor));
    }

    fn is_pure(&self) -> bool {
        self.iter().all(M::is_pure)
    }
}

macro_rules! collections {
    ($([$($generics:tt)*] $collection:ty => $($keyed:ident)?;)*) => {$(
        impl<M: Module, $($generics)*> Module for $collection {
            fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
                for (key, child) in self.iter()$(.$keyed())? {
                    visit_child(&key.to_string(), child, visitor);
                }
            }

            fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
                for (key, child) in self.iter_mut()$(.$keyed())? {
                    visit_child_mut(&key.to_string(), child, visitor);
                }
            }

            fn is_pure(&self) -> bool {
                self.iter()$(.$keyed())?.all(|(_, child)| child.is_pure())
            }
        }
    )*};
}

collections! {
    [] Vec<M> => enumerate;
    [const N: usize] [M; N] => enumerate;
    [] BTreeMap<String, M> => ;
}

macro_rules! settings {
    ($($setting:ty),*) => {$(
        impl Module for $setting {
            fn visit(&self, _: &mut dyn FnMut(&str, &Param)) {}

            fn visit_mut(&mut self, _: &mut dyn FnMut(&str, &mut Param)) {}

            fn is_pure(&self) -> bool {
                true
            }
        }
    )*};
}

settings!((), bool, usize, isize, u32, i32, u64, i64, f32, f64, String, &'static str);
settings!(DType, Convolution, Window, Pad, Padding, PerAxis<usize>, PerAxis<Pad>);

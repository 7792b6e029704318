//! Functions of tensors that the caller writes, and that are traced once into a model.

mod derivatives;
mod operations;
mod procedure;
mod session;
mod solvers;
mod weights;

use std::ffi::{c_char, c_void};

use tritonia::{Error, Tensor};
use tritonia_array::Argument;
use tritonia_core::internal::current;
use tritonia_core::{bail, ensure};

use crate::array::{Array, view};
use crate::call::{Status, list, text};
use crate::model::{MODELS, Model};
use procedure::Callback;
use session::{Value, argument, arguments, giving, measuring};

/// Stands for a tensor, or for a number, a word, a list or a procedure that an operation takes.
///
/// It lives until the procedure that made it returns, and is never freed. A call that fails gives
/// 0, as do all later ones, and `tritonia_trace` then gives the first error. Outside a procedure
/// every call fails.
pub type Handle = u64;

/// A function of `count` tensors. It gives one, or a `tritonia_list` of several.
pub type Procedure =
    Option<unsafe extern "C" fn(x: *const Handle, count: usize, data: *mut c_void) -> Handle>;

/// Calls `procedure` once, and makes a model of what it computes. `*model` is null on failure.
///
/// `inputs` gives the type and shape of each input; their data is not read. An axis longer than 1
/// may later have any length that the procedure's operations allow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_trace(
    procedure: Procedure,
    data: *mut c_void,
    inputs: *const Array,
    input_count: usize,
    model: Option<&mut *mut Model>,
) -> Status {
    MODELS.create(model, "model", || {
        // SAFETY: the caller vouches for the list.
        let inputs = unsafe { list(inputs, input_count, "inputs") }?;
        let examples = inputs.iter().map(Array::example).collect::<tritonia::Result<Vec<_>>>();
        // SAFETY: the caller vouches for the procedure and its data.
        let callback = unsafe { Callback::new(procedure, data) }?;
        procedure::trace(callback, &examples.map_err(|error| error.within("`inputs`"))?)
    })
}

/// The operation of this name, with NumPy's rules. The manual lists the names and their arguments.
/// An operation with several results gives a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_apply(
    name: *const c_char,
    operands: *const Handle,
    count: usize,
) -> Handle {
    giving(|| {
        // SAFETY: the caller vouches for the text and the list.
        let (name, operands) = unsafe { (text(name, "name")?, list(operands, count, "operands")?) };
        operations::apply(name, operands).map(Value::Argument)
    })
}

/// The outputs of `model`: one tensor, or a list of several.
///
/// The traced model shares its weights with `model`, so that training either one trains both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_call(
    model: *const Model,
    inputs: *const Handle,
    input_count: usize,
) -> Handle {
    giving(|| {
        // SAFETY: the caller vouches for the list.
        let inputs = session::tensors(unsafe { list(inputs, input_count, "inputs") }?)?;
        let outputs = weights::call(&MODELS.get(model)?, &inputs)?;
        Ok(Value::Argument(operations::one_or_list(outputs)))
    })
}

/// A copy of the array as it is now, which becomes part of the model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_constant(array: *const Array) -> Handle {
    // SAFETY: the caller vouches for the array.
    giving(|| derivatives::distinct(&unsafe { copy_of(array) }?).map(Value::from))
}

/// A parameter of the model with the path `name`, which starts as a copy of the array. A second call
/// with that name gives the same parameter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_trainable(array: *const Array, name: *const c_char) -> Handle {
    giving(|| {
        // SAFETY: the caller vouches for the array and the text.
        let (first, name) = unsafe { (copy_of(array)?, text(name, "name")?) };
        derivatives::distinct(&weights::trainable(name, first)?).map(Value::from)
    })
}

unsafe fn copy_of(array: *const Array) -> tritonia::Result<Tensor> {
    // SAFETY: the caller vouches for the array.
    unsafe { view(array, "array") }?.copied()
}

/// A number, which takes the precision of the tensor that it meets.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_real(value: f64) -> Handle {
    giving(|| Ok(Value::Argument(Argument::Float(value))))
}

/// A whole number, an axis, a length, or 0 or 1 for a flag.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_integer(value: i64) -> Handle {
    giving(|| Ok(Value::Argument(Argument::Integer(value.into()))))
}

/// A word, such as "same". Null stands for an option that is left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_word(word: *const c_char) -> Handle {
    giving(|| match word.is_null() {
        true => Ok(Value::Argument(Argument::None)),
        // SAFETY: the caller vouches for the text.
        false => Ok(Value::Argument(Argument::Text(unsafe { text(word, "word") }?.into()))),
    })
}

/// A list: a shape, several axes, tensors to join, or the results of a procedure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_list(items: *const Handle, count: usize) -> Handle {
    giving(|| {
        // SAFETY: the caller vouches for the list.
        Ok(Value::Argument(Argument::List(arguments(unsafe { list(items, count, "items") }?)?)))
    })
}

/// An item of a list, counted from 0. A tensor is its own only item.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_item(items: Handle, index: usize) -> Handle {
    giving(|| {
        let items = argument(items)?;
        let Some(item) = items.items().get(index) else {
            bail!(Argument: "there is no item {index} among {}, counted from 0", items.items().len());
        };
        Ok(Value::Argument(item.clone()))
    })
}

/// A procedure, as the operand of a loop or a solver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_procedure_of(procedure: Procedure, data: *mut c_void) -> Handle {
    // SAFETY: the caller vouches for the procedure and its data.
    giving(|| unsafe { Callback::new(procedure, data) }.map(Value::Procedure))
}

/// The number of a tensor's axes, or -1 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_rank(tensor: Handle) -> i64 {
    measuring(|| Ok(session::tensor(tensor)?.rank() as i64))
}

/// The length of an axis, or -1 on failure. The model then takes no other length there. The
/// operation "length" gives one that stays free.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_length(tensor: Handle, axis: i64) -> i64 {
    measuring(|| {
        let tensor = session::tensor(tensor)?;
        let rank = tensor.rank() as i64;
        ensure!((-rank..rank).contains(&axis), Shape: "{:?} has no axis {axis}", tensor.dims());
        let length = tensor.dim(axis as isize);
        length.get();
        Ok(current(&length))
    })
}

/// Makes the trace fail with this message, and gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tritonia_refuse(message: *const c_char) -> Handle {
    // SAFETY: the caller vouches for the text.
    giving(|| Err(Error::of(tritonia::ErrorKind::Argument, unsafe { text(message, "message") }?)))
}

/// Whether this thread is inside a procedure that is being traced.
#[unsafe(no_mangle)]
pub extern "C" fn tritonia_is_tracing() -> i32 {
    session::is_open().into()
}

//! Calling the caller's procedure, and making a model of it.

use std::ffi::c_void;

use tritonia::job::{Training, input_names};
use tritonia::nn::Example;
use tritonia::{Program, Result, Tensor};
use tritonia_core::bail;

use super::derivatives::distinct;
use super::session::{self, as_tensor};
use super::{Handle, Procedure};
use crate::model::{Model, State};

#[derive(Clone, Copy)]
pub(super) struct Callback {
    procedure: unsafe extern "C" fn(*const Handle, usize, *mut c_void) -> Handle,
    data: *mut c_void,
}

impl Callback {
    /// # Safety
    /// The procedure may be called with `data` until the procedure that is now running returns.
    pub unsafe fn new(procedure: Procedure, data: *mut c_void) -> Result<Self> {
        let Some(procedure) = procedure else { bail!(Argument: "`procedure` is null") };
        Ok(Self { procedure, data })
    }

    pub fn call<'a>(self, x: impl IntoIterator<Item = &'a Tensor>) -> Result<Vec<Tensor>> {
        session::scoped(|| {
            let handles = x.into_iter().map(|x| session::handle(distinct(x)?.into()));
            let handles = handles.collect::<Result<Vec<_>>>()?;
            // SAFETY: `new` was promised this.
            let result = unsafe { (self.procedure)(handles.as_ptr(), handles.len(), self.data) };
            session::so_far()?;
            let results =
                session::argument(result).map_err(|it| it.within("the procedure's result"))?;
            results.items().iter().map(as_tensor).collect()
        })
    }

    pub fn call_for_one<'a>(self, x: impl IntoIterator<Item = &'a Tensor>) -> Result<Tensor> {
        match <[Tensor; 1]>::try_from(self.call(x)?) {
            Ok([only]) => Ok(only),
            Err(all) => bail!(Argument: "the procedure must give one tensor, not {}", all.len()),
        }
    }
}

pub(super) fn trace(callback: Callback, examples: &[Example]) -> Result<Model> {
    let mut weights = None;
    let program =
        Program::trace_finding(&input_names(examples.len()), examples, |inputs, context| {
            let (results, session) = session::open(context, || callback.call(inputs))?;
            Ok((results, weights.insert(session.weights).found(&session.context)))
        })?;
    // Some mistakes, such as a derivative of rows that are coupled, show only when it is expanded.
    program.check_expansion()?;
    let links = weights.expect("the procedure has run").links(&program);
    let training = Training::read("", &program)?;
    Ok(Model::new(State { links, ..State::new(program, training) }))
}

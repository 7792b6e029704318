//! A function that is recorded once for each set of shapes, and is one node of later recordings.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::{Op, Type};
use crate::trace::{self, Captures};
use crate::{DType, Dim, Function, Result, Tensor, compile};

/// The recordings of one function, whose result must depend on its inputs alone.
#[derive(Default)]
pub struct Routine(RefCell<FxHashMap<Signature, Recorded>>);

/// The type and rank of each input, and all their lengths.
type Signature = (SmallVec<[(DType, usize); 8]>, SmallVec<[usize; 24]>);

/// With the tensors that it captured.
type Recorded = Arc<(Function, Vec<Tensor>)>;

impl Routine {
    /// What `f` gives for `inputs`. It runs only for types and shapes that are new.
    pub fn call(
        &self,
        inputs: &[Tensor],
        f: impl FnOnce(&[Tensor]) -> Vec<Tensor>,
    ) -> Result<Vec<Tensor>> {
        let signature = (
            inputs.iter().map(|x| (x.dtype(), x.rank())).collect(),
            inputs.iter().flat_map(|x| x.ty.shape.iter().map(Dim::size)).collect(),
        );
        let known = self.0.borrow().get(&signature).cloned();
        let recorded = match known {
            Some(recorded) => recorded,
            None => {
                let input = |x: &Tensor| trace::input(Type::new(x.dtype(), x.sizes()));
                let new = Arc::new(Function::record(Captures::Fixed, || {
                    Ok(f(&inputs.iter().map(input).collect::<Vec<_>>()))
                })?);
                self.0.borrow_mut().insert(signature, new.clone());
                new
            }
        };
        let (function, captured) = &*recorded;
        compile(|| {
            trace::note_mode(function.mode);
            let call = Op::Call(Arc::clone(&function.graph));
            Ok(trace::apply_all(call, inputs.iter().chain(captured)).into_vec())
        })
    }
}

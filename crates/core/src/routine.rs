//! A function that is recorded once for each set of shapes, and is one node of later recordings.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tritonia_ir::backend::Mode;

use crate::graph::{Graph, Op, Type};
use crate::trace::{self, Captures, Recording};
use crate::{DType, Dim, Result, Tensor, compile};

/// The recordings of one function, whose result must depend on its inputs alone.
#[derive(Default)]
pub struct Routine(RefCell<FxHashMap<Signature, Recorded>>);

/// The type and rank of each input, and all their lengths.
type Signature = (SmallVec<[(DType, usize); 8]>, SmallVec<[usize; 24]>);

#[derive(Clone)]
struct Recorded {
    body: Arc<Graph>,
    captured: Vec<Tensor>,
    mode: Mode,
}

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
        let Recorded { body, captured, mode } = match known {
            Some(recorded) => recorded,
            None => {
                let input = |x: &Tensor| trace::input(Type::new(x.dtype(), x.sizes()));
                let recording = trace::record(Captures::Fixed, || {
                    Ok(f(&inputs.iter().map(input).collect::<Vec<_>>()))
                })?;
                let Recording { graph, captured, mode, .. } = recording;
                let new = Recorded { body: graph.into(), captured, mode };
                self.0.borrow_mut().insert(signature, new.clone());
                new
            }
        };
        compile(|| {
            trace::note_mode(mode);
            Ok(trace::apply_all(Op::Call(body), inputs.iter().chain(&captured)).into_vec())
        })
    }
}

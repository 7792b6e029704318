//! What a back end does: it compiles a lowered graph once, and runs it at any lengths.

use std::any::Any;
use std::hash::Hasher;

use crate::graph::Graph;
use crate::storage::Storage;
use crate::{Error, ErrorKind, Result};

/// What a graph's results are for, which decides how a back end may round them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mode {
    /// A sample gets the same bits in any batch, and subnormal numbers are kept.
    Inference,
    /// The work for a gradient by weights may round according to the batch, and take subnormal
    /// numbers as zero.
    Training,
}

/// A way to run graphs.
pub trait Backend: Any + Sync {
    /// Compiles a graph of primitives and loops, whose lengths are formulas in symbols.
    fn compile(&self, graph: Graph, mode: Mode) -> Result<Box<dyn Executable>>;

    /// Spells out what else [`Backend::compile`] depends on, such as an instruction set or a
    /// device. Executables are kept by that, the back end's type, the mode and the graph.
    fn hash_settings(&self, _key: &mut dyn Hasher) -> Result<()> {
        Ok(())
    }

    /// Whether others are tested against this back end. It then gets its graphs without the
    /// reorderings of lowering, and nothing is cached for it.
    fn is_reference(&self) -> bool {
        false
    }
}

/// A compiled graph.
pub trait Executable: Send + Sync {
    /// The graph's outputs, where symbol `i` has the length `sizes[i]`. Inputs may lie anywhere:
    /// [`Storage::bytes`] reads those that are not on this back end's device.
    fn run(&self, inputs: &[&Storage], sizes: &[usize]) -> Result<Vec<Storage>>;

    /// The same, but a device may return before it has finished.
    fn start(&self, inputs: &[&Storage], sizes: &[usize], _room: Room) -> Result<Started> {
        Ok((self.run(inputs, sizes)?, Box::new(|| Ok(()))))
    }
}

/// Arrays that are no longer needed, whose memory the first outputs may take. Those outputs must have
/// the types of the first inputs.
pub type Room = Vec<Option<Storage>>;

/// Waits for the checks of a run.
pub type Verdict = Box<dyn FnOnce() -> Result<()>>;

/// The outputs of a run that may not have ended.
pub type Started = (Vec<Storage>, Verdict);

/// The error of a gather or a scatter, in every back end.
pub fn index_error(index: i64, length: usize) -> Error {
    let message = format_args!("index {index} is out of range for an axis of length {length}");
    Error::of(ErrorKind::Index, message)
}

/// The error of an [`Op::Check`](crate::graph::Op::Check): `message` with `position` for `{0}`,
/// and the details for `{1}`, `{2}` and so on.
pub fn check_error(message: &str, position: usize, details: impl Iterator<Item = i64>) -> Error {
    let values = std::iter::once(position as i64).chain(details).enumerate();
    Error::new(values.fold(message.to_owned(), |text, (number, value)| {
        text.replace(&format!("{{{number}}}"), &value.to_string())
    }))
}

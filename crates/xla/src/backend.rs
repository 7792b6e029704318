//! XLA as a back end: a graph gets a program for each set of sizes that it needs.

use std::hash::Hasher;
use std::sync::{Arc, Mutex};

use tritonia_ir::backend::{Backend, Executable, Mode, Room, Started};
use tritonia_ir::fork::PerProcess;
use tritonia_ir::graph::Graph;
use tritonia_ir::storage::Storage;
use tritonia_ir::{DType, Result};

use crate::device::Device;
use crate::layout::Layout;
use crate::padding::{Padding, Sizes};
use crate::plugins;
use crate::program::Program;
use crate::stages::Stages;

const MOST_PROGRAMS: usize = 32;
/// Sizes that so many calls in a row have had get a program without padding, so many times at most.
const SETTLED: usize = 200;
const MOST_SETTLED: usize = 2;

/// The back end that runs graphs through a PJRT plug-in, which is loaded at its first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Xla {
    /// NVIDIA's.
    Cuda,
    /// The one that `TRITONIA_PJRT_PLUGIN` names.
    Named,
}

impl Xla {
    /// A failure is not kept, so that a program can mend its cause and try again.
    fn device(self) -> Result<&'static Device> {
        static OPEN: PerProcess<Mutex<[Option<&'static Device>; 2]>> = PerProcess::new();
        let mut open = OPEN.lock();
        if let Some(device) = open[self as usize] {
            return Ok(device);
        }
        let (path, client) = if self == Self::Cuda { plugins::cuda() } else { plugins::named() }?;
        Ok(open[self as usize].insert(Box::leak(Box::new(Device::new(&path, client)?))))
    }

    /// Opens the device, and says which it is, as in `cuda 0 (NVIDIA H100)`.
    pub fn description(self) -> Result<String> {
        let client = &self.device()?.client;
        Ok(format!("{} {} ({})", client.platform[0], client.kind.1, client.kind.0))
    }

    /// The bytes of the device's memory, if it says.
    pub fn memory(self) -> Option<usize> {
        self.device().ok()?.client.memory()
    }

    /// Starts to copy an array to the device, where a later run will find it.
    pub fn send(self, array: &Storage, dtype: DType, shape: &[usize]) -> Result<()> {
        let layout = Layout { dtype, shape: shape.to_vec(), room: shape.to_vec() };
        let is_there = array.device_array().is_some();
        if is_there {
            Ok(())
        } else {
            self.device()?.place(array, &layout, &mut Vec::new()).map(drop)
        }
    }
}

impl Backend for Xla {
    fn compile(&self, graph: Graph, _: Mode) -> Result<Box<dyn Executable>> {
        Ok(executable(self.device()?, graph))
    }

    fn hash_settings(&self, key: &mut dyn Hasher) -> Result<()> {
        key.write_usize(*self as usize);
        Ok(())
    }
}

pub fn executable(device: &'static Device, graph: Graph) -> Box<dyn Executable> {
    match graph.nodes.iter().any(|node| node.op.all_reduces()) {
        true => Box::new(Stages::new(device, graph)),
        false => Box::new(Programs { device, graph: graph.into(), state: PerProcess::new() }),
    }
}

struct Programs {
    device: &'static Device,
    graph: Arc<Graph>,
    state: PerProcess<Mutex<State>>,
}

#[derive(Default)]
struct State {
    padding: Option<Padding>,
    /// That of the latest call comes first.
    programs: Vec<Arc<Program>>,
    /// The sizes of that call, and how many in a row have had them.
    latest: (Vec<usize>, usize),
    settled: usize,
}

impl Programs {
    fn program(&self, sizes: &[usize], donated: usize) -> Result<Arc<Program>> {
        let State { padding, programs, latest, settled } = &mut *self.state.lock();
        let padding = padding.get_or_insert_with(|| Padding::new(&self.graph, sizes.len()));
        let sizes = padding.see(sizes);
        let repeats = if sizes == latest.0 { latest.1 + 1 } else { 0 };
        let has_settled = repeats == SETTLED && *settled < MOST_SETTLED;
        let chosen = match programs.first() {
            Some(own) if has_settled && !own.sizes.is_exact() => {
                *settled += 1;
                Sizes::exact(&sizes)
            }
            Some(own) if repeats > 0 => own.sizes.clone(),
            _ => padding.choose(
                &self.graph,
                &Vec::from_iter(programs.iter().map(|it| &it.sizes)),
                &sizes,
            ),
        };
        match programs.iter().position(|own| own.sizes == chosen && own.donated == donated) {
            Some(found) => programs[..=found].rotate_right(1),
            None => {
                let new = Program::new(self.device, &self.graph, chosen, donated)?;
                programs.truncate(MOST_PROGRAMS - 1);
                programs.insert(0, new.into());
            }
        }
        *latest = (sizes, repeats);
        Ok(Arc::clone(&programs[0]))
    }
}

impl Executable for Programs {
    fn run(&self, inputs: &[&Storage], sizes: &[usize]) -> Result<Vec<Storage>> {
        let (outputs, verdict) = self.start(inputs, sizes, Room::new())?;
        verdict().map(|()| outputs)
    }

    fn start(&self, inputs: &[&Storage], sizes: &[usize], room: Room) -> Result<Started> {
        if self.graph.outputs.is_empty() {
            return Ok((Vec::new(), Box::new(|| Ok(()))));
        }
        let (outputs, verdict) = self.program(sizes, room.len())?.start(inputs, sizes, room)?;
        Ok((outputs, Box::new(move || verdict.map_or(Ok(()), |verdict| verdict.wait()))))
    }
}

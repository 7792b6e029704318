//! One graph, compiled for some sizes, and its runs.

use std::sync::{Arc, Mutex};

use tritonia_ir::backend::Room;
use tritonia_ir::fork::PerProcess;
use tritonia_ir::graph::{Graph, Type};
use tritonia_ir::storage::{DeviceArray, Storage};
use tritonia_ir::{DType, Error, Result};

use crate::arrays::Resident;
use crate::counts::count;
use crate::device::Device;
use crate::layout::Layout;
use crate::padding::Sizes;
use crate::pjrt::{Buffer, Executable};
use crate::stablehlo::{self, Module, Options};

const MOST_HELPERS: usize = 32;

pub struct Program {
    device: &'static Device,
    graph: Arc<Graph>,
    pub sizes: Sizes,
    /// How many of the first results are written over donated arrays.
    pub donated: usize,
    module: Module,
    executable: Arc<Executable>,
    /// Those that have laid its inputs out or explained its faults, which are kept for next time.
    helpers: PerProcess<Mutex<Vec<Arc<Executable>>>>,
}

/// What tells whether the checks of a run have held.
pub struct Verdict {
    program: Arc<Program>,
    status: Buffer,
    /// But for the donated ones.
    arguments: Vec<Arc<Buffer>>,
}

impl Program {
    pub fn new(
        device: &'static Device,
        graph: &Arc<Graph>,
        sizes: Sizes,
        donated: usize,
    ) -> Result<Self> {
        let options = Options { donated, explains: false, allows_tf32: device.allows_tf32 };
        let (text, module) = stablehlo::module(graph, &sizes, options)?;
        let (graph, executable) = (Arc::clone(graph), device.compile(&text)?);
        Ok(Self { device, graph, sizes, donated, module, executable, helpers: PerProcess::new() })
    }

    fn layout(&self, ty: &Type, sizes: &[usize]) -> Layout {
        let (shape, room) = (ty.shape_at(sizes).to_vec(), ty.shape_at(&self.sizes.room).to_vec());
        Layout { dtype: ty.dtype, shape, room }
    }

    fn place(&self, inputs: &[&Storage], number: usize, sizes: &[usize]) -> Result<Arc<Buffer>> {
        let (layout, mut new) = (self.layout(&self.graph.inputs[number], sizes), Vec::new());
        let buffer = self.device.place(inputs[number], &layout, &mut new)?;
        new.into_iter().for_each(|helper| self.keep(helper));
        Ok(buffer)
    }

    fn keep(&self, helper: Arc<Executable>) {
        let mut helpers = self.helpers.lock();
        helpers.retain(|known| !Arc::ptr_eq(known, &helper));
        helpers.truncate(MOST_HELPERS - 1);
        helpers.insert(0, helper);
    }

    pub fn start(
        self: &Arc<Self>,
        inputs: &[&Storage],
        sizes: &[usize],
        room: Room,
    ) -> Result<(Vec<Storage>, Option<Verdict>)> {
        let Self { device, graph, module, .. } = &**self;
        let placed = module.inputs.iter().map(|&number| self.place(inputs, number, sizes));
        let mut arguments = placed.collect::<Result<Vec<_>>>()?;
        if !module.lengths.is_empty() {
            let lengths = Vec::from_iter(module.lengths.iter().map(|length| length.at(sizes)));
            let bytes = bytemuck::cast_slice(&lengths);
            arguments.push(device.upload(DType::I64, &[lengths.len()], bytes)?);
        }
        let (mut spares, mut kept) = (Vec::new(), Vec::new());
        for (number, spare) in room.into_iter().enumerate() {
            let own = spare.as_ref().and_then(|spare| device.own(spare.device_array()?));
            let room = graph.inputs[number].shape_at(&self.sizes.room);
            let fits = |own: &&Resident| {
                (own.layout.dtype, &own.layout.room[..]) == (graph.inputs[number].dtype, &room)
                    && Arc::strong_count(&own.buffer) == 1
            };
            spares.push(match own.filter(fits) {
                Some(own) => Arc::clone(&own.buffer),
                // The plug-in copies an argument that it may not overwrite.
                None => {
                    kept.push((arguments.len() + number) as i64);
                    self.place(inputs, number, sizes)?
                }
            });
        }
        count(|counts| counts.donated += spares.len() - kept.len());
        let all = Vec::from_iter(arguments.iter().chain(&spares).map(|own| &**own));
        let count = graph.outputs.len() + usize::from(!module.faults.is_empty());
        // SAFETY: the module gives the outputs, and then a status if anything can fail.
        let mut results = unsafe { self.executable.start(&all, &kept, count) }?;
        let status = results.drain(graph.outputs.len()..).next();
        let outputs = results.into_iter().zip(graph.output_types()).map(|(buffer, ty)| {
            let (buffer, layout) = (buffer.into(), self.layout(ty, sizes));
            Storage::on_device(Resident { device, buffer, layout })
        });
        let verdict = status.map(|status| Verdict { program: Arc::clone(self), status, arguments });
        Ok((outputs.collect(), verdict))
    }

    fn read(&self, status: Buffer, length: usize) -> Result<Vec<i64>> {
        let layout = Layout { dtype: DType::I64, shape: vec![length], room: vec![length] };
        let status = Resident { device: self.device, buffer: status.into(), layout }.to_host()?;
        Ok(bytemuck::cast_slice(status.bytes()).to_vec())
    }
}

impl Verdict {
    /// Waits for the run. It says only which check has failed, so a second program finds the details.
    pub fn wait(self) -> Result<()> {
        let Self { program, status, arguments } = self;
        let Some(fault) = program.module.fault(&program.read(status, 1)?) else { return Ok(()) };
        if !fault.has_details() {
            return Err(fault.error(&[]));
        }
        let Program { device, graph, sizes, .. } = &*program;
        let options = Options { donated: 0, explains: true, allows_tf32: device.allows_tf32 };
        let (text, module) = stablehlo::module(graph, sizes, options)?;
        let explainer = device.compile(&text)?;
        let arguments = Vec::from_iter(arguments.iter().map(|own| &**own));
        // SAFETY: this module gives only its status.
        let status = unsafe { explainer.start(&arguments, &[], 1) }?.remove(0);
        let status = program.read(status, module.status_length)?;
        program.keep(explainer);
        Err(match module.fault(&status) {
            Some(fault) => fault.error(&status[1..]),
            None => Error::new("a check of values has failed, but holds when it is run again"),
        })
    }
}

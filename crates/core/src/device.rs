//! Where tensor work runs.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tritonia_cpu::Cpu;
use tritonia_ir::backend::{Backend, Executable, Mode};
use tritonia_ir::interpreter::Interpreter;
use tritonia_ir::scoped;
use tritonia_xla::Xla;

use crate::graph::Graph;
use crate::{Error, Result, bail};

const VARIABLE: &str = "TRITONIA_DEVICE";

/// What computes. Tensors move to it as they are needed, and back as they are read.
///
/// ```
/// # use tritonia_core as tritonia;
/// use tritonia::{Device, Tensor, compile, with_device};
///
/// let x = Tensor::vector(&[3.0, 4.0]);
/// let norm = with_device("cpu".parse()?, || compile(|| Ok(x.square().sum().sqrt())))?;
/// assert_eq!(norm.item()?, 5.0);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[doc(alias = "GPU")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// `cpu`: our own kernels.
    #[default]
    Cpu,
    /// `cuda`: an NVIDIA GPU, through the plug-in that `pip install tritonia[cuda]` brings.
    Cuda,
    /// `xla`: whatever the PJRT plug-in drives that the variable `TRITONIA_PJRT_PLUGIN` names.
    Xla,
}

const DEVICES: [(Device, &str); 3] =
    [(Device::Cpu, "cpu"), (Device::Cuda, "cuda"), (Device::Xla, "xla")];

/// The process's own, as a place in [`DEVICES`], or else beyond them while the variable is unread.
static DEFAULT: AtomicUsize = AtomicUsize::new(usize::MAX);

thread_local! {
    /// What the calling thread has chosen.
    static BACKEND: Cell<Option<&'static dyn Backend>> = const { Cell::new(None) };
}

impl Device {
    fn backend(self) -> &'static dyn Backend {
        match self {
            Self::Cpu => &Cpu,
            Self::Cuda => &Xla::Cuda,
            Self::Xla => &Xla::Named,
        }
    }

    /// Opens it, and names its hardware. A missing plug-in, driver or device is an error.
    pub fn description(self) -> Result<String> {
        let plugin = (self.backend() as &dyn Any).downcast_ref::<Xla>();
        plugin.map_or(Ok(self.to_string()), |plugin| plugin.description())
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match DEVICES.into_iter().find(|(_, own)| own.eq_ignore_ascii_case(name.trim())) {
            Some((device, _)) => Ok(device),
            None => bail!(Argument: "a device is cpu, cuda or xla, not `{}`", name.escape_debug()),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(DEVICES[*self as usize].1)
    }
}

#[inline]
fn default() -> Result<Device> {
    #[cold]
    fn read() -> Result<Device> {
        let name = std::env::var_os(VARIABLE).filter(|name| !name.is_empty());
        let device = name.map_or(Ok(Device::Cpu), |name| name.to_string_lossy().parse());
        let device = device.map_err(|error| error.within(VARIABLE))?;
        let _ = DEFAULT.compare_exchange(usize::MAX, device as usize, Relaxed, Relaxed);
        Ok(DEVICES[DEFAULT.load(Relaxed)].0)
    }
    DEVICES.get(DEFAULT.load(Relaxed)).map_or_else(read, |(device, _)| Ok(*device))
}

/// The device in use: that of [`with_device`], or else of [`set_device`], or else the one that the
/// variable `TRITONIA_DEVICE` names, or else the CPU.
#[inline]
pub fn device() -> Result<Device> {
    if BACKEND.get().is_none() {
        return default();
    }
    Ok(match plugin() {
        None => Device::Cpu,
        Some(Xla::Cuda) => Device::Cuda,
        Some(Xla::Named) => Device::Xla,
    })
}

/// Sends the tensor work of all threads to `device` from now on. If it cannot be opened, nothing changes.
pub fn set_device(device: Device) -> Result<()> {
    device.description().map(|_| DEFAULT.store(device as usize, Relaxed))
}

/// Runs `body` with the tensor work of this thread on `device`, if that can be opened.
pub fn with_device<T>(device: Device, body: impl FnOnce() -> Result<T>) -> Result<T> {
    device.description().and_then(|_| with_backend(device.backend(), body))
}

/// Runs `body` with the tensor work of this thread going to `backend`.
pub fn with_backend<T>(backend: &'static dyn Backend, body: impl FnOnce() -> T) -> T {
    scoped(&BACKEND, Some(backend), body)
}

/// Runs `body` on the CPU in place of any device, for work that is mostly the host's anyway.
pub fn on_the_host<T>(body: impl FnOnce() -> T) -> T {
    if is_on_a_device() { with_backend(&Cpu, body) } else { body() }
}

/// Runs `body` on the plain interpreter.
pub fn interpreted<T>(body: impl FnOnce() -> T) -> T {
    with_backend(&Interpreter, body)
}

/// Stands in while the variable names no device, so that the first work is an error.
struct Misnamed;

impl Backend for Misnamed {
    fn compile(&self, graph: Graph, mode: Mode) -> Result<Box<dyn Executable>> {
        default()?.backend().compile(graph, mode)
    }
}

pub(crate) fn backend() -> &'static dyn Backend {
    BACKEND.get().unwrap_or_else(|| default().map_or(&Misnamed, Device::backend))
}

pub(crate) fn runs_on_the_cpu() -> bool {
    (backend() as &dyn Any).is::<Cpu>()
}

pub(crate) fn plugin() -> Option<Xla> {
    (backend() as &dyn Any).downcast_ref().copied()
}

/// Whether this thread's work goes to a plug-in's device, and runs there while the host goes on.
pub fn is_on_a_device() -> bool {
    plugin().is_some()
}

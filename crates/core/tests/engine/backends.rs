//! The seam for back ends, against a device whose arrays the host cannot borrow.

use std::any::Any;
use std::hash::Hasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tritonia_core::graph::Graph;
use tritonia_core::internal::{Mode, prepare, with_backend, with_mode};
use tritonia_core::{DType, Error, ErrorKind, Result, Tensor, compile, grad};
use tritonia_ir::backend::{Backend, Executable};
use tritonia_ir::buffer::Buffer;
use tritonia_ir::interpreter::Interpreter;
use tritonia_ir::storage::{DeviceArray, Storage};

use crate::support::{assert_close, assert_fails, counting, vector};

/// Computes by the interpreter, and counts what it is asked to do.
#[derive(Default)]
struct Device {
    number: usize,
    compiled: Mutex<Vec<Mode>>,
    uploads: AtomicUsize,
    downloads: AtomicUsize,
    is_lost: Mutex<bool>,
}

/// The bytes with their bits flipped, so that no other reader would get them right.
struct Opaque(&'static Device, Vec<u8>);

struct OnDevice(&'static Device, Box<dyn Executable>);

struct Handle(&'static Device);

fn flipped(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| !byte).collect()
}

fn new_device() -> (&'static Device, &'static Handle) {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let number = COUNT.fetch_add(1, Relaxed);
    let device = Box::leak(Box::new(Device { number, ..Device::default() }));
    (device, Box::leak(Box::new(Handle(device))))
}

impl DeviceArray for Opaque {
    fn to_host(&self) -> Result<Buffer> {
        if *self.0.is_lost.lock().unwrap() {
            return Err(Error::of(ErrorKind::Io, "the device is lost"));
        }
        self.0.downloads.fetch_add(1, Relaxed);
        Buffer::copy_of(&flipped(&self.1))
    }
}

impl Backend for Handle {
    fn compile(&self, graph: Graph, mode: Mode) -> Result<Box<dyn Executable>> {
        self.0.compiled.lock().unwrap().push(mode);
        Ok(Box::new(OnDevice(self.0, Interpreter.compile(graph, mode)?)))
    }

    fn hash_settings(&self, key: &mut dyn Hasher) -> Result<()> {
        key.write_usize(self.0.number);
        Ok(())
    }
}

impl Executable for OnDevice {
    fn run(&self, inputs: &[&Storage], sizes: &[usize]) -> Result<Vec<Storage>> {
        let plain = |input: &&Storage| {
            let bytes = match input
                .device_array()
                .and_then(|own| (own as &dyn Any).downcast_ref::<Opaque>())
            {
                Some(own) => flipped(&own.1),
                None => {
                    self.0.uploads.fetch_add(1, Relaxed);
                    input.bytes()?.to_vec()
                }
            };
            Buffer::copy_of(&bytes).map(Storage::Host)
        };
        let inputs = inputs.iter().map(plain).collect::<Result<Vec<_>>>()?;
        let outputs = self.1.run(&Vec::from_iter(&inputs), sizes)?;
        let kept = |output: &Storage| Ok(Opaque(self.0, flipped(output.bytes()?)));
        outputs.iter().map(|output| kept(output).map(Storage::on_device)).collect()
    }
}

fn descend(mut x: Tensor) -> Result<Tensor> {
    for _ in 0..5 {
        x = compile(|| Ok(&x - 0.1 * grad(&x, |x| Ok(x.sin().square().sum()))?))?;
    }
    Ok(x)
}

#[test]
fn state_stays_on_a_device_until_it_is_read() -> Result<()> {
    let ((device, backend), x) = (new_device(), counting(&[2, 3]));
    let copies = || [&device.uploads, &device.downloads].map(|count| count.load(Relaxed));
    let found = with_backend(backend, || descend(x.clone()))?;
    assert_eq!((found.shape(), copies()), (vec![2, 3], [1, 0]));

    // The CPU's plans, prepared functions and printing all read the one copy.
    assert_close(&found, &descend(x)?, 1e-14, "the descent");
    assert_eq!(found.to_string(), (&found * 1.0).to_string());
    prepare(&[vector(&[0.0; 3])], |x| Ok(vec![&x[0] + &found]))?;
    assert_eq!(copies(), [1, 1]);
    Ok(())
}

#[test]
fn a_failed_copy_from_a_device_is_an_error() {
    let (device, backend) = new_device();
    let y = with_backend(backend, || vector(&[0.0]).exp());
    *device.is_lost.lock().unwrap() = true;
    assert_fails(y.item(), &["the device is lost"]);
    assert_eq!(compile(|| Ok(y.sin())).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(y.to_string(), "unreadable f64[1]: the device is lost");
    *device.is_lost.lock().unwrap() = false;
    assert_eq!(y.item().unwrap(), 1.0);
}

#[test]
fn a_recording_is_compiled_once_for_each_back_end_and_mode() -> Result<()> {
    let inputs = [3, 8].map(|length| Tensor::ones([length], DType::F32));
    for (device, backend) in [new_device(), new_device()] {
        for x in &inputs {
            let slopes = || grad(x, |x| Ok(x.exp().sum()));
            slopes()?;
            with_backend(backend, || {
                slopes()?;
                with_mode(Mode::Inference, slopes)
            })?;
        }
        assert_eq!(*device.compiled.lock().unwrap(), [Mode::Training, Mode::Inference]);
    }
    Ok(())
}

#[test]
fn a_recording_trains_if_any_part_of_it_does() {
    let x = vector(&[1.0, 2.0]);
    let mode_of = |step: &dyn Fn() -> Result<Tensor>| {
        let (device, backend) = new_device();
        with_backend(backend, || compile(step)).unwrap();
        device.compiled.lock().unwrap()[0]
    };
    let forces = |x: &Tensor| with_mode(Mode::Inference, || grad(x, |x| Ok(x.exp().sum())));
    assert_eq!(mode_of(&|| Ok(x.exp())), Mode::Inference);
    assert_eq!(mode_of(&|| forces(&x)), Mode::Inference);
    assert_eq!(mode_of(&|| grad(&x, |x| Ok(forces(x)?.sum()))), Mode::Training);
    assert_eq!(mode_of(&|| Ok(with_mode(Mode::Training, || x.exp()))), Mode::Training);
}

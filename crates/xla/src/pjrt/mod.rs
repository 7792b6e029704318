//! A client for one device of a PJRT plug-in, with its buffers and executables.

mod api;
mod options;

use std::path::Path;
use std::ptr::null_mut;

use api::{Api, Function, Handle, List, Struct};
use tritonia_ir::{DType, Result, ensure, fork};

pub struct Client {
    api: Api,
    client: Handle,
    device: Handle,
    /// Those of each compilation.
    pub options: Vec<u8>,
    /// That of the process that made it.
    generation: usize,
    /// Such as `cuda`, and the plug-in's version.
    pub platform: [String; 2],
    /// The device's model, and its number.
    pub kind: (String, i32),
}

/// An array on the device.
pub struct Buffer(&'static Client, Handle);

/// A compiled program.
pub struct Executable(&'static Client, Handle);

// SAFETY: PJRT's objects may be used and destroyed on any thread.
unsafe impl Send for Client {}
// SAFETY: as above.
unsafe impl Sync for Client {}
// SAFETY: as above.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}
// SAFETY: as above.
unsafe impl Send for Executable {}
// SAFETY: as above.
unsafe impl Sync for Executable {}

/// An option of a client that is true or false.
#[repr(C)]
struct Switch {
    header: [usize; 2],
    name: List<u8>,
    kind: i32,
    value: [u64; 1],
    count: usize,
}

impl Switch {
    fn new((name, is_on): (&'static str, bool)) -> Self {
        let value = [u64::from_ne_bytes([is_on.into(), 0, 0, 0, 0, 0, 0, 0])];
        let (header, name) = ([size_of::<Self>(), 0], List::of(name.as_bytes()));
        Self { header, name, kind: 4, value, count: 1 }
    }
}

impl Client {
    /// Takes the device whose place among the plug-in's is `rank`, counted round and round.
    pub fn open(
        plugin: &Path,
        switches: &[(&'static str, bool)],
        flags: &[(&str, String)],
        rank: usize,
    ) -> Result<Self> {
        #[repr(C)]
        struct Create(List<Switch>, [usize; 4], Handle, [usize; 2]);
        let api = Api::load(plugin)?;
        let switches = Vec::from_iter(switches.iter().copied().map(Switch::new));
        // SAFETY: the fields are the header's. The client, which owns the texts and the devices, is
        // never destroyed.
        unsafe {
            let create = Create(List::of(&switches), [0; 4], null_mut(), [0; 2]);
            let client = api.call(Function::CreateClient, create)?.2;
            let text = |function, object| -> Result<String> {
                Ok(String::from_utf8_lossy(api.ask(function, object, List::EMPTY)?.items()).into())
            };
            let devices: &[Handle] =
                api.ask(Function::AddressableDevices, client, List::EMPTY)?.items();
            ensure!(!devices.is_empty(), "it finds no device");
            let device = devices[rank % devices.len()];
            let description = api.ask(Function::DeviceDescription, device, null_mut())?;
            let id = api.ask(Function::DeviceId, description, 0)?;
            Ok(Self {
                api,
                client,
                device,
                options: options::compile_options(id, flags),
                generation: fork::generation(),
                platform: [
                    text(Function::PlatformName, client)?,
                    text(Function::PlatformVersion, client)?,
                ],
                kind: (text(Function::DeviceKind, description)?, id),
            })
        }
    }

    /// A forked child lacks the plug-in's threads, and would wait for them for ever.
    fn api(&self) -> Result<Api> {
        ensure!(
            self.generation == fork::generation(),
            "a forked process cannot use its parent's device: start it afresh, as with Python's `spawn`"
        );
        Ok(self.api)
    }

    /// The bytes that the device can hold, if it says.
    pub fn memory(&self) -> Option<usize> {
        /// What is in use, and then ten figures that may be known, of which the limit is the fourth.
        #[repr(C)]
        #[derive(Default)]
        struct Statistics(i64, [Figure; 10]);
        #[repr(C)]
        #[derive(Default)]
        struct Figure(i64, u8);
        let api = self.api().ok()?;
        // SAFETY: the fields are the header's.
        let all =
            unsafe { api.ask(Function::MemoryStatistics, self.device, Statistics::default()) };
        let Figure(limit, is_known) = all.ok()?.1[3];
        (is_known != 0).then_some(limit as usize)
    }

    /// Compiles a module of StableHLO, as text.
    pub fn compile(&'static self, text: &str) -> Result<Executable> {
        #[repr(C)]
        struct Program(List<u8>, List<u8>);
        #[repr(C)]
        struct Compile(Handle, *const Struct<Program>, List<u8>, Handle);
        let program = Struct::new(Program(List::of(text.as_bytes()), List::of(b"mlir")));
        let fields = Compile(self.client, &program, List::of(&self.options), null_mut());
        // SAFETY: the fields are the header's.
        Ok(Executable(self, unsafe { self.api()?.call(Function::Compile, fields) }?.3))
    }

    /// Loads what [`Executable::serialised`] has given.
    pub fn load(&'static self, bytes: &[u8]) -> Result<Executable> {
        #[repr(C)]
        struct Load(Handle, List<u8>, Handle, List<u8>);
        let fields = Load(self.client, List::of(bytes), null_mut(), List::EMPTY);
        // SAFETY: the fields are the header's.
        Ok(Executable(self, unsafe { self.api()?.call(Function::Deserialise, fields) }?.2))
    }

    /// Starts to copy an array to the device. Its bytes are not needed after this returns.
    pub fn upload(&'static self, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Buffer> {
        #[repr(C)]
        struct Upload {
            client: Handle,
            data: *const u8,
            element: i32,
            shape: List<i64>,
            strides: List<i64>,
            semantics: i32,
            device: Handle,
            memory_and_layout: [usize; 2],
            is_copied: Handle,
            buffer: Handle,
        }
        assert_eq!(bytes.len(), dtype.size() * shape.iter().product::<usize>());
        let (api, shape) = (self.api()?, Vec::from_iter(shape.iter().map(|&own| own as i64)));
        let fields = Upload {
            client: self.client,
            data: bytes.as_ptr(),
            element: match dtype {
                DType::Bool => 1,
                DType::I64 => 5,
                DType::F32 => 11,
                _ => 12,
            },
            shape: List::of(&shape),
            strides: List::EMPTY,
            semantics: 0,
            device: self.device,
            memory_and_layout: [0; 2],
            is_copied: null_mut(),
            buffer: null_mut(),
        };
        // SAFETY: the fields are the header's, and the bytes fill the shape. With these semantics, the
        // plug-in keeps no pointer to them.
        unsafe {
            let Upload { is_copied, buffer, .. } = api.call(Function::Upload, fields)?;
            api.destroy(Function::DestroyEvent, is_copied);
            Ok(Buffer(self, buffer))
        }
    }
}

impl Buffer {
    /// Waits until it is computed, and copies its `rank` axes in row-major order. The plug-in refuses
    /// room that is too small.
    pub fn download(&self, rank: usize, room: &mut [u8]) -> Result<()> {
        /// A tiled layout without tiles, and then the 0 that says that it is of this kind.
        #[repr(C)]
        struct Layout([usize; 2], List<i64>, [usize; 3], i32);
        #[repr(C)]
        struct Download(Handle, *const Struct<Layout>, *mut u8, usize, Handle);
        let (api, minor_to_major) = (self.0.api()?, Vec::from_iter((0..rank as i64).rev()));
        let layout = Layout([7 * size_of::<usize>(), 0], List::of(&minor_to_major), [0; 3], 0);
        let layout = Struct::new(layout);
        let fields = Download(self.1, &layout, room.as_mut_ptr(), room.len(), null_mut());
        // SAFETY: the fields are the header's, and the room is borrowed until the copy has ended.
        unsafe { api.wait(api.call(Function::Download, fields)?.4) }
    }

    pub fn wait(&self) -> Result<()> {
        let api = self.0.api()?;
        // SAFETY: the fields are the header's.
        unsafe { api.wait(api.ask(Function::ReadyEvent, self.1, null_mut())?) }
    }
}

impl Executable {
    /// Starts the program, which may overwrite any argument that it marks as donated, unless that
    /// is among the `kept`.
    ///
    /// # Safety
    /// It has so many `results`.
    pub unsafe fn start(
        &self,
        arguments: &[&Buffer],
        kept: &[i64],
        results: usize,
    ) -> Result<Vec<Buffer>> {
        #[repr(C)]
        struct Options([usize; 4], i32, List<i64>, [usize; 5]);
        #[repr(C)]
        struct Execute {
            executable: Handle,
            options: *const Struct<Options>,
            arguments: List<*const Handle>,
            count: usize,
            results: *const *mut Handle,
            events_and_device: [usize; 2],
        }
        let options = Struct::new(Options([0; 4], 0, List::of(kept), [0; 5]));
        let arguments = Vec::from_iter(arguments.iter().map(|buffer| buffer.1));
        let mut results = vec![null_mut(); results];
        let (for_each_device, room) = ([arguments.as_ptr()], results.as_mut_ptr());
        let fields = Execute {
            executable: self.1,
            options: &options,
            arguments: List::of(&for_each_device),
            count: arguments.len(),
            results: &room,
            events_and_device: [0; 2],
        };
        // SAFETY: the fields are the header's, and the caller vouches for the room.
        unsafe { self.0.api()?.call(Function::Execute, fields) }?;
        Ok(results.into_iter().map(|result| Buffer(self.0, result)).collect())
    }

    pub fn serialised(&self) -> Result<Vec<u8>> {
        #[repr(C)]
        struct Serialised(List<u8>, Handle, Option<unsafe extern "C" fn(Handle)>);
        let api = self.0.api()?;
        // SAFETY: the fields are the header's, and the bytes are copied before their owner is freed.
        unsafe {
            let own = api.ask(Function::ExecutableOfLoaded, self.1, null_mut())?;
            let found =
                api.ask(Function::Serialise, own, Serialised(List::EMPTY, null_mut(), None));
            api.destroy(Function::DestroyExecutable, own);
            let Serialised(bytes, owner, free) = found?;
            let bytes = bytes.items().to_vec();
            free.into_iter().for_each(|free| free(owner));
            Ok(bytes)
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Ok(api) = self.0.api() {
            // SAFETY: it is this handle's alone. The plug-in keeps the memory while a program needs it.
            unsafe { api.destroy(Function::DestroyBuffer, self.1) }
        }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if let Ok(api) = self.0.api() {
            // SAFETY: as for a buffer.
            unsafe { api.destroy(Function::DestroyLoaded, self.1) }
        }
    }
}

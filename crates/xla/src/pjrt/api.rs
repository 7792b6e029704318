//! The part of PJRT's C interface that we call, as `pjrt_c_api.h` 0.81 declares it.

use std::ffi::c_void;
use std::path::Path;
use std::ptr::null_mut;

use libloading::Library;
use tritonia_ir::{Error, ErrorKind, Result, ensure};

/// Something that the plug-in owns.
pub type Handle = *mut c_void;

const MAJOR_VERSION: i32 = 0;
const OLDEST_MINOR_VERSION: i32 = 81;
const RESOURCE_EXHAUSTED: i32 = 8;

/// Each function's place in the plug-in's table.
#[derive(Clone, Copy)]
pub enum Function {
    DestroyError = 0,
    ErrorMessage = 1,
    ErrorCode = 2,
    Initialise = 3,
    DestroyEvent = 5,
    Await = 8,
    CreateClient = 10,
    PlatformName = 12,
    PlatformVersion = 14,
    AddressableDevices = 16,
    Compile = 20,
    Upload = 22,
    DeviceId = 23,
    DeviceKind = 26,
    DeviceDescription = 29,
    MemoryStatistics = 34,
    DestroyExecutable = 40,
    Serialise = 49,
    DestroyLoaded = 50,
    ExecutableOfLoaded = 51,
    Execute = 55,
    Deserialise = 56,
    DestroyBuffer = 58,
    Download = 70,
    ReadyEvent = 72,
}

#[repr(C)]
struct Table {
    header: [usize; 2],
    version_header: [usize; 2],
    version: [i32; 2],
    functions: [unsafe extern "C" fn(*mut c_void) -> Handle; Function::ReadyEvent as usize + 1],
}

/// A struct of the interface: its size, a list of extensions, and `fields`.
///
/// Later versions append fields for which 0 is the default, and refuse a struct that lacks them. So
/// zeros follow, which earlier versions ignore.
#[repr(C)]
pub struct Struct<T> {
    size: usize,
    extensions: Handle,
    pub fields: T,
    later: [usize; 16],
}

impl<T> Struct<T> {
    pub fn new(fields: T) -> Self {
        Self { size: size_of::<Self>(), extensions: null_mut(), fields, later: [0; 16] }
    }
}

/// A pointer, and then a length.
#[repr(C)]
pub struct List<T>(*const T, usize);

impl<T> List<T> {
    pub const EMPTY: Self = Self(std::ptr::null(), 0);

    pub fn of(items: &[T]) -> Self {
        Self(items.as_ptr(), items.len())
    }

    /// # Safety
    /// The plug-in has filled it in, and its owner lives for `'a`.
    pub unsafe fn items<'a>(&self) -> &'a [T] {
        // SAFETY: the caller vouches for the pointer.
        if self.1 == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0, self.1) } }
    }
}

/// The fields of each call that asks one object for one thing.
#[repr(C)]
struct Query<T>(Handle, T);

#[derive(Clone, Copy)]
pub struct Api(&'static Table);

impl Api {
    /// A plug-in starts threads, so it is never unloaded.
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the user has named or installed this library as a plug-in, whose one symbol has this
        // type and gives a static table.
        let table = unsafe {
            let library = Box::leak(Box::new(Library::new(path).map_err(Error::new)?));
            let table = library.get::<extern "C" fn() -> Option<&'static Table>>(b"GetPjrtApi");
            table.ok().and_then(|table| table())
        };
        let api = Self(table.ok_or_else(|| Error::new("it is a library, but no PJRT plug-in"))?);
        let [major, minor] = api.0.version;
        ensure!(
            major == MAJOR_VERSION && minor >= OLDEST_MINOR_VERSION,
            "its interface has the version {major}.{minor}, and we need \
             {MAJOR_VERSION}.{OLDEST_MINOR_VERSION} or a later {MAJOR_VERSION}.x"
        );
        // SAFETY: it takes no fields.
        unsafe { api.call(Function::Initialise, ()) }.map(|()| api)
    }

    /// # Safety
    /// `fields` are those that the header gives this function, with valid pointers.
    unsafe fn invoke<T>(self, function: Function, fields: T) -> (T, Handle) {
        let mut arguments = Struct::new(fields);
        // SAFETY: the caller vouches for the fields.
        let error = unsafe { self.0.functions[function as usize]((&raw mut arguments).cast()) };
        (arguments.fields, error)
    }

    /// Gives the fields back, with the results among them.
    ///
    /// # Safety
    /// As for [`Api::invoke`].
    pub unsafe fn call<T>(self, function: Function, fields: T) -> Result<T> {
        // SAFETY: the caller vouches for the fields, and an error is ours until we destroy it.
        unsafe {
            let (fields, error) = self.invoke(function, fields);
            if error.is_null() {
                return Ok(fields);
            }
            let (Query(_, text), _) =
                self.invoke(Function::ErrorMessage, Query(error, List::EMPTY));
            let text = String::from_utf8_lossy(text.items()).trim().to_owned();
            let (Query(_, code), _) = self.invoke(Function::ErrorCode, Query(error, 0));
            self.invoke(Function::DestroyError, error);
            // A run that fails after it has started may come back with another code.
            let start = text.find("Out of memory");
            Err(match code == RESOURCE_EXHAUSTED || start.is_some() {
                true => Error::of(ErrorKind::OutOfMemory, &text[start.unwrap_or(0)..])
                    .within("the device's memory is too small"),
                false => Error::new(text),
            })
        }
    }

    /// # Safety
    /// The function takes `object`, and then writes a `T`.
    pub unsafe fn ask<T>(self, function: Function, object: Handle, room: T) -> Result<T> {
        // SAFETY: the caller vouches for both.
        unsafe { self.call(function, Query(object, room)) }.map(|query| query.1)
    }

    /// # Safety
    /// The function destroys an `object` of this kind, which nothing else owns.
    pub unsafe fn destroy(self, function: Function, object: Handle) {
        // SAFETY: the caller vouches for both. Nothing could be done about a failure.
        let _ = unsafe { self.call(function, object) };
    }

    /// Waits for an event, and destroys it.
    ///
    /// # Safety
    /// It is an event that nothing else owns.
    pub unsafe fn wait(self, event: Handle) -> Result<()> {
        // SAFETY: the caller vouches for it.
        unsafe {
            let outcome = self.call(Function::Await, event);
            self.destroy(Function::DestroyEvent, event);
            outcome.map(drop)
        }
    }
}

//! Where the elements of a tensor lie: in the host's memory or in a device's.

use std::any::Any;
use std::sync::OnceLock;

use crate::Result;
use crate::buffer::Buffer;

/// The elements of one array, dense and row-major. They never change.
pub enum Storage {
    /// In this process's memory.
    Host(Buffer),
    /// In the memory of a back end's device.
    Device(Box<OnDevice>),
}

/// A back end's handle to an array on its device. Dropping it frees the array.
pub trait DeviceArray: Any + Send + Sync {
    /// Waits until the array is computed, and copies it.
    fn to_host(&self) -> Result<Buffer>;

    /// Waits until the array is computed.
    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

/// An array on a device, with its copy on the host once that has been asked for.
pub struct OnDevice {
    array: Box<dyn DeviceArray>,
    copy: OnceLock<Buffer>,
}

impl Storage {
    /// The storage of an array on a device.
    pub fn on_device(array: impl DeviceArray) -> Self {
        Self::Device(Box::new(OnDevice { array: Box::new(array), copy: OnceLock::new() }))
    }

    /// The elements in the host's memory. The first call copies them from a device.
    #[inline]
    pub fn bytes(&self) -> Result<&[u8]> {
        self.on_host().map(Buffer::bytes)
    }

    /// The buffer that holds those.
    #[inline]
    pub fn on_host(&self) -> Result<&Buffer> {
        match self {
            Self::Host(buffer) => Ok(buffer),
            Self::Device(on_device) => on_device.copied(),
        }
    }

    /// The handle, if the array is on a device.
    pub fn device_array(&self) -> Option<&dyn DeviceArray> {
        if let Self::Device(on_device) = self { Some(&*on_device.array) } else { None }
    }
}

impl OnDevice {
    fn copied(&self) -> Result<&Buffer> {
        if let Some(copy) = self.copy.get() {
            return Ok(copy);
        }
        let copy = self.array.to_host()?;
        Ok(self.copy.get_or_init(|| copy))
    }
}

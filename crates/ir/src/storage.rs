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
        match self {
            Self::Host(buffer) => Ok(buffer.bytes()),
            Self::Device(on_device) => on_device.copied().map(Buffer::bytes),
        }
    }

    /// The handle, if the array is on a device whose handles have this type.
    pub fn device_array<T: DeviceArray>(&self) -> Option<&T> {
        let Self::Device(on_device) = self else { return None };
        (&*on_device.array as &dyn Any).downcast_ref()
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

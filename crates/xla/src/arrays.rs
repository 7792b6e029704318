//! Arrays on a device, and their way there and back.

use std::any::Any;
use std::sync::Arc;

use tritonia_ir::Result;
use tritonia_ir::buffer::{Buffer as HostBuffer, LARGE_BYTES};
use tritonia_ir::storage::{DeviceArray, Storage};

use crate::counts::count;
use crate::device::Device;
use crate::layout::Layout;
use crate::pjrt::{Buffer, Executable};
use crate::stablehlo;

/// An array that fills the first positions along each axis of a buffer. The rest may hold anything.
#[derive(Clone)]
pub struct Resident {
    pub device: &'static Device,
    pub buffer: Arc<Buffer>,
    pub layout: Layout,
}

impl DeviceArray for Resident {
    fn to_host(&self) -> Result<HostBuffer> {
        let layout = &self.layout;
        // A program that has run out of the device's memory must say so before the host's does.
        if layout.bytes(&layout.room) > LARGE_BYTES {
            self.buffer.wait()?;
        }
        let mut whole = HostBuffer::new(layout.bytes(&layout.room))?;
        if !whole.bytes().is_empty() {
            count(|counts| counts.downloaded += whole.bytes().len());
            self.buffer.download(layout.room.len(), whole.bytes_mut())?;
        }
        if layout.shape == layout.room {
            return Ok(whole);
        }
        let mut dense = HostBuffer::new(layout.bytes(&layout.shape))?;
        for [to, from, length] in layout.runs() {
            dense.bytes_mut()[to..][..length].copy_from_slice(&whole.bytes()[from..][..length]);
        }
        Ok(dense)
    }

    fn wait(&self) -> Result<()> {
        self.buffer.wait()
    }
}

impl Device {
    /// The array, if it is on this device.
    pub fn own<'a>(&self, array: &'a dyn DeviceArray) -> Option<&'a Resident> {
        (array as &dyn Any).downcast_ref::<Resident>().filter(|own| std::ptr::eq(own.device, self))
    }

    /// The array as a buffer with this `layout`. One from the host is copied only once. Any program
    /// that lays it out anew is added to the `helpers`.
    pub fn place(
        &'static self,
        array: &Storage,
        layout: &Layout,
        helpers: &mut Vec<Arc<Executable>>,
    ) -> Result<Arc<Buffer>> {
        if let Some(own) = array.device_array().and_then(|own| self.own(own)) {
            if own.layout == *layout {
                return Ok(Arc::clone(&own.buffer));
            }
            let helper = self.compile(&stablehlo::relayout(&own.layout, layout))?;
            // SAFETY: that program has one result.
            let mut results = unsafe { helper.start(&[&own.buffer], &[], 1) }?;
            helpers.push(helper);
            return Ok(results.remove(0).into());
        }
        let host = array.on_host()?;
        let known = host.twin();
        if let Some(own) = known.as_deref().and_then(|own| self.own(own))
            && own.layout == *layout
        {
            return Ok(Arc::clone(&own.buffer));
        }
        let buffer = if layout.shape == layout.room {
            self.upload(layout.dtype, &layout.room, host.bytes())?
        } else {
            let mut whole = HostBuffer::new(layout.bytes(&layout.room))?;
            whole.bytes_mut().fill(0);
            for [from, to, length] in layout.runs() {
                whole.bytes_mut()[to..][..length].copy_from_slice(&host.bytes()[from..][..length]);
            }
            self.upload(layout.dtype, &layout.room, whole.bytes())?
        };
        let twin = Resident { device: self, buffer: Arc::clone(&buffer), layout: layout.clone() };
        host.set_twin(Arc::new(twin));
        Ok(buffer)
    }
}

//! Where the frames for a potential are: in an XYZ file, or in memory.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use tritonia_core::Result;
use tritonia_io::files;
use tritonia_io::formats::Frame;
use tritonia_io::formats::xyz::{self, MemoryUse};

pub enum FrameOrigin {
    Path(PathBuf),
    Memory(Arc<[Frame]>),
}

impl FrameOrigin {
    /// Hands each frame to `take`, whose errors get the place of the frame.
    pub fn each_frame(
        &self,
        memory_use: &mut MemoryUse,
        mut take: impl FnMut(Cow<Frame>, &mut MemoryUse) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Path(path) => {
                xyz::read_each(path, memory_use, |frame, used| take(Cow::Owned(frame), used))
            }
            Self::Memory(frames) => frames.iter().zip(1..).try_for_each(|(frame, number)| {
                take(Cow::Borrowed(frame), memory_use)
                    .map_err(|error| error.within(format_args!("frame {number}")))
            }),
        }
    }

    /// Puts the file's name before an error.
    pub fn check(&self, result: Result<()>) -> Result<()> {
        if let Self::Path(path) = self { files::at(path, || result) } else { result }
    }
}

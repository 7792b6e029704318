//! Samples read on demand from an `.npy` file that need not fit in memory.

use std::path::{Path, PathBuf};

use memmap2::Mmap;
use tritonia_core::{Result, Tensor};
use tritonia_io::files;
use tritonia_io::formats::binary::Layout;
use tritonia_io::formats::{ReadOptions, npy};

/// The kernel maps about this much around each page fault, so each run of bytes costs that much.
const BYTES_PER_TOUCH: usize = 64 << 10;
const MOST_MAPPED_BYTES: usize = 32 << 20;

pub(super) struct Mapped {
    path: PathBuf,
    map: Mmap,
    /// Where the elements start.
    start: usize,
    layout: Layout,
    options: ReadOptions,
}

impl Mapped {
    /// Maps the file, if it is an uncompressed `.npy`.
    pub(super) fn open(path: &Path, options: &ReadOptions) -> Result<Option<Self>> {
        if !path.is_file() {
            return Ok(None);
        }
        files::at(path, || {
            // SAFETY: the map is only copied from, as plain bytes. `Loader::open` tells users not
            // to change the file meanwhile, which no program can prevent.
            let map = unsafe { Mmap::map(&files::open(path)?)? };
            if !map.starts_with(npy::MAGIC) {
                return Ok(None);
            }
            let (layout, start) = npy::header(&map)?;
            layout.check_size(start, map.len())?;
            Ok(Some(Self { path: path.to_owned(), map, start, layout, options: options.clone() }))
        })
    }

    pub(super) fn len(&self) -> usize {
        self.layout.shape.first().copied().unwrap_or(0)
    }

    /// The memory that the whole array would take.
    pub(super) fn bytes_if_read(&self) -> usize {
        self.layout.bytes_as(self.options.dtype)
    }

    /// All samples, converted straight from the map so that no copy of the file is held.
    pub(super) fn whole(&self) -> Result<Tensor> {
        files::at(&self.path, || {
            self.options.pick_columns(self.layout.decode(
                &self.map,
                self.start,
                self.options.dtype,
            )?)
        })
    }

    pub(super) fn take(&self, samples: &[usize]) -> Result<Tensor> {
        let elements = &self.map[self.start..];
        // In Fortran order the sample axis is the fastest, so a sample is spread over many planes.
        let plane_size = match self.layout.fortran_order {
            true => self.len() * self.layout.encoding.size(),
            false => elements.len(),
        };
        let run = plane_size / self.len().max(1);
        let mut bytes = Vec::new();
        let mut touched = 0;
        for plane in elements.chunks_exact(plane_size.max(1)) {
            for &sample in samples {
                bytes.extend_from_slice(&plane[sample * run..][..run]);
                touched += run + BYTES_PER_TOUCH.min(plane_size / samples.len());
                if touched > MOST_MAPPED_BYTES {
                    self.release_pages();
                    touched = 0;
                }
            }
        }
        self.release_pages();
        let mut layout = self.layout.clone();
        layout.shape[0] = samples.len();
        files::at(&self.path, || {
            let batch = layout.decode(&bytes, 0, self.options.dtype);
            self.options.pick_columns(batch.map_err(|error| error.within("in a batch"))?)
        })
    }

    /// Leaves the pages to the system's cache, since schedulers count mapped ones against a job.
    fn release_pages(&self) {
        // SAFETY: the map is shared and never written, so its pages come back as they were.
        #[cfg(unix)]
        let _ = unsafe { self.map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}

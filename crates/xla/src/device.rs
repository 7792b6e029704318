//! An open device, with the programs and the small arrays that it has been given.

use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use rustc_hash::FxHashMap;
use tritonia_ir::environment::variable;
use tritonia_ir::fork::PerProcess;
use tritonia_ir::{DType, Result, bail};

use crate::counts::count;
use crate::disk::Disk;
use crate::pjrt::{Buffer, Client, Executable};

/// A step makes such arrays as a table of elements anew each time, so they are kept by their contents.
const SMALL_BYTES: usize = 1024;
const MOST_SMALL_ARRAYS: usize = 1024;

type Contents = (DType, Vec<usize>, Vec<u8>);

pub struct Device {
    pub client: Client,
    /// Whether products in f32 may round their factors to fewer bits.
    pub allows_tf32: bool,
    disk: Option<Disk>,
    /// By their texts, while they are in use. Recordings that differ may come to one program.
    programs: PerProcess<Mutex<FxHashMap<String, Weak<Executable>>>>,
    small: PerProcess<Mutex<FxHashMap<Contents, Arc<Buffer>>>>,
}

impl Device {
    pub fn new(plugin: &Path, client: Client) -> Result<Self> {
        let allows_tf32 = match variable("TRITONIA_TF32").as_deref() {
            None | Some("0") => false,
            Some("1") => true,
            Some(other) => bail!("TRITONIA_TF32 must be 0 or 1, not `{other}`"),
        };
        // A home folder may serve nodes with different processors, for which a plug-in makes code.
        let processor = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let features =
            processor.lines().find(|own| own.starts_with("flags") || own.starts_with("Feat"));
        let file = plugin.metadata()?;
        let setting = (
            plugin,
            file.len(),
            file.modified().ok(),
            &client.platform,
            &client.kind,
            &client.options,
        );
        let disk = Disk::new(format!("{setting:?} {features:?} {:?}", variable("XLA_FLAGS")));
        Ok(Self {
            client,
            allows_tf32,
            disk,
            programs: PerProcess::new(),
            small: PerProcess::new(),
        })
    }

    pub fn compile(&'static self, text: &str) -> Result<Arc<Executable>> {
        if let Some(known) = self.programs.lock().get(text).and_then(Weak::upgrade) {
            return Ok(known);
        }
        count(|counts| counts.programs += 1);
        let stored = self.disk.as_ref().and_then(|disk| self.client.load(&disk.read(text)?).ok());
        let executable = Arc::new(match stored {
            Some(stored) => stored,
            None => {
                let new = self.client.compile(text).map_err(|error| error.within("XLA"))?;
                self.disk.as_ref().and_then(|disk| disk.write(text, &new.serialised().ok()?).ok());
                new
            }
        });
        let mut programs = self.programs.lock();
        programs.retain(|_, known| known.strong_count() > 0);
        programs.insert(text.into(), Arc::downgrade(&executable));
        Ok(executable)
    }

    pub fn upload(
        &'static self,
        dtype: DType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<Arc<Buffer>> {
        let key = (bytes.len() <= SMALL_BYTES).then(|| (dtype, shape.to_vec(), bytes.to_vec()));
        if let Some(known) = key.as_ref().and_then(|key| self.small.lock().get(key).cloned()) {
            return Ok(known);
        }
        count(|counts| counts.uploaded += bytes.len());
        let buffer = Arc::new(self.client.upload(dtype, shape, bytes)?);
        if let Some(key) = key {
            let mut small = self.small.lock();
            if small.len() == MOST_SMALL_ARRAYS {
                small.clear();
            }
            small.insert(key, Arc::clone(&buffer));
        }
        Ok(buffer)
    }
}

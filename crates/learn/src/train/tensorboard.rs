//! TensorBoard's event files: `Event` messages, framed as TFRecords.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use prost::Message;
use tritonia_core::{Error, Result};
use tritonia_io::files;

use super::{Callback, History, Progress};

/// Readers look for `tfevents`, and read files in the order of their names. The time goes between.
const NAME: [&str; 2] = ["events.out.tfevents.", ".tritonia"];

/// The status with which a reader drops what it has read of earlier files.
const START: i32 = 1;

/// The columns that place a row, of which the first that is there becomes the horizontal axis.
const AXES: [&str; 2] = ["step", "epoch"];

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    value: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

/// Writes a [`History`] as TensorBoard events, which Weights & Biases can also sync.
///
/// As a [`Callback`], it does so after each epoch.
#[derive(Clone, Debug)]
pub struct TensorBoard {
    directory: PathBuf,
    /// The file and how many rows it holds, once it has been started.
    written: Option<(PathBuf, usize)>,
}

impl TensorBoard {
    /// Writes one file in `directory`, which it creates if need be.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), written: None }
    }

    /// Adds the rows that are new since the last call. The first call replaces the file.
    pub fn write(&mut self, history: &History) -> Result<()> {
        let (path, first) = match self.written.take() {
            Some((path, written)) if written <= history.len() => (path, written),
            _ => (self.start()?, 0),
        };
        let rows: Vec<u8> =
            (first..history.len()).flat_map(|row| record(event(history, row))).collect();
        self.append(path, &rows, history.len())
    }

    /// Adds one point to the curve `name`, for a loop that keeps no history.
    pub fn add(&mut self, name: &str, value: f64, step: i64) -> Result<()> {
        let (path, rows) =
            self.written.take().map_or_else(|| Ok((self.start()?, 0)), Ok::<_, Error>)?;
        let value = vec![Scalar { tag: name.into(), simple_value: Some(value as f32) }];
        self.append(
            path,
            &record(Event { step, summary: Some(Summary { value }), ..Event::default() }),
            rows,
        )
    }

    /// Appending, unlike replacing, is seen by a reader that keeps the file open.
    fn append(&mut self, path: PathBuf, records: &[u8], rows: usize) -> Result<()> {
        files::at(&path, || {
            Ok(OpenOptions::new().append(true).open(&path)?.write_all(records)?)
        })?;
        self.written = Some((path, rows));
        Ok(())
    }

    /// The file gets a new name, since a running TensorBoard never opens one twice.
    fn start(&self) -> Result<PathBuf> {
        files::at(&self.directory, || Ok(fs::create_dir_all(&self.directory)?))?;
        for earlier in Self::files_in(&self.directory) {
            files::remove(&self.directory.join(earlier))?;
        }
        let (time, [start, end]) = (now(), NAME);
        let name = format!("{start}{}.{:09}{end}", time.as_secs(), time.subsec_nanos());
        let version = Event { file_version: Some("brain.Event:2".into()), ..Event::default() };
        let session = Event { session_log: Some(SessionLog { status: START }), ..Event::default() };
        let path = self.directory.join(name);
        files::write(&path, &[record(version), record(session)].concat()).map(|()| path)
    }

    /// The names of the event files that we have written in `directory`.
    #[doc(hidden)]
    pub fn files_in(directory: &Path) -> Vec<OsString> {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let is_ours = |name: &str| name.starts_with(NAME[0]) && name.ends_with(NAME[1]);
        let names = entries.map(|entry| entry.file_name());
        names.filter(|name| name.to_str().is_some_and(is_ours)).collect()
    }
}

impl Callback for TensorBoard {
    fn after_epoch(&mut self, progress: &mut Progress) -> Result<()> {
        self.write(progress.history())
    }

    fn finish(&mut self, history: &History) -> Result<()> {
        self.write(history)
    }

    fn on_every_rank(&self) -> bool {
        false
    }
}

fn event(history: &History, row: usize) -> Event {
    let axis = AXES.iter().find_map(|name| history.column(name));
    let plotted = history.row(row).filter(|(name, value)| !AXES.contains(name) && !value.is_nan());
    let scalar =
        |(name, value): (&str, f64)| Scalar { tag: name.into(), simple_value: Some(value as f32) };
    Event {
        step: axis.map_or(row as i64, |values| values[row] as i64),
        summary: Some(Summary { value: plotted.map(scalar).collect() }),
        ..Event::default()
    }
}

/// The event, stamped with the time: its length and its bytes, each followed by a checksum.
fn record(mut event: Event) -> Vec<u8> {
    event.wall_time = now().as_secs_f64();
    let body = event.encode_to_vec();
    let length = (body.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), &body, &checksum(&body)].concat()
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// TFRecord's masked CRC-32C.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    const CASTAGNOLI: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
    CASTAGNOLI.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

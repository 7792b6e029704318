//! TensorBoard's event files: `Event` messages, framed as TFRecords.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use prost::Message;

use super::{Callback, History, Progress};
use crate::{Result, files};

/// Readers look for `tfevents`. The name is always the same, so that a resumed run stays one run.
const FILE_NAME: &str = "events.out.tfevents.0.tritonia";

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
    /// How many rows the file holds, once it has been started.
    written: Option<usize>,
}

impl TensorBoard {
    /// Writes one file in `directory`, which it creates if need be.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), written: None }
    }

    /// Adds the rows that are new since the last call. The first call replaces the file.
    pub fn write(&mut self, history: &History) -> Result<()> {
        let path = self.directory.join(FILE_NAME);
        let first = match self.written {
            Some(written) if written <= history.len() => written,
            _ => self.start(&path).map(|()| 0)?,
        };
        let rows: Vec<u8> =
            (first..history.len()).flat_map(|row| record(event(history, row))).collect();
        // Appending, unlike replacing, is seen by a reader that keeps the file open.
        let appended = files::at(&path, || {
            Ok(OpenOptions::new().append(true).open(&path)?.write_all(&rows)?)
        });
        self.written = appended.is_ok().then_some(history.len());
        appended
    }

    fn start(&self, path: &Path) -> Result<()> {
        files::at(&self.directory, || Ok(fs::create_dir_all(&self.directory)?))?;
        let header = Event { file_version: Some("brain.Event:2".into()), ..Event::default() };
        files::write(path, &record(header))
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
    event.wall_time =
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let body = event.encode_to_vec();
    let length = (body.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), &body, &checksum(&body)].concat()
}

/// TFRecord's masked CRC-32C.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    const CASTAGNOLI: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
    CASTAGNOLI.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

//! Scratch files and assertions.

use std::io::Write;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;
use tritonia::formats::{Column, Description, ReadOptions, Table, describe_data, read_array};
use tritonia::{Result, Tensor};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub use crate::checks::{assert_says, values};

/// A folder that is removed when the test ends.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }
}

pub fn read_with(name: &str, contents: impl AsRef<[u8]>, options: ReadOptions) -> Result<Tensor> {
    read_array(Scratch::new().file(name, contents), &options)
}

pub fn read(name: &str, contents: impl AsRef<[u8]>) -> Result<Tensor> {
    read_with(name, contents, ReadOptions::new())
}

/// These columns of a table.
pub fn picked<const N: usize>(text: &str, columns: [impl Into<Column>; N]) -> Result<Tensor> {
    read_with("a.csv", text, ReadOptions::new().columns(columns))
}

pub fn describe(name: &str, text: impl AsRef<[u8]>) -> Result<Description> {
    describe_data(Scratch::new().file(name, text), &ReadOptions::new())
}

/// The names of a table's columns, with `|` between them.
pub fn names(text: &str) -> String {
    let table = Table::read(Scratch::new().file("a.txt", text), &ReadOptions::new());
    table.unwrap_or_else(|error| panic!("{text}: {error}")).names().join("|")
}

#[track_caller]
pub fn assert_is(outcome: Result<Tensor>, shape: &[usize], expected: &[f64]) {
    let tensor = outcome.unwrap();
    assert_eq!((&tensor.shape()[..], &values(&tensor)[..]), (shape, expected));
}

pub fn gzipped(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// An `.npy` file of version 1, built by hand.
pub fn npy(descr: &str, fortran_order: bool, shape: &str, elements: &[u8]) -> Vec<u8> {
    let order = if fortran_order { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), elements].concat()
}

pub fn npz(members: &[(&str, Vec<u8>)], method: CompressionMethod) -> Vec<u8> {
    let mut zip = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

//! NumPy's `.npz`: a zip archive of `.npy` files.

use std::io::{Cursor, Read};

use tritonia_core::{DType, Error, Result, Tensor, bail, ensure};
use zip::ZipArchive;

use super::npy;
use crate::{files, invalid};

pub(crate) struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// Each array's name, and its position in the archive.
    arrays: Vec<(String, usize)>,
    size: usize,
    /// The bytes of all that has been read. Members may overlap, so they share one limit.
    unpacked: f64,
}

impl<'a> Archive<'a> {
    pub(crate) fn open(file: &'a [u8]) -> Result<Self> {
        let zip = ZipArchive::new(Cursor::new(file)).map_err(|cause| {
            let len = file.len();
            invalid(cause).within(format_args!("the archive is corrupt, or cut at byte {len}"))
        })?;
        let mut arrays = Vec::new();
        for (position, name) in zip.file_names().enumerate() {
            let name = name.map_err(invalid)?;
            arrays.extend(name.strip_suffix(".npy").map(|name| (name.to_owned(), position)));
        }
        ensure!(
            !arrays.is_empty(),
            "this zip archive holds no .npy arrays: if it is a spreadsheet, save it as CSV"
        );
        Ok(Self { zip, arrays, size: file.len(), unpacked: 0.0 })
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.arrays.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The `.npy` file of the array that comes so far into [`Archive::names`].
    pub(crate) fn member(&mut self, nth: usize) -> Result<Vec<u8>> {
        let ((name, position), mut bytes) = (&self.arrays[nth], Vec::new());
        let corrupt = |at: usize, error: Error| {
            error.within(format_args!("array `{name}` is corrupt at or before its byte {at}"))
        };
        let mut member =
            self.zip.by_index(*position).map_err(|cause| corrupt(0, invalid(cause)))?;
        // The reader stops at the declared size, but the bytes grow only as they are found.
        self.unpacked += member.size() as f64;
        files::check_unpacked(self.size, self.unpacked)?;
        member.read_to_end(&mut bytes).map_err(|cause| corrupt(bytes.len(), cause.into()))?;
        Ok(bytes)
    }

    /// The array of this name, or the only one.
    pub(crate) fn array(&mut self, name: Option<&str>, dtype: Option<DType>) -> Result<Tensor> {
        let names = self.names();
        let name = match (name, &names[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) => bail!("it holds several arrays, so name one of {}", names.join(", ")),
        };
        let Some(nth) = names.iter().position(|other| other == name) else {
            bail!("there is no array `{name}`: the arrays are {}", names.join(", "))
        };
        npy::read(&self.member(nth)?, dtype)
            .map_err(|error| error.within(format_args!("array `{name}`")))
    }
}

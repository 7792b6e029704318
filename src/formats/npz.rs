//! NumPy's `.npz`: a zip archive of `.npy` files.

use std::io::{Cursor, Read};

use tritonia_core::{bail, ensure};
use zip::ZipArchive;

use super::npy;
use crate::{DType, Error, Result, Tensor};

pub(super) struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    /// Each array's name, and its position in the archive.
    arrays: Vec<(String, usize)>,
}

impl<'a> Archive<'a> {
    pub(super) fn open(file: &'a [u8]) -> Result<Self> {
        let zip = ZipArchive::new(Cursor::new(file)).map_err(|cause| {
            let len = file.len();
            Error::new(cause).within(format_args!("the archive is corrupt, or cut at byte {len}"))
        })?;
        let mut arrays = Vec::new();
        for (position, name) in zip.file_names().enumerate() {
            let name = name.map_err(Error::new)?;
            arrays.extend(name.strip_suffix(".npy").map(|name| (name.to_owned(), position)));
        }
        ensure!(
            !arrays.is_empty(),
            "this zip archive holds no .npy arrays: if it is a spreadsheet, save it as CSV"
        );
        Ok(Self { zip, arrays })
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.arrays.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The `.npy` file of an array. It grows as it is read, so no declared size is trusted.
    pub(super) fn member(&mut self, name: &str) -> Result<Vec<u8>> {
        let Some(&(_, position)) = self.arrays.iter().find(|(other, _)| other == name) else {
            bail!("there is no array `{name}`: the arrays are {}", self.names().join(", "))
        };
        let mut bytes = Vec::new();
        let mut read = || self.zip.by_index(position)?.read_to_end(&mut bytes);
        if let Err(cause) = read() {
            bail!("array `{name}` is corrupt at or before its byte {}: {cause}", bytes.len());
        }
        Ok(bytes)
    }

    /// The array of this name, or the only one.
    pub(super) fn array(&mut self, name: Option<&str>, dtype: Option<DType>) -> Result<Tensor> {
        let names = self.names();
        let name = match (name, &names[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) => bail!("it holds several arrays, so name one of {}", names.join(", ")),
        };
        npy::read(&self.member(name)?, dtype)
            .map_err(|error| error.within(format_args!("array `{name}`")))
    }
}

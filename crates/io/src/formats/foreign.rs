//! Formats that we know but do not read, so that a refusal can name them.

use std::path::Path;

use tritonia_core::{Result, bail};

use super::tensor_file::TensorFile;
use super::text::start;
use crate::files::plain_name;

/// What a file is, and what to do with it.
type Diagnosis = (&'static str, &'static str);

const EXPORT: &str = "save its values as .npy, .npz or .csv";
const VARIABLE: &str = "name one of its variables with `array`";
const SHEET: &str = "save the sheet as .csv";
const UNPACK: &str = "unpack it first, since only gzip is read";
const ATOMS: &str = "convert it to extended XYZ, as `ase convert` does";

/// Bytes at an offset.
const MAGIC: &[(usize, &[u8], Diagnosis)] = &[
    (0, b"MATLAB 5.0 MAT-file", ("a MATLAB file", VARIABLE)),
    (0, b"MATLAB 7.3 MAT-file", ("a MATLAB file", VARIABLE)),
    (0, b"\x89HDF\r\n", ("an HDF5 or NetCDF-4 file", VARIABLE)),
    (0, b"\x0e\x03\x13\x01", ("an HDF4 file", EXPORT)),
    (0, b"CDF\x01", ("a NetCDF file", VARIABLE)),
    (0, b"CDF\x02", ("a NetCDF file", VARIABLE)),
    (0, b"CDF\x05", ("a NetCDF file", VARIABLE)),
    (0, b"PAR1\x15", ("a Parquet file", EXPORT)),
    (0, b"ARROW1\0", ("an Arrow or Feather file", EXPORT)),
    (0, b"SQLite format 3\0", ("an SQLite database", EXPORT)),
    (0, b"SIMPLE  =  ", ("a FITS file", EXPORT)),
    (0, b"GRIB\0", ("a GRIB file", EXPORT)),
    (0, b"root\0", ("a ROOT file", EXPORT)),
    (0, b"#!TDV", ("a binary Tecplot file", EXPORT)),
    (0, b"#!SZPLT", ("a binary Tecplot file", EXPORT)),
    (0, b"- of Ulm", ("an ASE trajectory", ATOMS)),
    (0, b"\xd0\xcf\x11\xe0", ("an Excel workbook (.xls) or another Office file", SHEET)),
    (0, b"\x80\x02", ("a Python pickle", EXPORT)),
    (0, b"\x80\x03", ("a Python pickle", EXPORT)),
    (0, b"\x80\x04", ("a Python pickle", EXPORT)),
    (0, b"\x80\x05", ("a Python pickle", EXPORT)),
    (4, b"1AY&SY", ("a bzip2 file", UNPACK)),
    (0, b"\xfd7zXZ\0", ("an xz file", UNPACK)),
    (0, b"\x28\xb5\x2f\xfd", ("a Zstandard file", UNPACK)),
    (0, b"\x04\x22\x4d\x18", ("an LZ4 file", UNPACK)),
    (0, b"7z\xbc\xaf\x27\x1c", ("a 7-Zip archive", UNPACK)),
    (257, b"ustar\0", ("a tar archive", UNPACK)),
    (257, b"ustar  \0", ("a tar archive", UNPACK)),
    (0, b"%PDF-", ("a PDF document", EXPORT)),
    (0, b"\x89PNG", ("a PNG picture", EXPORT)),
    (0, b"\xff\xd8\xff", ("a JPEG picture", EXPORT)),
    (0, b"II*\0", ("a TIFF picture", EXPORT)),
    (0, b"MM\0*", ("a TIFF picture", EXPORT)),
];

/// A member of a zip archive.
const MEMBERS: &[(&[u8], Diagnosis)] = &[
    (b"xl/workbook.", ("an Excel workbook (.xlsx)", SHEET)),
    (b"META-INF/manifest.xml", ("an OpenDocument file", SHEET)),
    (b"/data.pkl", ("a PyTorch file", "save tensors as .npy, and export a model as ONNX")),
];
/// The list of members ends an archive.
const MEMBER_LIST_BYTES: usize = 64 << 10;

/// What lines near the top start with. All of them must be there.
const LINES: &[(&[&str], Diagnosis)] = &[
    (&["# vtk DataFile"], ("a VTK file", EXPORT)),
    (&["<VTKFile"], ("a VTK file", EXPORT)),
    (&["$MeshFormat"], ("a Gmsh mesh", EXPORT)),
    (&["solid", "facet normal"], ("an STL surface", EXPORT)),
    (&["ply", "format ", "element "], ("a PLY file", EXPORT)),
    (&["NDIME="], ("an SU2 mesh", EXPORT)),
    (&["*Heading"], ("an Abaqus input file", EXPORT)),
    (&["FoamFile"], ("an OpenFOAM field or dictionary", "sample it as a table, or use probes")),
    (&["%%MatrixMarket"], ("a Matrix Market file", EXPORT)),
    (&["object 1 class "], ("an OpenDX grid", EXPORT)),
    (&["% Model", "% Grid"], ("a COMSOL grid", "export it in the spreadsheet format")),
    (&["% Model", "% Coordinates"], ("a COMSOL mesh", "export it in the spreadsheet format")),
    (&["ITEM: TIMESTEP"], ("a LAMMPS dump", ATOMS)),
    (&["LAMMPS ("], ("a LAMMPS log", "save the header and rows of one run alone")),
    (&["data_", "loop_"], ("a CIF file", ATOMS)),
    (&["data_", "_cell"], ("a CIF file", ATOMS)),
    (&["CRYST1 "], ("a PDB file", ATOMS)),
    (&["HEADER    ", "COMPND "], ("a PDB file", ATOMS)),
    (&["PRIMVEC"], ("an XSF file", ATOMS)),
    (&["@<TRIPOS>"], ("a Mol2 file", ATOMS)),
    (&["M  END"], ("an MDL molfile", ATOMS)),
    (&["<!DOCTYPE html"], ("an HTML page", EXPORT)),
    (&["<html"], ("an HTML page", EXPORT)),
    (&["<?xml"], ("an XML file", EXPORT)),
];

/// Refuses a file of such a format as data.
pub(super) fn refuse(path: &Path, bytes: &[u8]) -> Result<()> {
    match kind(path, bytes) {
        Some((kind, VARIABLE)) => bail!("this is {kind}, not a table: {VARIABLE}"),
        Some((kind, remedy)) => bail!("this is {kind}, which is not read as data: {remedy}"),
        None => Ok(()),
    }
}

/// What a file is and what to do with it, if it is of a format that we know but do not read as
/// data.
pub fn kind(path: &Path, bytes: &[u8]) -> Option<Diagnosis> {
    let has = |at: usize, magic: &[u8]| bytes.get(at..at + magic.len()) == Some(magic);
    if TensorFile::recognises(bytes) {
        Some(("a safetensors file", EXPORT))
    } else if has(0, b"PK\x03\x04") {
        let list = &bytes[bytes.len().saturating_sub(MEMBER_LIST_BYTES)..];
        let is_listed = |member: &[u8]| list.windows(member.len()).any(|name| name == member);
        MEMBERS.iter().find(|(member, _)| is_listed(member)).map(|&(_, kind)| kind)
    } else if let Some(&(.., kind)) = MAGIC.iter().find(|&&(at, magic, _)| has(at, magic)) {
        Some(kind)
    } else {
        text_kind(&start(bytes), bytes).or_else(|| match plain_name(path).0.rsplit_once('.')?.1 {
            "stl" => Some(("an STL surface", EXPORT)),
            "gro" => Some(("a GROMACS structure", ATOMS)),
            "pdb" => Some(("a PDB file", ATOMS)),
            "json" | "jsonl" => Some(("a JSON file", EXPORT)),
            _ => None,
        })
    }
}

fn text_kind(start: &str, bytes: &[u8]) -> Option<Diagnosis> {
    let is_worded = |line: &&str| !line.starts_with(|c: char| c.is_ascii_digit() || c == '-');
    let lines: Vec<_> = start.lines().map(str::trim).filter(is_worded).collect();
    let has_line = |head: &&str| lines.iter().any(|line| line.starts_with(head));
    let is_pdb_atom = |line: &&str| {
        let has_point = |&at: &usize| line.as_bytes().get(at) == Some(&b'.');
        (line.starts_with("ATOM  ") || line.starts_with("HETATM"))
            && [34, 42, 50].iter().all(has_point)
    };
    let mut marks = start.chars().filter(|c| !c.is_whitespace());
    let is_json = match (marks.next(), marks.next()) {
        (Some('{'), Some('"')) | (Some('['), Some('[' | '{' | '"')) => true,
        (Some('['), Some('0'..='9' | '-')) => bytes.trim_ascii_end().ends_with(b"]"),
        _ => false,
    };
    if let Some(&(_, kind)) = LINES.iter().find(|(heads, _)| heads.iter().all(has_line)) {
        Some(kind)
    } else if lines.iter().any(is_pdb_atom) {
        Some(("a PDB file", ATOMS))
    } else if start.contains("xlo xhi") && start.contains("atom types") {
        Some(("a LAMMPS data file", ATOMS))
    } else {
        is_json.then_some(("a JSON file", EXPORT))
    }
}

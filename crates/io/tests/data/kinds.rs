//! Telling what kind of file one is.

use tritonia::formats::{ReadOptions, Table};
use zip::CompressionMethod;

use crate::support::*;

#[test]
fn a_file_of_another_format_is_named() {
    let zip = |member| npz(&[(member, vec![1])], CompressionMethod::Stored);
    let (workbook, torch) = (zip("xl/workbook.xml"), zip("archive/data.pkl"));
    let pdb = "ATOM      1  O   HOH A   1       0.000   0.000   0.000  1.00  0.00\n";
    let files: [(&[u8], &str); 18] = [
        (b"# vtk DataFile Version 2.0\nt\nASCII\nDATASET POLYDATA\n1 2\n3 4\n", "VTK"),
        (b"<?xml version=\"1.0\"?>\n<VTKFile type=\"ImageData\">\n1 2\n", "VTK"),
        (b"$MeshFormat\n4.1 0 8\n$EndMeshFormat\n", "Gmsh"),
        (b"solid a\n facet normal 0 0 1\n", "STL"),
        (b"ply\nformat ascii 1.0\nelement vertex 1\nend_header\n0 0 0\n", "PLY"),
        (b"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", "Matrix Market"),
        (b"% Model: a.mph\n% Grid\n0 1\n0 1\n% Data\n% u\n1 2\n3 4\n", "COMSOL"),
        (b"FoamFile\n{\n class volScalarField;\n}\n", "OpenFOAM"),
        (b"ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n1\n", "LAMMPS dump"),
        (b"made\n\n1 atoms\n1 atom types\n0 1 xlo xhi\n", "LAMMPS data"),
        (pdb.as_bytes(), "PDB"),
        (b"data_a\n_cell_length_a 4\n", "CIF"),
        (b"[[1, 2],\n [3, 4]]\n", "JSON"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"\x80\x04\x95\x01", "pickle"),
        (b"BZh91AY&SY\x01", "bzip2"),
        (&workbook, "Excel"),
        (&torch, "PyTorch"),
    ];
    for (bytes, kind) in files {
        for name in ["out", "a.csv"] {
            assert_says(read(name, bytes), &[name, "this is", kind]);
        }
        let table = Table::read(Scratch::new().file("a", gzipped(bytes)), &ReadOptions::new());
        assert_says(table, &[kind]);
    }
    let poscar = "Si\n1.0\n4 0 0\n0 4 0\n0 0 4\nSi\n1\nDirect\n0 0 0\n";
    assert_says(read("POSCAR", poscar), &["VASP structure", "no grid"]);
    for header in ["PAR1,PAR2", "solid,liquid", "data_x,ply", "[m],[s]", "title,zone"] {
        assert_is(read("a.csv", format!("{header}\n1.5,2\n")), &[1, 2], &[1.5, 2.]);
    }
}

#[test]
fn structures_and_grids_are_told_from_tables() {
    let outcome = |name, text: &str| {
        describe(name, text).map_or_else(|error| error.to_string(), |facts| facts.to_string())
    };
    assert!(outcome("out", "2\nstep 1 0.5 -3.2\nH 0 0 0\nH 0 0 1\n").starts_with("format: xyz"));
    assert!(outcome("out", "2\nH 0 0 0\nH 0 0 1\n").starts_with("format: table"));
    for mode in ["Direct", "Fractional", "Selective dynamics\ndirect"] {
        let grid = format!("a\n1\n4 0 0\n0 4 0\n0 0 4\nH\n1\n{mode}\n0 0 0\n\n1 1 2\n3 4\n");
        assert_eq!(outcome("out", &grid), outcome("out", &grid.replace(mode, "D")), "{mode}");
    }
}

//! VTK's XML format for unstructured grids, with the numbers appended raw.

use std::fmt::Write as _;
use std::path::Path;

use tritonia_core::{Result, ensure};

use super::{Cell, Mesh};
use crate::files;

impl Cell {
    /// VTK's code for its shape, whose corners VTK 9.7 orders as Gmsh does.
    fn code(&self) -> u8 {
        [1, 3, 5, 9, 10, 12, 13, 14][self.kind as usize]
    }
}

fn escaped(name: &str) -> String {
    let plain =
        name.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    plain.replace(char::is_control, " ")
}

/// Writes the mesh's body with named `fields`, each of which has a value for each point.
pub fn write_vtu(path: &Path, mesh: &Mesh, fields: &[(String, Vec<f64>)]) -> Result<()> {
    ensure!(fields.iter().all(|own| own.1.len() == mesh.points.len()), "a field lacks values");
    let (cells, mut data) = (Vec::from_iter(mesh.body()), Vec::<u8>::new());
    let mut array = |attributes: &str, bytes: Vec<u8>| {
        let offset = data.len();
        data.extend((bytes.len() as u64).to_le_bytes().into_iter().chain(bytes));
        format!("        <DataArray {attributes} format=\"appended\" offset=\"{offset}\"/>\n")
    };
    let reals = |values: &[f64]| values.iter().flat_map(|x| x.to_le_bytes()).collect();
    let whole =
        |values: Vec<usize>| values.into_iter().flat_map(|n| (n as i64).to_le_bytes()).collect();
    let mut xml = format!(
        "<?xml version=\"1.0\"?>\n<VTKFile type=\"UnstructuredGrid\" version=\"1.0\" \
         byte_order=\"LittleEndian\" header_type=\"UInt64\">\n  <UnstructuredGrid>\n    \
         <Piece NumberOfPoints=\"{}\" NumberOfCells=\"{}\">\n",
        mesh.points.len(),
        cells.len()
    );
    let first = fields.first().map_or(String::new(), |own| escaped(&own.0));
    let _ = writeln!(xml, "      <PointData Scalars=\"{first}\">");
    for (name, values) in fields {
        xml += &array(&format!("type=\"Float64\" Name=\"{}\"", escaped(name)), reals(values));
    }
    xml += "      </PointData>\n      <Points>\n";
    xml += &array("type=\"Float64\" NumberOfComponents=\"3\"", reals(mesh.points.as_flattened()));
    xml += "      </Points>\n      <Cells>\n";
    let ends = cells.iter().scan(0, |end, cell| {
        *end += cell.corners.len();
        Some(*end)
    });
    xml += &array(
        "type=\"Int64\" Name=\"connectivity\"",
        whole(cells.iter().flat_map(|own| own.corners.iter().copied()).collect()),
    );
    xml += &array("type=\"Int64\" Name=\"offsets\"", whole(ends.collect()));
    xml += &array("type=\"UInt8\" Name=\"types\"", cells.iter().map(|own| own.code()).collect());
    xml +=
        "      </Cells>\n    </Piece>\n  </UnstructuredGrid>\n  <AppendedData encoding=\"raw\">\n_";
    files::write_with(path, |file| {
        let parts = [xml.as_bytes(), &data, b"\n  </AppendedData>\n</VTKFile>\n"];
        Ok(parts.into_iter().try_for_each(|part| file.write_all(part))?)
    })
}

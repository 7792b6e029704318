//! STL, as text or binary. Its normals are not read, since a closed surface tells its own outside.

use std::collections::HashMap;

use tritonia_core::{Result, ensure};

use super::{Cell, Kind, Mesh};
use crate::files;
use crate::formats::text::Scanner;

const HEADER: usize = 84;
const FACET: usize = 50;
/// Vertices that differ by less than this share of the body's size are one.
const WELD: f64 = 1e-7;

type Triangle = ([[f64; 3]; 3], usize);

pub(super) fn read(bytes: &[u8]) -> Result<Mesh> {
    let declared = bytes.get(HEADER - 4..).and_then(|own| own.first_chunk());
    let length =
        declared.map(|count| HEADER as u64 + FACET as u64 * u64::from(u32::from_le_bytes(*count)));
    // A binary header may start with `solid` too.
    let start = crate::formats::text::start(bytes).to_lowercase();
    let is_text = start.trim_start().starts_with("solid") && !start.contains('\0');
    if length != Some(bytes.len() as u64) && is_text {
        return text(&files::text(bytes));
    }
    let (length, given) = (length.unwrap_or(HEADER as u64), bytes.len());
    ensure!(
        length <= given as u64,
        "the file is cut short, or no STL: it has {given} bytes, and needs {length}"
    );
    let triangles = bytes[HEADER..length as usize].chunks(FACET).map(|facet| {
        let numbers = facet.as_chunks::<4>().0;
        (
            [1, 2, 3].map(|vertex| {
                [0, 1, 2].map(|n| f32::from_le_bytes(numbers[3 * vertex + n]).into())
            }),
            0,
        )
    });
    Ok(welded(triangles.collect(), vec![Vec::new()]))
}

fn text(text: &str) -> Result<Mesh> {
    let (mut scanner, mut groups, mut triangles) = (Scanner::new(text), Vec::new(), Vec::new());
    let (mut corners, mut is_open) = (Vec::new(), false);
    while is_open || scanner.skip_blanks() {
        let line = scanner.filled_line("`endsolid`")?.trim();
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match word.to_lowercase().as_str() {
            word if word != "endsolid" && scanner.rest().is_empty() => {
                return Err(scanner.error("the file is cut short, before `endsolid`"));
            }
            "solid" if !is_open => {
                groups.push(Vec::from_iter(
                    Some(rest.trim().to_owned()).filter(|name| !name.is_empty()),
                ));
                is_open = true;
            }
            "endsolid" if corners.is_empty() => is_open = false,
            "vertex" if is_open => {
                let row = Scanner::new(rest).row::<3>("").ok().filter(|(_, more)| more.is_empty());
                corners.push(
                    row.ok_or_else(|| scanner.unexpected("a vertex of three numbers", line))?.0,
                );
            }
            "endfacet" => {
                let own = std::mem::take(&mut corners).try_into();
                let own = own.map_err(|own: Vec<_>| {
                    scanner.error(format_args!("this facet has {} vertices, not 3", own.len()))
                })?;
                triangles.push((own, groups.len() - 1));
            }
            "facet" | "outer" | "endloop" if is_open => {}
            _ => return Err(scanner.unexpected("a facet of an STL file", line)),
        }
    }
    Ok(welded(triangles, groups))
}

fn welded(triangles: Vec<Triangle>, groups: Vec<Vec<String>>) -> Mesh {
    let corners = || triangles.iter().flat_map(|own| own.0);
    let extent = |n: usize| {
        corners().map(|own| own[n]).fold(f64::MIN, f64::max)
            - corners().map(|own| own[n]).fold(f64::MAX, f64::min)
    };
    let step = WELD * (0..3).map(extent).fold(f64::MIN_POSITIVE, f64::max);
    let (mut mesh, mut numbers) = (Mesh { groups, ..Mesh::default() }, HashMap::new());
    for (corners, group) in triangles.iter().copied() {
        let corners = corners.map(|point| {
            *numbers.entry(point.map(|x| (x / step).round() as i64)).or_insert_with(|| {
                mesh.points.push(point);
                mesh.points.len() - 1
            })
        });
        mesh.cells.push(Cell { kind: Kind::Triangle, corners: corners.into(), group });
    }
    mesh
}

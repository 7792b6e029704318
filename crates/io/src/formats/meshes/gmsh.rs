//! Gmsh's formats 2.2 and 4.1, as text or binary. Elements of a higher order keep only their corners.

use std::collections::{BTreeMap, HashMap};

use tritonia_core::{Error, Result, bail, ensure};

use super::{Cell, Kind, Mesh};
use crate::files;
use crate::formats::text::{excerpt, number};

/// The shape and the number of nodes of an element's type.
fn element(code: i64) -> Result<(Kind, usize)> {
    use Kind::{Hexahedron, Line, Point, Prism, Pyramid, Quadrangle, Tetrahedron, Triangle};
    Ok(match code {
        1..=7 => {
            let kind = [Line, Triangle, Quadrangle, Tetrahedron, Hexahedron, Prism, Pyramid]
                [code as usize - 1];
            (kind, kind.corners())
        }
        8..=14 => (element(code - 7)?.0, [3, 6, 9, 10, 27, 18, 14][code as usize - 8]),
        15 => (Point, 1),
        16..=19 => {
            [(Quadrangle, 8), (Hexahedron, 20), (Prism, 15), (Pyramid, 13)][code as usize - 16]
        }
        20..=25 => (Triangle, [9, 10, 12, 15, 15, 21][code as usize - 20]),
        26..=28 => (Line, code as usize - 22),
        29..=31 => (Tetrahedron, [20, 35, 56][code as usize - 29]),
        _ => bail!("elements of type {code} are not supported: mesh with an order of 1 or 2"),
    })
}

struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
    /// Whether numbers are binary just now.
    is_binary: bool,
    section: String,
}

/// An entity or a group: its dimension and its tag.
type Key = (i64, i64);

#[derive(Default)]
struct Contents {
    mesh: Mesh,
    names: HashMap<Key, String>,
    /// The physical groups of each entity.
    physical: HashMap<Key, Vec<i64>>,
    nodes: HashMap<i64, usize>,
    /// For each set of groups: a dimension, the physical tags, and the entity's own tag.
    groups: BTreeMap<(i64, Vec<i64>, i64), usize>,
}

impl<'a> Reader<'a> {
    fn cut(&self) -> Error {
        Error::new(format_args!("the file is cut short, within ${}", self.section))
    }

    fn until(&mut self, ends: fn(&u8) -> bool) -> Result<&'a [u8]> {
        let rest = self.bytes[self.position..].trim_ascii_start();
        let length = rest.iter().position(ends).unwrap_or(rest.len());
        self.position = self.bytes.len().min(self.bytes.len() - rest.len() + length + 1);
        if rest.is_empty() { Err(self.cut()) } else { Ok(&rest[..length]) }
    }

    fn line(&mut self) -> Result<String> {
        Ok(files::text(self.until(|byte| *byte == b'\n')?).trim().to_owned())
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let own = *self.bytes[self.position..].first_chunk().ok_or_else(|| self.cut())?;
        self.position += N;
        Ok(own)
    }

    fn real(&mut self) -> Result<f64> {
        if self.is_binary {
            return self.take().map(f64::from_le_bytes);
        }
        let word = files::text(self.until(u8::is_ascii_whitespace)?);
        match number(&word) {
            _ if self.position == self.bytes.len() => Err(self.cut()),
            Some(value) => Ok(value),
            None => bail!("expected a number in ${}, but found {}", self.section, excerpt(&word)),
        }
    }

    /// An `int` of the specification.
    fn integer(&mut self) -> Result<i64> {
        if self.is_binary {
            return self.take().map(|own| i32::from_le_bytes(own).into());
        }
        let value = self.real()?;
        ensure!(
            value.fract() == 0.0,
            "expected a whole number in ${}, but found {value}",
            self.section
        );
        Ok(value as i64)
    }

    /// A `size_t`.
    fn size(&mut self) -> Result<i64> {
        if self.is_binary { self.take().map(i64::from_le_bytes) } else { self.integer() }
    }

    fn several<T>(&mut self, count: i64, read: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..count).map(|_| read(self)).collect()
    }

    fn point(&mut self) -> Result<[f64; 3]> {
        Ok([self.real()?, self.real()?, self.real()?])
    }

    /// A count that is text in either form of the file.
    fn count(&mut self) -> Result<i64> {
        let line = self.line()?;
        line.parse().map_err(|_| {
            Error::new(format_args!(
                "expected a count in ${}, but found {}",
                self.section,
                excerpt(&line)
            ))
        })
    }
}

impl Contents {
    fn add_node(&mut self, tag: i64, point: [f64; 3]) {
        self.nodes.insert(tag, self.mesh.points.len());
        self.mesh.points.push(point);
    }

    fn add_element(
        &mut self,
        kind: Kind,
        nodes: &[i64],
        physical: Vec<i64>,
        entity: i64,
    ) -> Result<()> {
        let corner = |tag: &i64| {
            self.nodes.get(tag).copied().ok_or_else(|| {
                Error::new(format_args!("an element has the node {tag}, which $Nodes lacks"))
            })
        };
        let (corners, count) =
            (nodes[..kind.corners()].iter().map(corner).collect::<Result<_>>()?, self.groups.len());
        let group =
            *self.groups.entry((kind.dimensions() as i64, physical, entity)).or_insert(count);
        self.mesh.cells.push(Cell { kind, corners, group });
        Ok(())
    }

    fn names(&mut self, reader: &mut Reader) -> Result<()> {
        for _ in 0..reader.count()? {
            let line = reader.line()?;
            let (numbers, name) = line.split_once('"').unwrap_or_default();
            let [Ok(dimensions), Ok(tag)] =
                Vec::from_iter(numbers.split_whitespace().map(str::parse))[..]
            else {
                bail!(
                    "expected a dimension, a tag and a name in quotes, but found {}",
                    excerpt(&line)
                );
            };
            self.names.insert((dimensions, tag), name.trim_end_matches('"').into());
        }
        Ok(())
    }

    fn entities(&mut self, reader: &mut Reader) -> Result<()> {
        for (dimensions, count) in (0..).zip(reader.several(4, Reader::size)?) {
            for _ in 0..count {
                let tag = reader.integer()?;
                reader.several(if dimensions == 0 { 1 } else { 2 }, Reader::point)?;
                let count = reader.size()?;
                self.physical.insert((dimensions, tag), reader.several(count, Reader::integer)?);
                let bounds = if dimensions == 0 { 0 } else { reader.size()? };
                reader.several(bounds, Reader::integer)?;
            }
        }
        Ok(())
    }

    fn nodes(&mut self, reader: &mut Reader) -> Result<()> {
        for _ in 0..reader.several(4, Reader::size)?[0] {
            let (head, count) = (reader.several(3, Reader::integer)?, reader.size()?);
            for tag in reader.several(count, Reader::size)? {
                self.add_node(tag, reader.point()?);
                reader.several(if head[2] == 0 { 0 } else { head[0] }, Reader::real)?;
            }
        }
        Ok(())
    }

    fn elements(&mut self, reader: &mut Reader) -> Result<()> {
        for _ in 0..reader.several(4, Reader::size)?[0] {
            let (head, count) = (reader.several(3, Reader::integer)?, reader.size()?);
            let (kind, nodes) = element(head[2])?;
            let physical = self.physical.get(&(head[0], head[1])).cloned().unwrap_or_default();
            for _ in 0..count {
                let row = reader.several(1 + nodes as i64, Reader::size)?;
                self.add_element(kind, &row[1..], physical.clone(), head[1])?;
            }
        }
        Ok(())
    }

    fn old_nodes(&mut self, reader: &mut Reader) -> Result<()> {
        (0..reader.count()?).try_for_each(|_| {
            let tag = reader.integer()?;
            reader.point().map(|point| self.add_node(tag, point))
        })
    }

    fn old_elements(&mut self, reader: &mut Reader) -> Result<()> {
        let mut left = reader.count()?;
        while left > 0 {
            // A binary file gives the type and the number of tags once for a run of elements.
            let head = reader.several(3, Reader::integer)?;
            let (code, count) =
                if reader.is_binary { (head[0], head[1].max(1)) } else { (head[1], 1) };
            let (kind, nodes) = element(code)?;
            for _ in 0..count {
                reader.several(reader.is_binary.into(), Reader::integer)?;
                let tags = reader.several(head[2], Reader::integer)?;
                let physical = tags.first().copied().filter(|tag| *tag != 0).into_iter().collect();
                let entity = tags.get(1).copied().unwrap_or(0);
                self.add_element(
                    kind,
                    &reader.several(nodes as i64, Reader::integer)?,
                    physical,
                    entity,
                )?;
            }
            left -= count;
        }
        Ok(())
    }

    /// Where a dimension has no physical groups, its entities stand in for them.
    fn finish(mut self) -> Mesh {
        self.mesh.groups = vec![Vec::new(); self.groups.len()];
        let grouped = self.groups.keys().filter(|(_, physical, _)| !physical.is_empty());
        let grouped = std::collections::BTreeSet::from_iter(grouped.map(|own| own.0));
        for ((dimensions, physical, entity), &number) in &self.groups {
            let name = |tag: &i64| {
                self.names
                    .get(&(*dimensions, tag.abs()))
                    .cloned()
                    .unwrap_or_else(|| tag.abs().to_string())
            };
            self.mesh.groups[number] = match grouped.contains(dimensions) {
                true => physical.iter().map(name).collect(),
                false => vec![entity.to_string()],
            };
        }
        self.mesh
    }
}

pub(super) fn read(bytes: &[u8]) -> Result<Mesh> {
    // Text may have been saved again by an editor, with another encoding or other ends of lines.
    let start = crate::formats::text::start(bytes);
    let format =
        start.split_once("$MeshFormat").map(|own| Vec::from_iter(own.1.split_whitespace().take(3)));
    let Some(&[version, kind, size]) = format.as_deref() else {
        bail!(
            "it is not a mesh of Gmsh, which has `$MeshFormat`. Those of Fluent must be converted"
        );
    };
    let (is_old, is_binary) = (version.starts_with('2'), kind == "1");
    ensure!(
        is_old || version == "4.1",
        "its format is {}: save it as version 4.1 or 2.2",
        excerpt(version)
    );
    ensure!(
        !is_binary || size == "8",
        "it was written with sizes of {} bytes: save it as text",
        excerpt(size)
    );
    let text = if is_binary { "".into() } else { files::text(bytes) };
    let bytes = if is_binary { bytes } else { text.as_bytes() };
    let reader = &mut Reader { bytes, position: 0, is_binary, section: String::new() };
    let (mut all, mut has_elements) = (Contents::default(), false);
    while !bytes[reader.position..].trim_ascii().is_empty() {
        let Some(section) = reader.line()?.strip_prefix('$').map(str::to_owned) else { continue };
        reader.section = crate::formats::text::printable(&section);
        let read = match (section.as_str(), is_old) {
            ("PhysicalNames", _) => Some(all.names(reader)),
            ("Entities", false) => Some(all.entities(reader)),
            ("Nodes", false) => Some(all.nodes(reader)),
            ("Nodes", true) => Some(all.old_nodes(reader)),
            ("Elements", false) => Some(all.elements(reader)),
            ("Elements", true) => Some(all.old_elements(reader)),
            ("PartitionedEntities", _) => {
                Some(Err(Error::new("the mesh is partitioned: save it whole")))
            }
            _ => None,
        };
        let (is_known, end) = (read.is_some(), format!("$End{section}"));
        let closed = read.unwrap_or(Ok(())).and_then(|()| {
            loop {
                match reader.line()? {
                    line if line == end => return Ok(()),
                    _ if reader.position == bytes.len() => return Err(reader.cut()),
                    line if is_known => bail!(
                        "expected {}, but found {}: a count is wrong",
                        excerpt(&end),
                        excerpt(&line)
                    ),
                    _ => {}
                }
            }
        });
        closed.map_err(|error| match is_binary {
            true => error.within(format_args!("byte {}", reader.position)),
            false => error.within(format_args!(
                "line {}",
                1 + bytes[..reader.position.saturating_sub(1)]
                    .iter()
                    .filter(|own| **own == b'\n')
                    .count()
            )),
        })?;
        has_elements |= section == "Elements";
    }
    ensure!(
        has_elements,
        "the file has no $Elements: it is cut short, or was saved before meshing"
    );
    Ok(all.finish())
}

//! The key `pde.domain`: shapes, meshes, or a file of tagged points.

use std::path::Path;

use tritonia_core::Result;
use tritonia_physics::pde::{Problem, Shape, Text};

use super::columns::cloud_names;
use super::problem::{Statement, columns, names_a_mesh};
use crate::settings::{Entry, Section};

type ReadShape = fn(&Statement, &Section, Text) -> Result<Shape>;

const SHAPES: &[(&str, ReadShape)] = &[
    ("box", |all, table, name| {
        let corner = |key| all.numbers(table.required_child(key)?);
        Ok(Shape::cuboid(name, corner("low")?, corner("high")?))
    }),
    ("ball", |all, table, name| {
        let centre = all.numbers(table.required_child("centre")?)?;
        Ok(Shape::ball(name, centre, all.number(table.required_child("radius")?)?))
    }),
    ("polygon", |all, table, name| {
        let vertices = table.required_child("vertices")?.listed()?;
        let vertices = vertices.items().iter().map(|entry| all.pair(entry));
        Ok(Shape::polygon(name, vertices.collect::<Result<Vec<_>>>()?))
    }),
];

impl Statement {
    /// The problem so far, with one more item of the domain.
    pub fn with_part_of_domain(&self, entry: &Entry, folder: &Path) -> Result<Problem> {
        let problem = self.problem.clone();
        entry.table_or("file", |table| {
            if table.child("file").is_some() && !names_a_mesh(entry) {
                let interior = table.get_or::<Text>("interior", "interior".into())?;
                let columns = columns(table, folder, cloud_names(&self.variables))?;
                return Ok(
                    problem.cloud(table.check(columns.cloud(&self.variables, interior.as_str()))?)
                );
            }
            let shape = if names_a_mesh(entry) {
                let path = folder.join(table.require::<String>("file")?);
                let scale = table.child("scale").map_or(Ok(1.0), |own| self.number(own))?;
                table.check(Shape::mesh(table.get_or("name", entry.text("mesh"))?, path, scale))?
            } else {
                let kind = table.required_child("kind")?;
                kind.choose(SHAPES)?(self, table, table.get_or("name", kind.read()?)?)?
            };
            let shape = shape.over(table.get_or::<Vec<Text>>("variables", Vec::new())?);
            Ok(if table.get_or("cut", false)? {
                problem.without(shape)
            } else {
                problem.with(shape)
            })
        })
    }
}

//! The key `pde.domain`: shapes, or a file of tagged points.

use std::path::Path;

use tritonia_core::Result;
use tritonia_physics::pde::{Problem, Shape, Text};

use super::columns::cloud_names;
use super::problem::{Statement, columns};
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
            if table.child("file").is_some() {
                let interior = table.get_or::<Text>("interior", "interior".into())?;
                let columns = columns(table, folder, cloud_names(&self.variables))?;
                return Ok(
                    problem.cloud(table.check(columns.cloud(&self.variables, interior.as_str()))?)
                );
            }
            let kind = table.required_child("kind")?;
            let shape = kind.choose(SHAPES)?(self, table, table.get_or("name", kind.read()?)?)?;
            let shape = shape.over(table.get_or::<Vec<Text>>("variables", Vec::new())?);
            Ok(if table.get_or("cut", false)? {
                problem.without(shape)
            } else {
                problem.with(shape)
            })
        })
    }
}

//! The table `[pde]`.

use std::path::Path;

use tritonia_core::{Result, Tensor};
use tritonia_physics::pde::{Condition, Field, Problem, Text, Unknown};

use crate::cli::pde::{Columns, Samples};
use crate::cli::reading::{Family, Reading};
use crate::table::{Count, Size, Table};
use crate::tree::{Node, Value};

const KEYS: [&str; 11] = [
    "variables",
    "fields",
    "equations",
    "equation",
    "constants",
    "unknowns",
    "definitions",
    "domain",
    "conditions",
    "data",
    "reference",
];

/// A problem, and the names in it that files may have columns for.
#[derive(Default)]
pub struct Statement {
    pub problem: Problem,
    pub equations: Vec<Text>,
    pub variables: Vec<String>,
    fields: Vec<String>,
    definitions: Vec<String>,
}

impl Statement {
    pub fn read(table: &Table, folder: &Path) -> Result<Self> {
        table.only(&KEYS)?;
        let mut all = Self::default();
        let named = |key| {
            table.child(key).map(Node::named).transpose().map(|all| all.into_iter().flatten())
        };
        for (name, node) in named("constants")? {
            let value = all.number(node)?;
            all.problem = all.problem.constant(name, value);
        }
        for (name, node) in table.required_child("variables")?.named()? {
            all = all.with_variable(name, node)?;
        }
        for (name, node) in named("unknowns")? {
            let unknown = all.unknown(name, node)?;
            all.problem = all.problem.unknown(unknown);
        }
        for (name, node) in named("definitions")? {
            all.definitions.push(name.as_str().into());
            all.problem = all.problem.define(name, node.read::<Text>()?);
        }
        all = all.with_fields(table.required_child("fields")?)?;
        for node in equations(table)? {
            let (text, Size(weight)) = node.table_or("equation", |table| {
                Ok((table.require::<Text>("equation")?, table.get_or("weight", Size(1.0))?))
            })?;
            all.problem = all.problem.weighted_equation(text.clone(), weight);
            all.equations.push(text);
        }
        let mut clouds = table.items("domain").iter().filter(|node| names_a_file(node));
        if let Some(second) = clouds.nth(1) {
            return Err(second.error("a domain is one file: put all its points in one table"));
        }
        for node in table.items("domain") {
            all.problem = all.with_part_of_domain(node, folder)?;
        }
        for node in table.items("conditions") {
            let condition = node.table(|table| all.condition(table))?;
            all.problem = all.problem.condition(condition);
        }
        let files = table.items("data");
        for (position, node) in files.iter().enumerate() {
            let name =
                if files.len() == 1 { "data".into() } else { format!("data_{}", position + 1) };
            let measured = node.table_or("file", |table| all.measurements(table, &name, folder))?;
            all.problem = measured.into_iter().fold(all.problem, Problem::condition);
        }
        Ok(all)
    }

    /// A number, or an expression in the constants.
    pub fn number(&self, node: &Node) -> Result<f64> {
        match node.value {
            Value::Text(_) => self.problem.number(node.read::<Text>()?),
            _ => node.read(),
        }
    }

    pub fn numbers(&self, node: &Node) -> Result<Vec<f64>> {
        node.items().iter().map(|item| self.number(item)).collect()
    }

    pub fn pair(&self, node: &Node) -> Result<[f64; 2]> {
        let [first, second] = node.items() else { return Err(node.expected("a list of 2")) };
        Ok([self.number(first)?, self.number(second)?])
    }

    fn with_variable(mut self, name: Text, node: &Node) -> Result<Self> {
        let ([low, high], is_periodic) = match node.value {
            Value::Table(_) => node.table(|table| {
                Ok((self.pair(table.required_child("range")?)?, table.get_or("periodic", false)?))
            })?,
            _ => (self.pair(node)?, false),
        };
        self.variables.push(name.as_str().into());
        let add = if is_periodic { Problem::periodic_variable } else { Problem::variable };
        Ok(Self { problem: add(self.problem, name, low, high), ..self })
    }

    fn unknown(&self, name: Text, node: &Node) -> Result<Unknown> {
        let Value::Table(_) = node.value else { return Ok(Unknown::new(name, self.number(node)?)) };
        node.table(|table| {
            let unknown = Unknown::new(name, self.number(table.required_child("guess")?)?);
            table.option(unknown, "positive", Unknown::positive)
        })
    }

    /// A list of names, or a table of forms and scales.
    fn with_fields(mut self, node: &Node) -> Result<Self> {
        let fields: Vec<_> = match node.value {
            Value::Table(_) => node.named()?.map(|(name, node)| (name, Some(node))).collect(),
            _ => node.read::<Vec<Text>>()?.into_iter().map(|name| (name, None)).collect(),
        };
        for (name, node) in fields {
            self.fields.push(name.as_str().into());
            let field = match node {
                Some(node) => node.table_or("form", |table| self.field(name, table))?,
                None => name.into(),
            };
            self.problem = self.problem.field(field);
        }
        Ok(self)
    }

    fn field(&self, name: Text, table: &Table) -> Result<Field> {
        let number = |key, default| table.child(key).map_or(Ok(default), |node| self.number(node));
        let field = Field::new(name).scale(number("scale", 1.0)?).offset(number("offset", 0.0)?);
        table.option(field, "form", |field, form: Text| field.form(form))
    }

    fn condition(&self, table: &Table) -> Result<Condition> {
        table.only(&["on", "at", "equation", "equations", "where", "points", "weight", "name"])?;
        let mut condition = match table.child("at") {
            Some(point) => {
                table.exclude(&["on", "points"], "with `at`")?;
                Condition::at(Tensor::vector(&self.numbers(point)?).unsqueeze(0))
            }
            None => Condition::on(table.require::<Vec<Text>>("on")?),
        };
        for node in equations(table)? {
            condition = condition.equation(node.read::<Text>()?);
        }
        condition = table.option(condition, "where", |all, text: Text| all.only_where(text))?;
        condition = table.option(condition, "points", |all, Count(count)| all.points(count))?;
        condition = table.option(condition, "weight", |all, Size(weight)| all.weight(weight))?;
        table.option(condition, "name", |all, name: Text| all.name(name))
    }

    fn measurements(&self, table: &Table, name: &str, folder: &Path) -> Result<Vec<Condition>> {
        let Size(weight) = table.get_or("weight", Size(1.0))?;
        let measured = |samples: Samples| {
            let name = format!("{name}_{}", samples.quantity);
            let (quantity, values) =
                (table.node.text(&samples.quantity), Tensor::vector(&samples.values));
            Condition::measured(quantity, samples.points, values).name(name).weight(weight)
        };
        Ok(self.samples(table, folder)?.into_iter().map(measured).collect())
    }

    /// The values that a file has of fields and definitions.
    pub fn samples(&self, table: &Table, folder: &Path) -> Result<Vec<Samples>> {
        let quantities = [&self.fields[..], &self.definitions].concat();
        let in_order = [&self.variables[..], &self.fields].concat();
        let order = table.child("axes").map(|node| self.order(node)).transpose()?;
        let columns = columns(table, folder, [&self.variables[..], &quantities].concat())?;
        table.check(
            columns
                .or_in_order(&in_order)
                .and_then(|all| all.samples(&self.variables, &quantities, order.as_deref())),
        )
    }

    /// The position of each variable that a list names.
    fn order(&self, node: &Node) -> Result<Vec<usize>> {
        let names = node.read::<Vec<Text>>()?;
        let position = |name: &Text| self.variables.iter().position(|own| own == name.as_str());
        let order: Vec<_> = names.iter().filter_map(position).collect();
        let count = self.variables.len();
        if names.len() != count || !(0..count).all(|variable| order.contains(&variable)) {
            let variables = self.variables.join(", ");
            return Err(node.error(format_args!("`axes` must name each of {variables} once")));
        }
        Ok(order)
    }
}

/// Whether it is a string, or a table with the key `file`.
pub fn names_a_file(node: &Node) -> bool {
    match &node.value {
        Value::Table(entries) => entries.iter().any(|(name, _)| name.eq_ignore_ascii_case("file")),
        value => matches!(value, Value::Text(_)),
    }
}

fn equations<'a>(table: &Table<'a>) -> Result<Vec<&'a Node>> {
    let all: Vec<_> = table.items("equation").iter().chain(table.items("equations")).collect();
    if all.is_empty() { Err(table.missing("equation")) } else { Ok(all) }
}

/// Opens the table's `file`, in which `names` will be looked for.
pub fn columns(table: &Table, folder: &Path, names: Vec<String>) -> Result<Columns> {
    let path = folder.join(table.require::<String>("file")?);
    if Family::of(&path) != Family::Other {
        table.exclude(&["header", "decimal_comma"], "with a NumPy file")?;
    }
    let (header, decimal_comma) = (table.get("header")?, table.get("decimal_comma")?);
    let mut chosen = Vec::new();
    for (name, node) in table.child("columns").map(Node::named).transpose()?.into_iter().flatten() {
        if !names.iter().any(|known| known == name.as_str()) {
            return Err(node.error(format_args!("`{name}` is not one of {}", names.join(", "))));
        }
        chosen.push((name.as_str().into(), node.read()?));
    }
    table.only(&[])?;
    let reading = Reading { header, decimal_comma, ..Reading::default() };
    table.check(Columns::open(&path, &reading, names, chosen))
}

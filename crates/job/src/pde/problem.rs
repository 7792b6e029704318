//! The table `[pde]`.

use std::path::Path;

use tritonia_core::{Result, Tensor};
use tritonia_io::formats::meshes::Mesh;
use tritonia_physics::pde::{Condition, Field, Problem, Table, Text, Unknown};

use super::columns::{Columns, Samples};
use crate::settings::{Content, Count, Entry, Section, Size};
use crate::sources::{Family, Reading};

const KEYS: [&str; 14] = [
    "variables",
    "fields",
    "equations",
    "equation",
    "constants",
    "unknowns",
    "definitions",
    "tables",
    "domain",
    "conditions",
    "data",
    "reference",
    "tolerance",
    "budget",
];

/// A problem, and the names in it that files may have columns for.
#[derive(Default)]
pub struct Statement {
    pub problem: Problem,
    pub variables: Vec<String>,
    fields: Vec<String>,
    definitions: Vec<String>,
}

impl Statement {
    pub fn read(table: &Section, folder: &Path) -> Result<Self> {
        table.only(&KEYS)?;
        let mut all = Self::default();
        for (name, entry) in named(table, "constants")? {
            let value = all.number(entry)?;
            all.problem = all.problem.constant(name, value);
        }
        for (name, entry) in table.required_child("variables")?.named()? {
            all = all.with_variable(name, entry)?;
        }
        for (name, entry) in named(table, "unknowns")? {
            let unknown = all.unknown(name, entry)?;
            all.problem = all.problem.unknown(unknown);
        }
        for (name, entry) in named(table, "definitions")? {
            all.definitions.push(name.as_str().into());
            all.problem = all.problem.define(name, entry.read::<Text>()?);
        }
        for (name, entry) in named(table, "tables")? {
            let own = entry.table_or("file", |table| tabulated(table, name.as_str(), folder))?;
            all.problem = all.problem.table(name, own);
        }
        all = all.with_fields(table.required_child("fields")?)?;
        for entry in equations(table)? {
            let (text, Size(weight)) = entry.table_or("equation", |table| {
                Ok((table.require::<Text>("equation")?, table.get_or("weight", Size(1.0))?))
            })?;
            all.problem = all.problem.weighted_equation(text, weight);
        }
        let mut clouds = table
            .items("domain")
            .iter()
            .filter(|entry| names_a_file(entry) && !names_a_mesh(entry));
        if let Some(second) = clouds.nth(1) {
            return Err(second.error("a domain is one file: put all its points in one table"));
        }
        for entry in table.items("domain") {
            all.problem = all.with_part_of_domain(entry, folder)?;
        }
        for entry in table.items("conditions") {
            all.problem = entry.table(|table| all.with_condition(table))?;
        }
        let files = table.items("data");
        for (position, entry) in files.iter().enumerate() {
            let name =
                if files.len() == 1 { "data".into() } else { format!("data_{}", position + 1) };
            let measured =
                entry.table_or("file", |table| all.measurements(table, &name, folder))?;
            all.problem = measured.into_iter().fold(all.problem, Problem::condition);
        }
        Ok(all)
    }

    /// A number, or an expression in the constants.
    pub fn number(&self, entry: &Entry) -> Result<f64> {
        match entry.value {
            Content::Text(_) => self.problem.number(entry.read::<Text>()?),
            _ => entry.read(),
        }
    }

    pub fn numbers(&self, entry: &Entry) -> Result<Vec<f64>> {
        entry.listed()?.items().iter().map(|item| self.number(item)).collect()
    }

    pub fn pair(&self, entry: &Entry) -> Result<[f64; 2]> {
        let entry = entry.listed()?;
        let [first, second] = entry.items() else { return Err(entry.expected("a list of 2")) };
        Ok([self.number(first)?, self.number(second)?])
    }

    fn with_variable(mut self, name: Text, entry: &Entry) -> Result<Self> {
        let ([low, high], is_periodic) = match entry.value {
            Content::Table(_) => entry.table(|table| {
                Ok((self.pair(table.required_child("range")?)?, table.get_or("periodic", false)?))
            })?,
            _ => (self.pair(entry)?, false),
        };
        self.variables.push(name.as_str().into());
        let add = if is_periodic { Problem::periodic_variable } else { Problem::variable };
        Ok(Self { problem: add(self.problem, name, low, high), ..self })
    }

    fn unknown(&self, name: Text, entry: &Entry) -> Result<Unknown> {
        let Content::Table(_) = entry.value else {
            return Ok(Unknown::new(name, self.number(entry)?));
        };
        entry.table(|table| {
            let unknown = Unknown::new(name, self.number(table.required_child("guess")?)?);
            table.option(unknown, "positive", Unknown::positive)
        })
    }

    /// A list of names, or a table of forms and scales.
    fn with_fields(mut self, entry: &Entry) -> Result<Self> {
        let fields: Vec<_> = match entry.value {
            Content::Table(_) => entry.named()?.map(|(name, entry)| (name, Some(entry))).collect(),
            _ => entry.read::<Vec<Text>>()?.into_iter().map(|name| (name, None)).collect(),
        };
        for (name, entry) in fields {
            let (field, is_complex) = match entry {
                Some(entry) => entry.table_or("form", |table| self.field(name.clone(), table))?,
                None => (name.clone().into(), false),
            };
            let parts: &[_] = if is_complex { &["_re", "_im"] } else { &[""] };
            self.fields.extend(parts.iter().map(|part| format!("{}{part}", name.as_str())));
            self.problem = self.problem.field(field);
        }
        Ok(self)
    }

    /// A field, and whether it is complex.
    fn field(&self, name: Text, table: &Section) -> Result<(Field, bool)> {
        let is_complex = table.get_or("complex", false)?;
        let mut field = Field::new(name).complex(is_complex);
        field = table.option(field, "variables", |field, names: Vec<Text>| field.of(names))?;
        if let Some(scale) = table.child("scale") {
            field = field.scale(self.number(scale)?);
        }
        if let Some(offset) = table.child("offset") {
            field = field.offset(self.number(offset)?);
        }
        Ok((table.option(field, "form", |field, form: Text| field.form(form))?, is_complex))
    }

    /// One on an integral needs no place.
    fn with_condition(&self, table: &Section) -> Result<Problem> {
        let is_integral = |entry: &&Entry| matches!(&entry.value, Content::Text(text) if text.contains("integral"));
        let has_place = table.child("on").is_some() || table.child("at").is_some();
        if has_place || !equations(table).is_ok_and(|all| all.iter().all(is_integral)) {
            return Ok(self.problem.clone().condition(self.condition(table)?));
        }
        let Size(weight) = table.get_or("weight", Size(1.0))?;
        let add = |problem: Problem, entry: &Entry| {
            Ok(problem.weighted_equation(entry.read::<Text>()?, weight))
        };
        equations(table)?.into_iter().try_fold(self.problem.clone(), add)
    }

    fn condition(&self, table: &Section) -> Result<Condition> {
        table.only(&["on", "at", "equation", "equations", "where", "points", "weight", "name"])?;
        let mut condition = match table.child("at") {
            Some(point) => {
                table.exclude(&["on", "points"], "with `at`")?;
                Condition::at(Tensor::vector(&self.numbers(point)?).unsqueeze(0))
            }
            None => Condition::on(table.require::<Vec<Text>>("on")?),
        };
        for entry in equations(table)? {
            condition = condition.equation(entry.read::<Text>()?);
        }
        condition = table.option(condition, "where", |all, text: Text| all.only_where(text))?;
        condition = table.option(condition, "points", |all, Count(count)| all.points(count))?;
        condition = table.option(condition, "weight", |all, Size(weight)| all.weight(weight))?;
        table.option(condition, "name", |all, name: Text| all.name(name))
    }

    fn measurements(&self, table: &Section, name: &str, folder: &Path) -> Result<Vec<Condition>> {
        let Size(weight) = table.get_or("weight", Size(1.0))?;
        let measured = |samples: Samples| {
            let name = format!("{name}_{}", samples.quantity);
            let (quantity, values) =
                (table.entry.text(&samples.quantity), Tensor::vector(&samples.values));
            Condition::measured(quantity, samples.points, values).name(name).weight(weight)
        };
        Ok(self.samples(table, folder)?.into_iter().map(measured).collect())
    }

    /// The values that a file has of fields and definitions.
    pub fn samples(&self, table: &Section, folder: &Path) -> Result<Vec<Samples>> {
        let quantities = [&self.fields[..], &self.definitions].concat();
        let in_order = [&self.variables[..], &self.fields].concat();
        let order = table.child("axes").map(|entry| self.order(entry)).transpose()?;
        let columns = columns(table, folder, [&self.variables[..], &quantities].concat())?;
        table.check(
            columns
                .or_in_order(&in_order)
                .and_then(|all| all.samples(&self.variables, &quantities, order.as_deref())),
        )
    }

    /// The position of each variable that a list names.
    fn order(&self, entry: &Entry) -> Result<Vec<usize>> {
        let names = entry.read::<Vec<Text>>()?;
        let position = |name: &Text| self.variables.iter().position(|own| own == name.as_str());
        let order: Vec<_> = names.iter().filter_map(position).collect();
        let count = self.variables.len();
        if names.len() != count || !(0..count).all(|variable| order.contains(&variable)) {
            let variables = self.variables.join(", ");
            return Err(entry.error(format_args!("`axes` must name each of {variables} once")));
        }
        Ok(order)
    }
}

/// Whether it is a string, data in memory, or a table with the key `file`.
pub fn names_a_file(entry: &Entry) -> bool {
    match &entry.value {
        _ if entry.is_data() => true,
        Content::Table(entries) => {
            entries.iter().any(|(name, _)| name.eq_ignore_ascii_case("file"))
        }
        value => matches!(value, Content::Text(_)),
    }
}

/// Whether it names a file of Gmsh or an STL.
pub fn names_a_mesh(entry: &Entry) -> bool {
    match &entry.value {
        Content::Text(name) => Mesh::is_named(name.as_ref()),
        Content::Table(entries) => {
            entries.iter().any(|(key, own)| key.eq_ignore_ascii_case("file") && names_a_mesh(own))
        }
        _ => false,
    }
}

/// The table of the function `name`: the column of that name or else the last, by the others or by
/// those that `arguments` lists.
fn tabulated(table: &Section, name: &str, folder: &Path) -> Result<Table> {
    let (is_linear, listed) =
        (table.get_or("linear", false)?, table.get::<Vec<String>>("arguments")?);
    let names = listed.iter().flatten().cloned().chain([name.to_owned()]).collect();
    let (arguments, samples) =
        table.check(columns(table, folder, names)?.function(name, listed))?;
    let own = Table::new(arguments, &samples.points, &Tensor::vector(&samples.values));
    Ok(table
        .check(own.map_err(|error| error.within(format_args!("the table `{name}`"))))?
        .linear(is_linear))
}

/// The entries of a table of the user's own names, which may be absent.
fn named<'a>(table: &Section<'a>, key: &'static str) -> Result<Vec<(Text, &'a Entry)>> {
    table.child(key).map_or(Ok(Vec::new()), |own| Ok(own.named()?.collect()))
}

fn equations<'a>(table: &Section<'a>) -> Result<Vec<&'a Entry>> {
    let all: Vec<_> = table.items("equation").iter().chain(table.items("equations")).collect();
    if all.is_empty() { Err(table.missing("equation")) } else { Ok(all) }
}

/// Opens the table's `file`, in which `names` will be looked for.
pub fn columns(table: &Section, folder: &Path, names: Vec<String>) -> Result<Columns> {
    let file = table.required_child("file")?;
    let path = (!file.is_data()).then(|| file.read::<String>()).transpose()?;
    let path = path.map(|name| folder.join(name));
    if path.as_deref().map(Family::of) != Some(Family::Other) {
        table.exclude(&["header", "decimal_comma"], "with a NumPy file")?;
    }
    let (header, decimal_comma) = (table.get("header")?, table.get("decimal_comma")?);
    let mut chosen = Vec::new();
    for (name, entry) in named(table, "columns")? {
        if !names.iter().any(|known| known == name.as_str()) {
            return Err(entry.error(format_args!("`{name}` is not one of {}", names.join(", "))));
        }
        chosen.push((name.as_str().into(), entry.read()?));
    }
    table.only(&[])?;
    let reading = Reading { header, decimal_comma, ..Reading::default() };
    table.check(match path {
        Some(path) => Columns::open(&path, &reading, names, chosen),
        None => Columns::in_memory(file, names, chosen),
    })
}

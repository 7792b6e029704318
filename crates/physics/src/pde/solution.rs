//! A trained model, with the names that expressions about it need.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tritonia_core::{DType, Result, Tensor, bail, ensure};
use tritonia_learn::nn::Module;
use tritonia_models::program::Guard;
use tritonia_models::{Input, Program};

use super::domain::{Domain, Variable, values};
use super::expression::{Bindings, Evaluator, Names, Node, Tree, column};
use super::system::without_normal;
use super::{Cloud, Problem, Shape, Table, Text};

const METADATA_KEY: &str = "tritonia.pde";
const DOMAIN_KEY: &str = "tritonia.pde.domain";
/// A longer description of a domain is left out of the model, whose header has a limit.
const LONGEST_DOMAIN: usize = 32 << 20;
/// The length of the free axis that a model is traced with.
const EXAMPLE_POINTS: usize = 100;

/// The fields that a [`Solver`](super::Solver) has found.
#[derive(Clone, Debug)]
pub struct Solution {
    program: Program,
    notes: Notes,
}

/// Part of the model file's format: fields may be added, but never renamed.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
struct Notes {
    variables: Vec<(String, f64, f64)>,
    fields: Vec<String>,
    constants: Vec<(String, f64)>,
    learned: Vec<(String, f64)>,
    definitions: Vec<(String, String)>,
    tables: Vec<(String, Table)>,
}

/// The same for what a domain has beyond its ranges.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Outline {
    periodic: Vec<bool>,
    shapes: Vec<(Shape, bool)>,
    cloud: Option<Cloud>,
}

/// The domain that a [`Solution`] was found on.
#[derive(Clone, Debug)]
pub struct Region {
    domain: Arc<Domain>,
    scale: Option<f64>,
}

impl Region {
    /// Whether each row of `[points, variables]` is in it, or within this share of the ranges of it.
    pub fn contains(&self, points: &Tensor, slack: f64) -> Result<Vec<bool>> {
        let (count, shape) = (self.domain.variables.len(), points.shape());
        ensure!(
            matches!(shape[..], [_, own] if own == count),
            "needs [points, {count}], not {shape:?}"
        );
        Ok(values(points)?.chunks(count).map(|point| self.domain.reaches(point, slack)).collect())
    }

    /// Whether it is all of the box of the ranges.
    pub fn is_box(&self) -> bool {
        self.domain.is_box()
    }

    /// What the coordinates of its mesh were multiplied by, if it has one.
    pub fn mesh_scale(&self) -> Option<f64> {
        self.scale
    }
}

impl Solution {
    /// `fields` records `[points, fields]` for the `model`, whose unknowns have these values.
    pub(super) fn new<M: Module + Clone>(
        problem: &Problem,
        model: &M,
        unknowns: Vec<Tensor>,
        dtype: DType,
        fields: impl Fn(&M, &Tensor) -> Result<Tensor>,
    ) -> Result<Self> {
        let own = |text: &Text| text.as_str().to_owned();
        let learned = problem.unknowns.iter().zip(unknowns);
        let learned = learned.map(|(unknown, value)| Ok((own(&unknown.name), value.item()?)));
        let notes = Notes {
            variables: problem.variables.iter().map(|v| (own(&v.name), v.low, v.high)).collect(),
            fields: problem.fields.iter().map(|field| own(&field.name)).collect(),
            constants: problem.constants.iter().map(|(name, value)| (own(name), *value)).collect(),
            learned: learned.collect::<Result<_>>()?,
            definitions: problem.definitions.iter().map(|(a, b)| (own(a), own(b))).collect(),
            tables: problem.tables.iter().map(|(name, table)| (own(name), table.clone())).collect(),
        };
        let count = notes.variables.len();
        let points = Input::new("points", [EXAMPLE_POINTS, count], dtype).free(0, "points");
        let program = Program::trace_with(model, &[points], |model, points, _| {
            Ok(vec![fields(model, &points[0])?])
        })?;
        let guard = Guard { checked: vec![true], by_sample: true };
        let program = Program::trace(&guard.around(program.clone()), program.inputs())?;
        let output = if let [only] = &notes.fields[..] { only } else { "fields" };
        let mut program = program.name_outputs([output])?;

        let variables: Vec<_> = notes.variables.iter().map(|(name, ..)| name.as_str()).collect();
        let metadata = program.metadata_mut();
        metadata.insert("columns".into(), variables.join(", "));
        metadata.insert("fields".into(), notes.fields.join(", "));
        metadata.extend(
            notes
                .learned
                .iter()
                .map(|(name, value)| (format!("learned_{name}"), format!("{value:?}"))),
        );
        metadata.insert(
            METADATA_KEY.into(),
            serde_json::to_string(&notes).map_err(tritonia_io::invalid)?,
        );
        let periodic = problem.variables.iter().map(|own| own.is_periodic).collect();
        let outline =
            Outline { periodic, shapes: problem.shapes.clone(), cloud: problem.cloud.clone() };
        let outline = serde_json::to_string(&outline).map_err(tritonia_io::invalid)?;
        metadata.extend((outline.len() <= LONGEST_DOMAIN).then(|| (DOMAIN_KEY.into(), outline)));
        Ok(Self { program, notes })
    }

    /// Its domain. It is the box of the ranges if the model's file does not tell more.
    pub fn region(&self) -> Result<Region> {
        let blame =
            |error: tritonia_core::Error| error.within(format_args!("the metadata `{DOMAIN_KEY}`"));
        let stored = self.program.metadata().get(DOMAIN_KEY).map(|json| serde_json::from_str(json));
        let Outline { periodic, shapes, cloud } =
            stored.transpose().map_err(tritonia_io::invalid).map_err(blame)?.unwrap_or_default();
        let variables = self.variables().enumerate().map(|(n, (name, low, high))| Variable {
            name: name.into(),
            low,
            high,
            is_periodic: periodic.get(n) == Some(&true),
        });
        let domain =
            Domain::new(&Vec::from_iter(variables), &shapes, cloud.as_ref()).map_err(blame)?;
        Ok(Region {
            domain: domain.into(),
            scale: shapes.iter().find_map(|(shape, _)| shape.scale),
        })
    }

    /// The solution that [`Solution::program`] gave, as after saving and loading it.
    pub fn from_program(program: Program) -> Result<Self> {
        let Some(json) = program.metadata().get(METADATA_KEY) else {
            bail!(
                "the model has no variables and fields: it is not the .safetensors file of a PDE"
            );
        };
        let damaged = |error| {
            tritonia_io::invalid(error).within(format_args!("the metadata `{METADATA_KEY}`"))
        };
        let notes: Notes = serde_json::from_str(json).map_err(damaged)?;
        let takes_points = |input: &Input| input.shape().get(1..) == Some(&[notes.variables.len()]);
        let fits = matches!(program.inputs(), [input] if takes_points(input));
        ensure!(
            fits && !notes.variables.is_empty() && program.outputs().len() == 1,
            "the metadata `{METADATA_KEY}` does not fit the model"
        );
        Ok(Self { program, notes })
    }

    /// Maps `[points, variables]` to `[points, fields]`, each in its own units. Save it, export it
    /// or differentiate it as any other.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The name of each variable, with the ends of its range.
    pub fn variables(&self) -> impl Iterator<Item = (&str, f64, f64)> {
        self.notes.variables.iter().map(|(name, low, high)| (name.as_str(), *low, *high))
    }

    /// The name of each field.
    pub fn fields(&self) -> &[String] {
        &self.notes.fields
    }

    /// The name and value of each unknown constant.
    pub fn learned(&self) -> impl Iterator<Item = (&str, f64)> {
        self.notes.learned.iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// The values of expressions, such as `-k*T_x`, at `[points, variables]`, as
    /// `[points, expressions]`. An equation gives its left side minus its right.
    pub fn evaluate(
        &self,
        expressions: impl IntoIterator<Item: Into<Text>>,
        points: &Tensor,
    ) -> Result<Tensor> {
        Ok(self.program_of(expressions)?.run(std::slice::from_ref(points))?.swap_remove(0))
    }

    /// The name of each column that [`Solution::evaluate`] gives. A complex value has two, and a vector
    /// one for each component.
    pub fn columns_of(
        &self,
        expressions: impl IntoIterator<Item: Into<Text>>,
    ) -> Result<Vec<String>> {
        Ok(self.trees(expressions)?.into_iter().map(|own| own.0).collect())
    }

    fn trees(
        &self,
        expressions: impl IntoIterator<Item: Into<Text>>,
    ) -> Result<Vec<(String, Tree)>> {
        let (texts, mut names) =
            (Vec::<Text>::from_iter(expressions.into_iter().map(Into::into)), self.names()?);
        let definitions = self.notes.definitions.iter().map(|own| own.1.as_str());
        let mut all = texts.iter().map(Text::as_str).chain(definitions);
        // Reading a mesh takes time, and few expressions need it.
        if all.any(|text| text.contains("integral") || text.contains("jump")) {
            names.geometry = Some(self.region()?.domain);
        }
        let mut trees = Vec::new();
        for text in &texts {
            let parts = without_normal(names.equation(text)?, text)?.reals().into_iter();
            trees.extend(parts.map(|(label, tree)| (format!("{}{label}", text.as_str()), tree)));
        }
        Ok(trees)
    }

    /// [`Solution::evaluate`] as a program.
    pub fn program_of(&self, expressions: impl IntoIterator<Item: Into<Text>>) -> Result<Program> {
        let trees = Vec::from_iter(self.trees(expressions)?.into_iter().map(|own| own.1));
        ensure!(!trees.is_empty(), "there are no expressions to evaluate");
        Program::trace_with(&self.program, self.program.inputs(), |program, points, _| {
            let outputs = &|columns: &[Tensor]| {
                Ok(program.run(&[Tensor::concat(columns, 1)])?.swap_remove(0))
            };
            let bindings = Bindings::new(points[0].dtype(), outputs, &[], &[]);
            let variables = (0..self.notes.variables.len()).map(|n| column(&points[0], n));
            Ok(vec![Tensor::concat(&Evaluator::new(bindings, variables)?.columns(&trees)?, 1)])
        })
    }

    fn names(&self) -> Result<Names> {
        let Notes { variables, fields, constants, learned, definitions, tables } = &self.notes;
        let text = |words: &String| Text::from(words.as_str());
        let mut names =
            Names::new(&variables.iter().map(|(name, ..)| text(name)).collect::<Vec<_>>())?;
        for (name, value) in constants.iter().chain(learned) {
            names.add_value(&text(name), Tree::number(*value))?;
        }
        tables.iter().try_for_each(|(name, table)| names.add_table(&text(name), table))?;
        for (number, name) in fields.iter().enumerate() {
            names.add_function(&text(name), Tree::leaf(Node::Output(number)))?;
        }
        definitions
            .iter()
            .try_for_each(|(name, body)| names.define(&text(name), &text(body), None))?;
        Ok(names)
    }
}

//! A trained model, with the names that expressions about it need.

use serde::{Deserialize, Serialize};
use tritonia_core::{DType, Result, Tensor, bail, ensure};
use tritonia_learn::nn::Module;
use tritonia_models::program::Guard;
use tritonia_models::{Input, Program};

use super::expression::{Bindings, Evaluator, Names, Node, Tree, column};
use super::system::without_normal;
use super::{Problem, Text};

const METADATA_KEY: &str = "tritonia.pde";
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
        Ok(Self { program, notes })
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

    /// [`Solution::evaluate`] as a program.
    pub fn program_of(&self, expressions: impl IntoIterator<Item: Into<Text>>) -> Result<Program> {
        let mut names = self.names()?;
        let texts = expressions.into_iter().map(Into::into);
        let trees = texts.map(|text| without_normal(names.equation(&text)?, &text));
        let trees = trees.collect::<Result<Vec<_>>>()?;
        ensure!(!trees.is_empty(), "there are no expressions to evaluate");
        Program::trace_with(&self.program, self.program.inputs(), |program, points, _| {
            let outputs = &|columns: &[Tensor]| {
                Ok(program.run(&[Tensor::concat(columns, 1)])?.swap_remove(0))
            };
            let bindings =
                Bindings { dtype: points[0].dtype(), outputs, unknowns: &[], given: &[] };
            let variables = (0..self.notes.variables.len()).map(|n| column(&points[0], n));
            Ok(vec![Tensor::concat(&Evaluator::new(bindings, variables)?.columns(&trees)?, 1)])
        })
    }

    fn names(&self) -> Result<Names> {
        let Notes { variables, fields, constants, learned, definitions } = &self.notes;
        let text = |words: &String| Text::from(words.as_str());
        let mut names =
            Names::new(&variables.iter().map(|(name, ..)| text(name)).collect::<Vec<_>>())?;
        for (name, value) in constants.iter().chain(learned) {
            names.add_value(&text(name), Tree::number(*value))?;
        }
        for (number, name) in fields.iter().enumerate() {
            names.add_function(&text(name), Tree::leaf(Node::Output(number)))?;
        }
        definitions
            .iter()
            .try_for_each(|(name, body)| names.define(&text(name), &text(body), None))?;
        Ok(names)
    }
}

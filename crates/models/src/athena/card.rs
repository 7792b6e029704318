//! One layer as athena's text file describes it, with checked access to its keys and weights.

use std::collections::BTreeMap;
use std::str::FromStr;

use tritonia_core::{Error, Result, Tensor, bail, ensure};
use tritonia_io::formats::text::{excerpt, number};

use crate::limits::check_rank;

/// Building a network is quadratic in its layers, which it finds by name.
const MOST_LAYERS: usize = 2000;

/// Refuses too many cards, or steps of graph cards.
pub(super) fn check_layer_count(count: usize) -> Result<()> {
    ensure!(
        count <= MOST_LAYERS,
        "the network has more than {MOST_LAYERS} layers, which is the limit"
    );
    Ok(())
}

/// Settings, `NAME = value`, in order. A name may repeat, and its letter case is ignored.
#[derive(Clone, Debug, Default)]
pub(super) struct Keys(Vec<(String, String)>);

impl Keys {
    pub(super) fn push(&mut self, name: &str, value: impl ToString) {
        self.0.push((name.trim().to_ascii_uppercase(), value.to_string().trim().to_lowercase()));
    }

    /// Continues the latest value, if it is a shape.
    pub(super) fn continue_shape(&mut self, more: &str) -> bool {
        let latest = self.0.last_mut().filter(|(name, _)| name.ends_with("_SHAPE"));
        latest.map(|(_, value)| value.extend([" ", more])).is_some()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    /// Renames the first key of this name, if there are several.
    pub(super) fn rename_repeated(&mut self, name: &str, new: &str) {
        let mut alike = self.0.iter_mut().filter(|(own, _)| own == name);
        if let (Some((first, _)), Some(_)) = (alike.next(), alike.next()) {
            *first = new.into();
        }
    }

    /// The last value of this name, in lower case.
    pub(super) fn text(&self, name: &str) -> Result<&str> {
        match self.0.iter().rfind(|(own, _)| own == name) {
            Some((_, value)) => Ok(value),
            None => bail!("`{name}` is missing"),
        }
    }

    fn parsed<T>(&self, name: &str, kind: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let text = self.text(name)?;
        let invalid = || format!("`{name}` must be {kind}, not {}", excerpt(text));
        parse(text).ok_or_else(|| Error::new(invalid()))
    }

    pub(super) fn flag(&self, name: &str) -> Result<bool> {
        self.parsed(name, "T or F", |text| match text.trim_matches('.') {
            "t" | "true" | "1" => Some(true),
            "f" | "false" | "0" => Some(false),
            _ => None,
        })
    }

    pub(super) fn real(&self, name: &str) -> Result<f64> {
        self.parsed(name, "a number", |text| real(text).map(f64::from))
    }

    /// One whole number, from 1.
    pub(super) fn size(&self, name: &str) -> Result<usize> {
        self.parsed(name, "a whole number from 1", |text| integer(text).filter(|&size| size > 0))
    }

    /// One or more whole numbers, from 0.
    pub(super) fn integers(&self, name: &str) -> Result<Vec<usize>> {
        self.parsed(name, "whole numbers", |text| integers(text).filter(|all| !all.is_empty()))
    }

    /// One or more whole numbers, from 1.
    pub(super) fn sizes(&self, name: &str) -> Result<Vec<usize>> {
        let sizes = self.integers(name)?;
        ensure!(!sizes.contains(&0), "`{name}` must be whole numbers from 1, not {sizes:?}");
        Ok(sizes)
    }

    /// A shape, turned from Fortran's order of axes to ours.
    pub(super) fn shape(&self, name: &str) -> Result<Vec<usize>> {
        let sizes = self.sizes(name)?;
        // The batch takes an axis too.
        check_rank(sizes.len() + 1)?;
        Ok(sizes.into_iter().rev().collect())
    }

    /// A number for each spatial axis, in our order, from as many or from one that they share.
    pub(super) fn per_axis(&self, name: &str, axes: usize) -> Result<Vec<usize>> {
        let mut numbers = self.integers(name)?;
        numbers.reverse();
        let given = numbers.len();
        ensure!(given == 1 || given == axes, "`{name}` has {given} numbers for {axes} axes");
        numbers.resize(axes, numbers[0]);
        Ok(numbers)
    }
}

/// athena's integers have 32 bits, so sums and products of two of them fit in ours.
fn integer(text: &str) -> Option<usize> {
    i32::from_str(text).ok()?.try_into().ok()
}

pub(super) fn integers(text: &str) -> Option<Vec<usize>> {
    text.split_ascii_whitespace().map(integer).collect()
}

/// A finite number as Fortran writes it.
pub(super) fn real(text: &str) -> Option<f32> {
    number(text).map(|value| value as f32).filter(|value| value.is_finite())
}

/// The transpose of each row-major matrix in `values`, which holds a whole number of them.
pub(super) fn transposed(values: &[f32], rows: usize, columns: usize) -> Vec<f32> {
    let by_columns = move |matrix| {
        let column = move |start| <[f32]>::iter(matrix).skip(start).step_by(columns);
        (0..columns).flat_map(column)
    };
    values.chunks_exact(rows * columns).flat_map(by_columns).copied().collect()
}

/// The number of elements of a shape, or `usize::MAX` if that is too many to count.
pub(super) fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &length| count.saturating_mul(length))
}

/// A stretch of a block of weights, and the parameter that it fills.
pub(super) struct Part {
    path: String,
    shape: Vec<usize>,
    by_columns: bool,
}

impl Part {
    /// Values in our own order.
    pub(super) fn array(path: impl Into<String>, shape: impl AsRef<[usize]>) -> Self {
        Self { path: path.into(), shape: shape.as_ref().to_vec(), by_columns: false }
    }

    /// Matrices, on the last two axes, that are each stored by columns.
    pub(super) fn matrix(path: impl Into<String>, shape: impl AsRef<[usize]>) -> Self {
        Self { by_columns: true, ..Self::array(path, shape) }
    }

    fn tensor(&self, values: &[f32]) -> Result<Tensor> {
        match self.shape[..] {
            [.., rows, columns] if self.by_columns && !values.is_empty() => {
                Tensor::new(&transposed(values, columns, rows), &self.shape)
            }
            _ => Tensor::new(values, &self.shape),
        }
    }
}

/// Values for a layer's parameters, by path.
pub(super) type Parameters = Vec<(String, Tensor)>;

/// A layer of the file.
#[derive(Debug, Default)]
pub(super) struct Card {
    /// In upper case, such as `CONV2D`.
    pub kind: String,
    /// Where it is in the file, for messages.
    pub place: String,
    /// The earlier cards that feed it, counted from 0.
    pub sources: Vec<usize>,
    pub keys: Keys,
    /// By role: `MESSAGE`, `READOUT` or, for a card's only one, nothing.
    pub activations: BTreeMap<String, Keys>,
    /// `WEIGHTS`, `GAMMA` and `BETA`.
    pub blocks: BTreeMap<String, Vec<f32>>,
}

impl Card {
    /// The kind without its rank, and that rank: `("CONV", 2)`, or `("FULL", 0)`.
    pub(super) fn family(&self) -> (&str, usize) {
        let ranked = |(rank, suffix)| Some((self.kind.strip_suffix(suffix)?, rank));
        (1..).zip(["1D", "2D", "3D"]).find_map(ranked).unwrap_or((&self.kind, 0))
    }

    pub(super) fn block(&self, name: &str) -> Result<&[f32]> {
        match self.blocks.get(name) {
            Some(values) => Ok(values),
            None => bail!("the block `{name}` is missing"),
        }
    }

    /// Cuts a block into parts, which must use it up. This is what bounds the sizes that a card
    /// declares, so it comes before the layer is made.
    pub(super) fn parameters(&self, block: &str, parts: Vec<Part>) -> Result<Parameters> {
        let mut rest = self.block(block)?;
        let needed = parts.iter().map(|part| count(&part.shape)).fold(0, usize::saturating_add);
        let given = rest.len();
        ensure!(given == needed, "`{block}` holds {given} numbers, but the sizes need {needed}");
        let cut = |part: Part| {
            let values;
            (values, rest) = rest.split_at(count(&part.shape));
            let tensor = part.tensor(values)?;
            Ok((part.path, tensor))
        };
        parts.into_iter().map(cut).collect()
    }

    /// The parts for biases of this length, if the card uses any.
    pub(super) fn biases(&self, paths: &[&str], length: usize) -> Result<Vec<Part>> {
        let used = if self.keys.flag("USE_BIAS")? { paths } else { &[] };
        Ok(used.iter().map(|&path| Part::array(path, [length])).collect())
    }
}

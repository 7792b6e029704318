//! How a trained model does on each held-out sample: a table, and the points of a parity plot.

use std::iter::once;

use tritonia_core::internal::elements;
use tritonia_core::{DType, Error, Result, Tensor, compile};
use tritonia_io::formats::column_names::{as_text, with_suffix};
use tritonia_learn::data::{Batch, Dataset};
use tritonia_learn::loss::targets;
use tritonia_learn::nn::{Context, Model};
use tritonia_learn::train::Preprocessing;

use super::Findings;
use super::ensemble::Ensemble;
use crate::results::{HELD_OUT, Metrics};
use crate::sources::batches;

/// The points of one part in a panel.
const MOST_POINTS: usize = 2000;
#[cfg(feature = "pictures")]
const MOST_PANELS: usize = 8;
/// So many training samples are enough for the plot.
const TRAINING_SAMPLES: usize = 512;
pub const TRAINING: &str = "training";

/// An output whose target is a quantity.
pub struct Quantity {
    pub output: usize,
    pub variables: Vec<String>,
    /// Whether a sample has one number for each variable. Otherwise the table has its error.
    pub is_scalar: bool,
    pub has_spread: bool,
}

pub struct Assessment<'a> {
    quantities: &'a [Quantity],
    batch_size: usize,
    table: csv::Writer<Vec<u8>>,
    rows: usize,
    parts: Vec<Part>,
}

struct Part {
    name: &'static str,
    /// For each variable of each quantity.
    points: Vec<Points>,
    /// Of the values that have a spread: how many lie within two of it, and how many there are.
    covered: (usize, usize),
}

/// An even choice of at most [`MOST_POINTS`] from any number of pairs.
#[derive(Default)]
struct Points {
    kept: Vec<(u32, (f64, f64))>,
    seen: u64,
    /// The least rank that is kept. Each rank is half as common as the one before.
    least: u32,
}

impl Points {
    fn add(&mut self, pair: (f64, f64)) {
        self.seen += 1;
        // Multiples of the golden ratio fall in step with no grid.
        let rank = self.seen.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros();
        if rank >= self.least {
            self.kept.push((rank, pair));
        }
        if self.kept.len() > MOST_POINTS {
            self.least += 1;
            self.kept.retain(|(rank, _)| *rank >= self.least);
        }
    }
}

impl<'a> Assessment<'a> {
    pub fn new(quantities: &'a [Quantity], batch_size: usize) -> Result<Self> {
        let mut table = csv::Writer::from_writer(Vec::new());
        let columns = quantities.iter().flat_map(|own| {
            let suffixes: &[_] = if own.is_scalar { &["", "_predicted"] } else { &["_rmse"] };
            let suffixes = suffixes.iter().chain(own.has_spread.then_some(&"_spread"));
            own.variables
                .iter()
                .flat_map(move |name| suffixes.clone().map(|own| as_text(&with_suffix(name, own))))
        });
        table
            .write_record(["part".into(), "sample".into()].into_iter().chain(columns))
            .map_err(Error::new)?;
        Ok(Self { quantities, batch_size, table, rows: 0, parts: Vec::new() })
    }

    /// Adds the samples of `data` to the part of this `name`. The table calls them `label`.
    pub fn add(
        &mut self,
        (name, label): (&'static str, &str),
        (model, scalings): (&Ensemble, &Preprocessing),
        data: &dyn Dataset,
    ) -> Result<()> {
        if self.quantities.is_empty() {
            return Ok(());
        }
        if self.parts.last().is_none_or(|part| part.name != name) {
            let variables = self.quantities.iter().flat_map(|own| &own.variables);
            self.parts.push(Part {
                name,
                points: variables.map(|_| Points::default()).collect(),
                covered: (0, 0),
            });
        }
        let every = if name == TRAINING { data.len().div_ceil(TRAINING_SAMPLES) } else { 1 };
        for samples in batches(data, self.batch_size).into_iter().step_by(every) {
            let compared = compile(|| self.compared(model, scalings, &data.batch(&samples)?))?;
            for (row, &sample) in samples.iter().enumerate() {
                let cells = self.look_at(&compared, row, samples.len())?;
                if name != TRAINING {
                    let start = [label.into(), data.original_number(sample).to_string()];
                    self.table.write_record(start.into_iter().chain(cells)).map_err(Error::new)?;
                    self.rows += 1;
                }
            }
        }
        Ok(())
    }

    /// For each quantity, the target, the prediction and the spread in f64. What is left out is NaN.
    fn compared(
        &self,
        model: &Ensemble,
        scalings: &Preprocessing,
        batch: &Batch,
    ) -> Result<Vec<[Tensor; 3]>> {
        let outputs =
            model.call(&scalings.scale_inputs(&batch.inputs)?, &mut Context::inference())?;
        let estimates = model.estimates(&outputs, scalings)?;
        let compared = |quantity: &Quantity| {
            let (mean, spread) = &estimates[quantity.output];
            let mean = mean.cast(DType::F64);
            let mut target = targets::like(&mean, &batch.targets[quantity.output])?;
            if let Some(weights) = &batch.weights {
                target = targets::spread(weights, &target)?.not_equal(0).select(target, f64::NAN);
            }
            let spread = spread.as_ref().map_or(mean.clone(), |own| own.cast(DType::F64));
            Ok([target, mean, spread])
        };
        self.quantities.iter().map(compared).collect()
    }

    /// The cells of one of so many `samples`, which may have several rows if it is alone.
    fn look_at(
        &mut self,
        compared: &[[Tensor; 3]],
        row: usize,
        samples: usize,
    ) -> Result<Vec<String>> {
        let (mut cells, last) = (Vec::new(), self.parts.len() - 1);
        let Part { points, covered, .. } = &mut self.parts[last];
        let mut points = points.iter_mut();
        for (quantity, [target, mean, spread]) in self.quantities.iter().zip(compared) {
            let (count, shape) = (quantity.variables.len(), target.shape());
            let [target, mean, spread] =
                [elements::<f64>(target)?, elements(mean)?, elements(spread)?];
            let (size, run) =
                (target.len() / samples, shape.iter().skip(2).product::<usize>().max(1));
            for (variable, points) in (0..count).zip(&mut points) {
                let starts =
                    (row * size..(row + 1) * size).step_by(run).skip(variable).step_by(count);
                let (mut sums, mut known) = ([0.0; 2], 0.0);
                for at in
                    starts.flat_map(|start| start..start + run).filter(|&at| !target[at].is_nan())
                {
                    let error = mean[at] - target[at];
                    points.add((target[at], mean[at]));
                    (sums, known) =
                        ([sums[0] + error * error, sums[1] + spread[at].powi(2)], known + 1.0);
                    if quantity.has_spread {
                        *covered = (
                            covered.0 + usize::from(error.abs() <= 2.0 * spread[at]),
                            covered.1 + 1,
                        );
                    }
                }
                let (mut values, at) =
                    (sums.map(|sum| (sum / known).sqrt()).to_vec(), row * size + variable);
                if quantity.is_scalar {
                    values = vec![target[at], mean[at], spread[at]];
                }
                values.truncate(values.len() - usize::from(!quantity.has_spread));
                cells.extend(values.into_iter().map(shortest));
            }
        }
        Ok(cells)
    }

    /// With the `metrics` that are known so far.
    pub fn findings(self, mut metrics: Metrics) -> Result<Findings> {
        for Part { name, covered: (within, all), .. } in &self.parts {
            if *all > 0 && *name != TRAINING {
                metrics.push(format!("{name}_within_2_spreads"), *within as f64 / *all as f64);
            }
        }
        let mut findings = Findings { metrics, ..Findings::default() };
        #[cfg(feature = "pictures")]
        findings.charts.extend(self.parity().map(|chart| (crate::results::PARITY_PICTURE, chart)));
        if self.rows > 0 {
            findings.files.extend(once((HELD_OUT, self.table.into_inner().map_err(Error::new)?)));
        }
        Ok(findings)
    }

    #[cfg(feature = "pictures")]
    fn parity(&self) -> Option<crate::pictures::Chart> {
        use crate::pictures::{Chart, Parity};

        let panel = |(variable, title): (usize, &String)| {
            let pairs = |part: &Part| part.points[variable].kept.iter().map(|own| own.1).collect();
            Parity {
                title: title.clone(),
                sets: self.parts.iter().map(|own| (own.name, pairs(own))).collect(),
            }
        };
        let variables = self.quantities.iter().flat_map(|own| &own.variables).take(MOST_PANELS);
        (!self.parts.is_empty())
            .then(|| Chart::Parities(variables.enumerate().map(panel).collect()))
    }
}

/// The digits that read back exactly, which are fewer for a number that has been an f32.
fn shortest(value: f64) -> String {
    if f64::from(value as f32) == value {
        format!("{:?}", value as f32)
    } else {
        format!("{value:?}")
    }
}

//! Finds the samples whose results cannot be trusted: those with NaN or infinity, and those far
//! from what the model was trained on.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::iter::repeat_n;

use tritonia_core::internal::elements;
use tritonia_core::{DType, Result, Tensor};
use tritonia_models::Program;
use tritonia_models::program::Guard;
use tritonia_physics::pde::{Region, Solution};

use crate::numbers::shown;
use crate::sources::{DataNotes, Ranges, pooled};

/// How far beyond a PDE's domain a point may lie, as a share of the variable's range.
const DOMAIN_MARGIN: f64 = 0.05;
/// The same for its shapes, which a mesh of them only approximates.
pub const REGION_MARGIN: f64 = 2e-3;
/// Values one period apart agree to this share of their spread.
const PERIOD_TOLERANCE: f64 = 1e-3;
const ROWS_SHOWN: usize = 10;

pub struct Screen {
    inputs: Vec<Expected>,
    rows: Rows,
    /// Of a PDE, unless it is a box.
    region: Option<Region>,
    /// By fault, and by input unless the rows are samples.
    findings: BTreeMap<(Fault, usize), Finding>,
}

/// What the first axes of the inputs count.
#[derive(Clone, Copy, PartialEq)]
enum Rows {
    Samples,
    VerticesOrEdges,
    /// The model is not of our training, and decides itself what NaN and infinity give.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    NotFinite,
    Outside,
    OffDomain,
}

struct Expected {
    name: String,
    must_be_finite: bool,
    /// One for each position of axis 1, one for all, or none.
    channels: Vec<Channel>,
}

#[derive(Clone)]
struct Channel {
    name: Option<String>,
    ends: (f64, f64),
    limits: (f64, f64),
}

struct Finding {
    /// Whether each row has the fault.
    rows: Vec<bool>,
    /// The first row, and words for its value.
    first: (usize, String),
}

const ANY_NUMBER: (f64, f64) = (f64::MIN, f64::MAX);

impl Screen {
    pub fn new(program: &Program, notes: &DataNotes) -> Result<Self> {
        let expected = program.inputs().iter().enumerate().map(|(position, input)| {
            let reading = notes.inputs.get(position);
            let ranges = reading.and_then(|reading| reading.ranges.as_ref());
            let names = reading.filter(|_| input.shape().len() == 2).map(|own| &own.names[..]);
            // An additive mask holds minus infinity.
            let is_mask = input.name().to_lowercase().contains("mask");
            Expected {
                name: input.name().into(),
                must_be_finite: !ranges.map_or(is_mask, |ranges| ranges.not_finite),
                channels: ranges.map_or(vec![], |all| channels(all, names.unwrap_or_default())),
            }
        });
        let mut inputs: Vec<_> = expected.collect();
        let mut rows = match notes.graph {
            Some(_) => Rows::VerticesOrEdges,
            None if notes.is_from_a_job() => Rows::Samples,
            None => Rows::Unknown,
        };
        let mut region = None;
        if let (Rows::Unknown, Ok(solution)) = (rows, Solution::from_program(program.clone())) {
            (rows, inputs[0].channels) = (Rows::Samples, domain(&solution)?);
            region = Some(solution.region()?).filter(|own| !own.is_box());
        }
        Ok(Self { inputs, rows, region, findings: BTreeMap::new() })
    }

    /// Looks through a batch, whose first row has this number among all `total`, if it is a part.
    pub fn look(&mut self, batch: &[Tensor], part: Option<(usize, usize)>) -> Result<()> {
        for (position, x) in batch.iter().enumerate().take(self.inputs.len()) {
            let shape = x.shape();
            let part = part.unwrap_or((0, shape.first().copied().unwrap_or(1)));
            match x.dtype() {
                DType::F32 => self.look_at(position, elements::<f32>(x)?, &shape, part),
                DType::F64 => self.look_at(position, elements::<f64>(x)?, &shape, part),
                _ => {}
            }
            // A batch of the wrong shape is for the model to refuse.
            let inside =
                self.region.as_ref().and_then(|region| region.contains(x, REGION_MARGIN).ok());
            for (row, _) in
                inside.iter().flatten().enumerate().filter(|(_, is_inside)| !**is_inside)
            {
                let first = || {
                    Ok::<_, tritonia_core::Error>((
                        part.0 + row,
                        format!(
                            "the point is {:?}",
                            x.at(0, row as isize).cast(DType::F64).to_vec::<f64>()?
                        ),
                    ))
                };
                let finding = match self.findings.entry((Fault::OffDomain, 0)) {
                    Entry::Occupied(own) => own.into_mut(),
                    Entry::Vacant(own) => {
                        own.insert(Finding { rows: vec![false; part.1], first: first()? })
                    }
                };
                finding.rows[part.0 + row] = true;
            }
        }
        Ok(())
    }

    fn look_at<T: Copy + Into<f64>>(
        &mut self,
        position: usize,
        values: &[T],
        shape: &[usize],
        (start, total): (usize, usize),
    ) {
        let input = &self.inputs[position];
        let (all, group) =
            ([input.pooled()], if self.rows == Rows::Samples { 0 } else { position });
        let are_apart = !input.channels.is_empty() && shape.get(1) == Some(&input.channels.len());
        let channels = if are_apart { &input.channels[..] } else { &all };
        let length = shape.iter().skip(1).product::<usize>().max(1);
        for (row, values) in (start..total).zip(values.chunks(length)) {
            for (run, channel) in values.chunks((length / channels.len()).max(1)).zip(channels) {
                let limits = channel.limits.0..=channel.limits.1;
                for value in run.iter().map(|&value| value.into()).filter(|x| !limits.contains(x)) {
                    let fault = match value.is_finite() {
                        true => Fault::Outside,
                        false if input.must_be_finite => Fault::NotFinite,
                        false => continue,
                    };
                    let first = || (row, input.words(channel, value));
                    let finding = self.findings.entry((fault, group));
                    let finding =
                        finding.or_insert_with(|| Finding { rows: vec![], first: first() });
                    if row < finding.first.0 {
                        finding.first = first();
                    }
                    finding.rows.resize(total.max(finding.rows.len()), false);
                    finding.rows[row] = true;
                }
            }
        }
    }

    /// What gives NaN for the values that have been found not to be finite, if any needs it.
    pub fn guard(&self) -> Option<Guard> {
        let is_needed = self.findings.keys().any(|(fault, _)| *fault == Fault::NotFinite);
        (is_needed && self.rows != Rows::Unknown).then(|| Guard {
            checked: self.inputs.iter().map(|input| input.must_be_finite).collect(),
            by_sample: self.rows == Rows::Samples,
        })
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.findings.iter().map(|(&(fault, position), Finding { rows, first: (first, words) })| {
            let found: Vec<_> = (0..rows.len()).filter(|&row| rows[row]).collect();
            let numbers = found.iter().take(ROWS_SHOWN).map(usize::to_string);
            let more = repeat_n("...".to_owned(), usize::from(found.len() > ROWS_SHOWN));
            let numbers = numbers.chain(more).collect::<Vec<_>>().join(", ");
            let (noun, owner) = match self.rows {
                Rows::Samples => ("sample", String::new()),
                _ => ("row", format!(" of `{}`", self.inputs[position].name.escape_debug())),
            };
            let fault = match (fault, self.rows) {
                (Fault::Outside, _) => "well outside the training ranges",
                (Fault::OffDomain, _) => "outside the domain",
                (Fault::NotFinite, Rows::Unknown) => "with NaN or infinity",
                (Fault::NotFinite, _) => "with NaN or infinity, for which the results are NaN",
            };
            let (count, total) = (found.len(), rows.len());
            format!(
                "{count} of {total} {noun}s{owner} {fault}: {numbers} (counted from 0). \
                 In {noun} {first}, {words}"
            )
        })
    }
}

impl Expected {
    /// One channel that stands for all.
    fn pooled(&self) -> Channel {
        let span = |of: fn(&Channel) -> (f64, f64)| match self.channels.is_empty() {
            true => ANY_NUMBER,
            false => pooled(&self.channels.iter().map(of).collect::<Vec<_>>()),
        };
        Channel { name: None, ends: span(|own| own.ends), limits: span(|own| own.limits) }
    }

    fn words(&self, channel: &Channel, value: f64) -> String {
        let name =
            channel.name.clone().unwrap_or_else(|| format!("`{}`", self.name.escape_debug()));
        let (low, high) = channel.ends;
        match value.is_finite() {
            true => {
                format!("{name} is {}, against {} to {}", shown(value), shown(low), shown(high))
            }
            false => format!("{name} is {value}"),
        }
    }
}

fn channels(ranges: &Ranges, names: &[String]) -> Vec<Channel> {
    let count = ranges.ends.len();
    let channel = |(position, &ends): (usize, &(f64, f64))| {
        let name = names.get(position).filter(|name| names.len() == count && !name.is_empty());
        let name = name.map(|name| format!("`{}`", name.escape_debug()));
        let (low, high) = ranges.limits(ends);
        Channel {
            name: name.or_else(|| (count > 1).then(|| format!("position {position} of axis 1"))),
            ends,
            limits: (low.max(ANY_NUMBER.0), high.min(ANY_NUMBER.1)),
        }
    };
    ranges.ends.iter().enumerate().map(channel).collect()
}

/// The ranges of a PDE's variables. One in which the fields repeat has no limits.
fn domain(solution: &Solution) -> Result<Vec<Channel>> {
    let variables: Vec<_> = solution.variables().collect();
    let fields_at = |shares: [f64; 3], moved: usize| {
        let points = shares.iter().flat_map(|share| {
            variables.iter().enumerate().map(move |(position, (_, low, high))| {
                low + (high - low) * (share + f64::from(position == moved))
            })
        });
        let points = Tensor::new(&points.collect::<Vec<_>>(), [shares.len(), variables.len()])?;
        Ok::<_, tritonia_core::Error>(solution.program().run(&[points])?.swap_remove(0))
    };
    let shares = [0.13, 0.41, 0.78];
    let inside = fields_at(shares, variables.len())?;
    let spread = (inside.max_over(0) - inside.min_over(0)) * PERIOD_TOLERANCE;
    let channel = |(position, &(name, low, high)): (usize, &(&str, f64, f64))| {
        let changes = (fields_at(shares, position)? - &inside).abs();
        let margin = DOMAIN_MARGIN * (high - low);
        let is_periodic = changes.less_equal(&spread).min().item()? == 1.0;
        let limits = if is_periodic { ANY_NUMBER } else { (low - margin, high + margin) };
        Ok(Channel { name: Some(format!("`{}`", name.escape_debug())), ends: (low, high), limits })
    };
    variables.iter().enumerate().map(channel).collect()
}

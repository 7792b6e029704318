//! The table `[optimiser]`, or the stages `[[optimiser]]`.

use tritonia_core::{Error, Result};
use tritonia_learn::optim::{
    Adagrad, Adam, ClipNorm, ClipValue, Cosine, Exponential, GaussNewton, Inverse, L1, L2,
    Optimiser, Plateau, QuasiNewton, RmsProp, Rule, Schedule, Sgd, Soap, WarmUp,
};

use super::section::{Count, Kind, Section, Size, options};
use super::tree::{Content, Entry};

/// How long a run is planned to be.
#[derive(Clone, Copy)]
pub struct Length {
    /// `None` for a run that has only steps.
    pub epochs: Option<u64>,
    pub steps: u64,
}

impl Length {
    /// For a run with no known end, whose schedules must give their own lengths.
    pub const OPEN_ENDED: Self = Self { epochs: Some(0), steps: 0 };
}

const RULES: &[Kind<Optimiser>] = &[
    ("sgd", |table| {
        coupled(table, options!(table, Sgd::new(), momentum: f64, nesterov: bool), 1e-3)
    }),
    ("adam", |table| coupled(table, adam(table)?, 1e-3)),
    ("adamw", |table| {
        let Size(decay) = table.get_or("weight_decay", Size(0.01))?;
        Ok(at_rate(table, adam(table)?, 1e-3)?.decoupled_decay(decay))
    }),
    ("soap", |table| {
        let soap = options!(table, Soap::new(), epsilon: f64);
        let soap =
            table.option(soap, "betas", |soap, (first, second)| soap.betas(first, second))?;
        let Size(decay) = table.get_or("weight_decay", Size(0.0))?;
        Ok(at_rate(table, soap, 3e-3)?.decoupled_decay(decay))
    }),
    ("rmsprop", |table| {
        let rule = options!(table, RmsProp::new(), alpha: f64, epsilon: f64, momentum: f64);
        coupled(table, rule, 1e-2)
    }),
    ("adagrad", |table| coupled(table, options!(table, Adagrad::new(), epsilon: f64), 1e-2)),
    ("lbfgs", |table| searching(table, QuasiNewton::lbfgs(table.get_or("history", Count(100))?.0))),
    ("bfgs", |table| searching(table, QuasiNewton::bfgs())),
    ("broyden", |table| searching(table, QuasiNewton::broyden())),
    ("gauss_newton", |table| {
        let sketched = |method: GaussNewton, Count(rank)| method.sketch(rank);
        searching(table, table.option(GaussNewton::new(), "sketch", sketched)?)
    }),
];

/// How a kind of job measures its length.
#[derive(Clone, Copy)]
pub struct Span {
    /// `epochs` or `steps`.
    pub key: &'static str,
    /// What the job says outside its optimiser.
    pub given: Option<usize>,
    pub default: Option<usize>,
}

/// One optimiser of a job. It is kept as written, since schedules depend on the size of the data.
pub struct Stage {
    /// In the job's epochs or steps.
    pub length: usize,
    origin: Origin,
    key: &'static str,
    seed: u64,
}

enum Origin {
    Written(Entry),
    Chosen(Box<dyn Fn(Length) -> Optimiser + Send>),
}

impl Stage {
    /// So many epochs of an optimiser that the job has left open.
    pub fn chosen(
        length: usize,
        seed: u64,
        make: impl Fn(Length) -> Optimiser + Send + 'static,
    ) -> Self {
        Self { length, origin: Origin::Chosen(Box::new(make)), key: "epochs", seed }
    }

    /// Reads and checks one table, a list of them, or none, which stands for Adam.
    pub fn list(entry: Option<&Entry>, span: Span, seed: u64) -> Result<Vec<Self>> {
        let Span { key, given, default } = span;
        let Some(entry) = entry else {
            let missing = || Error::new(format_args!("the job's `{key}` is missing"));
            let length = given.or(default).ok_or_else(missing)?;
            return Ok(vec![Self::chosen(length, seed, |_| Optimiser::new(Adam::new(), 1e-3))]);
        };
        entry.must_be(!entry.items().is_empty(), "at least one stage")?;
        let whole = given.or(default).filter(|_| entry.items().len() == 1);
        let trial = Length { epochs: (key == "epochs").then_some(1), steps: 1 };
        let stage = |table: &Section| {
            let own = table.child(key);
            read(table, trial)?;
            let length = match own {
                Some(own) if given.is_some() => Err(own.error(format_args!(
                    "`{}` and the job's own `{key}` are both given: keep one of them",
                    own.key
                ))),
                Some(own) => own.read(),
                None => table.only(&[]).and_then(|()| whole.ok_or_else(|| table.missing(key))),
            };
            Ok(Self { length: length?, origin: Origin::Written(table.entry.clone()), key, seed })
        };
        entry.items().iter().map(|entry| entry.table_or("kind", stage)).collect()
    }

    /// Schedules that name no length of their own take `length`.
    pub fn optimiser(&self, length: Length) -> Result<Optimiser> {
        let optimiser = match &self.origin {
            Origin::Chosen(make) => make(length),
            Origin::Written(entry) => entry.table(|table| {
                table.child(self.key);
                read(table, length)
            })?,
        };
        Ok(optimiser.seed(self.seed))
    }

    /// Refuses a model with too many parameters for this stage.
    pub fn check_size(&self, parameters: usize) -> Result<()> {
        let checked = self.optimiser(Length { epochs: Some(1), steps: 1 })?.check_size(parameters);
        if let Origin::Written(entry) = &self.origin { entry.check(checked) } else { Ok(()) }
    }
}

fn read(table: &Section, length: Length) -> Result<Optimiser> {
    let mut optimiser = match table.child("kind") {
        Some(_) => table.of_kind(RULES)?,
        None => coupled(table, adam(table)?, 1e-3)?,
    };
    if let Some(limits) = table.child("clip_value") {
        optimiser = optimiser.clip(match limits.value {
            Content::List(_) => limits.read().map(|(low, high)| ClipValue::between(low, high))?,
            _ => ClipValue::new(limits.read::<Size>()?.0),
        });
    }
    optimiser =
        table.option(optimiser, "clip_norm", |o, Size(norm)| o.clip(ClipNorm::new(norm)))?;
    optimiser =
        table.option(optimiser, "l1", |o, Size(strength)| o.regularise(L1::new(strength)))?;
    table.items("schedule").iter().try_fold(optimiser, |optimiser, schedule| {
        schedule.table_or("kind", |table| add_schedule(optimiser, table, length))
    })
}

fn searching(table: &Section, method: impl Into<Optimiser>) -> Result<Optimiser> {
    table.exclude(
        &["learning_rate", "schedule", "clip_value", "clip_norm", "weight_decay", "l1"],
        "with a line search, which follows the loss's own gradient and chooses its own steps",
    )?;
    Ok(method.into())
}

fn adam(table: &Section) -> Result<Adam> {
    let adam = options!(table, Adam::new(), epsilon: f64);
    table.option(adam, "betas", |adam, (first, second)| adam.betas(first, second))
}

fn at_rate(table: &Section, rule: impl Rule + 'static, default_rate: f64) -> Result<Optimiser> {
    let Size(rate) = table.get_or("learning_rate", Size(default_rate))?;
    table.check(rule.factors(rate, 1))?;
    Ok(Optimiser::new(rule, rate))
}

/// An optimiser whose `weight_decay` joins the gradient, as in PyTorch outside AdamW.
fn coupled(table: &Section, rule: impl Rule + 'static, default_rate: f64) -> Result<Optimiser> {
    let mut optimiser = at_rate(table, rule, default_rate)?;
    optimiser =
        table.option(optimiser, "weight_decay", |o, Size(decay)| o.regularise(L2::new(decay)))?;
    table.option(optimiser, "decoupled_decay", |o, Size(decay)| o.decoupled_decay(decay))
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Step,
    Epoch,
}

/// A schedule that is being added.
struct Adding<'a> {
    optimiser: Optimiser,
    table: &'a Section<'a>,
    length: Length,
}

impl Adding<'_> {
    fn unit(&self, usual: Unit) -> Result<Unit> {
        let default = if self.length.epochs.is_some() { usual } else { Unit::Step };
        let units = &[("step", Unit::Step), ("epoch", Unit::Epoch)];
        Ok(self.table.choice("per", units)?.unwrap_or(default))
    }

    fn add(self, unit: Unit, schedule: impl Schedule + 'static) -> Result<Optimiser> {
        self.table.check(schedule.check())?;
        match (unit, self.length.epochs) {
            (Unit::Step, _) => Ok(self.optimiser.schedule(schedule)),
            (Unit::Epoch, Some(_)) => Ok(self.optimiser.epoch_schedule(schedule)),
            _ => Err(self
                .table
                .entry
                .error("the schedule counts epochs, but this job has only steps")),
        }
    }
}

fn add_schedule(optimiser: Optimiser, table: &Section, length: Length) -> Result<Optimiser> {
    type Add = fn(&Section, Adding) -> Result<Optimiser>;
    let kinds: &[(_, Add)] = &[
        ("exponential", |table, adding| {
            let unit = adding.unit(Unit::Epoch)?;
            adding.add(unit, Exponential::new(table.require("factor")?))
        }),
        ("step", |table, adding| {
            let (unit, Count(period)) = (adding.unit(Unit::Epoch)?, table.require("every")?);
            adding.add(unit, Exponential::new(table.get_or("factor", 0.1)?).every(period as u64))
        }),
        ("inverse", |table, adding| {
            let unit = adding.unit(Unit::Step)?;
            adding.add(unit, options!(table, Inverse::new(table.require("decay")?), power: f64))
        }),
        ("cosine", |table, adding| {
            let (unit, Length { epochs, steps }) = (adding.unit(Unit::Step)?, adding.length);
            let length =
                table.get_or("length", epochs.filter(|_| unit == Unit::Epoch).unwrap_or(steps))?;
            adding.add(unit, options!(table, Cosine::new(length), floor: f64))
        }),
        ("warm_up", |table, adding| {
            let unit = adding.unit(Unit::Step)?;
            adding.add(unit, WarmUp::new(table.require("length")?))
        }),
        ("plateau", |table, adding| {
            let plateau = options!(
                table, Plateau::new(), factor: f64, patience: u64, threshold: f64, floor: f64,
                epsilon: f64
            );
            adding.add(Unit::Epoch, plateau)
        }),
    ];
    table.required_child("kind")?.choose(kinds)?(table, Adding { optimiser, table, length })
}

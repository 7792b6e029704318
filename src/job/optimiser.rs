//! The table `[optimiser]`.

use super::table::{Count, Kind, Size, Table, options};
use super::tree::{Node, Value};
use crate::Result;
use crate::optim::{
    Adagrad, Adam, ClipNorm, ClipValue, Cosine, Exponential, Inverse, L1, L2, Optimiser, Plateau,
    RmsProp, Rule, Schedule, Sgd, WarmUp,
};

/// How long a run is planned to be.
#[derive(Clone, Copy)]
pub struct Length {
    /// `None` for a run that has only steps.
    pub epochs: Option<u64>,
    pub steps: u64,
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
    ("rmsprop", |table| {
        let rule = options!(table, RmsProp::new(), alpha: f64, epsilon: f64, momentum: f64);
        coupled(table, rule, 1e-2)
    }),
    ("adagrad", |table| coupled(table, options!(table, Adagrad::new(), epsilon: f64), 1e-2)),
];

/// Reads the table, which may be absent. Schedules that name no length of their own take `length`.
pub fn read(node: Option<&Node>, length: Length) -> Result<Optimiser> {
    let Some(node) = node else { return Ok(Optimiser::new(Adam::new(), 1e-3)) };
    node.table_or("kind", |table| {
        let mut optimiser = match table.child("kind") {
            Some(_) => table.of_kind(RULES)?,
            None => coupled(table, adam(table)?, 1e-3)?,
        };
        if let Some(limits) = table.child("clip_value") {
            optimiser = optimiser.clip(match limits.value {
                Value::List(_) => limits.read().map(|(low, high)| ClipValue::between(low, high))?,
                _ => ClipValue::new(limits.read::<Size>()?.0),
            });
        }
        optimiser = table.option(optimiser, "clip_norm", |o, Size(norm)| o.clip(ClipNorm(norm)))?;
        optimiser =
            table.option(optimiser, "l1", |o, Size(strength)| o.regularise(L1(strength)))?;
        table.items("schedule").iter().try_fold(optimiser, |optimiser, schedule| {
            schedule.table_or("kind", |table| add_schedule(optimiser, table, length))
        })
    })
}

fn adam(table: &Table) -> Result<Adam> {
    let adam = options!(table, Adam::new(), epsilon: f64);
    table.option(adam, "betas", |adam, (first, second)| adam.betas(first, second))
}

fn at_rate(table: &Table, rule: impl Rule + 'static, default_rate: f64) -> Result<Optimiser> {
    let Size(rate) = table.get_or("learning_rate", Size(default_rate))?;
    table.check(rule.factors(rate, 1))?;
    Ok(Optimiser::new(rule, rate))
}

/// An optimiser whose `weight_decay` joins the gradient, as in PyTorch outside AdamW.
fn coupled(table: &Table, rule: impl Rule + 'static, default_rate: f64) -> Result<Optimiser> {
    let mut optimiser = at_rate(table, rule, default_rate)?;
    optimiser =
        table.option(optimiser, "weight_decay", |o, Size(decay)| o.regularise(L2(decay)))?;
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
    table: &'a Table<'a>,
    length: Length,
}

impl Adding<'_> {
    fn unit(&self, usual: Unit) -> Result<Unit> {
        let default = if self.length.epochs.is_some() { usual } else { Unit::Step };
        let units = &[("step", Unit::Step), ("epoch", Unit::Epoch)];
        self.table.child("per").map_or(Ok(default), |unit| unit.choose(units).copied())
    }

    fn add(self, unit: Unit, schedule: impl Schedule + 'static) -> Result<Optimiser> {
        self.table.check(schedule.check())?;
        Ok(match unit {
            Unit::Epoch if self.length.epochs.is_none() => {
                return Err(self
                    .table
                    .node
                    .error("the schedule counts epochs, but this job has only steps"));
            }
            Unit::Step => self.optimiser.schedule(schedule),
            Unit::Epoch => self.optimiser.epoch_schedule(schedule),
        })
    }
}

fn add_schedule(optimiser: Optimiser, table: &Table, length: Length) -> Result<Optimiser> {
    type Add = fn(&Table, Adding) -> Result<Optimiser>;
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
            adding.add(unit, WarmUp(table.require("length")?))
        }),
        ("plateau", |table, adding| {
            let plateau = options!(
                table, Plateau::new(), factor: f64, patience: u64, threshold: f64, floor: f64
            );
            adding.add(Unit::Epoch, plateau)
        }),
    ];
    table.required_child("kind")?.choose(kinds)?(table, Adding { optimiser, table, length })
}

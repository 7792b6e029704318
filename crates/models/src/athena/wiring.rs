//! Joins a file's cards into a program.

use std::collections::HashMap;

use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_io::formats::text::excerpt;
use tritonia_learn::nn::{Activation, DropBlock, Dropout, Flatten, Lambda, Merge, Pool, Reshape};

use super::activation::activation;
use super::assembly::{Assembly, FLOAT, Value};
use super::card::{Card, check_layer_count};
use super::graphs::{self, CardOutput, Edges};
use super::{grids, vectors};
use crate::limits::check_input_count;
use crate::{Input, Program};

/// The length that the batch is traced with.
const BATCH: usize = 2;

/// Where the state of a recurrent card comes from.
#[derive(Clone, Copy)]
pub(super) enum InitialState {
    Zero,
    /// From a further input of the program, which gives the new state as a further output.
    Carried,
}

pub(super) fn program(cards: &[Card], memory: InitialState) -> Result<Program> {
    let steps = |card: &Card| card.keys.size("NUM_TIME_STEPS").unwrap_or(1);
    check_layer_count(cards.iter().map(|card| steps(card).max(card.sources.len())).sum())?;
    let mut wiring = Wiring {
        assembly: Assembly::default(),
        memory,
        states: Vec::new(),
        counts: HashMap::new(),
    };
    let mut inputs = wiring.inputs(cards)?;
    let mut signals = Vec::<CardOutput>::new();
    for (position, card) in cards.iter().enumerate() {
        let sources: Vec<_> = card.sources.iter().map(|&source| &signals[source]).collect();
        let signal =
            inputs.remove(&position).map_or_else(|| wiring.card(cards, position, &sources), Ok);
        signals.push(signal.map_err(|error| error.within(&card.place))?);
    }
    let output = signals.pop().map(|last| ("output".to_owned(), last.rows));
    wiring.assembly.finish(output.into_iter().chain(wiring.states).collect())
}

struct Wiring {
    assembly: Assembly,
    memory: InitialState,
    /// The outputs that hold new states, with their names.
    states: Vec<(String, Value)>,
    /// How many cards of each kind have been added.
    counts: HashMap<String, usize>,
}

fn batched(name: String, row: &[usize]) -> Input {
    Input::new(name, [&[BATCH], row].concat(), FLOAT).free(0, "batch")
}

/// The positions of the `INPUT` cards, in the order of the signature.
fn input_order(cards: &[Card]) -> Result<Vec<usize>> {
    let mut ranked = Vec::new();
    for (position, card) in cards.iter().enumerate().filter(|(_, card)| card.kind == "INPUT") {
        let read = || -> Result<_> {
            let index = card.keys.has("INDEX").then(|| card.keys.size("INDEX")).transpose()?;
            let identity = (index, card.keys.integers("INPUT_SHAPE")?);
            // Inputs of different shapes cannot be swapped unnoticed.
            ensure!(
                ranked.iter().all(|(earlier, _)| *earlier != identity),
                "an earlier input has the same shape, and athena does not store which is which: \
                 add `INDEX = 1`, `INDEX = 2` and so on to the INPUT cards"
            );
            Ok(identity)
        };
        ranked.push((read().map_err(|error| error.within(&card.place))?, position));
    }
    ranked.sort_by_key(|((index, _), _)| *index);
    Ok(ranked.into_iter().map(|(_, position)| position).collect())
}

impl Wiring {
    /// Declares the inputs, and gives them by the position of their card.
    fn inputs(&mut self, cards: &[Card]) -> Result<HashMap<usize, CardOutput>> {
        let order = input_order(cards)?;
        check_input_count(order.len())?;
        let mut inputs = HashMap::new();
        for (number, &position) in (1..).zip(&order) {
            let card = &cards[position];
            let suffix = if order.len() == 1 { String::new() } else { format!("_{number}") };
            let mut declare = || {
                if card.keys.flag("USE_GRAPH_INPUT")? {
                    return graphs::input(&mut self.assembly, cards, card, &suffix);
                }
                let input = batched(format!("input{suffix}"), &card.keys.shape("INPUT_SHAPE")?);
                Ok(CardOutput { rows: self.assembly.input(input), graph: None })
            };
            inputs.insert(position, declare().map_err(|error| error.within(&card.place))?);
        }
        Ok(inputs)
    }

    fn card(
        &mut self,
        cards: &[Card],
        position: usize,
        sources: &[&CardOutput],
    ) -> Result<CardOutput> {
        let card = &cards[position];
        let count = self.counts.entry(card.kind.clone()).or_default();
        *count += 1;
        let name = format!("{}_{count}", card.kind.to_lowercase());
        let roles: &[_] = if card.kind == "DUVENAUD" { &["MESSAGE", "READOUT"] } else { &[""] };
        if let Some(role) = card.activations.keys().find(|role| !roles.contains(&role.as_str())) {
            bail!("it has no activation in the role {}", excerpt(role));
        }
        match (card.kind.as_str(), sources) {
            ("ADD", _) => self.merge(Merge::Add, sources),
            ("CONCATENATE", _) => self.merge(Merge::Concat(1), &by_layer_id(card, sources)?),
            ("KIPF", [x]) => graphs::kipf(&mut self.assembly, &name, card, x),
            ("DUVENAUD", [x]) => graphs::duvenaud(&mut self.assembly, &name, cards, position, x),
            ("GRAPH_NOP", [x]) => graphs::operator(&mut self.assembly, &name, card, x),
            ("ACTV", [x]) => {
                let function = activation(card, "")?;
                self.alike(&[x], |assembly, values| assembly.add(function.clone(), values))
            }
            (_, [x]) => {
                Ok(CardOutput { rows: self.rows(&name, card, &x.rows)?, graph: x.graph.clone() })
            }
            _ => bail!("it reads {} cards, but takes one", sources.len()),
        }
    }

    /// Applies a layer to the sources' rows and, as athena does, to their edge features as well.
    fn alike(
        &mut self,
        sources: &[&CardOutput],
        apply: impl Fn(&mut Assembly, &[&Value]) -> Result<Value>,
    ) -> Result<CardOutput> {
        let rows: Vec<_> = sources.iter().map(|source| &source.rows).collect();
        let rows = apply(&mut self.assembly, &rows)?;
        let graphs = || sources.iter().filter_map(|source| source.graph.as_ref());
        let features: Vec<_> = graphs().filter_map(|edges| edges.features.as_ref()).collect();
        // Features that cannot be joined matter only to a card that asks for them.
        let features = apply(&mut self.assembly, &features).ok();
        let graph = graphs().next().map(|edges| Edges { features, ..edges.clone() });
        Ok(CardOutput { rows, graph })
    }

    fn merge(&mut self, merge: Merge, sources: &[&CardOutput]) -> Result<CardOutput> {
        let mixed =
            sources.windows(2).any(|pair| pair[0].graph.is_some() != pair[1].graph.is_some());
        ensure!(!mixed, "it joins the vertices of a graph to samples");
        self.alike(sources, |assembly, values| assembly.add(merge, values))
    }

    /// Adds a card that treats each sample or vertex on its own, and then its activation.
    fn rows(&mut self, name: &str, card: &Card, x: &Value) -> Result<Value> {
        let (assembly, keys) = (&mut self.assembly, &card.keys);
        let y = match card.family() {
            ("FULL", 0) => {
                let x = assembly.add(Flatten, &[x])?;
                assembly.named(name, vectors::dense(card, &x)?, &[&x])?
            }
            (kind, 0) if vectors::OPERATORS.contains(&kind) => {
                let x = assembly.add(Flatten, &[x])?;
                assembly.named(name, vectors::operator(card, &x)?, &[&x])?
            }
            ("RECU", 0) => return self.recurrent(name, card, x),
            ("CONV", 1..) => assembly.named(name, grids::conv(card, x)?, &[x])?,
            ("MAXPOOL", 1..) => assembly.add(grids::pool(card, x, Pool::Max)?, &[x])?,
            ("AVGPOOL", 1..) => assembly.add(grids::pool(card, x, Pool::Average)?, &[x])?,
            ("PAD", 1..) => assembly.add(grids::pad(card, x)?, &[x])?,
            ("BATCHNORM", 1) if x.row().len() == 1 => {
                let split = Reshape::new([keys.size("NUM_CHANNELS")? as isize, -1]);
                let x = assembly.add(split, &[x])?;
                let y = assembly.named(name, grids::batch_norm(card, &x)?, &[&x])?;
                assembly.add(Flatten, &[&y])?
            }
            ("BATCHNORM", 1..) => assembly.named(name, grids::batch_norm(card, x)?, &[x])?,
            ("DROPOUT", 0) | ("DROPBLOCK", 2..) => self.drop(card, x)?,
            ("FLATTEN", 0) => assembly.add(Flatten, &[x])?,
            ("RESHAPE", 0) => {
                let shape: Vec<_> =
                    keys.shape("OUTPUT_SHAPE")?.iter().map(|&n| n as isize).collect();
                assembly.add(Reshape::new(shape), &[x])?
            }
            _ => bail!("this is not one of the layers of athena 2.1.1"),
        };
        self.assembly.add(activation(card, "")?, &[&y])
    }

    /// athena predicts `x (1 - rate)`. Scaling our layer by as much keeps that mean in training.
    fn drop(&mut self, card: &Card, x: &Value) -> Result<Value> {
        let rate = card.keys.real("RATE")?;
        let dropped = if card.kind == "DROPOUT" {
            self.assembly.add(Dropout::new(rate)?, &[x])?
        } else {
            grids::axes(card, x)?;
            let block = x.row()[1..].iter().fold(card.keys.size("BLOCK_SIZE")?, |a, &b| a.min(b));
            self.assembly.add(DropBlock::new(rate, block)?, &[x])?
        };
        self.assembly.add(Activation::Scale(1.0 - rate), &[&dropped])
    }

    fn recurrent(&mut self, name: &str, card: &Card, x: &Value) -> Result<Value> {
        let x = self.assembly.add(Flatten, &[x])?;
        let (step, size) = (vectors::recurrent(card, &x)?, card.keys.size("HIDDEN_SIZE")?);
        let state = match self.memory {
            InitialState::Carried => self.assembly.input(batched(format!("{name}_state"), &[size])),
            InitialState::Zero => {
                let zeros = Lambda::new(move |x| Tensor::zeros([x.dim(0), size.into()], x.dtype()));
                self.assembly.add(zeros, &[&x])?
            }
        };
        let sum = self.assembly.named(name, step, &[&x, &state])?;
        let next = self.assembly.add(activation(card, "")?, &[&sum])?;
        if let InitialState::Carried = self.memory {
            self.states.push((format!("{name}_next_state"), next.clone()));
        }
        Ok(next)
    }
}

/// athena joins in the order in which the layers were made, whatever order they are listed in.
fn by_layer_id<'a>(card: &Card, sources: &[&'a CardOutput]) -> Result<Vec<&'a CardOutput>> {
    let ids = card.keys.integers("INPUT_LAYER_IDS")?;
    let (named, read) = (ids.len(), sources.len());
    ensure!(named == read, "`INPUT_LAYER_IDS` has {named} entries, but it reads {read} cards");
    let mut pairs: Vec<_> = ids.into_iter().zip(sources).collect();
    pairs.sort_by_key(|(id, _)| *id);
    Ok(pairs.into_iter().map(|(_, source)| *source).collect())
}

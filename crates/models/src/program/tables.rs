//! The tables that a program looks an integer input up in, such as an embedding of elements.

use std::collections::BTreeSet;

use tritonia_core::graph::{Op, Value};
use tritonia_core::{Result, Tensor, bail};
use tritonia_learn::nn::Param;

use super::{Body, Program, Recording, Slot};

impl Program {
    /// The program for other values of an `input`: the new value `n` gets a copy of the row
    /// `rows[n]` in each table. It is an error if the input is used for anything but looking up rows.
    #[doc(hidden)]
    pub fn with_table_rows(&self, input: usize, rows: &[i64]) -> Result<Self> {
        let Body::Recorded(recording) = &self.body else { bail!("it is an imported graph") };
        let mut state = self.state.clone();
        for position in tables(recording, input)? {
            let old = &self.state[position].1;
            let mut new = Param::with_role(old.value().take(0, &Tensor::vector(rows)), old.role());
            new.set_frozen(old.is_frozen());
            state[position].1 = new;
        }
        let results = &recording.function().graph().outputs[..recording.results()];
        let recording = recording.rewritten(&self.inputs, &state, results, &[], Clone::clone)?;
        Ok(Self { state, body: Body::Recorded(recording.into()), ..self.clone() })
    }
}

/// Their positions in the state.
fn tables(recording: &Recording, input: usize) -> Result<BTreeSet<usize>> {
    let graph = recording.function().graph();
    // The nodes that hold the input's values, in any arrangement.
    let (mut keys, mut tables) = (BTreeSet::new(), BTreeSet::new());
    for (index, node) in graph.nodes.iter().enumerate() {
        let is_key = |value: &Value| keys.contains(&value.node());
        let looked_up = match (&node.op, node.operands.as_slice()) {
            (&Op::Input(number, _), _) if number == input => None,
            (_, operands) if !operands.iter().any(is_key) => continue,
            (Op::Reshape(_) | Op::Gather(_), [values, ..]) if is_key(values) => None,
            (Op::Gather(0), [table, _]) => Some(vec![*table]),
            (Op::SparseProduct(spec), operands) => {
                let factors = spec.split(operands).0.into_iter();
                Some(
                    factors
                        .filter(|(_, rows)| rows.is_some_and(is_key))
                        .map(|own| *own.0)
                        .collect(),
                )
            }
            _ => bail!("it does more with them than look up rows of its parameters"),
        };
        let Some(looked_up) = looked_up else {
            keys.insert(index);
            continue;
        };
        for table in looked_up {
            let slot = if let Op::Input(own, _) = graph[table].op { Some(own) } else { None };
            match slot.map(|number| recording.slot(number)) {
                Some(Slot::State(position)) => tables.insert(position),
                _ => bail!("it looks them up in a table that is not a parameter"),
            };
        }
    }
    Ok(tables)
}

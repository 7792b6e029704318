//! Interprets an ONNX graph, node by node, in tensor operations inside a recording.

mod call;
mod fold;
mod graph;
pub(super) mod lengths;
mod rule;
mod value;

use std::cell::Cell;
use std::collections::HashMap;

use tritonia_core::{Result, Tensor, checked, ensure};
use tritonia_learn::nn::{Context, Param};

use super::expansion::{MOST_NODES, deeper};
use crate::limits::check_shape;
pub(super) use call::{Call, distinct_axes, from_start};
pub(super) use fold::is_setting;
pub(super) use graph::{Attribute, Graph, OnnxNode, Slot};
pub(super) use rule::{OperatorTable, Rule};
pub(super) use value::Value;

pub(crate) struct Interpreter<'a> {
    pub cx: &'a mut Context,
    state: Vec<&'a Param>,
    values: HashMap<Slot, Value>,
    /// Whether the trace serves only this call, and so may be tied to its lengths.
    single_use: bool,
    unsupported: &'a Cell<bool>,
    /// Nodes run and depth of nesting. `expansion` has bounded both already, but misses graphs that
    /// functions pass to each other as attributes.
    steps: usize,
    depth: usize,
}

impl<'a> Interpreter<'a> {
    /// For a trace that is kept.
    pub(crate) fn once(state: Vec<&'a Param>, cx: &'a mut Context, flag: &'a Cell<bool>) -> Self {
        let values =
            state.iter().map(|param| Value::Tensor(cx.latest(param))).enumerate().collect();
        Self { cx, state, values, single_use: false, unsupported: flag, steps: 0, depth: 0 }
    }

    /// For a trace that serves one call.
    pub(crate) fn each_call(
        state: Vec<&'a Param>,
        cx: &'a mut Context,
        flag: &'a Cell<bool>,
    ) -> Self {
        Self { single_use: true, ..Self::once(state, cx, flag) }
    }

    pub(crate) fn evaluate(&mut self, graph: &Graph, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let outputs = self.run(graph, inputs.iter().cloned().map(Value::Tensor).collect())?;
        Ok(outputs.iter().map(Value::tensor).collect())
    }

    pub(crate) fn run(&mut self, graph: &Graph, inputs: Vec<Value>) -> Result<Vec<Value>> {
        let (wanted, given) = (graph.inputs.len(), inputs.len());
        ensure!(wanted == given, "the graph takes {wanted} inputs, but got {given}");
        self.values.extend(graph.inputs.iter().copied().zip(inputs));
        for (slot, tensor) in &graph.constants {
            self.values.insert(*slot, Value::Constant(tensor.clone()));
        }
        (self.depth, self.steps) = (deeper(self.depth)?, self.steps + graph.nodes.len());
        ensure!(self.steps <= MOST_NODES, "the model has more than {MOST_NODES} nodes");
        for node in &graph.nodes {
            checked(|| self.step(node)).map_err(|error| error.within(&node.place))?;
        }
        self.depth -= 1;
        Ok(graph.outputs.iter().map(|slot| self.values[slot].clone()).collect())
    }

    /// Runs a branch whose results count only where `taken` is true. Otherwise no derivative comes
    /// out of it, not even zero times NaN.
    pub(crate) fn run_branch(&mut self, graph: &Graph, taken: &Tensor) -> Result<Vec<Value>> {
        let mut outer = Vec::new();
        for slot in &graph.captured {
            if let Some(Value::Tensor(x)) = self.values.get_mut(slot)
                && x.is_traced()
                && x.dtype().is_float()
            {
                let gated = taken.select(&*x, x.stop_gradient());
                outer.push((*slot, Value::Tensor(std::mem::replace(x, gated))));
            }
        }
        let results = self.run(graph, Vec::new());
        self.values.extend(outer);
        results
    }

    /// The parameter or buffer that an input of a node is, if any.
    pub(crate) fn param(&self, node: &OnnxNode, input: usize) -> Option<&'a Param> {
        self.state.get((*node.inputs.get(input)?)?).copied()
    }

    fn step(&mut self, node: &OnnxNode) -> Result<()> {
        let values = node.inputs.iter().map(|slot| slot.map(|slot| self.values[&slot].clone()));
        let call = Call { node, values: values.collect(), unsupported: self.unsupported };
        let results = match node.rule {
            Rule::Special(rule) => rule(&call, self)?,
            _ => match fold::on_host(&call, self.single_use) {
                Some(results) => results,
                None => node.rule.trace(&call)?.into_iter().map(Value::Tensor).collect(),
            },
        };
        if let Some(output) = (results.len()..node.outputs.len()).find(|&i| node.wants(i)) {
            return call.refuse(format!("output {output}"));
        }
        for result in &results {
            if let Value::Tensor(tensor) = result {
                check_shape(&tensor.dims())?;
            }
        }
        let named = node.outputs.iter().zip(results);
        self.values.extend(named.filter_map(|(slot, value)| Some(((*slot)?, value))));
        Ok(())
    }
}

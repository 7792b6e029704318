//! Tells one layer that is called twice from two equal layers, in a file of TorchScript's.
//!
//! Nodes are named after their modules. A second call of `/encoder/fc` is `/encoder/fc_1`.

use std::collections::{HashMap, HashSet};

use super::ties::{Stored, View};
use super::unmarked::{is_generated, suggests};
use crate::onnx::proto::NodeProto;

/// The first place where a tensor is read.
#[derive(Clone, Copy)]
struct Site<'a> {
    number: usize,
    module: &'a str,
    node: &'a str,
    input: usize,
}

pub(super) struct Calls<'a> {
    sites: HashMap<&'a str, Site<'a>>,
    /// The stored biases that each module reads.
    biases: HashMap<&'a str, HashSet<&'a str>>,
    fingerprints: HashMap<&'a str, (usize, u64)>,
}

impl<'a> Calls<'a> {
    pub(super) fn new(
        nodes: &'a [NodeProto],
        fingerprints: HashMap<&'a str, (usize, u64)>,
    ) -> Self {
        let (mut sites, mut biases) = (HashMap::new(), HashMap::<_, HashSet<_>>::new());
        for (number, proto) in nodes.iter().enumerate() {
            let Some((module, node)) = proto.name.rsplit_once('/') else { continue };
            for (input, name) in proto.input.iter().map(String::as_str).enumerate() {
                if fingerprints.contains_key(name) {
                    sites.entry(name).or_insert(Site { number, module, node, input });
                    if suggests(name, "bias") {
                        biases.entry(module).or_default().insert(name);
                    }
                }
            }
        }
        Self { sites, biases, fingerprints }
    }

    pub(super) fn first_use(&self, name: &str) -> Option<usize> {
        self.sites.get(name).map(|site| site.number)
    }

    /// The candidate that the exporter most likely folded `twin` from, if any.
    pub(super) fn source<'s>(
        &self,
        twin: &Stored,
        candidates: impl Iterator<Item = &'s Stored<'s>>,
    ) -> Option<(&'s str, View)> {
        let (own, is_distinctive) = (self.sites.get(twin.name)?, twin.is_distinctive());
        let rated = candidates.filter_map(|source| {
            let (view, other) = (twin.view_of(source)?, self.sites.get(source.name)?);
            let biases = self.biases.get(own.module).zip(self.biases.get(other.module));
            // A copy of a layer has a copy of its bias, under a name of its own.
            let is_copy = biases.is_some_and(|(own, other)| {
                let values = |names: &HashSet<&str>| -> HashSet<_> {
                    names.iter().map(|name| self.fingerprints[name]).collect()
                };
                own.is_disjoint(other) && values(own) == values(other)
            });
            let is_repeat = repeats(own.module, other.module)
                && biases.is_none_or(|(own, other)| own == other)
                && (own.node, own.input, view) == (other.node, other.input, View::Same);
            let is_plain_copy = view == View::Same && is_generated(source.name) && biases.is_none();
            let is_within = first_call(own.module) == other.module || own.module == other.module;
            let is_tied = is_repeat || (is_distinctive && (is_within || !is_plain_copy));
            let shared = own.module.split('/').zip(other.module.split('/'));
            let nearness = (is_repeat, is_within, shared.take_while(|(a, b)| a == b).count());
            (is_tied && !is_copy).then_some((nearness, source.name, view))
        });
        rated.max_by_key(|found| found.0).map(|(_, name, view)| (name, view))
    }
}

/// The module's name without the number of the call.
fn first_call(module: &str) -> &str {
    let numbered = module.rsplit_once('_').filter(|(_, call)| call.parse::<usize>().is_ok());
    numbered.map_or(module, |(first, _)| first)
}

fn repeats(later: &str, first: &str) -> bool {
    later != first && first_call(later) == first
}

//! A potential from the design and the weights that the Python package takes from `mace-torch`.

use std::collections::BTreeMap;

use tritonia_core::{DType, Result, Rng, Tensor, bail, ensure};
use tritonia_learn::nn::{AnyLayer, Module, if_it_fits};

use super::super::weights::Weights;
use super::{Design, Mace, Network};

impl Mace {
    /// The network in f64, with its cut-off and its depth. `design` is JSON, and `values` has every
    /// parameter by its path.
    pub(in crate::atoms) fn imported(
        design: &str,
        elements: usize,
        mut values: BTreeMap<String, Tensor>,
    ) -> Result<(AnyLayer, f64, usize)> {
        let design: Design = serde_json::from_str(design).map_err(tritonia_io::invalid)?;
        let build = |rng: &mut Rng| {
            Network::new(&design, elements, &mut Weights { dtype: DType::F64, rng })
        };
        let (mut network, mut fault) = (if_it_fits(&mut Rng::new(0), build)?, None);
        network.visit_mut(&mut |path, param| match values.remove(path) {
            Some(value) if value.shape() == param.value().shape() => {
                param.set(value.cast(DType::F64))
            }
            _ => fault = Some(format!("`{path}` must be given, as {:?}", param.value().shape())),
        });
        if let Some(fault) = fault {
            bail!(Shape: "{fault}");
        }
        ensure!(values.is_empty(), "MACE has no use for {:?}", Vec::from_iter(values.keys()));
        Ok((AnyLayer::new(network), design.cutoff, design.layers.len()))
    }
}

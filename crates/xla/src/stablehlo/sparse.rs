//! A sparse product, as sums over tables of terms. XLA fuses each sum with its look-ups.

use std::collections::BTreeMap;

use tritonia_ir::graph::SparseProduct;

use super::{Emitter, Operand};
use crate::mlir::{Array, Combiner, Element, Type};

type Term<'a> = (&'a [u32], f64);

impl<'b> Emitter<'b> {
    /// It has an axis of channels, even if that has a length of 1.
    pub(super) fn sparse_product(&self, spec: &SparseProduct, x: &[Operand<'_, 'b>]) -> Array<'b> {
        let (factors, targets) = spec.split(x);
        let factors = Vec::from_iter(factors.into_iter().map(|(Operand(factor, _), indices)| {
            let rows = indices.map_or(*factor, |indices| factor.gather(0, indices.0));
            if rows.rank() == 2 { rows.regroup(2..2, &[1]) } else { rows }
        }));
        let channels = factors.iter().map(|own| own.length(2)).find(|&own| own != 1).unwrap_or(1);
        let (items, components) = (factors[0].length(0), spec.terms.sizes()[0]);

        // Components with about as many terms share a table.
        let (terms, mut tables) = (Vec::from_iter(spec.terms.iter()), BTreeMap::<_, Vec<_>>::new());
        for own in terms.chunk_by(|a, b| a.0[0] == b.0[0]) {
            tables.entry(own.len().next_power_of_two()).or_default().push(own);
        }
        let sums = tables.values().map(|table| self.sums(table, &factors));
        let mut sums = Vec::from_iter(sums.map(|own| own.broadcast(&own.shape_with(2, channels))));
        let order = Vec::from_iter(tables.values().flatten().map(|own| own[0].0[0] as usize));
        if order.len() < components {
            sums.push(
                self.builder.full(0.0, &Type(factors[0].element(), vec![items, 1, channels])),
            );
        }
        let mut places = vec![order.len(); components];
        order.iter().enumerate().for_each(|(place, &component)| places[component] = place);
        let mut all = looked_up(Array::concat(&sums, 1), places);
        if spec.sums_channels {
            let wide = x.iter().find(|own| own.1.rank() == 3);
            all = wide.map_or(all, |wide| self.masked(Operand(all, wide.1), &[2], 0.0).sum(2));
        }
        match (targets, &spec.scatter) {
            (Some(&targets), Some(rows)) => {
                self.scatter(all, Combiner::Sum, 0, targets, self.room(rows))
            }
            _ => all,
        }
    }

    /// `[items, components, channels]`, for the components that have these terms.
    fn sums(&self, table: &[&[Term]], factors: &[Array<'b>]) -> Array<'b> {
        let width = table.iter().map(|own| own.len()).fold(1, usize::max);
        let terms = table
            .iter()
            .flat_map(|own| (0..width).map(|at| own.get(at).copied().unwrap_or((own[0].0, 0.0))));
        let coefficients = terms.clone().map(|term| term.1);
        let is_term = self.builder.reals(coefficients.clone(), Element::Bool).along(1, 3);
        let mut products = self.builder.reals(coefficients, factors[0].element()).along(1, 3);
        for (number, &factor) in (1..).zip(factors) {
            products = products
                * looked_up(factor, terms.clone().map(|term| term.0[number] as usize).collect());
        }
        let sums = is_term.select(products, 0).regroup(1..2, &[table.len(), width]).sum(2);
        sums.regroup(1..3, &[table.len()])
    }
}

fn looked_up(x: Array<'_>, components: Vec<usize>) -> Array<'_> {
    if components.iter().copied().eq(0..x.length(1)) {
        x
    } else {
        x.gather(1, x.builder.indices(components))
    }
}

//! The whole potential as one program, for a runtime that knows nothing of offsets and forces.

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{DType, Result, Tensor};
use tritonia_io::formats::elements;
use tritonia_models::{Input, Program};
use tritonia_neighbours::OVERLAP;

use super::response::neighbour_counts;
use super::{EXAMPLE_ATOMS, Potential, atoms_input, edges_input, per_edge_input};

impl Potential {
    pub(super) fn on_positions(&self) -> Result<Program> {
        let inputs = [
            atoms_input("numbers"),
            Input::new("positions", [EXAMPLE_ATOMS, 3], DType::F64).free(0, "atoms"),
            edges_input(),
            per_edge_input("shifts", DType::F64),
        ];
        let whole = Program::trace_with(self, &inputs, |potential, inputs, cx| {
            let [numbers, positions, edges, shifts] = [0, 1, 2, 3].map(|number| &inputs[number]);
            let end = |row| positions.take(0, &edges.at(0, row));
            let vectors = end(0) - end(1) + shifts;
            let is_known = potential.knows(numbers, edges);
            let numbers = is_known.select(numbers, potential.elements()[0] as i64);
            let response = potential.respond([&numbers, edges, &vectors], None, cx)?;
            let faults = count(&!is_known) + potential.faulty_pairs(&numbers, edges, &vectors);
            // An atom whose place is not finite is in no pair, and would pass for a lone one.
            let zero_or_nan = (positions.sum() + shifts.sum()) * 0.0;
            let zero_or_nan = faults.greater(0).select(f64::NAN, zero_or_nan);
            let virial = response.virial(&vectors);
            let outputs = [response.energies.sum(), response.forces, virial, response.energies];
            Ok(outputs.map(|output| output + &zero_or_nan).into())
        })?;
        whole.name_outputs(["energy", "forces", "virial", "atom_energies"])
    }

    /// For each atom, whether the potential was trained on its element as it is here: bonded or alone.
    fn knows(&self, numbers: &Tensor, edges: &Tensor) -> Tensor {
        // The most neighbours, at each atomic number plus 1. The ends stand for all that lie beyond.
        let mut allowed = [-1.0; elements::COUNT + 2];
        for number in self.offsets.keys() {
            allowed[number + 1] = if self.unbonded.contains(number) { 0.0 } else { f64::MAX };
        }
        let places = numbers.maximum(-1).minimum(elements::COUNT as i64) + 1;
        !with_fixed_shape(Tensor::vector(&allowed))
            .take(0, &places)
            .less(neighbour_counts(numbers, edges))
    }

    /// Is above 0 if atoms overlap, an index is negative, or a pair is listed one way only.
    fn faulty_pairs(&self, numbers: &Tensor, edges: &Tensor, vectors: &Tensor) -> Tensor {
        let squares = vectors.square().sum_over(1) / self.cutoff.powi(2);
        let nearness = (1.0 - &squares).relu().unsqueeze(1);
        let on_end = |x: &Tensor, row| x.scatter_add(0, &edges.at(0, row), numbers.dim(0));
        // In a full list each atom receives as much as it sends, along opposite vectors.
        let along = vectors * &nearness / self.cutoff;
        let balances =
            [on_end(&nearness, 0) - on_end(&nearness, 1), on_end(&along, 0) + on_end(&along, 1)];
        count(&squares.less(OVERLAP * OVERLAP))
            + count(&edges.less(0))
            + count(&Tensor::concat(&balances, 1).abs().greater(1e-3))
    }
}

fn count(flags: &Tensor) -> Tensor {
    flags.cast(DType::F64).sum()
}

//! Interatomic potentials, as `tritonia.ase` drives them, and as `from_mace` makes them.

use std::collections::BTreeMap;
use std::mem;

use pyo3::prelude::*;
use tritonia::nn::Module;
use tritonia::physics::atoms::{self, Cell, Evaluator, Structure};
use tritonia::physics::equivariant::{self, Monomial};
use tritonia::{DType, Tensor};
use tritonia_core::bail;

use crate::array::{Array, values_of};
use crate::error::detached;
use crate::program::Graph;

/// A potential with the neighbour list of the last structure that it saw.
#[pyclass(module = "tritonia._native")]
pub struct Potential(Evaluator);

/// The atoms' energies, the forces, the stress, the atoms' stresses, their uncertainties, and a warning.
type Results = (Array, Array, Option<Array>, Option<Array>, Option<Array>, Option<String>);

#[pymethods]
impl Potential {
    #[new]
    fn new(py: Python<'_>, graph: &Graph, skin: f64) -> PyResult<Self> {
        detached(py, || match atoms::Potential::from_program(&graph.0)? {
            Some(potential) => Evaluator::new(potential, skin).map(Self),
            None => bail!("the model is not an interatomic potential"),
        })
    }

    #[getter]
    fn cutoff(&self) -> f64 {
        self.0.potential().cutoff()
    }

    #[getter]
    fn elements(&self) -> Vec<usize> {
        self.0.potential().elements()
    }

    #[getter]
    fn uncertainty_limit(&self) -> Option<f64> {
        self.0.potential().uncertainty_limit()
    }

    #[getter]
    fn searches(&self) -> usize {
        self.0.searches()
    }

    fn evaluate(
        slf: &Bound<'_, Self>,
        numbers: &Bound<'_, PyAny>,
        positions: &Bound<'_, PyAny>,
        cell: [[f64; 3]; 3],
        periodic: [bool; 3],
        atom_stresses: bool,
    ) -> PyResult<Results> {
        let (py, numbers, positions) = (slf.py(), values_of(numbers)?, values_of(positions)?);
        // It is taken out while the GIL is released, so another thread, or a forked child, finds a
        // fresh one and never waits.
        let fresh = slf.borrow().0.fresh();
        let mut evaluator = mem::replace(&mut slf.borrow_mut().0, fresh);
        let results = detached(py, || {
            let structure = structure(&numbers, &positions)?.with_cell(Cell::new(cell, periodic)?);
            let found = evaluator.evaluate(&structure, atom_stresses)?;
            let stresses = found
                .atom_stresses()
                .map(|all| Tensor::matrix(all.as_flattened()).reshape([all.len(), 3, 3]));
            Ok((
                Array::new(Tensor::vector(found.atom_energies())),
                Array::new(Tensor::matrix(found.forces())),
                found.stress().map(|stress| Array::new(Tensor::matrix(&stress))),
                stresses.map(Array::new),
                found.uncertainties().map(|all| Array::new(Tensor::vector(all))),
                found.warning(|atom| atom),
            ))
        });
        slf.borrow_mut().0 = evaluator;
        results
    }
}

fn structure(numbers: &Tensor, positions: &Tensor) -> tritonia::Result<Structure> {
    let number = |number: i64| match usize::try_from(number) {
        Ok(number) => Ok(number),
        Err(_) => bail!("no element has the atomic number {number}"),
    };
    let numbers: tritonia::Result<Vec<_>> = numbers.to_vec()?.into_iter().map(number).collect();
    Structure::new(numbers?, positions.to_vec::<f64>()?.as_chunks().0)
}

#[pyfunction]
pub fn import_mace(
    py: Python<'_>,
    design: &str,
    offsets: BTreeMap<usize, f64>,
    weights: BTreeMap<String, Bound<'_, PyAny>>,
    is_single: bool,
) -> PyResult<Graph> {
    let weights = weights.into_iter().map(|(path, own)| Ok((path, values_of(&own)?)));
    let weights = weights.collect::<PyResult<_>>()?;
    detached(py, || {
        let mut potential = atoms::Potential::from_mace(design, offsets, weights)?;
        if is_single {
            potential.set_dtype(DType::F32)?;
        }
        potential.to_program().map(Graph)
    })
}

#[pyfunction]
pub fn clebsch_gordan(first: usize, second: usize, result: usize) -> Vec<(f64, [usize; 3])> {
    equivariant::clebsch_gordan(first, second, result)
}

#[pyfunction]
pub fn symmetric_basis(highest: usize, order: usize, result: usize) -> Vec<Vec<Monomial>> {
    equivariant::symmetric_basis(highest, order, result)
}

"""Trains a potential for copper on ASE's EMT, relaxes a vacancy, and runs dynamics."""

import numpy as np
from ase import Atoms, units
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.filters import FrechetCellFilter
from ase.md import VelocityVerlet
from ase.optimize import BFGS

import tritonia as tt
from tritonia.ase import Calculator

rng = np.random.default_rng(0)


def shaken_copper(vacancies: int) -> Atoms:
    atoms = bulk("Cu", a=rng.uniform(3.5, 3.7), cubic=True).repeat((2, 2, 1))
    del atoms[:vacancies]
    atoms.rattle(rng.uniform(0.02, 0.15), rng=rng)
    return atoms


frames = [shaken_copper(vacancies=number % 2) for number in range(40)]
for frame in frames:
    frame.calc = EMT()
    frame.get_forces()

run = tt.train(
    {
        "potential": {"kind": "painn", "cutoff": 4.0, "features": 16, "layers": 1},
        "data": {"frames": frames, "stress": True},
        "train": {"epochs": 60, "batch_size": 4},
        "optimiser": {"learning_rate": 0.01, "schedule": "cosine"},
    }
)

atoms = bulk("Cu", a=3.7, cubic=True).repeat(2)
del atoms[0]
reference = atoms.copy()
atoms.calc, reference.calc = Calculator(run.model), EMT()
for each in (atoms, reference):
    assert BFGS(FrechetCellFilter(each), logfile=None).run(fmax=0.005, steps=100)
ours, theirs = (each.cell.lengths()[0] / 2 for each in (atoms, reference))
print(f"Relaxed lattice constant: {ours:.3f} Å, and {theirs:.3f} Å with EMT")
assert abs(ours - theirs) < 0.01

speeds = np.sqrt(units.kB * 600 / atoms.get_masses())
atoms.set_velocities(speeds[:, None] * rng.normal(size=(len(atoms), 3)))
dynamics = VelocityVerlet(atoms, timestep=units.fs)
energies = [atoms.get_total_energy() / len(atoms) for _ in dynamics.irun(500)]
print(f"Over 0.5 ps the energy varies by {1000 * np.ptp(energies):.3f} meV per atom")
assert np.ptp(energies) < 1e-4

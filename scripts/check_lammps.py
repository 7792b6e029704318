"""Checks `pair_style tritonia` against the calculator for ASE, with the installed package.

Usage: check_lammps.py BIN PLUGIN

BIN holds `lmp` and `mpiexec`. Alloys in triclinic cells, one of them shorter than the cut-off,
must have ASE's energies, forces and stresses on 1, 2 and 4 ranks, with a local and a deep model.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import ase.io
import numpy as np
from ase import Atoms, units
from ase.build import bulk
from ase.calculators.emt import EMT

import tritonia as tt
from tritonia.ase import Calculator

#: From LAMMPS's order of a stress to Voigt's.
VOIGT = [0, 1, 2, 5, 4, 3]
START = """plugin load {plugin}
units metal
{before}
read_data atoms.data
pair_style tritonia
pair_coeff * * {model} {elements}
"""
MEASURE = """compute energies all pe/atom
compute virials all stress/atom NULL virial
compute pressure all pressure NULL virial
fix uncertainty all pair 1 tritonia uncertainty 0
dump all all custom {steps} atoms.dump id x y z fx fy fz c_energies f_uncertainty c_virials[*]
dump_modify all sort id format float %.15g append no
thermo_style custom pe c_pressure[*]
velocity all create 600 1
fix move all nve
run {steps}
print "$(pe) $(c_pressure[1]) $(c_pressure[2]) $(c_pressure[3]) &
 $(c_pressure[4]) $(c_pressure[5]) $(c_pressure[6])" file totals.txt
"""


def alloy(seed: int, repeats: tuple[int, int, int], shake: float = 0.08) -> Atoms:
    """In a triclinic cell that is already turned as LAMMPS wants it."""
    rng = np.random.default_rng(seed)
    atoms: Atoms = bulk("Cu", a=3.75, cubic=True) * repeats
    atoms.numbers[rng.permutation(len(atoms))[: len(atoms) // 2]] = 47
    atoms.set_cell(
        atoms.cell @ (np.eye(3) + np.tril(rng.normal(0, 0.02, (3, 3)))), True
    )
    atoms.positions += rng.normal(0, shake, atoms.positions.shape)
    return atoms


class Lammps:
    def __init__(self, programs: Path, plugin: Path, folder: Path) -> None:
        self.programs, self.plugin, self.folder = programs, plugin, folder

    def run(
        self, atoms: Atoms, model: str, commands: str, ranks: int = 1, **changes: str
    ) -> tuple[bool, str]:
        """Whether it has succeeded, and what it has printed."""
        ase.io.write(
            self.folder / "atoms.data",
            atoms,
            format="lammps-data",
            specorder=["Ag", "Cu"],
            masses=True,
        )
        fields = {
            "before": "",
            "elements": "Ag Cu",
            "plugin": self.plugin,
            "model": model,
        }
        (self.folder / "in").write_text(START.format(**fields | changes) + commands)
        launcher = [
            str(self.programs / "mpiexec"),
            "-launcher",
            "fork",
            "-n",
            str(ranks),
        ]
        done = subprocess.run(
            [*launcher, self.programs / "lmp", "-in", "in", "-log", "none"],
            cwd=self.folder,
            check=False,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        return done.returncode == 0, done.stdout


def train(path: Path, potential: dict[str, object]) -> None:
    frames = [alloy(seed, (2, 1, 1), 0.12) for seed in range(12)]
    for frame in frames:
        frame.calc = EMT()
        frame.get_stress()
    job = {"dtype": "f64", "potential": potential, "train": {"epochs": 3}}
    tt.train(job | {"data": {"frames": frames}}).model.save(path)


def compare(lammps: Lammps, model: str, atoms: Atoms, ranks: int) -> None:
    """After some steps, so that atoms have moved within the skin."""
    has_succeeded, printed = lammps.run(atoms, model, MEASURE.format(steps=6), ranks)
    assert has_succeeded, printed
    lines = (lammps.folder / "atoms.dump").read_text().splitlines()
    table, totals = (
        np.loadtxt(lines[-len(atoms) :]),
        np.loadtxt(lammps.folder / "totals.txt"),
    )
    atoms = atoms.copy()
    atoms.positions = table[:, 1:4]
    calculator = atoms.calc = Calculator(lammps.folder / model)
    # LAMMPS's factor from eV/Å³ to bar is rounded.
    bar = 1 / 1.6021765e6
    assert abs(bar / units.bar - 1) < 1e-6
    for found, wanted in [
        (totals[0], atoms.get_potential_energy()),
        (-totals[1:][VOIGT] * bar, atoms.get_stress()),
        (table[:, 4:7], atoms.get_forces()),
        (table[:, 7], atoms.get_potential_energies()),
        (table[:, 8], calculator.get_uncertainties()),
        (table[:, 9:][:, VOIGT] * bar / atoms.get_volume(), atoms.get_stresses()),
    ]:
        np.testing.assert_allclose(
            found, wanted, rtol=0, atol=1e-9 * np.abs(wanted).max()
        )


def check_messages(lammps: Lammps, model: str) -> None:
    atoms, twice = alloy(0, (2, 2, 2)), alloy(0, (2, 2, 2))
    twice.positions[9] = twice.positions[2]
    for structure, changes, words in [
        (atoms, {"elements": "Ag Au"}, "not trained on Au"),
        (atoms, {"elements": "Ag"}, "each of the 2 atom types"),
        (atoms, {"before": "newton off"}, "needs `newton on`"),
        (atoms, {"before": "units real"}, "use `units metal`"),
        (twice, {}, "atoms 3 and 10 are in the same place"),
    ]:
        has_succeeded, printed = lammps.run(structure, model, "run 0\n", 1, **changes)
        assert not has_succeeded and words in printed, printed
    for shake, count in [(0.02, 0), (0.5, 1)]:
        has_succeeded, printed = lammps.run(
            alloy(0, (2, 2, 2), shake), model, "run 2\nrun 2\n", 2
        )
        assert has_succeeded and printed.count("far outside") == count, printed


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    with tempfile.TemporaryDirectory() as scratch:
        lammps = Lammps(
            Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute(), Path(scratch)
        )
        kinds: dict[str, dict[str, object]] = {
            "ace": {"cutoff": 4.6, "features": 4, "degree": 2},
            "mace": {"kind": "mace", "cutoff": 4.0, "features": 2, "degree": 1},
        }
        for kind, settings in kinds.items():
            train(lammps.folder / kind, settings)
            for repeats in [(3, 2, 2), (1, 1, 1)]:
                for ranks in [1, 2, 4]:
                    compare(lammps, kind, alloy(20, repeats), ranks)
            print(f"{kind}: LAMMPS agrees with ASE on 1, 2 and 4 ranks")
        check_messages(lammps, "ace")

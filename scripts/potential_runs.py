"""Measures the potentials' figures in docs/performance.md, with the installed package.

Usage:
  potential_runs.py silicon MODEL                  elastic constants, melts, and the energy's drift
  potential_runs.py scale MODEL                    time and memory, for 1000 and a million atoms
  potential_runs.py liquid MLEARN                  the uncertainties of a model of cold silicon
  potential_runs.py lammps MODEL LMP PLUGIN LMP MTP  against an MTP, in a LAMMPS that has those
  potential_runs.py mace                           against mace-torch

MODEL is from the default job on mlearn's silicon.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.build import bulk
from ase.md.langevin import Langevin
from ase.md.velocitydistribution import thermalize_momenta
from ase.md.verlet import VelocityVerlet

LATTICE = 5.469


def diamond(cells: int, lattice: float = LATTICE) -> Atoms:
    atoms: Atoms = bulk("Si", a=lattice, cubic=True).repeat(cells)
    return atoms


def peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def fastest(step: Callable[[], object], rounds: int) -> float:
    """Seconds, after a first call."""
    step()
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times)


def moved_forces(atoms: Atoms) -> None:
    atoms.positions[0, 0] += 1e-4
    atoms.get_forces()


def silicon(model: str) -> None:
    from scipy.optimize import brentq  # type: ignore[import-untyped]

    from tritonia.ase import Calculator

    def stress(lattice: float, strain: float) -> Any:
        atoms = diamond(1, lattice)
        atoms.set_cell(atoms.cell @ np.diag([1 + strain, 1, 1]), scale_atoms=True)
        atoms.calc = calculator
        return atoms.get_stress() / units.GPa

    calculator = Calculator(model)
    lattice = brentq(lambda own: stress(own, 0)[0], 5.3, 5.6)
    c11, c12 = (stress(lattice, 0.005) - stress(lattice, -0.005))[:2] / 0.01
    print(f"lattice {lattice:.4f}, C11 {c11:.1f}, C12 {c12:.1f}")
    warnings.simplefilter("ignore", RuntimeWarning)
    for seed in range(5):
        atoms, rng = diamond(2, 0.97 * lattice), np.random.default_rng(seed)
        atoms.calc, closest, doubt = calculator, np.inf, 0.0
        thermalize_momenta(atoms, temperature_K=3000, rng=rng)
        friction = 0.01 / units.fs
        melt = Langevin(atoms, units.fs, temperature_K=3000, friction=friction, rng=rng)
        for _ in melt.irun(20_000):
            gaps = atoms.positions[:, None] - atoms.positions
            gaps -= np.round(gaps / atoms.cell[0, 0]) * atoms.cell[0, 0]
            squares = np.einsum("ijk,ijk->ij", gaps, gaps) + 9 * np.eye(len(atoms))
            closest = min(closest, np.sqrt(squares.min()))
            doubt = max(doubt, calculator.results["uncertainties"].max())
        moved = np.linalg.norm(
            atoms.positions - diamond(2, 0.97 * lattice).positions, axis=1
        )
        limit = calculator.uncertainty_limit or np.nan
        print(
            f"melt {seed}: closest {closest:.3f}, moved {moved.mean():.1f}, doubt {doubt / limit:.2f}"
        )
    free = VelocityVerlet(atoms, units.fs)
    energies = [1e3 * atoms.get_total_energy() / len(atoms) for _ in free.irun(10_000)]
    drift = np.polyfit(np.arange(len(energies)), energies, 1)[0] * 1000
    print(
        f"no thermostat: spread {np.std(energies):.3f} meV, drift {drift:.4f} meV/ps, for each atom"
    )


def scale(model: str) -> None:
    from tritonia.ase import Calculator

    before, crystals = peak_bytes(), [diamond(5), diamond(50)]
    for atoms in crystals:
        atoms.rattle(0.05)
        atoms.calc = Calculator(model)
    for atoms in crystals * 2:
        seconds = fastest(partial(moved_forces, atoms), 1 + 50_000 // len(atoms))
        print(f"{len(atoms)} atoms: {1e6 * seconds / len(atoms):.1f} us each")
    print(f"{(peak_bytes() - before) / len(atoms):.0f} bytes for each atom")


def liquid(folder: str) -> None:
    import ase.io

    import tritonia as tt
    from tritonia.ase import Calculator

    def kelvin(frame: Atoms) -> int:
        found = re.search(r"(\d+) K$", frame.info["description"])
        return int(found[1]) if found else 0

    frames, test = (
        ase.io.read(Path(folder, f"Si_{part}.xyz"), ":") for part in ["train", "test"]
    )
    # Most of the frames with a vacancy that are said to be at 300 K are liquid.
    whole = [frame for frame in frames if frame.info["config_type"] != "Vacancy"]
    solids = [frame for frame in whole if kelvin(frame) < 1000]
    run = tt.train({"potential": {}, "data": {"frames": solids}})
    calculator = Calculator(run.model)
    limit = calculator.uncertainty_limit or np.nan
    for frame in sorted(test, key=kelvin):
        doubt = calculator.get_uncertainties(frame) / limit
        print(f"{frame.info['description']}: {doubt.max():.2f} times the limit")


def lammps(model: str, ours: str, plugin: str, theirs: str, mtp: str) -> None:
    start = (
        "units metal\nlattice diamond 5.43\nregion box block 0 5 0 5 0 5\ncreate_box 1 box\n"
        "create_atoms 1 box\nmass 1 28.085\nvelocity all create 1000 1\nfix move all nve\n"
    )
    styles = {
        ours: f"plugin load {plugin}\npair_style tritonia\npair_coeff * * {model} Si\nrun 300\n",
        theirs: f"pair_style mlip load_from={mtp}\npair_coeff * *\nrun 10\n",
    }
    for program, style in [*styles.items()] * 2:
        printed = subprocess.run(
            [program, "-log", "none"],
            input=start + style,
            check=True,
            capture_output=True,
            text=True,
        ).stdout
        ((seconds, steps),) = re.findall(
            r"Loop time of (\S+) on 1 procs for (\d+)", printed
        )
        print(
            f"{program}: {1e3 * float(seconds) / int(steps):.1f} us for each atom and step"
        )


def mace_frame() -> Atoms:
    atoms = diamond(5)
    atoms.rattle(0.05)
    return atoms


def mace_ours(model: str, task: str) -> Callable[[], object] | float:
    import tritonia as tt
    from tritonia.ase import Calculator

    atoms = mace_frame()
    if task == "inference":
        atoms.calc = Calculator(model)
        return lambda: moved_forces(atoms)
    atoms.info["energy"], atoms.arrays["forces"] = 0.0, np.zeros((len(atoms), 3))
    job = {"potential": {"file": model, "offsets": "kept"}, "data": {"frames": [atoms]}}
    ends: list[float] = []
    job |= {"train": {"epochs": 5}, "optimiser": {"learning_rate": 1e-4}}
    tt.train(job, callback=lambda _: ends.append(time.perf_counter()))
    return float(np.diff(ends).min())


def mace_theirs(model: str, task: str) -> Callable[[], object]:
    import mace_models  # noqa: F401 (it prepares e3nn's import)
    import torch
    from mace import data, tools
    from mace.calculators import MACECalculator

    atoms, module = mace_frame(), torch.load(model, weights_only=False)
    if task == "inference":
        atoms.calc = MACECalculator(models=[module], default_dtype="float32")
        return lambda: moved_forces(atoms)
    one = data.AtomicData.from_config(
        data.config_from_atoms(atoms), tools.AtomicNumberTable([14]), 5.0
    )
    batch = tools.torch_geometric.Batch.from_data_list([one])
    optimiser = torch.optim.Adam(module.parameters(), 1e-4)

    def step() -> None:
        optimiser.zero_grad()
        found = module(batch.to_dict(), training=True)
        (
            (found["energy"] / len(atoms)).square().mean()
            + found["forces"].square().mean()
        ).backward()
        optimiser.step()

    return step


def mace_side(model: str, task: str) -> None:
    """In a process of its own, whose peak memory is then its alone."""
    step = (mace_theirs if model.endswith(".model") else mace_ours)(model, task)
    print(
        json.dumps(
            [step if isinstance(step, float) else fastest(step, 2), peak_bytes() / 1e6]
        )
    )


def mace() -> None:
    from mace_models import build

    import tritonia as tt
    from tritonia.ase import Calculator

    # isort: split
    import torch
    from mace.calculators import MACECalculator

    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ["ours.safetensors", "theirs.model"]]
        torch.set_default_dtype(torch.float64)
        module = build([14], "128x0e+128x1o")
        exact = tt.from_mace(module)
        tt.from_mace(module, dtype="float32").save(files[0])
        torch.save(module.float(), files[1])
        for task in ["inference", "training"]:
            for file in files:
                command = [sys.executable, __file__, "mace_side", str(file), task]
                printed = subprocess.run(
                    command, check=True, capture_output=True, text=True
                ).stdout
                seconds, peak = json.loads(printed.splitlines()[-1])
                print(
                    f"{task}, {file.stem}: {seconds:.2f} s, {peak:.0f} MB", flush=True
                )
    atoms, ours, theirs = (
        mace_frame(),
        Calculator(exact),
        MACECalculator(models=[build([14], "128x0e+128x1o")]),
    )
    for name in ["energy", "forces", "stress"]:
        found, wanted = ours.get_property(name, atoms), theirs.get_property(name, atoms)
        print(
            f"{name} in f64: off by {np.abs(found - wanted).max():.1e} of {np.abs(wanted).max():.1e}"
        )


if __name__ == "__main__":
    runs: list[Callable[..., None]] = [silicon, scale, liquid, lammps, mace, mace_side]
    {run.__name__: run for run in runs}[sys.argv[1]](*sys.argv[2:])

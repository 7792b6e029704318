"""Checks converted MACE models against `mace-torch`, with the installed package.

Usage: check_mace.py

Energies, forces and stress must agree to 1e-9 in f64. The weights are random.
"""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.calculators.singlepoint import SinglePointCalculator
from mace_models import build

import tritonia as tt
from tritonia.ase import Calculator

# isort: split
import torch
from mace.calculators import MACECalculator

DENSITY = "RealAgnosticDensityInteractionBlock"
NUMBERS = [14, 1, 8]
MODELS: dict[str, dict[str, Any]] = {
    "as MP-0": {
        "features": "4x0e+4x1o",
        "first": "RealAgnosticResidualInteractionBlock",
    },
    "as MPA-0, with two heads": {
        "features": "3x0e+3x1o+3x2e",
        "max_ell": 2,
        "first": DENSITY,
        "later": "RealAgnosticDensityResidualInteractionBlock",
        "distance_transform": "Agnesi",
        "pair_repulsion": True,
        "heads": ["first", "second"],
    },
    "three invariant layers": {
        "features": "5x0e",
        "max_ell": 1,
        "correlation": 2,
        "num_interactions": 3,
        "radial_MLP": [6],
        "apply_cutoff": False,
        "use_agnostic_product": True,
        "use_last_readout_only": True,
    },
}


def alloy(seed: int, numbers: list[int]) -> Atoms:
    rng = np.random.default_rng(seed)
    atoms: Atoms = bulk("Si", a=4.6) * (2, 2, 1)
    atoms.numbers = rng.permutation(np.resize(numbers, len(atoms)))
    atoms.positions += rng.normal(0, 0.2, (len(atoms), 3))
    return atoms


def results(atoms: Atoms, calculator: Any) -> dict[str, Any]:
    return {
        name: calculator.get_property(name, atoms)
        for name in ["energy", "forces", "stress"]
    }


def check(name: str, folder: Path) -> None:
    options = MODELS[name]
    model, head = build(NUMBERS, **options), options.get("heads", [None])[-1]
    torch.save(model, folder / "mace.model")
    tt.from_mace(folder / "mace.model", head=head).save(folder / "model.safetensors")
    atoms = alloy(0, NUMBERS)
    theirs = results(atoms, MACECalculator(models=[model], head=head))
    for quantity, ours in results(
        atoms, Calculator(folder / "model.safetensors")
    ).items():
        error = np.abs(ours - theirs[quantity]).max() / np.abs(theirs[quantity]).max()
        print(f"{name}: the {quantity} differ by {error:.1e}")
        assert error < 1e-9


def check_fine_tuning(model: Path) -> None:
    """On an element that the model lacks, and that is like one of its own."""
    frames, source = [alloy(seed, [14]) for seed in range(8)], Calculator(model)
    for frame in frames:
        labels = {name: 1.2 * own for name, own in results(frame, source).items()}
        frame.numbers[::2] = 32
        frame.calc = SinglePointCalculator(frame, **labels)
    job = {"potential": {"file": model}, "data": {"frames": frames}}
    run = tt.train(job | {"train": {"epochs": 8}})
    assert Calculator(run.model).elements == ["H", "O", "Si", "Ge"]
    assert run.history["loss"][-1] < 0.9 * run.history["loss"][0]


def check_refusal() -> None:
    model = build([1], "2x0e", max_ell=1, correlation=1, radial_type="gaussian")
    try:
        tt.from_mace(model)
    except ValueError as error:
        assert "GaussianBasis" in str(error)
    else:
        raise AssertionError("an unusual basis was converted")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    torch.set_default_dtype(torch.float64)
    with tempfile.TemporaryDirectory() as scratch:
        for kind in MODELS:
            check(kind, Path(scratch))
        check_fine_tuning(Path(scratch) / "model.safetensors")
    check_refusal()

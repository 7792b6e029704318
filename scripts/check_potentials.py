"""Checks interatomic potentials against ASE and ONNX Runtime.

Usage: check_potentials.py TRITONIA

ASE writes alloys with the labels of its EMT potential, and reads back our predictions, which must
be near those labels. ONNX Runtime must give the same predictions from ASE's neighbour lists.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import ase.io
import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from ase import Atoms
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.neighborlist import neighbor_list
from command import Tritonia

CUTOFF = 4.0
# Stress is not trained on, so it comes out right only if its sign and unit are ASE's.
JOB = f"""
[potential]
kind = "painn"
cutoff = {CUTOFF}
features = 16
layers = 1
basis_size = 8
[data]
frames = "train.xyz"
energy = {{ weight = 10 }}
[train]
epochs = 30
batch_size = 4
[optimiser]
learning_rate = 0.02
schedule = "cosine"
"""


def alloy(rng: np.random.Generator) -> Atoms:
    atoms: Atoms = bulk("Cu", a=rng.uniform(3.5, 4.0)) * (2, rng.integers(1, 3), 1)
    atoms.numbers[rng.random(len(atoms)) < 0.3] = 47
    atoms.set_cell(atoms.cell @ (np.eye(3) + rng.normal(0, 0.03, (3, 3))), True)
    atoms.positions += rng.normal(0, 0.08, atoms.positions.shape)
    atoms.info["note"] = 'a "quoted" word, and a = sign'
    atoms.calc = EMT()
    atoms.get_stress()
    return atoms


def results(frames: list[Atoms], name: str) -> np.ndarray:
    return np.concatenate([np.ravel(f.calc.get_property(name, f)) for f in frames])


def check_onnx(session: Any, atoms: Atoms) -> None:
    i, j, steps = neighbor_list("ijS", atoms, CUTOFF)
    inputs = {
        "numbers": atoms.numbers,
        "positions": atoms.positions,
        "edges": np.stack([j, i]),
        "shifts": steps @ atoms.cell,
    }
    energy, forces, virial, energies = session.run(None, inputs)
    pairs = [
        (energy, atoms.get_potential_energy()),
        (forces, atoms.get_forces()),
        (energies, atoms.get_potential_energies()),
    ]
    if atoms.pbc.any():
        pairs.append((-virial / atoms.get_volume(), atoms.get_stress(voigt=False)))
    for theirs, ours in pairs:
        np.testing.assert_allclose(theirs, ours, rtol=1e-4, atol=1e-4)


def predict(tritonia: Tritonia, model: Path, frames: list[Atoms]) -> list[Atoms]:
    given, written = tritonia.folder / "given.xyz", tritonia.folder / "written.xyz"
    ase.io.write(given, frames)
    tritonia.run("predict", model, given, "-o", written)
    return list(ase.io.iread(written))


def check(tritonia: Tritonia) -> None:
    folder, rng = tritonia.folder, np.random.default_rng(0)
    ase.io.write(folder / "train.xyz", [alloy(rng) for _ in range(48)])
    (folder / "job.toml").write_text(JOB)
    tritonia.run("train", folder / "job.toml", "--out", folder / "run")
    model = folder / "run" / "model.safetensors"
    known = [alloy(rng) for _ in range(8)]
    predicted = predict(tritonia, model, known)
    for name in ["energy", "forces", "stress"]:
        exact = results(known, name)
        error = np.linalg.norm(results(predicted, name) - exact) / np.linalg.norm(exact)
        print(f"{name}: {error:.1%} from EMT")
        assert error < 0.2, name
    for old, new in zip(known, predicted, strict=True):
        assert new.info["note"] == old.info["note"]
        assert new.info["reference_energy"] == old.get_potential_energy()

    slab, cluster = alloy(rng), alloy(rng)
    slab.pbc, cluster.pbc = [True, False, True], False
    slab.positions[0] += 3 * slab.cell[2]
    others = [slab, cluster, Atoms("Ag")]
    for kind in ["painn", "schnet"]:
        deeper = ["--set", f"potential.kind={kind}", "--set", "potential.layers=2"]
        out = ["--set", "train.epochs=1", "--out", folder / kind]
        tritonia.run("train", folder / "job.toml", *deeper, *map(str, out))
        model = folder / kind / "model.safetensors"
        tritonia.run("convert", model, folder / "potential.onnx")
        session = onnxruntime.InferenceSession(folder / "potential.onnx")
        for atoms in predict(tritonia, model, known[:3] + others):
            check_onnx(session, atoms)
    print("ASE and ONNX Runtime agree with our potentials")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Tritonia(Path(sys.argv[1]), Path(scratch)))

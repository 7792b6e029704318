"""Checks interatomic potentials against ASE and ONNX Runtime.

Usage: check_potentials.py TRITONIA

ASE writes alloys with the labels of its EMT potential, and reads back our predictions, which must
be near those labels. ONNX Runtime must give the same predictions from ASE's neighbour lists.
Labels as MACE's users write them, strings, and grid files must mean to us what they do to ASE.
"""

import json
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
from ase.calculators.vasp import VaspChargeDensity
from ase.io.cube import read_cube
from ase.neighborlist import neighbor_list
from command import Tritonia

CUTOFF = 4.0
NOTES = {
    "note": 'a "quoted" word, and a = sign',
    "smiles": "[Na+].[OH-]",
    "text": '{"a": [1]}',
    "settings": {"code": "EMT", "mesh": [2, 2, 1]},
    "last": "comma,",
}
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
    atoms.info.update(NOTES)
    atoms.calc = EMT()
    atoms.get_stress()
    return atoms


def results(frames: list[Atoms], name: str) -> np.ndarray:
    return np.concatenate([np.ravel(f.calc.get_property(name, f)) for f in frames])


def onnx_inputs(atoms: Atoms) -> dict[str, Any]:
    i, j, steps = neighbor_list("ijS", atoms, CUTOFF)
    return {
        "numbers": atoms.numbers,
        "positions": atoms.positions,
        "edges": np.stack([j, i]),
        "shifts": steps @ atoms.cell,
    }


def check_onnx(session: Any, atoms: Atoms) -> None:
    energy, forces, virial, energies = session.run(None, onnx_inputs(atoms))
    pairs = [
        (energy, atoms.get_potential_energy()),
        (forces, atoms.get_forces()),
        (energies, atoms.get_potential_energies()),
    ]
    if atoms.pbc.any():
        pairs.append((-virial / atoms.get_volume(), atoms.get_stress(voigt=False)))
    for theirs, ours in pairs:
        np.testing.assert_allclose(theirs, ours, rtol=1e-4, atol=1e-4)


def check_onnx_faults(session: Any, atoms: Atoms) -> None:
    """What it cannot refuse, it must not answer."""
    sound, twice = onnx_inputs(atoms), atoms.copy()
    twice.positions[1] = twice.positions[0] + twice.cell[0]
    half = sound["edges"][0] <= sound["edges"][1]
    for changes in [
        *({"numbers": np.r_[own, atoms.numbers[1:]]} for own in [79, 29 - 119, 500]),
        {"edges": sound["edges"][:, half], "shifts": sound["shifts"][half]},
        onnx_inputs(twice),
    ]:
        assert all(np.isnan(own).all() for own in session.run(None, sound | changes))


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
        assert {key: new.info[key] for key in NOTES} == NOTES
        assert new.info["reference_energy"] == old.get_potential_energy()

    slab, cluster = alloy(rng), alloy(rng)
    slab.pbc, cluster.pbc = [True, False, True], False
    slab.positions[0] += 3 * slab.cell[2]
    close = Atoms("CuAg", [[0, 0, 0], [0, 0.9, 1.2]])
    others = [slab, cluster, close, Atoms("Ag")]
    for kind, settings in {
        "painn": "layers=2, features=16, offsets={Cu=3.51,Ag=2.96}",
        "schnet": "layers=2, features=16",
        "ace": "features=4, degree=3",
        "mace": "features=4, degree=2",
    }.items():
        deeper = ["--set", f"potential={{kind='{kind}', cutoff={CUTOFF}, {settings}}}"]
        out = ["--set", "train.epochs=1", "--out", folder / kind]
        tritonia.run("train", folder / "job.toml", *deeper, *map(str, out))
        model = folder / kind / "model.safetensors"
        tritonia.run("convert", model, folder / "potential.onnx")
        session = onnxruntime.InferenceSession(folder / "potential.onnx")
        for atoms in predict(tritonia, model, known[:3] + others):
            check_onnx(session, atoms)
        check_onnx_faults(session, known[0])
    print("ASE and ONNX Runtime agree with our potentials")


def as_for_mace(atoms: Atoms, with_virial: bool) -> Atoms:
    renamed: Atoms = atoms.copy()
    renamed.info["REF_energy"] = atoms.get_potential_energy()
    renamed.arrays["REF_forces"] = atoms.get_forces()
    stress = atoms.get_stress(voigt=False)
    if with_virial:
        renamed.info["REF_virials"] = -stress * atoms.get_volume()
    else:
        renamed.info["REF_stress"] = stress
    return renamed


def check_labels(tritonia: Tritonia) -> None:
    folder, rng = tritonia.folder, np.random.default_rng(1)
    frames = [alloy(rng) for _ in range(12)]
    joined = frames[:4] + [as_for_mace(f, i % 2 == 0) for i, f in enumerate(frames[4:])]
    errors = []
    for name, written in [("uniform", frames), ("joined", joined)]:
        ase.io.write(folder / "train.xyz", written)
        settings = ["--set=data.stress=true", "--set=train.epochs=1"]
        tritonia.run("train", folder / "job.toml", *settings, "--out", folder / name)
        metrics = json.loads((folder / name / "metrics.json").read_text())
        errors.append([metrics[f"{x}_mae"] for x in ["energy", "force", "stress"]])
    np.testing.assert_allclose(errors[1], errors[0], rtol=1e-4)
    print("labels under MACE's names train as those under ASE's")


def check_grids(tritonia: Tritonia) -> None:
    folder, rng = tritonia.folder, np.random.default_rng(2)

    def ours(path: Path) -> Any:
        tritonia.run("convert", path, path.with_suffix(".npy"))
        return np.load(path.with_suffix(".npy"))

    images: Any = VaspChargeDensity(None)
    images.atoms = [bulk("Cu", a=side) for side in [3.5, 3.6, 3.7]]
    images.chg = [rng.uniform(1, 2, (4, 3, 5)) for _ in images.atoms]
    images.write(str(folder / "CHG"), format="chg")
    stored = [
        x.T * a.get_volume() for x, a in zip(images.chg, images.atoms, strict=True)
    ]
    np.testing.assert_allclose(ours(folder / "CHG"), stored, rtol=1e-4)

    backwards = "OUTER LOOP: Z, MIDDLE LOOP: Y, INNER LOOP: X"
    for number, comment in enumerate(["castep2cube", backwards]):
        path = folder / f"{number}.cube"
        ase.io.write(path, bulk("Cu", cubic=True), data=rng.random((3, 3, 3)))
        lines = path.read_text().splitlines()
        path.write_text("\n".join([lines[0], comment, *lines[2:], ""]))
        with path.open() as file:
            np.testing.assert_array_equal(ours(path), read_cube(file)["data"])
    print("ASE reads grids as we do")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in [check, check_labels, check_grids]:
            part(Tritonia(Path(sys.argv[1]), Path(scratch)))

"""The ASE calculator, against finite differences, the command and ASE's own neighbours."""

import copy
import multiprocessing
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import ase.io
import numpy as np
import onnxruntime
import pytest
from ase import Atoms, units
from ase.build import add_adsorbate, bulk, fcc100, fcc111
from ase.calculators.calculator import PropertyNotImplementedError
from ase.calculators.emt import EMT
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from ase.cluster import Octahedron
from ase.constraints import FixAtoms
from ase.filters import FrechetCellFilter
from ase.md import VelocityVerlet
from ase.mep import NEB
from ase.neighborlist import neighbor_list
from ase.optimize import BFGS

import tritonia as tt
from tritonia.ase import Calculator

CUTOFF = 4.0


def command(*arguments):
    words = [sys.executable, "-m", "tritonia", *map(str, arguments)]
    subprocess.run(words, check=True, capture_output=True)


def alloy(atoms, seed=0, shake=0.08):
    atoms.symbols[::3] = "Ag"
    atoms.rattle(shake, seed=seed)
    return atoms


def crystal(seed=0):
    return alloy(bulk("Cu", a=3.75, cubic=True).repeat((2, 1, 1)), seed)


def slab():
    return alloy(fcc111("Cu", (2, 2, 2), a=3.75, vacuum=5.0))


def cluster():
    return alloy(Atoms(Octahedron("Cu", 2, latticeconstant=3.75)))


def wire():
    return alloy(
        Atoms("Cu2", [[0, 0, 0], [1.3, 2.1, 0]], cell=[2.6, 0, 0], pbc=[1, 0, 0])
    )


def tiny():
    return Atoms("Cu", cell=[[0, 1.8, 1.9], [1.7, 0.1, 1.8], [1.8, 1.9, 0]], pbc=True)


def skewed():
    atoms = crystal()
    atoms.set_cell([[1, 0, 0], [1, 1, 0], [-1, 2, 1]] @ atoms.cell.array)
    return atoms


def unwrapped():
    atoms = crystal()
    atoms.positions += (
        np.random.default_rng(0).integers(-4, 5, (8, 3)) @ atoms.cell.array
    )
    return atoms


def lone():
    return Atoms("Cu")


STRUCTURES = [crystal, slab, cluster, wire, tiny, skewed, unwrapped, lone]


@pytest.fixture(scope="module")
def run():
    frames = [make() for make in (slab, cluster, wire)]
    for seed, scale in enumerate(np.linspace(0.93, 1.08, 21)):
        frames.append(crystal(seed))
        frames[-1].set_cell(frames[-1].cell * scale, scale_atoms=True)
    for frame in frames:
        frame.calc = EMT()
        frame.get_forces()
    potential = {"kind": "painn", "cutoff": CUTOFF, "features": 8, "layers": 2}
    job = {
        "dtype": "f64",
        "potential": potential | {"basis_size": 6},
        "data": {"frames": frames},
        "train": {"epochs": 60, "batch_size": 4},
        "optimiser": {"learning_rate": 0.01, "schedule": "cosine"},
    }
    return tt.train(job)


@pytest.fixture(scope="module")
def path(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("potential") / "model.safetensors"
    run.model.save(path)
    return path


@pytest.fixture(scope="module")
def reference(path):
    """Energies and forces by ONNX Runtime, on the neighbours that ASE finds."""
    command("convert", path, path.with_suffix(".onnx"))
    session = onnxruntime.InferenceSession(path.with_suffix(".onnx"))

    def evaluate(atoms):
        i, j, cells = neighbor_list("ijS", atoms, CUTOFF)
        inputs = {"numbers": atoms.numbers, "positions": atoms.positions}
        inputs |= {"edges": np.stack([j, i]), "shifts": cells @ atoms.cell.array}
        return session.run(["atom_energies", "forces"], inputs)

    return evaluate


def attached(atoms, model, **options):
    atoms.calc = Calculator(model, **options)
    return atoms


def assert_close(found, expected, tolerance=1e-10):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("make", STRUCTURES)
def test_forces_and_stress_are_derivatives_of_the_energy(path, make):
    atoms = attached(make(), path)
    assert_close(atoms.get_forces(), calculate_numerical_forces(atoms, 1e-5), 1e-7)
    energy = atoms.get_potential_energy()
    assert atoms.get_potential_energy(force_consistent=True) == energy
    assert_close(atoms.get_potential_energies().sum(), energy)
    if atoms.cell.rank == 3:
        assert_close(atoms.get_stress(), calculate_numerical_stress(atoms, 1e-6), 1e-8)
        assert atoms.get_stresses().shape == (len(atoms), 6)
        assert_close(atoms.get_stresses().sum(axis=0), atoms.get_stress())
    else:
        for ask in (atoms.get_stress, atoms.get_stresses):
            with pytest.raises(PropertyNotImplementedError):
                ask()


def test_atoms_that_are_images_have_the_same_stress(path):
    cell, doubled = (
        attached(crystal(), path),
        attached(crystal().repeat((1, 2, 1)), path),
    )
    assert_close(2 * doubled.get_stresses(), np.tile(cell.get_stresses(), (2, 1)))


def test_it_agrees_with_the_command(path, tmp_path):
    ase.io.write(tmp_path / "in.xyz", [make() for make in STRUCTURES])
    command("predict", path, tmp_path / "in.xyz", "-o", tmp_path / "out.xyz")
    calculator = Calculator(path)
    for frame in ase.io.read(tmp_path / "out.xyz", ":"):
        assert {"energy", "energies", "forces"} <= frame.calc.results.keys()
        for name, expected in frame.calc.results.items():
            assert_close(calculator.get_property(name, frame), expected, 1e-7)


@pytest.mark.parametrize(
    "make", [crystal, slab, cluster, wire, tiny, skewed, unwrapped]
)
@pytest.mark.parametrize("skin", [0.0, 0.4, 2.0])
def test_the_kept_list_has_ases_neighbours(path, reference, make, skin):
    atoms, rng, steps = attached(make(), path, skin=skin), np.random.default_rng(1), 12
    drift = rng.normal(0, 0.03, atoms.positions.shape)
    strain = np.eye(3) + rng.normal(-0.002, 0.004, (3, 3))
    for _ in range(steps):
        atoms.set_cell(atoms.cell.array @ strain)
        atoms.positions = atoms.positions @ strain + drift
        energies, forces = reference(atoms)
        assert_close(atoms.get_potential_energies(), energies)
        assert_close(atoms.get_forces(), forces)
    assert (atoms.calc.searches == steps) == (skin == 0)


def test_it_searches_only_when_it_must(path):
    atoms = attached(crystal(), path, skin=1.0)

    def searches():
        assert_close(atoms.get_forces(), Calculator(path, skin=0).get_forces(atoms))
        return atoms.calc.searches

    assert searches() == 1
    atoms.positions[0, 0] += 0.49
    atoms.symbols[1] = "Ag"
    assert searches() == 1
    atoms.positions[0, 0] += 0.02
    assert searches() == 2
    atoms.set_cell(atoms.cell * 0.98, scale_atoms=True)
    assert searches() == 2
    atoms.set_cell(atoms.cell * 0.8, scale_atoms=True)
    assert searches() == 3
    atoms.set_cell(atoms.cell * 1.25)
    assert searches() == 4
    atoms.pbc[2] = False
    assert searches() == 5
    del atoms[3]
    assert searches() == 6
    atoms.positions[2] += atoms.cell[0]
    assert searches() == 7


def test_no_atoms_have_no_energy(path):
    atoms = attached(Atoms(cell=[4, 4, 4], pbc=True), path)
    assert atoms.get_potential_energy() == 0
    assert atoms.get_forces().shape == (0, 3)
    assert atoms.get_stresses().shape == (0, 6)
    assert_close(atoms.get_stress(), np.zeros(6))


@pytest.mark.parametrize(
    ("array", "index", "value", "message"),
    [
        ("numbers", 2, 79, "not trained on Au: its elements are Cu, Ag"),
        ("numbers", 2, -1, "atomic number -1"),
        ("positions", (4, 1), np.nan, "atom 5: the position .* is not finite"),
        ("positions", slice(2), 0.5, "atoms 1 and 2 are in the same place"),
        ("cell", 1, 0, "periodic vectors"),
        ("cell", 1, np.inf, "not finite"),
    ],
)
def test_a_bad_structure_is_refused_and_leaves_no_results(
    path, array, index, value, message
):
    atoms = attached(crystal(), path)
    calculator, forces = atoms.calc, atoms.get_forces()
    getattr(atoms, array)[index] = value
    for _ in range(2):
        with pytest.raises(ValueError, match=message):
            atoms.get_forces()
    assert_close(calculator.get_forces(crystal()), forces)


def test_bad_arguments_are_refused(path, run, tmp_path):
    with pytest.raises(FileNotFoundError):
        Calculator(tmp_path / "absent.safetensors")
    with pytest.raises(ValueError, match="not an interatomic potential"):
        Calculator(tt.Program.trace(tt.nn.Linear(2, 1), np.ones((2, 2), np.float32)))
    with pytest.raises(TypeError, match=r"run\.model"):
        Calculator(run)
    calculator = Calculator(path)
    for skin in (-1, np.nan, np.inf):
        with pytest.raises(ValueError, match="skin"):
            calculator.set(skin=skin)
    with pytest.raises(TypeError, match="`cutoff`"):
        calculator.set(cutoff=3)
    assert calculator.todict() == {"skin": 0.5}
    assert (calculator.cutoff, calculator.elements) == (CUTOFF, ["Cu", "Ag"])


def test_copies_hold_the_weights(run, tmp_path):
    run.model.save(tmp_path / "model.safetensors")
    atoms = attached(crystal(), tmp_path / "model.safetensors", skin=0.7)
    (tmp_path / "model.safetensors").unlink()
    atoms.get_forces()
    for twin in (pickle.loads(pickle.dumps(atoms)), copy.deepcopy(atoms)):
        twin.rattle(0.05)
        assert twin.calc.parameters["skin"] == 0.7
        assert_close(twin.get_forces(), Calculator(run.model).get_forces(twin))
    assert atoms.calc.searches == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["threads", "fork", "spawn"])
def test_workers_give_the_same_forces(path, method):
    frames = [attached(crystal(seed), path) for seed in range(4)]
    expected = [Calculator(path).get_forces(frame) for frame in frames]
    if method == "threads":
        pool = ThreadPoolExecutor(2)
    else:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context(method))
    with pool:
        assert_close(list(pool.map(Atoms.get_forces, frames)), expected)


@pytest.mark.parametrize("name", ["frames.traj", "frames.xyz", "frames.db"])
def test_results_are_written_with_the_atoms(path, tmp_path, name):
    atoms = attached(crystal(), path)
    forces, stress = atoms.get_forces(), atoms.get_stress()
    ase.io.write(tmp_path / name, atoms)
    back = ase.io.read(tmp_path / name)
    assert_close(back.get_forces(), forces, 1e-7)
    assert_close(back.get_stress(), stress, 1e-7)


def test_a_cell_relaxes_to_emts_volume(path, tmp_path):
    ours = alloy(bulk("Cu", a=3.9, cubic=True).repeat((2, 1, 1)), shake=0)
    theirs, file = ours.copy(), str(tmp_path / "relax.traj")
    ours.calc, theirs.calc = Calculator(path), EMT()
    for atoms in (ours, theirs):
        with BFGS(FrechetCellFilter(atoms), trajectory=file, logfile=None) as relaxing:
            assert relaxing.run(fmax=0.02, steps=200)
    assert ours.get_volume() == pytest.approx(theirs.get_volume(), rel=0.03)


def test_dynamics_conserve_energy(path):
    atoms = attached(crystal(), path)
    atoms.set_velocities(np.random.default_rng(0).normal(0, 0.03, (8, 3)))
    dynamics = VelocityVerlet(atoms, 2 * units.fs)
    total, kinetic = np.transpose(
        [
            (atoms.get_total_energy(), atoms.get_kinetic_energy())
            for _ in dynamics.irun(200)
        ]
    )
    assert np.ptp(total) < 0.01 * np.ptp(kinetic)
    assert 1 < atoms.calc.searches < 40


def test_a_band_finds_the_symmetric_barrier_of_a_hop(path):
    start = fcc100("Cu", (2, 2, 2), a=3.75, vacuum=5.0)
    add_adsorbate(start, "Ag", 1.9, "hollow")
    start.set_constraint(FixAtoms(range(8)))
    assert BFGS(attached(start, path), logfile=None).run(fmax=0.01, steps=100)
    images = [attached(start.copy(), path) for _ in range(5)]
    images[-1].positions[-1, 0] += start.cell[0, 0] / 2
    band = NEB(images, method="improvedtangent")
    band.interpolate()
    assert BFGS(band, logfile=None).run(fmax=0.02, steps=100)
    energies = [image.get_potential_energy() for image in images]
    assert np.argmax(energies) == 2
    assert_close(energies, energies[::-1], 1e-4)


def test_importing_the_package_imports_neither_neighbour():
    code = "import sys, tritonia; assert not {'ase', 'torch'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_first_structure_far_from_the_data_is_warned_of(path):
    calculator = Calculator(path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        usual = calculator.get_uncertainties(crystal(3))
        assert not caught
        for scale in [0.7, 0.72]:
            crushed = crystal(3)
            crushed.set_cell(crushed.cell * scale, scale_atoms=True)
            far = calculator.get_uncertainties(crushed)
            assert usual.max() < calculator.uncertainty_limit < far.max()
    assert [warning.category for warning in caught] == [RuntimeWarning]
    assert "far outside" in str(caught[0].message)

"""Values in memory give the bits that their files give, and mistakes name their key."""

import re

import numpy as np
import pandas as pd
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.io import read, write

import tritonia as tt

RNG = np.random.default_rng(0)
X = RNG.normal(size=(48, 3))
Y = np.sin(X[:, :1]) + X[:, 1:2] * X[:, 2:]
WORDS = np.array(["steel", "oak", "glass"] * 16)
LAYERS = [
    {"kind": "linear", "outputs": 6, "activation": "tanh"},
    {"kind": "linear", "outputs": 1},
]
GROWTH = {"variables": {"x": [0, 1]}, "fields": {"u": "1 + x*N"}, "equation": "u_x = u"}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit_job(**data):
    data = {"inputs": X, "targets": Y} | data
    return {"data": data, "model": {"layers": LAYERS}, "train": {"epochs": 2}}


def saved(name, array):
    np.save(name, array)
    return f"{name}.npy"


def assert_same(job, other):
    run, expected = tt.train(job), tt.train(other)
    assert run.metrics == expected.metrics
    for path, values in expected.model.state().items():
        np.testing.assert_array_equal(run.model.state()[path], values)
    return run


@pytest.mark.parametrize(
    "x",
    [
        X,
        X.astype(">f4"),
        X.astype("f2"),
        np.asfortranarray(X),
        X[::-1],
        abs(9 * X).astype("u1"),
        X > 0,
    ],
    ids=["f64", "big-endian", "f16", "fortran", "reversed", "bytes", "bool"],
)
def test_an_array_is_its_npy_file(x):
    assert_same(fit_job(inputs=x), fit_job(inputs=saved("x", x)))


def test_nothing_is_written_without_a_folder(tmp_path):
    run = tt.train(fit_job(inputs=tt.Array(X)))
    assert (run.folder, list(tmp_path.iterdir())) == (None, [])
    assert run.model(X).shape == (48, 1)


def test_every_source_of_a_fit_takes_an_array():
    arrays = {"x": X, "y": Y, "w": abs(X[:, 0]), "g": np.arange(48) // 4}

    def job(at):
        test = {"inputs": at["x"], "targets": at["y"]}
        inputs = {"file": at["x"], "columns": np.array([3, 1]), "scaling": "standard"}
        return fit_job(
            inputs=inputs, weights=at["w"], groups=at["g"], validation=0.25, test=test
        )

    assert_same(
        job(arrays), job({name: saved(name, it) for name, it in arrays.items()})
    )


@pytest.mark.parametrize(
    "form", [lambda it: it, lambda it: it.to_dict("list"), pd.DataFrame.to_records]
)
def test_a_table_is_its_csv_file(form):
    table = pd.DataFrame(
        {"T [K]": X[:, 0], "p": X[:, 1], "kind": WORDS, "rate": Y[:, 0]}
    )
    table.to_csv("runs.csv", index=False)

    def job(file):
        inputs = [
            {"file": file, "columns": ["p", "T"], "scaling": "standard"},
            {"file": file, "columns": "kind", "categories": ["oak", "glass", "steel"]},
        ]
        groups = {"file": file, "columns": "kind"}
        job = fit_job(
            inputs=inputs,
            targets={"file": file, "columns": "rate"},
            groups=groups,
            validation=0.3,
        )
        return job | {
            "model": {
                "layers": [{"kind": "concat", "from": ["input_0", "input_1"]}, *LAYERS]
            }
        }

    run = assert_same(job(form(table)), job("runs.csv"))
    shuffled = table[["kind", "rate", "p", "T [K]"]]
    np.testing.assert_array_equal(
        tt.predict(run.model, shuffled), tt.predict(run.model, "runs.csv")
    )


def test_a_data_frame_is_read_by_its_names():
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    run = assert_same(
        fit_job(inputs=table, targets=pd.Series(Y[:, 0])), fit_job(targets=Y[:, 0])
    )
    np.testing.assert_array_equal(
        tt.predict(run.model, table[["c", "a", "b"]]), run.model(X)
    )
    assert_same(fit_job(inputs=pd.DataFrame(X)), fit_job())


def test_words_are_groups_and_categories():
    numbers = np.arange(48) % 3
    pd.DataFrame({"kind": WORDS, "n": numbers}).to_csv("kinds.csv", index=False)
    from_file = fit_job(groups={"file": "kinds.csv", "columns": "kind"}, validation=0.3)
    assert_same(fit_job(groups=WORDS, validation=0.3), from_file)
    words = {"file": WORDS, "categories": WORDS[:3]}
    assert_same(fit_job(inputs=words), fit_job(inputs=np.eye(3)[numbers]))


def test_a_dict_of_arrays_is_its_npz_file():
    np.savez("all", x=X, y=Y)

    def job(file):
        test = {"inputs": file, "targets": file}
        return fit_job(
            inputs={"file": file, "array": "x"},
            targets={"file": file, "array": "y"},
            test=test,
        )

    with np.load("all.npz") as archive:
        assert_same(job(archive), job("all.npz"))


def test_graphs_are_lists_of_arrays():
    rng, sizes = np.random.default_rng(1), [3, 5, 4, 6]
    parts = {
        "inputs": [rng.normal(size=(n, 2)) for n in sizes],
        "edges": [np.stack([np.arange(n), (np.arange(n) + 1) % n]) for n in sizes],
        "edge_weights": [rng.uniform(size=n) for n in sizes],
        "targets": [rng.normal(size=(n, 1)) for n in sizes],
    }
    for name, arrays in parts.items():
        for number, array in enumerate(arrays):
            saved(f"{name}_{number}", array)

    def job(data):
        return {
            "data": data | {"test": data},
            "model": {"layers": {"kind": "kipf", "outputs": 1}},
        }

    run = assert_same(job(parts), job({name: f"{name}_*.npy" for name in parts}))
    inputs = [parts[name] for name in ("inputs", "edges", "edge_weights")]
    first = run.model(*(arrays[0] for arrays in inputs))
    np.testing.assert_allclose(tt.predict(run.model, *inputs)[:3], first, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:the run is unconverged")
def test_a_pde_takes_tables_of_arrays():
    x = np.linspace(0, 1, 30)
    points = pd.DataFrame({"x": x, "tag": ["left"] + ["interior"] * 29})
    points.to_csv("points.csv", index=False)
    np.savez("exact", x=x, u=np.exp(x))

    def job(exact, domain, ends):
        pde = GROWTH | {
            "variables": {"x": ends},
            "data": exact,
            "reference": exact,
            "domain": domain,
        }
        return {"pde": pde, "optimiser": {"steps": 20}}

    in_memory = job({"x": x, "u": np.exp(x)}, points, np.array([0, 1]))
    run = assert_same(in_memory, job("exact.npz", "points.csv", [0, 1]))
    assert np.asarray(run.model(np.zeros((1, 1)))) == 1
    np.testing.assert_array_equal(tt.predict(run.model, points), run.model(x[:, None]))


def test_models_stand_for_their_files():
    model = tt.train(fit_job()).model
    model.save("m.safetensors")
    from_file = fit_job() | {"model": {"file": "m.safetensors"}}
    assert_same(fit_job() | {"model": model}, from_file)
    assert_same(fit_job() | {"model": {"file": model}}, from_file)
    for weights in (model, model.state(), "m.safetensors"):
        assert_same(
            fit_job() | {"model": {"layers": LAYERS, "weights": weights}}, from_file
        )


def test_an_inverse_design_takes_arrays():
    model, start = tt.train(fit_job()).model, np.array([0.1, 0.2, 0.3])
    design = {
        "start": start,
        "target": np.float32(0.25),
        "upper": np.ones(3),
        "steps": 200,
    }
    job = {
        "model": model,
        "inverse_design": design,
        "optimiser": {"learning_rate": 0.05},
    }
    run = assert_same(
        job, job | {"inverse_design": design | {"start": saved("start", start)}}
    )
    np.testing.assert_allclose(run.prediction, 0.25, atol=1e-3)
    np.testing.assert_array_equal(run.model(run.design), run.prediction)


def test_scalars_types_and_paths_are_converted(tmp_path):
    job = fit_job(inputs=tmp_path / saved("x", X), weights=None) | {"dtype": np.float64}
    job["train"] = {
        "epochs": np.int32(2),
        "shuffle": np.True_,
        "loss": {"kind": "mse", "output_weights": np.ones(1)},
    }
    assert assert_same(job, fit_job() | {"dtype": "f64"}).model(X).dtype == np.float64


def test_overrides_change_a_job_file(tmp_path):
    (tmp_path / "job.toml").write_text(
        "model.layers = [{ kind = 'linear', outputs = 9 }]"
    )
    overrides = {"data": {"inputs": X}, "data.targets": Y, "model.layers.0.outputs": 1}
    assert tt.train("job.toml", overrides=overrides).metrics["parameters"] == 4
    assert "4" in tt.dry_run(tmp_path / "job.toml", overrides=overrides)


def labelled_frames():
    frames = [bulk("Cu", cubic=True) for _ in range(5)] + [
        Atoms("Cu2", [(0, 0, 0), (0, 0, 2.4)])
    ]
    for seed, atoms in enumerate(frames):
        atoms.rattle(0.05, seed=seed)
        atoms.info |= {"run": f"md {seed % 3}", "config_weight": 1 + seed}
        atoms.calc = EMT()
        atoms.get_forces()
    write("frames.xyz", frames)
    return frames


def potential_job(frames):
    return {
        "potential": {"kind": "schnet", "cutoff": 3.0, "features": 4, "layers": 1},
        # SOAP would magnify the rounding of a file.
        "optimiser": {"kind": "adam"},
        "data": {
            "frames": frames,
            "test": frames,
            "stress": True,
            "validation": 0.3,
            "groups": "run",
        },
    }


def test_atoms_are_their_xyz_file():
    exact = labelled_frames()
    frames = read("frames.xyz", ":")
    run = assert_same(potential_job(frames), potential_job("frames.xyz"))
    assert "5 with stress" in run.notes[0]
    unrounded = tt.train(potential_job(exact))
    assert unrounded.metrics["loss"] == pytest.approx(run.metrics["loss"], rel=1e-4)
    for atoms in frames:
        results, atoms.calc = atoms.calc.results, None
        atoms.arrays["REF_forces"] = results["forces"]
        atoms.info |= {
            f"REF_{name}": results[name]
            for name in ("energy", "stress")
            if name in results
        }
    assert_same(potential_job(frames), potential_job("frames.xyz"))


def test_a_potential_predicts_atoms():
    frames = labelled_frames()
    model = tt.train(potential_job(frames)).model
    atoms, moved = tt.predict(model, frames[0]), [frames[0].copy() for _ in range(2)]
    for sign, each in zip((1, -1), moved):
        each.positions[1, 2] += sign * 1e-2
    above, below = (each.get_potential_energy() for each in tt.predict(model, moved))
    assert atoms.get_forces()[1, 2] == pytest.approx((below - above) / 2e-2, rel=0.02)
    from_file = tt.predict(model, "frames.xyz")
    np.testing.assert_allclose(from_file[0].get_stress(), atoms.get_stress(), atol=1e-6)
    assert isinstance(frames[0].calc, EMT)


def test_results_of_other_atoms_are_refused():
    frames = labelled_frames()
    frames[2].calc = frames[3].calc
    with pytest.raises(ValueError, match="`data.frames.2`.* other positions"):
        tt.train(potential_job(frames))


@pytest.mark.parametrize(
    ("data", "error", "words"),
    [
        ({"inputs": X * 1j}, TypeError, "`data.inputs`: .*complex"),
        ({"inputs": {1, 2}}, TypeError, "`data.inputs`: .*set"),
        ({"inputs": np.ma.masked_less(X, 0)}, ValueError, "`data.inputs`: .*masked"),
        ({"inputs": "none.npy"}, FileNotFoundError, "none.npy"),
        ({"inputs": {"a": X[:, 0], "b": X[1:, 0]}}, ValueError, "`b` has 47 rows"),
        ({"inputs": {"a": X[:, 0], "b": WORDS}}, ValueError, "`b` holds words"),
        ({"inputs": {"x": X}}, ValueError, "`data.inputs` must be one array"),
        ({"targets": Y[1:]}, ValueError, "`data.targets`"),
        ({"split_seed": 2**70}, ValueError, "`data.split_seed`"),
        ({"groups": ["a", "b"], "validation": 0.5}, ValueError, "48"),
        ({"weight": Y}, ValueError, "`data.weight`.*`weights`"),
        ({"weights": print}, TypeError, "`data.weights`"),
    ],
)
def test_a_mistake_names_its_key(data, error, words):
    with pytest.raises(error, match=words):
        tt.train(fit_job(**data))


def test_a_job_is_a_finite_dict_or_a_file():
    job = {}
    job["data"] = job
    with pytest.raises(ValueError, match="hold itself"):
        tt.train(job)
    with pytest.raises(TypeError, match="a dict or the path"):
        tt.train([job])
    with pytest.raises(FileNotFoundError, match="none.toml"):
        tt.train("none.toml")


def test_far_samples_give_a_warning_at_the_caller():
    tt.train(fit_job(), out="run")
    with pytest.warns(RuntimeWarning, match="input 1") as caught:
        tt.predict("run/model.safetensors", X * 1e6)
    assert caught[0].filename == __file__


def test_files_are_read_and_described():
    pd.DataFrame({"a, b": X[:, 0], "d": X[:, 1], "c": X[:, 2]}).to_csv(
        "x.csv", index=False
    )
    np.testing.assert_array_equal(
        tt.read_array("x.csv", columns=["c", "a, b"]), X[:, [2, 0]]
    )
    assert tt.read_array(saved("x", X), columns=2, dtype="float32").dtype == np.float32
    tt.train(fit_job(), out="run")
    found = tt.inspect("run/model.safetensors")
    assert found["parameters"] == 31 and re.search(r"0\.weight", repr(found))

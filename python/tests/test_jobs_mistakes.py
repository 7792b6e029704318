"""What is easily written wrong in a job gives the right answer or an error."""

import numpy as np
import pandas as pd
import pytest
from ase import units
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.md.verlet import VelocityVerlet

import tritonia as tt
from tritonia import nn

X = np.random.default_rng(0).normal(size=(64, 3))
Y = X @ [1.0, 2.0, 0.0]


def linear(inputs, targets):
    return {
        "data": {"inputs": inputs, "targets": targets},
        "model": {"layers": {"kind": "linear", "outputs": 1}},
        "optimiser": {"kind": "lbfgs", "epochs": 20},
    }


@pytest.mark.parametrize("targets", [Y, Y[:, None]])
@pytest.mark.parametrize(
    "loss",
    [
        lambda p, t: (p - t) ** 2,
        lambda p, t: (p.squeeze(-1) - t) ** 2,
        lambda p, t: tt.mean((p[:, 0] - t) ** 2),
        lambda p, t: tt.mean((p[:, 0] - t[:, 0]) ** 2),
    ],
)
def test_a_loss_never_compares_every_pair_by_accident(loss, targets):
    model = nn.Linear(3, 1)
    tt.fit(model, X, targets, loss=loss, optimiser="lbfgs", epochs=20)
    np.testing.assert_allclose(model.weight, [[1, 2, 0]], atol=1e-3)


def test_a_model_reads_a_table_by_its_names():
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    model = tt.train(linear(table, Y.tolist())).model
    np.testing.assert_allclose(model(table[["c", "b", "a"]])[:, 0], Y, atol=1e-3)


def test_bad_test_data_is_refused_before_training():
    steps = []
    with pytest.raises(ValueError, match="data.test"):
        tt.fit(nn.Linear(3, 1), X, Y, test=(X, Y * np.nan), callback=steps.append)
    assert not steps


def test_unclear_sources_are_refused():
    with pytest.raises(ValueError, match="labels are numbers"):
        tt.train(linear({"file": pd.DataFrame(X), "columns": [1, 2]}, Y))
    with pytest.raises(ValueError, match="categories"):
        tt.train(linear(X, np.where(Y > 0, "up", "down")))


def test_a_module_that_lacks_its_scaling_is_warned_of():
    with pytest.warns(RuntimeWarning, match="scaled units"):
        tt.fit(nn.Linear(3, 1), {"file": X, "scaling": "standard"}, Y)


@pytest.mark.parametrize("seed", range(4))
def test_the_stresses_of_a_short_trajectory_are_taken(seed):
    atoms, frames = bulk("Cu", cubic=True), []
    atoms.rattle(0.08, seed=seed)
    atoms.calc = EMT()
    for _ in VelocityVerlet(atoms, 2 * units.fs).irun(10):
        frames.append(atoms.copy())
        frames[-1].calc = EMT()
        frames[-1].get_stress()
    potential = {"kind": "painn", "cutoff": 4.0}
    assert tt.dry_run(
        {"potential": potential, "data": {"frames": frames, "stress": True}}
    )

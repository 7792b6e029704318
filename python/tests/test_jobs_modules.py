"""A user's own modules and losses in the trainer."""

import numpy as np
import pytest
import torch

import tritonia as tt
from tritonia import nn

X = np.random.default_rng(0).normal(size=(40, 3))
Y = X[:, :1] * X[:, 1:2] + 1
LINE = {"layers": {"kind": "linear", "outputs": 1}}


class Line(nn.Module):
    def __init__(self, outputs=1):
        self.weight = tt.asarray(np.linspace(-1, 1, 3 * outputs).reshape(3, outputs))
        self.bias = tt.asarray(np.zeros(outputs))

    def __call__(self, x):
        return x @ self.weight + self.bias


def quartic(prediction, target):
    return (prediction - target) ** 4


@pytest.mark.parametrize("loss", [quartic, lambda *both: tt.mean(quartic(*both))])
@pytest.mark.parametrize("y", [Y, Y[:, 0]])
def test_fit_takes_pytorch_s_steps(loss, y):
    line = Line()
    weight, bias = (
        torch.tensor(np.array(it), requires_grad=True)
        for it in (line.weight, line.bias)
    )
    adam = torch.optim.Adam([weight, bias], 0.05)
    for _ in range(10):
        adam.zero_grad()
        quartic(torch.tensor(X) @ weight + bias, torch.tensor(Y)).mean().backward()
        adam.step()
    tt.fit(
        line, X, y, loss=loss, optimiser=tt.optim.Adam(0.05), epochs=10, batch_size=40
    )
    np.testing.assert_allclose(line.weight, weight.detach(), rtol=1e-9)
    np.testing.assert_allclose(line.bias, bias.detach(), rtol=1e-9)


def test_fit_keeps_buffers_and_frozen_weights():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))
    model.freeze("0")
    before = model.state()
    run = tt.fit(model, X, Y, epochs=2, validation=(X, Y), metrics="mae")
    changed = {
        path
        for path, it in model.state().items()
        if not np.array_equal(it, before[path])
    }
    assert changed == {path for path in before if not path.startswith("0.")}
    model.eval()
    errors = np.asarray(model(tt.asarray(X.astype("f4")))) - Y
    assert run.metrics["validation_mae"] == pytest.approx(abs(errors).mean(), rel=1e-5)


def test_fit_keeps_the_weights_after_ctrl_c():
    def interrupt(_):
        raise KeyboardInterrupt

    line, expected = Line(), Line()
    with pytest.raises(KeyboardInterrupt):
        tt.fit(line, X, Y, epochs=9, callback=interrupt)
    tt.fit(expected, X, Y)
    np.testing.assert_array_equal(line.bias, expected.bias)
    assert np.asarray(line.bias) != 0


def test_a_loss_gets_labels_as_integers():
    def loss(scores, labels):
        assert labels.dtype == np.int64
        return tt.losses.cross_entropy(scores, labels)

    labels = X.argmax(1)
    own, named = (
        tt.fit(Line(3), X, labels, loss=it, test=(X, labels))
        for it in (loss, "cross_entropy")
    )
    assert own.metrics == pytest.approx(named.metrics)


def test_fit_takes_several_inputs_and_outputs():
    class Pair(Line):
        def __call__(self, x, shift):
            return super().__call__(x), x * self.bias + shift

    def squares(prediction, target):
        return (prediction - target) ** 2

    runs = [
        tt.fit(Pair(), (X, Y), (Y, X), loss=it)
        for it in ("mse", squares, ["mse", squares])
    ]
    assert [run.metrics["loss"] for run in runs] == pytest.approx(
        [runs[0].metrics["loss"]] * 3
    )


def test_train_traces_a_module_on_files_and_leaves_it_alone(tmp_path):
    np.save(tmp_path / "x", X)
    line = Line()
    run = tt.train(
        {"model": line, "data": {"inputs": tmp_path / "x.npy", "targets": Y}}
    )
    assert np.asarray(line.bias) == 0
    assert run.metrics == tt.fit(line, X, Y).metrics


def test_layers_take_a_function_as_their_loss():
    def job(loss):
        data = {
            "inputs": X,
            "targets": {"file": Y, "scaling": "standard"},
            "weights": abs(X[:, 0]),
        }
        return {
            "model": LINE,
            "data": data,
            "train": {"loss": {"kind": loss, "weight": 2}},
        }

    own = tt.train(job(lambda prediction, target: abs(prediction - target)))
    assert own.metrics == pytest.approx(tt.train(job("mae")).metrics)


def test_a_design_takes_functions():
    design = {
        "start": [1.0, 2.0],
        "target": 2.0,
        "steps": 50,
        "loss": lambda y, t: (y - t) ** 2,
    }
    job = {
        "model": lambda x: tt.sum(x * x, axis=1),
        "inverse_design": design,
        "optimiser": "lbfgs",
    }
    assert (tt.train(job | {"dtype": "f64"}).design ** 2).sum() == pytest.approx(2)


def test_a_module_takes_graphs_of_any_size():
    class Sum(Line):
        def __call__(self, x, edges):
            return super().__call__(x.at[edges[1]].add(x[edges[0]]))

    sizes = [3, 5, 4]
    rings = [np.stack([np.arange(n - 1), np.arange(1, n)]) for n in sizes]
    data = {
        "inputs": [X[:n] for n in sizes],
        "edges": rings,
        "targets": [Y[:n] for n in sizes],
    }
    run = tt.train({"model": Sum(), "data": data, "optimiser": {"learning_rate": 0}})
    np.testing.assert_allclose(
        run.model(X[:5], rings[1]), Sum()(tt.asarray(X[:5]), tt.asarray(rings[1]))
    )


def test_mistakes_are_named():
    def fails(prediction, target):
        raise LookupError("mine")

    with pytest.raises(LookupError, match="mine"):
        tt.fit(Line(), X, Y, loss=fails)
    with pytest.raises(ValueError, match="`train.loss` must take .* one array"):
        tt.fit(Line(), X, Y, loss=lambda *both: both)
    with pytest.raises(TypeError, match="from_torch"):
        tt.train({"model": torch.nn.Linear(3, 1)})
    with pytest.raises(TypeError, match="is a class"):
        tt.train({"model": Line})


def test_integers_are_indices_or_else_features():
    counts = (X > 0).astype(np.uint8)
    assert tt.fit(nn.Linear(3, 1), counts, Y).model.inputs[0].dtype == np.float32
    assert tt.fit(nn.Embedding(2, 1), counts[:, 0], Y).model.inputs[0].dtype == np.int64


def test_a_module_and_a_loss_take_grids_of_any_size():
    grids = {"file": [X[:5].T, X[:8].T]}
    run = tt.fit(nn.Conv1d(3, 3, 3, padding="same"), grids, grids, loss=quartic)
    assert tt.predict(run.model, X.T.tolist()).shape == (1, 3, 40)

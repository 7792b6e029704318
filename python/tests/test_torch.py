"""Modules from PyTorch, against PyTorch itself."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_cases import CASES, Apply, samples

import tritonia as tt

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# ONNX holds the epsilon of a layer norm in float32.
TOLERANCE = 1e-10


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def flat(outputs):
    if isinstance(outputs, dict):
        return list(outputs.values())
    return list(outputs) if isinstance(outputs, tuple) else [outputs]


def array(value):
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    return (torch.view_as_real(value) if value.is_complex() else value).detach().numpy()


def assert_close(found, expected, tolerance=TOLERANCE):
    np.testing.assert_allclose(
        array(found), array(expected), rtol=0, atol=tolerance, strict=True
    )


def assert_same_outputs(program, module, *inputs, tolerance=TOLERANCE):
    found, expected = program(*map(array, inputs)), module(*inputs)
    for ours, theirs in zip(flat(found), flat(expected), strict=True):
        assert_close(ours, theirs, tolerance)


def tensors(module):
    return dict(module.named_parameters()) | dict(module.named_buffers())


def loss(model, *inputs):
    return sum(((output - 0.3) ** 2).mean() for output in flat(model(*inputs)))


@pytest.fixture(scope="module", params=CASES)
def case(request):
    """A module, its program from a batch of 1, and the shapes of a sample."""
    torch.manual_seed(0)
    module, shapes = request.param()
    return module.double(), tt.from_torch(module, samples(shapes, 1)), shapes


def test_tensors_keep_their_names_values_and_roles(case):
    module, program, _ = case
    trainable = [name for name, it in module.named_parameters() if it.requires_grad]
    assert list(program.parameters()) == trainable
    buffers = [name for name in program.buffers() if not name.startswith("captured.")]
    assert buffers == [name for name, _ in module.named_buffers()]
    for name, tensor in tensors(module).items():
        assert_close(program.state()[name], tensor, 0)


def test_values_agree_at_any_batch(case):
    module, program, shapes = case
    for batch in (1, 4):
        assert_same_outputs(
            program, copy.deepcopy(module).eval(), *samples(shapes, batch)
        )


def test_gradients_agree(case):
    module, program, shapes = case
    module, inputs = copy.deepcopy(module).eval(), samples(shapes, 3)
    loss(module, *inputs).backward()
    gradients = tt.grad(loss)(program, *map(array, inputs)).parameters()
    for name, found in gradients.items():
        parameter = module.get_parameter(name)
        assert_close(found, 0 * parameter if parameter.grad is None else parameter.grad)


def test_training_agrees_and_its_weights_go_back(case, tmp_path):
    original, program, shapes = case
    program.save(tmp_path / "model.safetensors")
    module, program = (
        copy.deepcopy(original).train(),
        tt.load(tmp_path / "model.safetensors"),
    )
    theirs = torch.optim.SGD(module.parameters(), 0.01, momentum=0.9)
    ours = tt.optim.SGD(0.01, momentum=0.9)
    program.train()
    for _ in range(3):
        inputs = samples(shapes, 3)
        theirs.zero_grad()
        (expected := loss(module, *inputs)).backward()
        theirs.step()
        assert_close(ours.step(program, loss, *map(array, inputs)), expected)
    target = copy.deepcopy(original)
    tt.to_torch(pickle.loads(pickle.dumps(program)), target)
    for name, tensor in tensors(module).items():
        assert_close(tensors(target)[name], tensor)


def test_dropout_and_noise_act_only_in_training():
    def forward(m, x):
        noise = torch.randn_like(x) if m.training else 0 * x
        return m.cells(x), m.channels(x), noise

    module = Apply(forward, cells=nn.Dropout(0.25), channels=nn.Dropout1d(0.5)).eval()
    x = np.ones((50, 40, 3), np.float32)
    program = tt.from_torch(module, x[:2])
    assert_same_outputs(program, module, torch.from_numpy(x))
    cells, channels, noise = map(np.asarray, program.train()(x))
    assert_close(np.unique(cells), np.float32([0, 4 / 3]), 1e-6)
    assert set(channels.sum(axis=2).flat) == {0, 6}
    found = [cells.mean(), channels.mean(), noise.mean(), noise.std()]
    assert found == pytest.approx([1, 1, 0, 1], abs=0.07)
    assert not np.array_equal(program(x)[0], cells)


def test_a_job_trains_it_as_pytorch_does(tmp_path):
    layers = (
        nn.Conv1d(2, 3, 3),
        nn.BatchNorm1d(3),
        nn.Tanh(),
        nn.Flatten(),
        nn.Linear(9, 1),
    )
    module = nn.Sequential(*layers).double()
    module[0].bias.requires_grad_(False)
    x, y = samples([(2, 5), (1,)], 8)
    job = {
        "dtype": "f64",
        "model": {"file": tt.from_torch(module, x)},
        "data": {"inputs": array(x), "targets": array(y)},
        "train": {"loss": "mse", "epochs": 5, "batch_size": 8},
        "optimiser": {"kind": "adam", "learning_rate": 0.01},
    }
    model, target = tt.train(job).model, copy.deepcopy(module)
    adam = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(5):
        adam.zero_grad()
        F.mse_loss(module(x), y).backward()
        adam.step()
    tt.to_torch(model, target)
    for name, tensor in tensors(module).items():
        assert_close(tensors(target)[name], tensor)

    model.save(tmp_path / "model.onnx")
    exported = tt.load(tmp_path / "model.onnx")
    assert_same_outputs(exported, module.eval(), x)
    tt.to_torch(exported, target)

    job["data"]["targets"] = {"file": array(y), "scaling": "standard"}
    scaled = tt.train(job).model
    with pytest.raises(ValueError, match="scales its inputs or targets"):
        tt.to_torch(scaled, target)
    tt.to_torch(scaled.state(), target)
    assert_close(target[4].weight, scaled.state()["4.weight"], 0)


def test_the_module_is_left_as_it_was_and_nothing_is_printed(capfd, recwarn):
    def forward(m, x):
        m.calls += 1
        m.seen.append(x)
        m.plain = m.plain + 1
        return m.layers(x)

    layers = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3).eval(), nn.Dropout())
    module, x = (
        Apply(forward, layers=layers, calls=0, seen=[], plain=torch.ones(1)),
        torch.ones(3, 3),
    )
    held, values = tensors(module), copy.deepcopy(module.state_dict())
    random_state = torch.get_rng_state()
    with torch.no_grad():
        program = tt.from_torch(module, x)
    assert program(np.ones((5, 3))).dtype == np.float32
    assert [part.training for part in layers.modules()] == [True, True, False, True]
    assert (module.calls, module.seen, module.plain) == (0, [], 1)
    assert torch.equal(torch.get_rng_state(), random_state)
    for name, tensor in tensors(module).items():
        assert tensor is held[name] and tensor.grad is None
        assert torch.equal(tensor, values[name])
    assert capfd.readouterr() == ("", "")
    # The one warning is of the layer that is in another mode.
    assert recwarn.pop().category is RuntimeWarning and not recwarn.list


def test_a_grid_and_a_sequence_can_be_free():
    def forward(m, grid, series):
        across = torch.linspace(0, 0.7, grid.shape[3], dtype=grid.dtype)
        coarse = F.avg_pool2d(m.norm(m.conv(grid + across)), 2)
        fine = F.interpolate(coarse, size=grid.shape[2:], mode="bilinear")
        aligned = F.interpolate(
            coarse, scale_factor=2, mode="bilinear", align_corners=True
        )
        return (
            fine + grid,
            aligned,
            F.interpolate(coarse, scale_factor=1.5),
            m.lstm(series)[0],
        )

    parts = {"conv": nn.Conv2d(1, 1, 3, padding=1), "norm": nn.BatchNorm2d(1)}
    module = Apply(forward, lstm=nn.LSTM(2, 3), **parts).double().eval()
    free_axes = [{0: "batch", 2: "height", -1: "width"}, {0: "time", 1: "batch"}]
    program = tt.from_torch(
        module, (torch.ones(1, 1, 8, 8), np.ones((8, 1, 2))), free_axes=free_axes
    )
    assert_same_outputs(
        program, module, *samples([(1, 7, 10)], 3), *samples([(3, 2)], 5)
    )


def test_first_axes_are_tied_only_where_the_module_ties_them():
    module = Apply(lambda _, a, b, points, mixing: (a + b) @ mixing @ points.T)
    program = tt.from_torch(module, samples([(3,)] * 4, 3))
    inputs = *samples([(3,), (3,)], 5), *samples([(3,)], 7), *samples([(3,)], 3)
    assert_same_outputs(program, module, *inputs)


def test_weights_of_our_own_layers_go_to_pytorch():
    ours = tt.nn.Sequential(
        tt.nn.Linear(3, 3), tt.nn.BatchNorm1d(3), tt.nn.Tanh(), tt.nn.Linear(3, 2)
    )
    theirs = nn.Sequential(
        nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Tanh(), nn.Linear(3, 2)
    )
    tt.to_torch(ours, theirs)
    assert_same_outputs(ours.eval(), theirs.eval(), torch.randn(4, 3), tolerance=1e-6)


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ([nn.Linear(3, 4)], r"`1.weight` is .*\[2, 3\] here, but .*\[4, 3\]"),
        ([nn.Linear(3, 2, bias=False)], "only the Tritonia model has `1.bias`"),
        ([nn.Linear(3, 2), nn.PReLU()], "only the PyTorch module has `2.weight`"),
    ],
)
def test_a_mismatch_changes_nothing(rest, message):
    ours = tt.nn.Sequential(tt.nn.Linear(3, 3), tt.nn.Linear(3, 2))
    theirs = nn.Sequential(nn.Linear(3, 3), *rest)
    before = theirs[0].weight.clone()
    with pytest.raises(ValueError, match=message):
        tt.to_torch(ours, theirs)
    assert torch.equal(theirs[0].weight, before)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda _, x: x if x.sum() > 0 else -x, "depends on a tensor's values"),
        (lambda _, x: torch.linalg.svdvals(x[:, None]), "svd"),
        (lambda m, x: torch.autograd.grad((x @ m.gain).sum(), m.gain), "tt.grad"),
        (lambda _, x: x.nonzero(), "`NonZero` is not supported"),
        (lambda _, x: x.view(6), "axis 0 of `input_0` cannot be free"),
        (lambda m, x: x if m.training else x[0], "in evaluation but .* in training"),
        (lambda m, x: x * m.aliases[0], "reads `gain` through a plain list"),
    ],
)
def test_what_cannot_be_imported_is_named(function, message):
    gain = nn.Parameter(torch.ones(3))
    with pytest.raises(ValueError, match=message):
        tt.from_torch(Apply(function, gain=gain, aliases=[gain]), torch.ones(2, 3))


def test_bad_arguments_are_refused():
    module, x = nn.Linear(3, 2), torch.ones(2, 3)
    with pytest.raises(TypeError, match=r"torch\.nn\.Module, not function"):
        tt.from_torch(lambda x: x, x)
    with pytest.raises(TypeError, match="tensor or an array, not str"):
        tt.from_torch(module, "x")
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        tt.from_torch(module, x.T)
    with pytest.raises(ValueError, match="has no axis 2"):
        tt.from_torch(module, x, free_axes={2: "width"})
    with pytest.raises(ValueError, match="`weight` has no values yet"):
        tt.from_torch(nn.LazyLinear(2), x)


def test_what_pytorch_does_differently_is_warned_of():
    class Reversal(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())
        backward = staticmethod(lambda _, slope: -slope)

    module = Apply(lambda m, x: Reversal.apply(m.layer(x)), layer=nn.Linear(2, 2))
    with pytest.warns(RuntimeWarning, match="backward code of Reversal"):
        tt.from_torch(module, torch.ones(2, 2))
    with pytest.warns(RuntimeWarning, match="branches on the size of the batch"):
        tt.from_torch(Apply(lambda _, x: x if x.shape[0] < 9 else -x), torch.ones(2))
    with pytest.warns(RuntimeWarning, match="output 0 differs"):
        tt.from_torch(
            Apply(lambda _, x: x + torch.compiler.is_exporting()), torch.ones(2)
        )


def test_the_extra_is_named_where_pytorch_is_absent():
    code = (
        "import sys, tritonia; sys.modules['torch'] = None; tritonia.from_torch(0, 0)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    assert "ModuleNotFoundError" in done.stderr and "tritonia[torch]" in done.stderr

"""Compares models that `torch.onnx.export` wrote with PyTorch itself, in f64.

Usage: check_torch_import.py PATH_TO_TRITONIA [PART_OF_A_NAME]

Each model goes through both exporters with a free batch size, and is run at another one. Its value
and first three derivatives must agree, and a training job must end where PyTorch's does. So must the
gradients of the parameters, at a batch that is large enough to be cut into tiles.
"""

import logging
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from command import Refused, Tritonia
from safetensors.numpy import load_file
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_models import CASES, EPS, SEQUENCE_CASES, Case, Scaled, Shared

DERIVATIVE_TOLERANCE = 1e-7
TRAINING_TOLERANCE = 1e-6
GRADIENT_TOLERANCE = 1e-11
TILED_BATCH = 256
EXAMPLES = 2
SAMPLES = 3
JOB = """\
dtype = "f64"
[data]
inputs = "x.npy"
targets = "y.npy"
[model]
file = "net.onnx"
[train]
loss = "mse"
epochs = 40
batch_size = 8
shuffle = false
[optimiser]
kind = "adam"
learning_rate = 0.01
"""
ONE_STEP = [
    "train.epochs=1",
    f"train.batch_size={TILED_BATCH}",
    'optimiser.kind="sgd"',
    "optimiser.learning_rate=1",
]


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.float64)


def export(
    model: nn.Module, case: Case, path: Path, dynamo: bool, folds: bool = True
) -> None:
    """With other lengths on the free axes than the model is then run at."""
    shape = [n + 2 * (axis in case.free_axes) for axis, n in enumerate(case.shape, 1)]
    example, free = (normal(EXAMPLES, *shape),), (0, *case.free_axes)
    if dynamo:
        shapes = ({axis: torch.export.Dim.DYNAMIC for axis in free},)
        torch.onnx.export(
            model, example, path, dynamic_shapes=shapes, optimize=folds, verbose=False
        )
    else:
        axes = {"x": {axis: f"axis{axis}" for axis in free}}
        torch.onnx.export(
            model,
            example,
            path,
            dynamo=False,
            input_names=["x"],
            dynamic_axes=axes,
            do_constant_folding=folds,
        )


def standardised(x: Tensor, axes: int, eps: float) -> Tensor:
    last = tuple(range(-axes, 0))
    centred = x - x.mean(last, keepdim=True)
    return centred / (centred.square().mean(last, keepdim=True) + eps).sqrt()


def layer_norm(layer: nn.LayerNorm, x: Tensor) -> Tensor:
    scaled = standardised(x, len(layer.normalized_shape), layer.eps) * layer.weight
    return scaled + layer.bias


def instance_norm(layer: nn.InstanceNorm2d, x: Tensor) -> Tensor:
    scaled = standardised(x, 2, layer.eps) * layer.weight[:, None, None]
    return scaled + layer.bias[:, None, None]


@contextmanager
def unfused() -> Iterator[None]:
    """PyTorch's fused attention has no second derivative, and these norms a wrong third."""
    with (
        sdpa_kernel(SDPBackend.MATH),
        patch.object(nn.LayerNorm, "forward", layer_norm),
        patch.object(nn.InstanceNorm2d, "forward", instance_norm),
    ):
        yield


def error(found: np.ndarray, expected: Tensor) -> float:
    """Relative to the largest element."""
    wanted = expected.detach().numpy()
    assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype), (
        found.shape,
        found.dtype,
    )
    return float(np.abs(found - wanted).max() / np.abs(wanted).max())


def derivative_errors(
    make: Callable[[], Case], tritonia: Tritonia, dynamo: bool
) -> list[float]:
    """Of the value, of three orders of derivatives, and of the value from each converted file."""
    case, path = make(), tritonia.folder / "net.onnx"
    model = case.model()
    export(model, case, path, dynamo)
    samples = EXAMPLES if case.fixes_batch and not dynamo else SAMPLES
    x = normal(samples, *case.shape).requires_grad_()
    with unfused():
        y = model(x)
    points = x.detach().numpy()
    errors = [error(tritonia.predict(path, [points])[0], y)]
    derivative, weights = y, []
    for _ in range(3):
        weight = normal(*derivative.shape)
        weights.append(weight.numpy())
        (derivative,) = torch.autograd.grad(
            (weight * derivative).sum(), x, create_graph=True
        )
        errors.append(
            error(tritonia.grad(path, points, weights[0], weights[1:]), derivative)
        )
    for name in ("own.safetensors", "again.onnx"):
        tritonia.run("convert", path, tritonia.folder / name)
        errors.append(error(tritonia.predict(tritonia.folder / name, [points])[0], y))
    return errors


def layered() -> nn.Module:
    stages = [
        nn.Conv1d(2, 4, 3, padding=1, padding_mode="circular"),
        nn.BatchNorm1d(4, eps=EPS),
        nn.Flatten(),
    ]
    stages += [nn.Linear(24, 8), nn.LayerNorm(8), nn.Linear(8, 3)]
    return Case((2, 6), stages).model()


def scaled() -> nn.Module:
    return Scaled().double().eval()


def shared() -> nn.Module:
    return Shared().double().eval()


def train(tritonia: Tritonia, x: Tensor, y: Tensor, settings: list[str]) -> Path:
    """Runs the job, and gives the trained model's file."""
    tritonia.save("x", x.numpy())
    tritonia.save("y", y.numpy())
    job, out = tritonia.folder / "job.toml", tritonia.folder / "run"
    job.write_text(JOB)
    tritonia.run("train", job, "--out", out, *(f"--set={each}" for each in settings))
    return out / "model.safetensors"


def training_errors(
    make: Callable[[], nn.Module], tritonia: Tritonia, dynamo: bool
) -> list[float]:
    """Of the trained model's predictions on new inputs."""
    model, case = make(), Case((2, 6), [])
    x, y = normal(8, *case.shape), normal(8, 3)
    export(model, case, tritonia.folder / "net.onnx", dynamo)
    if isinstance(model, Scaled) and not dynamo:
        # TorchScript does not say that it is a parameter, so it is left fixed.
        model.gain.requires_grad_(False)
    trained = train(tritonia, x, y, [])

    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(40):
        optimiser.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimiser.step()
    new = normal(SAMPLES, *case.shape)
    return [error(tritonia.predict(trained, [new.numpy()])[0], model(new))]


def gradient_errors(
    make: Callable[[], Case], tritonia: Tritonia, dynamo: bool
) -> list[float]:
    """The largest of any parameter, from one step of gradient descent at the rate 1."""
    case = make()
    model = case.model()
    export(model, case, tritonia.folder / "net.onnx", dynamo, folds=False)
    x = normal(TILED_BATCH, *case.shape)
    y = model(x)
    targets = normal(*y.shape)
    after = load_file(train(tritonia, x, targets, ONE_STEP))
    torch.autograd.backward(nn.functional.mse_loss(y, targets))
    errors = []
    for name, parameter in model.named_parameters():
        assert parameter.grad is not None
        errors.append(error(parameter.detach().numpy() - after[name], parameter.grad))
    return [float(np.max(errors))]


def checks() -> Iterator[tuple[str, Callable[[Tritonia, bool], list[float]], float]]:
    for make in CASES:
        yield make.__name__, partial(derivative_errors, make), DERIVATIVE_TOLERANCE
    for build in (layered, scaled, shared):
        errors_of = partial(training_errors, build)
        yield f"training {build.__name__}", errors_of, TRAINING_TOLERANCE
    for make in SEQUENCE_CASES:
        errors_of = partial(gradient_errors, make)
        yield f"gradients {make.__name__}", errors_of, GRADIENT_TOLERANCE


def main() -> int:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    failures = 0
    for name, errors_of, tolerance in checks():
        for dynamo in (False, True):
            label = f"{name} ({'dynamo' if dynamo else 'TorchScript'})"
            if not all(part in label for part in sys.argv[2:]):
                continue
            torch.manual_seed(0)
            with tempfile.TemporaryDirectory() as folder:
                try:
                    errors = errors_of(
                        Tritonia(Path(sys.argv[1]), Path(folder)), dynamo
                    )
                    agrees = all(value <= tolerance for value in errors)
                    outcome = " ".join(f"{value:.0e}" for value in errors)
                except Refused as refusal:
                    agrees, outcome = False, str(refusal)
            print(f"{'ok  ' if agrees else 'FAIL'} {label}: {outcome}", flush=True)
            failures += not agrees
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

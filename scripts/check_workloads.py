"""Checks each benchmark workload against the peer's own definition of it in PyTorch.

The peer is given our weights and inputs, and must find our loss and gradients.
"""

import inspect
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from workloads import NAMES, Benchmark, peer_module

TOLERANCE = {torch.float32: 2e-4, torch.float64: 1e-12}

Pairs = list[tuple[torch.Tensor, torch.Tensor]]


def overwrite(tensor: torch.Tensor, values: torch.Tensor) -> None:
    with torch.no_grad():
        tensor.copy_(values.reshape(tensor.shape))


def like(
    parameters: list[torch.Tensor], name: str, ours: dict[str, torch.Tensor]
) -> list[torch.Tensor]:
    """Our arrays of this name, one for each of the peer's parameters."""
    arrays = (ours[f"{name}.{number}"] for number in itertools.count())

    def take(parameter: torch.Tensor) -> torch.Tensor:
        first = next(arrays)
        if first.shape == parameter.shape[:-1] and parameter.shape[-1] == 2:
            # We keep real and imaginary parts apart.
            return torch.stack([first, next(arrays)], -1)
        return first

    return [take(parameter) for parameter in parameters]


def pairs(step: Callable[[], Any], ours: dict[str, torch.Tensor]) -> Pairs:
    """Our results, each beside the peer's."""
    captured = inspect.getclosurevars(step).nonlocals
    for name, values in ours.items():
        if name.startswith("input."):
            overwrite(captured[name.removeprefix("input.")], values)
    if "operation" in captured:
        value = captured["operation"](captured["x"])
        return [(ours["value"], value), (ours["gradient.0"], step()[0])]

    parameters = list(captured["model"].parameters())
    for parameter, values in zip(parameters, like(parameters, "weight", ours)):
        overwrite(parameter, values)
    value = step()
    found = [(ours["value"], value)]
    if value.requires_grad:
        # A residual of derivatives alone does not depend on the last bias.
        gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
        found += zip(like(parameters, "gradient", ours), gradients)
    return found


def relative_error(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    """Where the peer has only zeros, so must we."""
    difference = (ours.reshape(theirs.shape) - theirs).norm()
    return 0.0 if difference == 0 else float((difference / theirs.norm()).item())


def main() -> None:
    peer = peer_module("peers_torch")
    # A builder then gives its loss, and not a whole step of the optimiser.
    peer.trainer = lambda model, loss, compiled: loss
    benchmark, failed = Benchmark("--workspace"), []
    for name in NAMES:
        with tempfile.TemporaryDirectory() as folder:
            benchmark.dump(name, Path(folder))
            ours = {
                path.stem: torch.from_numpy(np.load(path))
                for path in Path(folder).iterdir()
            }
        errors = [relative_error(*it) for it in pairs(getattr(peer, name)(False), ours)]
        print(f"{name}: relative error {np.max(errors):.1e} in {len(errors)} arrays")
        if not np.max(errors) <= TOLERANCE[ours["value"].dtype]:
            failed.append(name)
    if failed:
        raise SystemExit(f"these differ from PyTorch: {', '.join(failed)}")


if __name__ == "__main__":
    main()

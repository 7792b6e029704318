"""Five of the workloads, written in Python as a user would. Each gives a model and a step's loss."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

import tritonia as tt
from tritonia import losses, nn

Workload = tuple[nn.Module, Callable[..., tt.Array]]


def dense(
    widths: list[int], activation: Callable[[tt.Array], tt.Array]
) -> nn.Sequential:
    layers = [it for pair in pairwise(widths) for it in (nn.Linear(*pair), activation)]
    return nn.Sequential(*layers[:-1])


def supervised(model: nn.Module, x: tt.Array, y: tt.Array) -> tt.Array:
    return losses.mse(model(x), y)


def pinn() -> Workload:
    def loss(model: nn.Module, points: tt.Array) -> tt.Array:
        u = tt.derivatives(model, points)
        residual = (
            u.partial(1) + u.value * u.partial(0) - 0.01 / np.pi * u.partial(0, 0)
        )
        return (residual**2).mean()

    return dense([2, 50, 50, 50, 50, 1], tt.tanh), loss


def cnn3d() -> Workload:
    layers: list[nn.Module] = []
    for channels in ((1, 8), (8, 16)):
        conv = nn.Conv3d(*channels, 3, padding="same", padding_mode="circular")
        layers += [conv, nn.ReLU(), nn.AvgPool3d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(16 * 8**3, 1)), supervised


def fno() -> Workload:
    layers: list[nn.Module] = []
    for _ in range(4):
        layers += [nn.FourierLayer(32, 32, (8, 8), channels_last=True), nn.GELU("tanh")]
    return nn.Sequential(nn.Linear(3, 32), *layers, nn.Linear(32, 1)), supervised


class Potential(nn.Module):
    def __init__(self) -> None:
        self.embed = nn.Embedding(8, 64)
        self.filters = [dense([16, 64, 64], nn.SiLU()) for _ in range(3)]
        self.updates = [dense([64, 64, 64], nn.SiLU()) for _ in range(3)]
        self.head = nn.Linear(64, 1)

    def forward(
        self, positions: tt.Array, species: tt.Array, source: tt.Array, target: tt.Array
    ) -> Any:
        offsets = positions[source] - positions[target]
        distance = tt.sqrt((offsets**2).sum(axis=1, keepdims=True))
        basis = tt.exp(-4 * (distance - tt.linspace(0, 5, 16, dtype=tt.float32)) ** 2)
        h = self.embed(species)
        for weigh, update in zip(self.filters, self.updates, strict=True):
            h = h + update(nn.segment_sum(h[source] * weigh(basis), target, h.shape[0]))
        return self.head(h).reshape(-1, 32).sum(axis=1)


def forces() -> Workload:
    def loss(
        model: nn.Module,
        positions: tt.Array,
        true_energy: tt.Array,
        true_forces: tt.Array,
        **graph: tt.Array,
    ) -> tt.Array:
        def total(positions: tt.Array) -> tuple[tt.Array, tt.Array]:
            energies = model(positions, **graph)
            return energies.sum(), energies

        slopes, energies = tt.grad(total, has_aux=True)(positions)
        return losses.mse(energies, true_energy) + losses.mse(-slopes, true_forces)

    return Potential(), loss


def latency() -> nn.Module:
    return dense([16, 64, 64, 4], nn.Tanh())

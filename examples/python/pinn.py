"""A physics-informed network with a loss of one's own.

It solves the heat equation u_t = k u_xx on [0, 1] with u(x, 0) = sin(pi x) and cold ends, and learns
the conductivity k from ten measurements.
"""

import numpy as np

import tritonia as tt
from tritonia import nn

TRUE_CONDUCTIVITY = 0.3


def exact(points: np.ndarray) -> np.ndarray:
    x, t = points[:, :1], points[:, 1:]
    return np.sin(np.pi * x) * np.exp(-TRUE_CONDUCTIVITY * np.pi**2 * t)


class Heat(nn.Module):
    def __init__(self) -> None:
        layers = nn.Linear(2, 16), tt.tanh, nn.Linear(16, 16), tt.tanh, nn.Linear(16, 1)
        self.net = nn.Sequential(*layers)
        self.conductivity = tt.asarray(1.0)

    def forward(self, points: tt.Array) -> tt.Array:
        # This form meets the initial and the boundary conditions for any weights.
        x, t = points[:, :1], points[:, 1:]
        return tt.sin(np.pi * x) + t * x * (1 - x) * self.net(points)


def loss(
    model: Heat, points: tt.Array, sensors: tt.Array, readings: tt.Array
) -> tt.Array:
    u = tt.derivatives(model, points)
    residual = u.partial(1) - model.conductivity * u.partial(0, 0)
    return tt.mean(residual**2) + 10 * tt.losses.mse(model(sensors), readings)


rng = np.random.default_rng(0)
points, sensors, elsewhere = (rng.uniform(size=(n, 2)) for n in (500, 10, 1000))
model = Heat().set_dtype(np.float64)
for optimiser, steps in [(tt.optim.Adam(0.01), 300), (tt.optim.Broyden(), 700)]:
    for _ in range(steps):
        value = optimiser.step(model, loss, points, sensors, exact(sensors))
    print(f"{type(optimiser).__name__}: loss {value:.1e}")

error = float(
    tt.linalg.norm(model(elsewhere) - exact(elsewhere))
    / np.linalg.norm(exact(elsewhere))
)
print(f"conductivity {float(model.conductivity):.6f}, relative error {error:.1e}")
assert error < 1e-4 and abs(model.conductivity - TRUE_CONDUCTIVITY) < 1e-4

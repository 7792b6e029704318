"""Trains a PyTorch model further in Tritonia, and copies the weights back."""

import numpy as np
import torch
from torch import nn

import tritonia as tt


class Surrogate(nn.Module):
    """Fourier features, which are a buffer and so stay fixed, and then dense layers."""

    def __init__(self) -> None:
        super().__init__()
        self.waves = nn.Buffer(2 * torch.randn(2, 16))
        self.layers = nn.Sequential(nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        phases = x @ self.waves
        return self.layers(torch.cat([phases.sin(), phases.cos()], dim=1))


def field(x: torch.Tensor) -> torch.Tensor:
    return torch.sin(3 * x[:, :1]) * torch.cos(2 * x[:, 1:])


torch.manual_seed(0)
points, unseen = 2 * torch.rand(2, 1000, 2) - 1
module = Surrogate()

optimiser = torch.optim.Adam(module.parameters(), lr=0.01)
for _ in range(20):
    optimiser.zero_grad()
    nn.functional.mse_loss(module(points), field(points)).backward()
    optimiser.step()
before = nn.functional.mse_loss(module(unseen), field(unseen)).item()

run = tt.train(
    {
        "model": {"file": tt.from_torch(module, points[:1])},
        "data": {"inputs": points.numpy(), "targets": field(points).numpy()},
        "train": {"loss": "mse", "epochs": 200, "batch_size": 50},
        "optimiser": {"learning_rate": 0.01, "schedule": "cosine"},
    }
)

tt.to_torch(run.model, module)
with torch.no_grad():
    predicted = module(unseen)
after = nn.functional.mse_loss(predicted, field(unseen)).item()
print(f"PyTorch's error on unseen points: {before:.1e} before, {after:.1e} after")
assert after < before / 100
assert np.allclose(run.model(unseen.numpy()), predicted.numpy(), atol=1e-5)

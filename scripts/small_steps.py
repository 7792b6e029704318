"""Times a step of `tritonia train` on a small network, beside PyTorch's fastest way.

Fixed costs are most of such a step, so ours is timed through the whole command: with
shuffling, gathering the batch, a metric, the history and the checks for a stop.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from command import Tritonia
from torch import nn

INPUTS, WIDTH, OUTPUTS = 6, 24, 2
BATCH, BATCHES = 32, 200
TORCH_STEPS = 3000
LAYERS = f"""model.layers = [
    {{ kind = "linear", outputs = {WIDTH}, activation = "tanh" }},
    {{ kind = "linear", outputs = {WIDTH}, activation = "tanh" }},
    {{ kind = "linear", outputs = {OUTPUTS} }},
]"""
MODELS = {"layers": LAYERS, "ONNX": 'model.file = "net.onnx"'}


def network() -> nn.Module:
    hidden = nn.Linear(INPUTS, WIDTH), nn.Tanh(), nn.Linear(WIDTH, WIDTH), nn.Tanh()
    return nn.Sequential(*hidden, nn.Linear(WIDTH, OUTPUTS))


def torch_step(x: torch.Tensor, y: torch.Tensor, compiled: bool) -> float:
    """The median seconds of a step, on one batch that is already gathered."""
    model = network()
    optimiser = torch.optim.Adam(model.parameters(), fused=True)
    forward: Callable[[torch.Tensor], torch.Tensor] = (
        torch.compile(model) if compiled else model
    )
    times = []
    for _ in range(TORCH_STEPS):
        start = time.perf_counter()
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.mse_loss(forward(x), y))
        optimiser.step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def our_step(tritonia: Tritonia, model: str, epochs: int) -> float:
    """The seconds of a step. Starting and compiling cancel between two runs."""
    job = tritonia.folder / "job.toml"
    job.write_text(
        f'data = {{ inputs = "x.npy", targets = "y.npy" }}\n{model}\n'
        f'train = {{ batch_size = {BATCH}, metrics = ["mae"] }}\n'
    )

    def seconds(length: int) -> float:
        options = f"--set=train.epochs={length}", f"--out={tritonia.folder / 'run'}"
        start = time.perf_counter()
        tritonia.run("train", job, *options, "--overwrite")
        return time.perf_counter() - start

    short, long = (min(seconds(n) for _ in range(2)) for n in (1, 1 + epochs))
    return (long - short) / (epochs * BATCHES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of the command")
    parser.add_argument("--epochs", type=int, default=500, help="of the long run")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    x = torch.randn(BATCH * BATCHES, INPUTS)
    y = torch.sin(x[:, :OUTPUTS] + x[:, -OUTPUTS:])
    theirs = min(torch_step(x[:BATCH], y[:BATCH], way) for way in (False, True))
    with tempfile.TemporaryDirectory() as folder:
        tritonia = Tritonia(arguments.binary, Path(folder))
        tritonia.save("x", x.numpy())
        tritonia.save("y", y.numpy())
        torch.onnx.export(
            network().eval(),
            (x[:BATCH],),
            tritonia.folder / "net.onnx",
            dynamic_shapes=({0: "batch"},),
            external_data=False,
            verbose=False,
        )
        for name, model in MODELS.items():
            ours = our_step(tritonia, model, arguments.epochs)
            times = f"ours {1e6 * ours:.1f} µs, PyTorch {1e6 * theirs:.0f} µs"
            print(f"{name}: {times}, lead {theirs / ours:.1f}")


if __name__ == "__main__":
    main()

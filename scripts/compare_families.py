"""Compares the families' models with ONNX Runtime in inference, and with PyTorch in memory.

It prints a Markdown table. The leads in training come from the peers' own `families.py`.
"""

import argparse
import contextlib
import importlib
import io
import multiprocessing
import operator
import random
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

# Before ONNX Runtime, which would load an older C++ runtime.
import torch  # isort: skip
import onnxruntime  # type: ignore[import-untyped]
from workloads import Benchmark, header, peer_module, row

FAMILIES = [
    *("unet", "resnet", "separable", "attention"),
    *("recurrent", "dense", "normed", "signal"),
]
THREADS = 2
TURNS, TURN_SECONDS = 4, 0.12
# ONNX Runtime's workers spin for a while after a call, which would slow us.
REST_SECONDS = 0.08

Shape = tuple[int, ...]


def drawn(name: str, seed: int) -> tuple[torch.nn.Module, Shape]:
    make = getattr(peer_module("families"), name)
    model, shape = make(random.Random(f"{name} {seed}").choice)
    return model, shape


def export(name: str, seed: int, file: Path) -> Shape:
    """Has `families.lead` export the model, and takes the file where it would time us."""

    def keep(_: str, folder: Path, *__: Any) -> float:
        shutil.copy(folder / "net.onnx", file)
        return 1.0

    families, (model, shape) = peer_module("families"), drawn(name, seed)
    with (
        patch.multiple(families, our_seconds=keep, torch_seconds=lambda *_: 1.0),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        families.lead("", name, model, shape)
    return shape


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(it.split()[1]) for it in lines if it.startswith(field)) / 1024


def torch_megabytes(name: str, seed: int) -> float:
    """What eager training adds to the peak of a fresh process."""
    families = peer_module("families")
    # An optimiser imports this on first use, which is no cost of the model.
    importlib.import_module("torch._dynamo")
    torch.set_num_threads(THREADS)
    before = megabytes("VmRSS")
    model, shape = drawn(name, seed)
    x = torch.randn(shape)
    with torch.no_grad():
        y = torch.randn_like(model(x))
    families.torch_seconds(model, x, y)
    return megabytes("VmHWM") - before


def compare(
    benchmark: Benchmark, file: Path, shape: Shape, their_megabytes: float
) -> float:
    """Prints a model's row, and gives our lead in inference. We take turns with the peer."""
    lengths = ",".join(map(str, shape))
    measure = partial(
        benchmark.measure,
        str(file),
        lengths,
        variables={"TRITONIA_THREADS": str(THREADS)},
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(file, options)
    feed = {session.get_inputs()[0].name: torch.randn(shape).numpy()}
    median_ms, ours, theirs = peer_module("peers").median_ms, [], []
    for _ in range(TURNS):
        ours.append(measure("--infer", f"--seconds={TURN_SECONDS}")["ms"])
        theirs.append(median_ms(partial(session.run, None, feed), TURN_SECONDS))
        time.sleep(REST_SECONDS)
    lead: float = statistics.median(map(operator.truediv, theirs, ours))
    training = measure("--seconds=0")
    row(
        *(file.stem, " x ".join(map(str, shape))),
        *(statistics.median(ours), statistics.median(theirs), lead),
        *(training["first_ms"], training["peak_mb"], their_megabytes),
    )
    return lead


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=FAMILIES)
    parser.add_argument("--seed", type=int, action="append", help="default: 0")
    arguments = parser.parse_intermixed_args()
    benchmark = Benchmark("--release", name="model")
    models = [
        (name, seed) for seed in arguments.seed or [0] for name in arguments.names
    ]
    fresh = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{name} {seed}.onnx" for name, seed in models]
        # Nothing is timed yet, so these may run side by side.
        with ProcessPoolExecutor(2, fresh, max_tasks_per_child=1) as processes:
            peaks = [processes.submit(torch_megabytes, *model) for model in models]
            shapes = [export(*model, file) for model, file in zip(models, files)]
        header(
            *("Family and seed", "Input", "Inference, ms", "ONNX Runtime", "Speed-up"),
            *("First training step, ms", "Peak of training, MB", "PyTorch"),
        )
        leads = [
            compare(benchmark, file, shape, peak.result())
            for file, shape, peak in zip(files, shapes, peaks)
        ]
    mean = statistics.geometric_mean(leads)
    print(
        f"\nSpeed-up in inference: geometric mean {mean:.2f}, lowest {min(leads):.2f}"
    )


if __name__ == "__main__":
    main()

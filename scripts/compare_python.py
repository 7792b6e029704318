"""Times the Python package: steps against the same from Rust, a small call against the peers', and
its import against PyTorch's. It needs the package installed, and `TRITONIA_SHARED` for the peers.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import python_workloads
from workloads import Benchmark, header, peer_module, row

import tritonia as tt

STEPS = ["pinn", "forces", "cnn3d", "fno"]


def median_ms(step: Callable[[], object], seconds: float) -> float:
    for _ in range(20):
        step()
    times, end = list[float](), time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def python_step(benchmark: Benchmark, name: str) -> Callable[[], object]:
    """With the weights and the data of Rust's, whose loss it must give."""
    model, loss = getattr(python_workloads, name)()
    with tempfile.TemporaryDirectory() as folder:
        benchmark.dump(name, Path(folder))
        arrays = {path.stem: np.load(path) for path in Path(folder).iterdir()}
    model.update(
        {path: arrays[f"weight.{n}"] for n, path in enumerate(model.parameters())}
    )
    inputs = {
        key[6:]: tt.asarray(it)
        for key, it in arrays.items()
        if key.startswith("input.")
    }
    step = partial(tt.optim.Adam(1e-3).step, model, loss, **inputs)
    np.testing.assert_allclose(step(), arrays["value"], rtol=1e-5)
    return step


def compare_steps(rounds: int, seconds: float) -> None:
    benchmark = Benchmark("--release")
    header("Step", "Rust, ms", "Python, ms", "Ratio, median of rounds")
    for name in STEPS:
        step = python_step(benchmark, name)
        pairs = [
            (
                benchmark.measure(name, f"--seconds={seconds}")["ms"],
                median_ms(step, seconds),
            )
            for _ in range(rounds)
        ]
        ratio = statistics.median(python / rust for rust, python in pairs)
        row(
            name,
            *(statistics.median(times) for times in zip(*pairs, strict=True)),
            ratio,
        )


def compare_calls(rounds: int, seconds: float) -> None:
    peers, model = peer_module("peers"), python_workloads.latency()
    x = np.random.default_rng(0).normal(size=(1, 16)).astype(np.float32)
    own, compiled, closure = tt.asarray(x), tt.jit(model), tt.jit(lambda x: model(x))
    ours = {
        "jit(model)": lambda: compiled(own),
        "jit of a closure": lambda: closure(own),
        "jit(model) of a NumPy array": lambda: compiled(x),
    }
    times: dict[str, list[float]] = {name: [] for name in [*peers.PEERS, *ours]}
    for _ in range(rounds):
        for name, found in times.items():
            is_ours = name in ours
            ms = (
                median_ms(ours[name], seconds)
                if is_ours
                else peers.in_own_process(name, "latency")
            )
            found.append(ms or np.inf)
    fastest = min((times[peer] for peer in peers.PEERS), key=statistics.median)
    header("Call", "Microseconds", "Lead over the fastest peer, median of rounds")
    for name, found in times.items():
        lead = statistics.median(np.divide(fastest, found)) if name in ours else None
        row(name, 1e3 * statistics.median(found), lead)


def compare_imports(rounds: int, _: float) -> None:
    def seconds(name: str) -> float:
        code = f"import time; t = time.perf_counter(); import {name}; print(time.perf_counter() - t)"
        return float(subprocess.check_output([sys.executable, "-c", code]))

    names = ["tritonia", "numpy", "torch"]
    times = zip(
        *([seconds(name) for name in names] for _ in range(rounds)), strict=True
    )
    header("Import", "Seconds")
    for name, found in zip(names, times, strict=True):
        row(name, statistics.median(found))


def main() -> None:
    parts = {"steps": compare_steps, "calls": compare_calls, "imports": compare_imports}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.0)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()

"""Times the workloads beside PyTorch, JAX and ONNX Runtime, and prints Markdown tables."""

import argparse
import math
import operator
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from workloads import NAMES, Benchmark, header, row, shared_folder

PEERS = {
    "torch": "PyTorch",
    "torch-compile": "torch.compile",
    "jax": "JAX",
    "onnxruntime": "ONNX Runtime",
}
VARIANTS = [
    *("pinn_width37", "pinn_width128", "pinn_sine", "pinn_gelu"),
    *("pinn_batch1000", "pinn_batch20000", "pinn_laplacian3d", "cnn3d_kernel533"),
]
AVX2_ONLY = {
    "TRITONIA_SIMD": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
# As the peers' own script sets it: it spares them page faults.
KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
}
SERVE = """
import sys, peers
step, seconds = peers.build(*sys.argv[1:3]), float(sys.argv[3])
print(peers.median_ms(step, seconds), flush=True)
for _ in sys.stdin:
    print(peers.median_ms(step, seconds), flush=True)
"""
TURNS, TURN_SECONDS = 9, 0.3
BRIEF = f"--seconds={TURN_SECONDS}"
ROUNDS = 5
# OpenMP's workers spin for 0.2 s after a step, which would slow whoever runs next.
REST_SECONDS = 0.25
# A peer that is this much slower than the best, in its first turn, gets no more.
CONTENDS = 2
ONE_THREAD = {"TRITONIA_THREADS": "1"}

Figures = Mapping[str, float]


class Peer:
    """A peer's step, kept warm in a process of its own."""

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(
            command,
            cwd=shared_folder() / "bench",
            env=os.environ | KEEP_MEMORY,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.first_ms = self.answer()

    def answer(self) -> float:
        """Infinite where the peer cannot run the workload."""
        assert self.process.stdout
        ms = float(self.process.stdout.readline() or math.inf)
        time.sleep(REST_SECONDS)
        return ms

    def measure(self) -> float:
        print(file=self.process.stdin, flush=True)
        return self.answer()


def leads(benchmark: Benchmark, names: Iterable[str]) -> None:
    """We take turns with the peers, since a shared machine's speed drifts within seconds."""
    header("Workload", "Tritonia, ms", *PEERS.values(), "Speed-up", "Its quartiles")
    for name in names:
        able = [peer for peer in PEERS if peer != "onnxruntime" or name == "latency"]
        serve = [sys.executable, "-B", "-c", SERVE]
        started = {peer: Peer([*serve, peer, name, str(TURN_SECONDS)]) for peer in able}
        times = {peer: [it.first_ms] for peer, it in started.items()}
        best = min(it.first_ms for it in started.values())
        rivals = {
            peer: it for peer, it in started.items() if it.first_ms < CONTENDS * best
        }
        times |= {peer: [] for peer in rivals}
        ours = []
        for _ in range(TURNS):
            ours.append(benchmark.measure(name, BRIEF)["ms"])
            for peer, rival in rivals.items():
                times[peer].append(rival.measure())
        for it in started.values():
            it.process.communicate()
        medians = {
            peer: statistics.median(ms)
            for peer, ms in times.items()
            if ms != [math.inf]
        }
        fastest = times[min(rivals, key=medians.__getitem__)]
        low, lead, high = statistics.quantiles(map(operator.truediv, fastest, ours))
        cells = (statistics.median(ours), *map(medians.get, PEERS), lead)
        row(name, *cells, f"{low:.2f} to {high:.2f}")


def in_turns(*runs: Callable[[], Figures]) -> list[list[Figures]]:
    """The figures of each run, in each of several rounds."""
    return [[run() for run in runs] for _ in range(ROUNDS)]


def while_busy(run: Callable[[], Figures]) -> Figures:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            return run()
        finally:
            other.kill()


def scaling(benchmark: Benchmark, names: Iterable[str]) -> None:
    header(
        *("Workload", "First step, ms", "Peak, MB"),
        *(
            "Tenfold: time",
            "Tenfold: memory",
            "On one thread",
            "Beside a busy process",
        ),
    )
    for name in names:
        plain = partial(benchmark.measure, name, BRIEF)
        rounds = in_turns(
            plain,
            partial(plain, variables=ONE_THREAD),
            partial(plain, "--scale=10"),
            partial(while_busy, plain),
        )
        figures = (
            (
                *(usual["first_ms"], usual["peak_mb"]),
                *(large[key] / usual[key] for key in ("ms", "peak_mb")),
                *(other["ms"] / usual["ms"] for other in (alone, busy)),
            )
            for usual, alone, large, busy in rounds
        )
        row(name, *map(statistics.median, zip(*figures)))


def variants(benchmark: Benchmark, names: Iterable[str]) -> None:
    def rate(figures: Figures) -> float:
        return 1e3 * figures["gflop"] / figures["ms"]

    header("Variant", "GFLOP/s", "Share of its workload's rate")
    for name in VARIANTS:
        if (workload := name.split("_")[0]) in names:
            runs = (partial(benchmark.measure, it, BRIEF) for it in (name, workload))
            rates = [(rate(own), rate(usual)) for own, usual in in_turns(*runs)]
            share = statistics.median(own / usual for own, usual in rates)
            row(name, statistics.median(own for own, _ in rates), f"{share:.0%}")


def main() -> None:
    tables = {table.__name__: table for table in (leads, scaling, variants)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=NAMES)
    parser.add_argument("--table", action="append", choices=tables, help="default: all")
    parser.add_argument(
        "--avx2", action="store_true", help="keep everyone from AVX-512"
    )
    arguments = parser.parse_args()
    benchmark = Benchmark("--release")
    # These would hold the peers' linear algebra to an older processor's kernels.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    if arguments.avx2:
        os.environ.update(AVX2_ONLY)
    for name in arguments.table or tables:
        tables[name](benchmark, arguments.workloads)


if __name__ == "__main__":
    main()

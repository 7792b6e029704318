"""Runs the tests on a device, and times the workloads there beside JAX and PyTorch.

With `xla`, JAX goes through the same plug-in, and PyTorch, which cannot, is left out.
"""

import argparse
import math
import operator
import os
import statistics
import subprocess
import sys
from pathlib import Path

from compare import BRIEF, KEEP_MEMORY, TURN_SECONDS, Peer
from workloads import NAMES, Benchmark, header, row

ROOT = Path(__file__).parent.parent
PEERS = {"jax": "JAX", "torch": "PyTorch", "torch-compile": "torch.compile"}
# These take no step of training, so the peers' versions cannot be made larger.
FIXED = ["pad3d", "avgpool3d", "latency"]


def compare(
    benchmark: Benchmark, name: str, scale: int, arguments: argparse.Namespace
) -> None:
    """We take turns with the peers, since a shared machine's speed drifts within seconds."""
    command = [sys.executable, "-B", str(ROOT / "scripts" / "device_peer.py")]
    rest = [name, arguments.device, str(scale), str(TURN_SECONDS)]
    names = PEERS if arguments.device == "cuda" else ["jax"]
    peers = {peer: Peer([*command, peer, *rest]) for peer in names}
    able = {peer: it for peer, it in peers.items() if it.first_ms < math.inf}
    if "jax" not in able:
        raise SystemExit(f"JAX fails: run {' '.join([*command, 'jax', *rest])}")
    variables = KEEP_MEMORY | {"TRITONIA_DEVICE": arguments.device}
    ours: list[float] = []
    times: dict[str, list[float]] = {peer: [] for peer in able}
    for _ in range(arguments.turns):
        own = benchmark.measure(name, BRIEF, f"--scale={scale}", variables=variables)
        ours.append(own["ms"])
        for peer, it in able.items():
            times[peer].append(it.measure())
    for it in peers.values():
        it.process.communicate()
    medians = {peer: statistics.median(ms) for peer, ms in times.items()}
    low, ratio, high = statistics.quantiles(map(operator.truediv, ours, times["jax"]))
    cells = (statistics.median(ours), *map(medians.get, PEERS), ratio)
    row(name, str(scale), *cells, f"{low:.2f} to {high:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "xla"])
    parser.add_argument("workloads", nargs="*", default=NAMES)
    parser.add_argument("--no-tests", action="store_true")
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument(
        "--scale", type=int, action="append", help="of the batch; default: 1 and 32"
    )
    arguments = parser.parse_args()
    if not arguments.no_tests:
        tests = ["cargo", "test", "--workspace", "--tests", "device"]
        variables = os.environ | {"TRITONIA_TEST_DEVICE": arguments.device}
        subprocess.run(tests, cwd=ROOT, env=variables, check=True)
    # JAX would take most of a GPU's memory, and keep it while the others run.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    benchmark = Benchmark("--release")
    titles = ("Tritonia, ms", *PEERS.values(), "Time over JAX's", "Its quartiles")
    header("Workload", "Scale", *titles)
    for scale in arguments.scale or [1, 32]:
        for name in arguments.workloads:
            if scale == 1 or name not in FIXED:
                compare(benchmark, name, scale, arguments)


if __name__ == "__main__":
    main()

"""Repeats the headline physics runs from the release build, and prints their table.

The references and data sets are read from the folder `data` of TRITONIA_SHARED.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from workloads import shared_folder

ROOT = Path(__file__).parent.parent


@dataclass
class Run:
    """A job file or an example, with its data and its figure."""

    source: str
    data: str
    metric: str

    @property
    def is_job(self) -> bool:
        return self.source.endswith(".toml")

    def command(self, seed: int) -> list[str | Path]:
        built = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
        data = shared_folder() / "data" / self.data
        if not self.is_job:
            return [built / "examples" / self.source, "--data", data]
        settings = [f"--set=seed={seed}", f"--set=pde.reference={data}"]
        return [built / "tritonia", "train", ROOT / self.source, *settings]


RUNS = {
    "demo": Run("examples/burgers.toml", "burgers/burgers.npz", "relative_l2"),
    "burgers_precise": Run(
        "examples/burgers_precise.toml", "burgers/burgers.npz", "relative_l2"
    ),
    "allen_cahn": Run(
        "examples/allen_cahn.toml", "allen_cahn/allen_cahn.npz", "relative_l2"
    ),
    "ethanol_forces": Run("ethanol_forces", "md17", "test_force_mae"),
    "darcy_fno": Run("darcy_fno", "darcy", "test_relative_l2"),
}


def measure(run: Run, seed: int) -> tuple[float, float, float]:
    """The run's figure, its seconds and its peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        command = [*run.command(seed), "--out", folder]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - start
        if status:
            raise SystemExit(f"{run.source} failed")
        metrics = json.loads(Path(folder, "metrics.json").read_text())
    return metrics[run.metric], seconds, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS, help=", ".join(RUNS))
    parser.add_argument("--seeds", type=int, default=3, help="for each job file")
    arguments = parser.parse_args()
    examples = [f"--example={run.source}" for run in RUNS.values() if not run.is_job]
    build = ["cargo", "build", "--release", "--bin=tritonia", *examples]
    subprocess.run(build, cwd=ROOT, check=True)
    print("| Run | Error, by seed | Longest, s | Peak, MB |")
    print("|---|---|---|---|")
    for name in arguments.runs:
        run = RUNS[name]
        seeds = range(arguments.seeds if run.is_job else 1)
        errors, seconds, megabytes = zip(*(measure(run, seed) for seed in seeds))
        shown = ", ".join(f"{error:.3g}" for error in errors)
        cost = f"{max(seconds):.0f} | {max(megabytes):.0f}"
        print(f"| `{name}` | {shown} | {cost} |", flush=True)


if __name__ == "__main__":
    main()

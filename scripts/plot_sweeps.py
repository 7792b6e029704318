"""Draws the `sweeps` benchmark, and fails if the time per operation has a cliff."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from workloads import Benchmark, header, row

LABELS = {
    "width": "Width of a dense network",
    "batch": "Batch of a dense network",
    "grid2d": "Side of a 2-D grid",
    "grid3d": "Side of a 3-D grid",
}
# From one size to the next.
LARGEST_RISE = 1.4


def draw(axes: Axes, sweep: dict[str, Any], peak_gflops: float) -> None:
    axes.plot(sweep["sizes"], sweep["picoseconds"], ".-", label="Training step")
    axes.axhline(1e3 / peak_gflops, color="grey", linestyle="--", label="Measured peak")
    axes.set_xscale("log", base=2)
    axes.set_yscale("log", base=2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(LABELS[sweep["sweep"]])
    axes.set_ylabel("ps per operation")
    axes.set_title(f"Largest rise {sweep['largest_rise']:.2f}", fontsize="medium")
    axes.tick_params(labelsize="small")
    axes.grid(alpha=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    picture = Path(__file__).parent.parent / "docs" / "sweeps.png"
    parser.add_argument("--out", type=Path, default=picture, help="a PNG or SVG file")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    benchmark = Benchmark("--release", name="sweeps")
    peak = Benchmark("--release", "--package=tritonia-kernels", name="peak").measure()
    lines = benchmark.output(f"--rounds={arguments.rounds}").splitlines()
    sweeps = [json.loads(line) for line in lines]

    figure = Figure(figsize=(8, 5), dpi=90, layout="constrained")
    for number, sweep in enumerate(sweeps, start=1):
        draw(figure.add_subplot(2, 2, number), sweep, peak["gflops"])
    figure.axes[0].legend()
    figure.savefig(arguments.out)

    print(f"The peak is {peak['gflops']:.0f} GFLOP/s on {peak['threads']} threads.")
    header("Sweep", "Largest rise", "At", "Best GFLOP/s")
    for sweep in sweeps:
        rate = 1e3 / min(sweep["picoseconds"])
        row(LABELS[sweep["sweep"]], sweep["largest_rise"], str(sweep["at"]), rate)
    if any(sweep["largest_rise"] > LARGEST_RISE for sweep in sweeps):
        raise SystemExit(f"the time per operation rises by more than {LARGEST_RISE}")


if __name__ == "__main__":
    main()

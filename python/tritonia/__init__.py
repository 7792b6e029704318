"""Neural networks for the physical sciences: fast on CPUs, with derivatives of any order."""

from ._native import Array, Length
from ._predict import inspect, predict, read_array
from ._program import Program, load
from ._progress import Progress
from ._run import Run
from ._train import dry_run, fit, train

__all__ = ["Array", "Length", "Program", "load"]
__all__ += [
    "Progress",
    "Run",
    "dry_run",
    "fit",
    "inspect",
    "predict",
    "read_array",
    "train",
]

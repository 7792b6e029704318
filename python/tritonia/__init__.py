"""Neural networks for the physical sciences: fast on CPUs, with derivatives of any order."""

from . import _functions, _methods, fft, linalg, losses, nn, optim, random  # noqa: F401
from ._control import checkpoint, rollout, scan, vmap
from ._derivatives import (
    Derivatives,
    custom_jvp,
    derivatives,
    grad,
    grad_of,
    hessian,
    jacobian,
    jvp,
    laplacian,
    value_and_grad,
    vjp,
)
from ._device import block_until_ready, device, set_device, with_device
from ._functions import *
from ._jit import jit
from ._native import VERSION as __version__
from ._native import Array, Length
from ._predict import inspect, predict, read_array
from ._program import Program, load
from ._progress import Progress
from ._resources import profile, release_memory, threads, with_threads
from ._run import Run
from ._solvers import fixed_point, linear_solve, odeint, while_loop
from ._torch import from_mace, from_torch, to_torch
from ._train import dry_run, fit, train
from ._tree import tree_leaves, tree_map

__all__ = [
    "Array",
    "Length",
    "__version__",
    "fft",
    "linalg",
    "losses",
    "nn",
    "optim",
    "random",
]
__all__ += ["Derivatives", "custom_jvp", "derivatives", "grad", "grad_of", "hessian"]
__all__ += ["jacobian", "jvp", "laplacian", "value_and_grad", "vjp"]
__all__ += ["checkpoint", "jit", "rollout", "scan", "tree_leaves", "tree_map", "vmap"]
__all__ += ["fixed_point", "linear_solve", "odeint", "while_loop"]
__all__ += ["block_until_ready", "device", "set_device", "with_device"]
__all__ += ["profile", "release_memory", "threads", "with_threads"]
__all__ += ["Program", "inspect", "load", "predict", "read_array"]
__all__ += ["Progress", "Run", "dry_run", "fit", "train"]
__all__ += ["from_mace", "from_torch", "to_torch"]
__all__ += _functions.__all__

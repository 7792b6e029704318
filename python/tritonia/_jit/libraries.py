"""Other libraries, whose code is not walked. Their objects are searched for what a user has put in."""

import collections
import contextvars
import gc
import pickle
import sys
import types
from typing import Any

import numpy as np

from .. import _tree
from .._wrappers import Wrapper
from .patterns import VALUES

_NUMERIC = {
    "numpy",
    "scipy",
    "torch",
    "jax",
    "jaxlib",
    "ase",
    "pandas",
    "xarray",
    "sklearn",
}
#: Their objects take output, and feed no result.
_SINKS = {
    "logging",
    "_io",
    "_thread",
    "tqdm",
    "matplotlib",
    "IPython",
    "ipykernel",
    "_pytest",
}
_LIBRARIES = (
    sys.stdlib_module_names
    | _NUMERIC
    | _SINKS
    | {"tritonia", "h5py", "sympy", "pytest"}
)
_GENERATORS = {("numpy", "Generator"), ("numpy", "RandomState"), ("random", "Random")}
_MOST_SEARCHED = 10_000


def package(name: object) -> str:
    """The first part of a module's name."""
    return name.partition(".")[0] if isinstance(name, str) else ""


def is_library_module(name: object) -> bool:
    """Whether the module of this name holds none of a user's state."""
    return package(name) in _LIBRARIES


def is_library_class(cls: type) -> bool:
    """Whether such a module has defined it."""
    # A class that `exec` has made may claim to be built in.
    is_misnamed = cls.__module__ == "builtins" and "__module__" in vars(cls)
    return is_library_module(cls.__module__) and not is_misnamed


def is_buffer(value: object) -> bool:
    """Whether it is an array, of any library and any type."""
    is_plain = (
        isinstance(value, (np.ndarray, np.void)) or type(value).__module__ == "array"
    )
    return is_plain or not isinstance(value, np.generic) and _tree.is_array(value)


def is_generator(value: object) -> bool:
    """Whether it is a generator of random numbers."""
    return any(
        (package(it.__module__), it.__name__) in _GENERATORS
        for it in type(value).__mro__
    )


def _is_content(item: object) -> bool:
    if isinstance(item, types.FunctionType):
        return not is_library_module(item.__globals__.get("__name__"))
    return isinstance(item, (*VALUES, Wrapper)) or is_buffer(item) or is_generator(item)


def _referents(item: object) -> list[Any]:
    if isinstance(item, contextvars.ContextVar):
        return [item.get(None)]
    is_code = isinstance(
        item, (type, types.FunctionType, types.ModuleType, types.FrameType)
    )
    is_sink = (
        package(type(item).__module__) in _SINKS and type(item).__name__ != "_local"
    )
    return [] if is_code or is_sink else gc.get_referents(item)


def contents(value: object) -> list[Any]:
    """The plain values, the arrays, the generators and the user's functions in any object."""
    found, seen, pending = [], set[int](), collections.deque([value])
    while pending and len(seen) < _MOST_SEARCHED:
        if _is_content(item := pending.popleft()):
            found.append(item)
        elif id(item) not in seen:
            seen.add(id(item))
            pending.extend(_referents(item))
    return found


def arrays_within(value: object) -> list[Any]:
    """The arrays among its `contents`."""
    return [item for item in contents(value) if is_buffer(item)]


def global_generators() -> bytes:
    """The states of the generators that Python, NumPy and PyTorch keep for the whole process."""
    python, numpy, torch = map(sys.modules.get, ("random", "numpy.random", "torch"))
    of_torch = torch and torch.get_rng_state().numpy()
    return pickle.dumps(
        [python and python.getstate(), numpy and numpy.get_state(), of_torch]
    )

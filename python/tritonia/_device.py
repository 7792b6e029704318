"""The choice of a device."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from . import _native
from ._tree import tree_leaves

T = TypeVar("T")

_native.find_plugins_in([path for path in sys.path if path and isinstance(path, str)])


def device() -> str:
    """The name of the device in use. `TRITONIA_DEVICE` sets the default, or else it is "cpu"."""
    return _native.device()


def set_device(name: str) -> None:
    """Sends the work of all threads to "cpu", "cuda" or "xla" from now on."""
    _native.set_device(name)


def with_device(name: str, f: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """`f(*args, **kwargs)`, with its arrays computed on that device."""
    return _native.with_device(name, lambda: f(*args, **kwargs))


def block_until_ready(tree: T) -> T:
    """`tree`, once a device has computed its arrays, as timing needs."""
    for leaf in tree_leaves(tree):
        if isinstance(leaf, _native.Array):
            _native.wait(leaf)
    return tree

"""Threads, memory and time."""

from collections.abc import Callable
from typing import Any, TypeVar

from . import _native

T = TypeVar("T")


def threads() -> int:
    """The number of threads that share this thread's work. `TRITONIA_THREADS` sets the default."""
    return _native.threads()


def with_threads(count: int, f: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """`f(*args, **kwargs)`, with its arrays computed on `count` threads."""
    if count < 1:
        raise ValueError(f"needs at least 1 thread, not {count}")
    return _native.with_threads(count, lambda: f(*args, **kwargs))


def profile(f: Callable[..., Any], *args: Any, **kwargs: Any) -> str:
    """Calls `f`, and gives a table of the time that each of its kernels took."""
    return _native.profile(lambda: f(*args, **kwargs))


def release_memory() -> None:
    """Gives back the memory that this thread keeps for intermediate values."""
    _native.release_memory()

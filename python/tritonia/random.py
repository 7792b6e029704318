"""Random numbers. Inside `jit` or a loop they are new in each call and in each step."""

from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._functions import astype
from ._functions.hints import ArrayLike
from ._native import Array, Length, apply
from ._tracing import compiled

__all__ = ["integers", "normal", "permutation", "seed", "uniform"]

Shape = SupportsIndex | Sequence[SupportsIndex]


def _draw(size: Shape, dtype: DTypeLike, *, normal: bool) -> Array:
    shape = [size] if isinstance(size, (int, np.integer, Length)) else size
    return _native.draw(shape, np.dtype(dtype), normal)


def _cast(value: ArrayLike, like: Array) -> ArrayLike:
    return value if isinstance(value, (int, float)) else astype(value, like.dtype)


def seed(seed: int) -> None:
    """Decides all later draws, first weights and dropout masks. A process starts with the seed 0."""
    if seed < 0:
        raise ValueError(f"a seed must not be negative, and is {seed}")
    if _native.is_tracing():
        raise TypeError("set the seed outside `jit` and other transforms")
    _native.seed(seed)


def normal(
    loc: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    size: Shape = (),
    dtype: DTypeLike = np.float64,
) -> Array:
    """Draws from the normal distribution with the mean `loc` and the standard deviation `scale`."""
    if isinstance(loc, tuple) and size == ():
        raise TypeError(f"the first argument is the mean: write `normal(size={loc})`")
    draws = _draw(_widened(size, loc, scale), dtype, normal=True)
    return compiled(lambda: draws * _cast(scale, draws) + _cast(loc, draws))


def uniform(
    low: ArrayLike = 0.0,
    high: ArrayLike = 1.0,
    size: Shape = (),
    dtype: DTypeLike = np.float64,
) -> Array:
    """Draws from the uniform distribution between `low` and `high`."""
    if isinstance(low, tuple) and size == ():
        raise TypeError(
            f"the first argument is the lower bound: write `uniform(size={low})`"
        )
    draws = _draw(_widened(size, low, high), dtype, normal=False)
    return compiled(
        lambda: draws * _cast(high, draws) + (1 - draws) * _cast(low, draws)
    )


def _widened(size: Shape, *parameters: ArrayLike) -> Shape:
    """Without a size, there is one draw for each element of the parameters."""
    if (
        not isinstance(size, tuple)
        or size
        or all(isinstance(it, (int, float)) for it in parameters)
    ):
        return size
    return apply("add", *parameters).shape


def integers(low: int, high: int | None = None, size: Shape = ()) -> Array:
    """Draws whole numbers from `low` up to but not including `high`, or else below `low`."""
    low, high = (0, low) if high is None else (low, high)
    if not 0 < high - low <= 2**53:
        raise ValueError(
            f"`high` must be above `low`, by 2**53 at most: they are {high} and {low}"
        )
    draws = _draw(size, np.float64, normal=False)
    return compiled(lambda: astype(draws * (high - low), np.dtype(np.int64)) + low)


def permutation(count: int) -> Array:
    """The numbers below `count` in a random order."""
    return _native.permutation(count)

"""Making arrays. As in NumPy, they are float64 or int64 unless `dtype` is given."""

from typing import Any

import numpy as np

from .._native import Array, apply, apply_several
from .hints import ArrayLike, DTypeLike, Integer, Shape, as_dtype


def asarray(
    values: ArrayLike, /, dtype: DTypeLike = None, *, copy: bool | None = None
) -> Array:
    """An array of these values: a number, nested lists, or any library's array, which is copied.

    It keeps their type unless `dtype` is given. Narrower types widen to float32 or int64.
    """
    if isinstance(values, Array) and (dtype is None or values.dtype == dtype):
        return values
    if copy is False:
        raise ValueError(
            "an array owns its elements, so it cannot be made without a copy"
        )
    return apply("asarray", values, as_dtype(dtype))


def from_dlpack(x: Any, /) -> Array:
    """A copy of any array in this processor's memory that has `__dlpack__`."""
    return x if isinstance(x, Array) else asarray(np.from_dlpack(x))


def astype(x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True) -> Array:
    """The same values in another type. Floats round towards 0, and all but 0 is true."""
    return asarray(x, np.dtype(dtype))


def full(shape: Shape, fill_value: ArrayLike, dtype: DTypeLike = None) -> Array:
    """`fill_value` in every element."""
    return apply("full", shape, fill_value, as_dtype(dtype))


def zeros(shape: Shape, dtype: DTypeLike = None) -> Array:
    """All zeros."""
    return apply("full", shape, 0.0, as_dtype(dtype))


def ones(shape: Shape, dtype: DTypeLike = None) -> Array:
    """All ones."""
    return apply("full", shape, 1.0, as_dtype(dtype))


def full_like(x: ArrayLike, /, fill_value: ArrayLike, dtype: DTypeLike = None) -> Array:
    """`fill_value` in the shape and the type of `x`."""
    return apply("full_like", x, fill_value, as_dtype(dtype))


def zeros_like(x: ArrayLike, /, dtype: DTypeLike = None) -> Array:
    """Zeros in the shape and the type of `x`."""
    return apply("full_like", x, 0, as_dtype(dtype))


def ones_like(x: ArrayLike, /, dtype: DTypeLike = None) -> Array:
    """Ones in the shape and the type of `x`."""
    return apply("full_like", x, 1, as_dtype(dtype))


def arange(
    start: "float | Integer",
    /,
    stop: "float | Integer | None" = None,
    step: "float | Integer" = 1,
    dtype: DTypeLike = None,
) -> Array:
    """The numbers from `start` up to `stop`, which is left out. With one argument, from 0."""
    ends = (0, start) if stop is None else (start, stop)
    return apply("arange", *ends, step, as_dtype(dtype))


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: Integer = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike = None,
) -> Array:
    """`num` evenly spaced numbers. Ends that are arrays give a new first axis."""
    return apply("linspace", start, stop, num, endpoint, as_dtype(dtype))


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: Integer = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike = None,
) -> Array:
    """`base` to the powers that `linspace` gives."""
    return asarray(apply("pow", base, linspace(start, stop, num, endpoint)), dtype)


def eye(
    n: Integer, m: "Integer | None" = None, /, k: Integer = 0, dtype: DTypeLike = None
) -> Array:
    """An `n` by `m` matrix with ones on the diagonal, or `k` places above it."""
    return apply("eye", n, m, k, as_dtype(dtype))


def identity(n: Integer, dtype: DTypeLike = None) -> Array:
    """The identity matrix."""
    return apply("eye", n, None, 0, as_dtype(dtype))


def tril(x: ArrayLike, /, k: Integer = 0) -> Array:
    """Zeros above the diagonal `k` of the last two axes."""
    return apply("tril", x, k)


def triu(x: ArrayLike, /, k: Integer = 0) -> Array:
    """Zeros below the diagonal `k` of the last two axes."""
    return apply("triu", x, k)


def meshgrid(*vectors: ArrayLike, indexing: str = "xy") -> tuple[Array, ...]:
    """The coordinates of a grid. `"xy"` swaps its first two axes, and `"ij"` does not."""
    return tuple(apply_several("meshgrid", indexing, *vectors))


def one_hot(
    labels: ArrayLike, /, num_classes: Integer, dtype: DTypeLike = np.float32
) -> Array:
    """A new last axis that is 1 at each label. As float32 it widens no array that it meets."""
    return apply("one_hot", labels, num_classes, as_dtype(dtype))


# NumPy's other names.
array = asarray
empty = zeros
empty_like = zeros_like

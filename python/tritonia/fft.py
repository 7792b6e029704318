"""Fourier transforms, with NumPy's signs and scaling.

There is no complex type. A complex array is a real one with a last axis of pairs, `(real,
imaginary)`, which `axes` do not count. The names end in `_pairs`, so that code written for NumPy's
complex arrays fails instead of giving other numbers.
"""

from typing import NoReturn

from ._functions.creation import arange, asarray
from ._functions.hints import ArrayLike, Axes, DTypeLike, Integer
from ._functions.logic import where
from ._native import Array, apply

__all__ = [
    "fft_pairs",
    "fftfreq",
    "ifft_pairs",
    "irfft_pairs",
    "multiply_pairs",
    "rfft_pairs",
    "rfftfreq",
]


def fft_pairs(x: ArrayLike, /, axes: Axes = -1) -> Array:
    """NumPy's `fftn` over these axes, from pairs to pairs."""
    return apply("fft_pairs", x, axes)


def ifft_pairs(x: ArrayLike, /, axes: Axes = -1) -> Array:
    """The inverse of `fft_pairs`."""
    return apply("ifft_pairs", x, axes)


def rfft_pairs(x: ArrayLike, /, axes: Axes = -1) -> Array:
    """NumPy's `rfftn` of a real array, as pairs. The last of `axes` keeps `n // 2 + 1` modes."""
    return apply("rfft_pairs", x, axes)


def irfft_pairs(x: ArrayLike, /, n: Integer, axes: Axes = -1) -> Array:
    """The inverse of `rfft_pairs`, where the last of `axes` had `n` points."""
    return apply("irfft_pairs", x, axes, n)


def multiply_pairs(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The complex product. The other axes broadcast."""
    return apply("multiply_pairs", x, y)


def fftfreq(n: Integer, /, d: ArrayLike = 1.0, *, dtype: DTypeLike = None) -> Array:
    """The frequencies of the modes of `fft_pairs`, for `n` points that are `d` apart."""
    modes = arange(n)
    return asarray(where(2 * modes < n, modes, modes - n) / n / d, dtype)


def rfftfreq(n: Integer, /, d: ArrayLike = 1.0, *, dtype: DTypeLike = None) -> Array:
    """The frequencies of the modes of `rfft_pairs`."""
    return asarray(arange(n // 2 + 1) / n / d, dtype)


def __getattr__(name: str) -> NoReturn:
    pairs = name.removesuffix("n").removesuffix("2") + "_pairs"
    hint = f": there is no complex type, so use `{pairs}`" if pairs in __all__ else ""
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")

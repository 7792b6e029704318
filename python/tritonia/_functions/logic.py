"""Comparisons, masks, choices and bits."""

from typing import overload

from .._native import Array, apply, apply_several
from .hints import ArrayLike


def equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x == y`."""
    return apply("equal", x, y)


def not_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x != y`."""
    return apply("not_equal", x, y)


def less(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x < y`."""
    return apply("less", x, y)


def less_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x <= y`."""
    return apply("less_equal", x, y)


def greater(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x > y`."""
    return apply("greater", x, y)


def greater_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x >= y`."""
    return apply("greater_equal", x, y)


def logical_and(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Whether both are true."""
    return apply("logical_and", x, y)


def logical_or(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Whether either is true."""
    return apply("logical_or", x, y)


def logical_xor(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Whether exactly one is true."""
    return apply("logical_xor", x, y)


def bitwise_and(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x & y`."""
    return apply("bitwise_and", x, y)


def bitwise_or(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x | y`."""
    return apply("bitwise_or", x, y)


def bitwise_xor(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x ^ y`."""
    return apply("bitwise_xor", x, y)


def bitwise_left_shift(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x << y`."""
    return apply("bitwise_left_shift", x, y)


def bitwise_right_shift(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x >> y`."""
    return apply("bitwise_right_shift", x, y)


def isin(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Whether each element of `x` is among those of `y`. It compares every pair."""
    return apply("isin", x, y)


def logical_not(x: ArrayLike, /) -> Array:
    """Whether it is false."""
    return apply("logical_not", x)


def bitwise_invert(x: ArrayLike, /) -> Array:
    """`~x`."""
    return apply("bitwise_invert", x)


def isfinite(x: ArrayLike, /) -> Array:
    """Whether it is neither infinite nor NaN."""
    return apply("isfinite", x)


def isinf(x: ArrayLike, /) -> Array:
    """Whether it is infinite."""
    return apply("isinf", x)


def isnan(x: ArrayLike, /) -> Array:
    """Whether it is NaN."""
    return apply("isnan", x)


def isclose(
    x: ArrayLike,
    y: ArrayLike,
    /,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Array:
    """Whether `abs(x - y) <= atol + rtol * abs(y)`."""
    return apply("isclose", x, y, rtol, atol, equal_nan)


def allclose(
    x: ArrayLike,
    y: ArrayLike,
    /,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Array:
    """Whether `isclose` holds everywhere."""
    return apply("all", isclose(x, y, rtol, atol, equal_nan))


def array_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Whether the two have the same shape and the same values."""
    x, y = apply("asarray", x), apply("asarray", y)
    return apply("all", x.shape == y.shape and equal(x, y))


@overload
def where(condition: ArrayLike, /) -> tuple[Array, ...]: ...
@overload
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Array: ...
def where(
    condition: ArrayLike, x: "ArrayLike | None" = None, y: "ArrayLike | None" = None, /
) -> Array | tuple[Array, ...]:
    """`x` where the condition holds, and `y` elsewhere. Without them, it is `nonzero`.

    The branch that is not taken still passes its derivative times 0, so keep that finite.
    """
    if x is None and y is None:
        return tuple(apply_several("nonzero", condition))
    return apply("where", condition, x, y)


def nan_to_num(
    x: ArrayLike,
    /,
    *,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Array:
    """Replaces NaN by 0 and infinities by the largest finite numbers, or by those given."""
    return apply("nan_to_num", x, nan, posinf, neginf)


# NumPy's other names.
bitwise_not = bitwise_invert
invert = bitwise_invert
left_shift = bitwise_left_shift
right_shift = bitwise_right_shift

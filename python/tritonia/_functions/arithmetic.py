"""Arithmetic and rounding, element by element."""

from .._native import Array, apply
from .hints import ArrayLike


def add(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x + y`."""
    return apply("add", x, y)


def subtract(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x - y`."""
    return apply("subtract", x, y)


def multiply(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x * y`."""
    return apply("multiply", x, y)


def divide(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x / y`. Integers give float64."""
    return apply("divide", x, y)


def floor_divide(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x // y`."""
    return apply("floor_divide", x, y)


def remainder(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x % y`, which has the sign of `y`."""
    return apply("remainder", x, y)


def fmod(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The remainder with the sign of `x`."""
    return apply("fmod", x, y)


def pow(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x ** y`."""
    return apply("pow", x, y)


def maximum(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The larger of each pair, or NaN if either is. A tie shares the gradient equally."""
    return apply("maximum", x, y)


def minimum(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The smaller of each pair, or NaN if either is. A tie shares the gradient equally."""
    return apply("minimum", x, y)


def copysign(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The magnitude of `x` with the sign of `y`."""
    return apply("copysign", x, y)


def divmod(x: ArrayLike, y: ArrayLike, /) -> tuple[Array, Array]:
    """`x // y` and `x % y`."""
    return floor_divide(x, y), remainder(x, y)


def negative(x: ArrayLike, /) -> Array:
    """`-x`."""
    return apply("negative", x)


def positive(x: ArrayLike, /) -> Array:
    """`+x`."""
    return apply("positive", x)


def abs(x: ArrayLike, /) -> Array:
    """The absolute value, with slope 0 at 0."""
    return apply("abs", x)


def sign(x: ArrayLike, /) -> Array:
    """-1, 0 or 1."""
    return apply("sign", x)


def signbit(x: ArrayLike, /) -> Array:
    """Whether `x` is below 0, or is -0.0."""
    return apply("signbit", x)


def square(x: ArrayLike, /) -> Array:
    """`x * x`."""
    return apply("square", x)


def reciprocal(x: ArrayLike, /) -> Array:
    """`1 / x`."""
    return apply("reciprocal", x)


def floor(x: ArrayLike, /) -> Array:
    """Rounds down."""
    return apply("floor", x)


def ceil(x: ArrayLike, /) -> Array:
    """Rounds up."""
    return apply("ceil", x)


def trunc(x: ArrayLike, /) -> Array:
    """Rounds towards 0."""
    return apply("trunc", x)


def round(x: ArrayLike, /, decimals: int = 0) -> Array:
    """Rounds to so many decimals, with ties to even."""
    return apply("round", x, decimals)


def clip(
    x: ArrayLike,
    /,
    min: "ArrayLike | None" = None,
    max: "ArrayLike | None" = None,
    *,
    a_min: "ArrayLike | None" = None,
    a_max: "ArrayLike | None" = None,
) -> Array:
    """The nearest value from `min` to `max`. The slope is 1 on that range, ends included."""
    return apply(
        "clip", x, a_min if min is None else min, a_max if max is None else max
    )


# NumPy's other names.
absolute = abs
around = round
mod = remainder
power = pow
rint = round
true_divide = divide

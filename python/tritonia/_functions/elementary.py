"""Elementary functions and activations. Integers give float64."""

from .._native import Array, apply
from .._tree import Tree, tree_map
from .hints import ArrayLike


def sqrt(x: ArrayLike, /) -> Array:
    """The square root."""
    return apply("sqrt", x)


def cbrt(x: ArrayLike, /) -> Array:
    """The cube root, also of negative numbers."""
    return apply("cbrt", x)


def exp(x: ArrayLike, /) -> Array:
    """`e ** x`."""
    return apply("exp", x)


def exp2(x: ArrayLike, /) -> Array:
    """`2 ** x`."""
    return apply("exp2", x)


def expm1(x: ArrayLike, /) -> Array:
    """`exp(x) - 1`, accurate near 0."""
    return apply("expm1", x)


def log(x: ArrayLike, /) -> Array:
    """The natural logarithm."""
    return apply("log", x)


def log1p(x: ArrayLike, /) -> Array:
    """`log(1 + x)`, accurate near 0."""
    return apply("log1p", x)


def log2(x: ArrayLike, /) -> Array:
    """The logarithm to base 2."""
    return apply("log2", x)


def log10(x: ArrayLike, /) -> Array:
    """The logarithm to base 10."""
    return apply("log10", x)


def sin(x: ArrayLike, /) -> Array:
    """The sine."""
    return apply("sin", x)


def cos(x: ArrayLike, /) -> Array:
    """The cosine."""
    return apply("cos", x)


def tan(x: ArrayLike, /) -> Array:
    """The tangent."""
    return apply("tan", x)


def asin(x: ArrayLike, /) -> Array:
    """The inverse sine."""
    return apply("asin", x)


def acos(x: ArrayLike, /) -> Array:
    """The inverse cosine."""
    return apply("acos", x)


def atan(x: ArrayLike, /) -> Array:
    """The inverse tangent."""
    return apply("atan", x)


def sinh(x: ArrayLike, /) -> Array:
    """The hyperbolic sine."""
    return apply("sinh", x)


def cosh(x: ArrayLike, /) -> Array:
    """The hyperbolic cosine."""
    return apply("cosh", x)


def tanh(x: ArrayLike, /) -> Array:
    """The hyperbolic tangent."""
    return apply("tanh", x)


def asinh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic sine."""
    return apply("asinh", x)


def acosh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic cosine."""
    return apply("acosh", x)


def atanh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic tangent."""
    return apply("atanh", x)


def sinc(x: ArrayLike, /) -> Array:
    """`sin(pi * x) / (pi * x)`, which is smooth at 0."""
    return apply("sinc", x)


def deg2rad(x: ArrayLike, /) -> Array:
    """Radians from degrees."""
    return apply("deg2rad", x)


def rad2deg(x: ArrayLike, /) -> Array:
    """Degrees from radians."""
    return apply("rad2deg", x)


def erf(x: ArrayLike, /) -> Array:
    """The error function."""
    return apply("erf", x)


def erfc(x: ArrayLike, /) -> Array:
    """`1 - erf(x)`, accurate for large `x`."""
    return apply("erfc", x)


def sigmoid(x: ArrayLike, /) -> Array:
    """`1 / (1 + exp(-x))`."""
    return apply("sigmoid", x)


def softplus(x: ArrayLike, /) -> Array:
    """`log(1 + exp(x))`, accurate in both tails."""
    return apply("softplus", x)


def relu(x: ArrayLike, /) -> Array:
    """`maximum(x, 0)`, with slope 0 at 0. It keeps the type."""
    return apply("relu", x)


def stop_gradient(x: Tree, /) -> Tree:
    """The same array, or tuple, list, dict or module of them, through which no derivative passes."""
    return tree_map(lambda leaf: apply("stop_gradient", leaf), x)


def atan2(y: ArrayLike, x: ArrayLike, /) -> Array:
    """The angle of the point `(x, y)`, from -pi to pi."""
    return apply("atan2", y, x)


def hypot(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`sqrt(x**2 + y**2)` without overflow. Its derivatives at the origin are 0."""
    return apply("hypot", x, y)


def logaddexp(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`log(exp(x) + exp(y))` without overflow."""
    return apply("logaddexp", x, y)


def heaviside(x: ArrayLike, y: ArrayLike, /) -> Array:
    """0 where `x` is below 0, `y` where it is 0, and 1 above."""
    return apply("heaviside", x, y)


def gaussian(
    x: ArrayLike, /, mean: ArrayLike = 0.0, deviation: ArrayLike = 1.0
) -> Array:
    """The density of the normal distribution at `x`."""
    return apply("gaussian", x, mean, deviation)


def weight_gradient(x: ArrayLike, /, weight: ArrayLike) -> Array:
    """The same values, with every derivative that passes through them multiplied by `weight`."""
    return apply("weight_gradient", x, weight)


# NumPy's other names.
arccos = acos
arccosh = acosh
arcsin = asin
arcsinh = asinh
arctan = atan
arctan2 = atan2
arctanh = atanh
degrees = rad2deg
radians = deg2rad

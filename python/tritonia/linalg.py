"""Norms and products, as in `numpy.linalg`. There are no solvers or decompositions."""

from ._functions.hints import ArrayLike, Axes, Integer
from ._functions.manipulation import matrix_transpose
from ._functions.products import cross, matmul, outer, tensordot, vecdot
from ._native import Array, apply

__all__ = [
    "cross",
    "diagonal",
    "matmul",
    "matrix_norm",
    "matrix_transpose",
    "norm",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


def norm(
    x: ArrayLike,
    /,
    ord: float | str | None = None,
    axis: Axes = None,
    keepdims: bool = False,
) -> Array:
    """The norm of vectors along one axis, or of matrices on two. Euclidean unless `ord` is given.

    The derivatives of the Euclidean norm at the origin are 0.
    """
    return apply("norm", x, axis, keepdims, ord)


def vector_norm(
    x: ArrayLike, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """The norm of the elements on these axes, taken as one vector."""
    return apply("vector_norm", x, axis, keepdims, ord)


def matrix_norm(
    x: ArrayLike, /, *, keepdims: bool = False, ord: float | str = "fro"
) -> Array:
    """The norm of the matrices on the last two axes: "fro", 1, -1, inf or -inf."""
    return apply("norm", x, (-2, -1), keepdims, ord)


def diagonal(x: ArrayLike, /, *, offset: Integer = 0) -> Array:
    """The diagonal of the last two axes."""
    return apply("diagonal", x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: Integer = 0) -> Array:
    """The sum of the diagonal of the last two axes."""
    return apply("trace", x, offset, -2, -1)

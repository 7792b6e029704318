"""Products of vectors and matrices, and their diagonals."""

from collections.abc import Sequence

from .._native import Array, apply
from .hints import ArrayLike, Integer


def matmul(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x @ y`. Leading axes broadcast."""
    return apply("matmul", x, y)


def dot(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Sums the last axis of `x` against the last but one of `y`, or against its only one."""
    return apply("dot", x, y)


def inner(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Sums the last axis of `x` against the last of `y`."""
    return apply("inner", x, y)


def outer(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The products of all pairs of elements, as a matrix."""
    return apply("outer", x, y)


def kron(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The Kronecker product."""
    return apply("kron", x, y)


def vdot(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The scalar product of the flattened arrays."""
    return apply("matmul", apply("ravel", x), apply("ravel", y))


def vecdot(x: ArrayLike, y: ArrayLike, /, *, axis: int = -1) -> Array:
    """The scalar products along an axis. The others broadcast."""
    return apply("vecdot", x, y, axis)


def cross(x: ArrayLike, y: ArrayLike, /, *, axis: int = -1) -> Array:
    """The cross products of vectors of length 3."""
    return apply("cross", x, y, axis)


def tensordot(
    x: ArrayLike, y: ArrayLike, /, axes: int | Sequence[int | Sequence[int]] = 2
) -> Array:
    """Sums the last `axes` axes of `x` against the first of `y`, or those listed for each."""
    return apply("tensordot", x, y, axes)


def einsum(subscripts: str, /, *operands: ArrayLike, optimize: object = None) -> Array:
    """A sum such as `"bij,bj->bi"`. It multiplies from left to right, whatever `optimize` is."""
    return apply("einsum", subscripts, *operands)


def diagonal(
    x: ArrayLike, /, offset: Integer = 0, axis1: int = 0, axis2: int = 1
) -> Array:
    """The diagonal of two axes, as the last axis."""
    return apply("diagonal", x, offset, axis1, axis2)


def trace(
    x: ArrayLike, /, offset: Integer = 0, axis1: int = 0, axis2: int = 1
) -> Array:
    """The sum of a diagonal."""
    return apply("trace", x, offset, axis1, axis2)


def diag(x: ArrayLike, /, k: Integer = 0) -> Array:
    """A matrix with this vector on its diagonal `k`, or that diagonal of this matrix."""
    return apply("diag", x, k)

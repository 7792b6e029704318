"""Norms, products, solvers and decompositions, as in `numpy.linalg`. All have derivatives."""

from ._functions.hints import ArrayLike, Axes, Integer
from ._functions.manipulation import matrix_transpose
from ._functions.products import cross, matmul, outer, tensordot, vecdot
from ._native import Array, apply, apply_several

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "least_squares",
    "matmul",
    "matrix_norm",
    "matrix_transpose",
    "norm",
    "outer",
    "qr",
    "slogdet",
    "solve",
    "solve_tridiagonal",
    "svd",
    "svdvals",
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


def solve(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The `x` of `a @ x = b`. A matrix that is singular to working precision is an error."""
    return apply("solve", a, b)


def solve_tridiagonal(
    lower: ArrayLike, diagonal: ArrayLike, upper: ArrayLike, b: ArrayLike, /
) -> Array:
    """The `x` of `lower[i] x[i-1] + diagonal[i] x[i] + upper[i] x[i+1] = b[i]` on the last axis."""
    return apply("solve_tridiagonal", lower, diagonal, upper, b)


def least_squares(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The `x` that brings `a @ x` nearest to `b`. The columns of `a` must be independent."""
    return apply("lstsq", a, b)


def inv(a: ArrayLike, /) -> Array:
    """The inverse. A matrix that is singular to working precision is an error."""
    return apply("inv", a)


def det(a: ArrayLike, /) -> Array:
    """The determinant."""
    return apply("det", a)


def slogdet(a: ArrayLike, /) -> tuple[Array, Array]:
    """The sign of the determinant, and the logarithm of its size."""
    sign, log = apply_several("slogdet", a)
    return sign, log


def cholesky(a: ArrayLike, /) -> Array:
    """The lower factor, from the lower triangle of a positive definite matrix."""
    return apply("cholesky", a)


def eigh(a: ArrayLike, /) -> tuple[Array, Array]:
    """Rising eigenvalues, and eigenvectors as columns, from the lower triangle."""
    values, vectors = apply_several("eigh", a)
    return values, vectors


def eigvalsh(a: ArrayLike, /) -> Array:
    """The eigenvalues of `eigh`."""
    return eigh(a)[0]


def svd(a: ArrayLike, /, full_matrices: bool = False) -> tuple[Array, Array, Array]:
    """The thin `u, s, vh` of `a = (u * s) @ vh`."""
    if full_matrices:
        raise ValueError(
            "`svd` gives only the thin form: `full_matrices` must be False"
        )
    u, s, vh = apply_several("svd", a)
    return u, s, vh


def svdvals(a: ArrayLike, /) -> Array:
    """The falling singular values."""
    return svd(a)[1]


def qr(a: ArrayLike, /) -> tuple[Array, Array]:
    """The thin `q, r` of a matrix that is not wide. The diagonal of `r` is not negative."""
    q, r = apply_several("qr", a)
    return q, r

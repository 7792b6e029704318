"""Reductions over axes, and what runs along one."""

from typing import Any

from .._native import Array, apply, apply_several
from .hints import ArrayLike, Axes, DTypeLike, as_dtype


def sum(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The sum. Of a mask, the count."""
    return apply("sum", x, axis, keepdims, as_dtype(dtype))


def prod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The product, with exact derivatives also where factors are 0."""
    return apply("prod", x, axis, keepdims, as_dtype(dtype))


def mean(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The mean."""
    return apply("mean", x, axis, keepdims, as_dtype(dtype))


def average(
    x: ArrayLike,
    /,
    axis: Axes = None,
    weights: "ArrayLike | None" = None,
    *,
    keepdims: bool = False,
) -> Array:
    """The mean, with `weights` in the shape of `x` or of the axes that are averaged."""
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    return apply("average", x, axis, keepdims, weights)


def var(
    x: ArrayLike,
    /,
    axis: Axes = None,
    *,
    ddof: float = 0,
    correction: float = 0,
    keepdims: bool = False,
) -> Array:
    """The variance. It divides by the count less `ddof`, also called `correction`."""
    return apply("var", x, axis, keepdims, ddof or correction)


def std(
    x: ArrayLike,
    /,
    axis: Axes = None,
    *,
    ddof: float = 0,
    correction: float = 0,
    keepdims: bool = False,
) -> Array:
    """The standard deviation. It divides by the count less `ddof`, also called `correction`."""
    return apply("std", x, axis, keepdims, ddof or correction)


def max(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The largest element, or NaN if there is one. Ties share the gradient."""
    return apply("max", x, axis, keepdims)


def min(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The smallest element, or NaN if there is one. Ties share the gradient."""
    return apply("min", x, axis, keepdims)


def ptp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The largest element less the smallest."""
    return apply("ptp", x, axis, keepdims)


def all(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether all elements are true."""
    return apply("all", x, axis, keepdims)


def any(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether any element is true."""
    return apply("any", x, axis, keepdims)


def count_nonzero(
    x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False
) -> Array:
    """How many elements are not 0."""
    return apply("count_nonzero", x, axis, keepdims)


def nansum(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The sum of the elements that are not NaN."""
    return apply("nansum", x, axis, keepdims)


def nanmean(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The mean of the elements that are not NaN."""
    return apply("nanmean", x, axis, keepdims)


def logsumexp(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """`log(sum(exp(x)))` without overflow."""
    return apply("logsumexp", x, axis, keepdims)


def argmax(
    x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False
) -> Array:
    """The first position of the largest element."""
    return apply("argmax", x, axis, keepdims)


def argmin(
    x: ArrayLike, /, axis: int | None = None, *, keepdims: bool = False
) -> Array:
    """The first position of the smallest element."""
    return apply("argmin", x, axis, keepdims)


def softmax(x: ArrayLike, /, axis: Axes = -1) -> Array:
    """`exp(x)`, scaled to sum to 1 over `axis`."""
    return apply("softmax", x, axis)


def log_softmax(x: ArrayLike, /, axis: Axes = -1) -> Array:
    """The logarithm of `softmax`, accurate also where that rounds to 0 or 1."""
    return apply("log_softmax", x, axis)


def cumulative_sum(
    x: ArrayLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike = None,
    *,
    include_initial: bool = False,
) -> Array:
    """The running sums along an axis, or of the flattened array."""
    return apply("cumulative_sum", x, axis, as_dtype(dtype), include_initial)


def cumulative_prod(
    x: ArrayLike,
    /,
    axis: int | None = None,
    dtype: DTypeLike = None,
    *,
    include_initial: bool = False,
) -> Array:
    """The running products along an axis, or of the flattened array."""
    return apply("cumulative_prod", x, axis, as_dtype(dtype), include_initial)


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: "ArrayLike | None" = None,
    append: "ArrayLike | None" = None,
) -> Array:
    """The differences between neighbours, taken `n` times."""
    return apply("diff", x, n, axis, prepend, append)


def gradient(
    x: ArrayLike, /, *spacings: ArrayLike, axis: Axes = None, edge_order: int = 1
) -> Any:
    """Central differences on an even grid: an array for one axis, and a tuple for several.

    For exact derivatives of a function, see `grad`.
    """
    slopes = apply_several("gradient", x, axis, edge_order, *(spacings or [1.0]))
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def trapezoid(
    y: ArrayLike, /, x: "ArrayLike | None" = None, dx: ArrayLike = 1.0, axis: int = -1
) -> Array:
    """The integral by the trapezoidal rule, at the points `x` or at steps of `dx`."""
    return apply("trapezoid", y, x, dx, axis)


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: "ArrayLike | None" = None,
    right: "ArrayLike | None" = None,
) -> Array:
    """The broken line through the rising points `xp` and their values `fp`, at `x`."""
    return apply("interp", x, xp, fp, left, right)


def sort(x: ArrayLike, /, axis: int | None = -1, *, descending: bool = False) -> Array:
    """The elements of an axis in order, with NaN last. Derivatives follow them."""
    return apply("sort", x, axis, descending)


def argsort(
    x: ArrayLike, /, axis: int | None = -1, *, descending: bool = False
) -> Array:
    """The positions that sort an axis. Ties keep their order."""
    return apply("argsort", x, axis, descending)


def searchsorted(sorted: ArrayLike, values: ArrayLike, /, side: str = "left") -> Array:
    """Where each of `values` would go in a sorted vector."""
    return apply("searchsorted", sorted, values, side)


# NumPy's other names.
amax = max
amin = min
cumprod = cumulative_prod
cumsum = cumulative_sum

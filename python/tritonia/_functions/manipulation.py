"""Reshaping, joining, splitting and picking."""

from collections.abc import Sequence

from .._native import Array, apply, apply_several
from .hints import ArrayLike, Arrays, Axes, Integer, Shape


def shape(x: ArrayLike, /) -> tuple[int, ...]:
    """The lengths of the axes."""
    return apply("asarray", x).shape


def ndim(x: ArrayLike, /) -> int:
    """The number of axes."""
    return apply("asarray", x).ndim


def size(x: ArrayLike, /, axis: int | None = None) -> int:
    """The number of elements, or the length of an axis."""
    return apply("asarray", x).size if axis is None else shape(x)[axis]


def reshape(x: ArrayLike, /, shape: Shape) -> Array:
    """The same elements in another shape. One length may be -1, to take what remains."""
    return apply("reshape", x, shape)


def ravel(x: ArrayLike, /) -> Array:
    """All the elements as a vector."""
    return apply("ravel", x)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """Exchanges the last two axes."""
    return apply("matrix_transpose", x)


def atleast_1d(x: ArrayLike, /) -> Array:
    """A number as a vector, and any other array as it is."""
    return apply("atleast_1d", x)


def atleast_2d(x: ArrayLike, /) -> Array:
    """With leading axes of length 1, up to two axes."""
    return apply("atleast_2d", x)


def expand_dims(x: ArrayLike, /, axis: int | Sequence[int] = 0) -> Array:
    """Inserts axes of length 1, at these places of the result."""
    return apply("expand_dims", x, axis)


def squeeze(x: ArrayLike, /, axis: Axes = None) -> Array:
    """Removes these axes, which have length 1, or all that do."""
    return apply("squeeze", x, axis)


def permute_dims(x: ArrayLike, /, axes: Axes = None) -> Array:
    """Puts the axes in this order, or reverses them."""
    return apply("permute_dims", x, axes)


def swapaxes(x: ArrayLike, /, axis1: int, axis2: int) -> Array:
    """Exchanges two axes."""
    return apply("swapaxes", x, axis1, axis2)


def moveaxis(
    x: ArrayLike, /, source: int | Sequence[int], destination: int | Sequence[int]
) -> Array:
    """Moves axes to new places, and keeps the order of the others."""
    return apply("moveaxis", x, source, destination)


def flip(x: ArrayLike, /, axis: Axes = None) -> Array:
    """Reverses these axes, or all."""
    return apply("flip", x, axis)


def roll(x: ArrayLike, /, shift: Shape, axis: Axes = None) -> Array:
    """Shifts periodically along axes, or along the flattened array."""
    return apply("roll", x, shift, axis)


def broadcast_to(x: ArrayLike, /, shape: Shape) -> Array:
    """Repeats axes of length 1, and adds leading ones, to reach `shape`."""
    return apply("broadcast_to", x, shape)


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """The arrays in the shape that they broadcast to."""
    return tuple(apply_several("broadcast_arrays", *arrays))


def concat(arrays: Arrays, /, axis: int | None = 0) -> Array:
    """Joins arrays along an axis that they have, or flattened."""
    return apply("concat", arrays, axis)


def stack(arrays: Arrays, /, axis: int = 0) -> Array:
    """Joins arrays of one shape along a new axis."""
    return apply("stack", arrays, axis)


def hstack(arrays: Arrays, /) -> Array:
    """Joins along the second axis, or vectors end to end."""
    return apply("hstack", arrays)


def vstack(arrays: Arrays, /) -> Array:
    """Joins along the first axis, with vectors as rows."""
    return apply("vstack", arrays)


def column_stack(arrays: Arrays, /) -> Array:
    """Joins along the second axis, with vectors as columns."""
    return apply("column_stack", arrays)


def append(x: ArrayLike, /, values: ArrayLike, axis: int | None = None) -> Array:
    """`x` and then `values`, flattened unless an axis is given."""
    return apply("concat", (x, values), axis)


def unstack(x: ArrayLike, /, axis: int = 0) -> tuple[Array, ...]:
    """The items along an axis."""
    return tuple(apply_several("unstack", x, axis))


def split(
    x: ArrayLike, /, indices_or_sections: "Shape | ArrayLike", axis: int = 0
) -> list[Array]:
    """Cuts an axis into so many equal parts, or at these positions."""
    return apply_several("split", x, indices_or_sections, axis)


def array_split(
    x: ArrayLike, /, indices_or_sections: "Shape | ArrayLike", axis: int = 0
) -> list[Array]:
    """As `split`, where the first parts may be longer by one."""
    return apply_several("array_split", x, indices_or_sections, axis)


def tile(x: ArrayLike, /, reps: Shape) -> Array:
    """Repeats the whole array, so many times along each of the last axes."""
    return apply("tile", x, reps)


def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Repeats each position of an axis, or each element: all equally often, or each by its count."""
    return apply("repeat", x, repeats, axis)


def take(x: ArrayLike, /, indices: ArrayLike, axis: int | None = None) -> Array:
    """These positions of an axis, or of the flattened array."""
    return apply("take", x, indices, axis)


def take_along_axis(
    x: ArrayLike, /, indices: ArrayLike, axis: int | None = -1
) -> Array:
    """For each element of `indices`, the element at that position of `axis`."""
    return apply("take_along_axis", x, indices, axis)


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """For each axis, the positions of the elements that are not 0. `x` must not be traced."""
    return tuple(apply_several("nonzero", x))


def scatter_add(
    x: ArrayLike, /, indices: ArrayLike, length: Integer, axis: int = 0
) -> Array:
    """Adds each slice `i` along `axis` into position `indices[i]` of an axis of `length` zeros."""
    return apply("scatter_add", x, indices, length, axis)


def scatter_max(
    x: ArrayLike, /, indices: ArrayLike, length: Integer, axis: int = 0
) -> Array:
    """As `scatter_add`, keeping the largest. An empty position holds the type's lowest value."""
    return apply("scatter_max", x, indices, length, axis)


# NumPy's other names.
concatenate = concat
transpose = permute_dims

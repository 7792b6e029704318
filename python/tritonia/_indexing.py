"""`x[index]`, and `x.at[index]` for a changed copy."""

from typing import NoReturn

from ._functions.hints import ArrayLike
from ._native import Array, apply


def _items(index: object) -> tuple[object, ...]:
    return index if isinstance(index, tuple) else (index,)


def get_item(x: Array, index: object) -> Array:
    """NumPy's indexing."""
    return apply("index", x, *_items(index))


def refuse_assignment(x: Array, index: object, value: object) -> NoReturn:
    """Arrays never change."""
    raise TypeError(
        "an array cannot be changed: use `x = x.at[index].set(value)`, or `.add`"
    )


class Selection:
    """The elements that `x.at[index]` picks. Each method gives a new array, and leaves `x` alone."""

    def __init__(self, x: Array, index: object) -> None:
        self._x = x
        self._index = _items(index)

    def get(self) -> Array:
        """`x[index]`."""
        return get_item(self._x, self._index)

    def set(self, value: ArrayLike) -> Array:
        """Replaces them. Where an index repeats, its last value stays."""
        return apply("index_set", self._x, value, *self._index)

    def add(self, value: ArrayLike) -> Array:
        """Adds to them. Where an index repeats, all its values are added."""
        return apply("index_add", self._x, value, *self._index)

    def subtract(self, value: ArrayLike) -> Array:
        """Subtracts from them, as `add` adds."""
        return self.add(apply("negative", value))

    def multiply(self, value: ArrayLike) -> Array:
        """Multiplies them. The index must hold no array of integers."""
        return apply("index_multiply", self._x, value, *self._index)

    def max(self, value: ArrayLike) -> Array:
        """Raises them to at least `value`."""
        return apply("index_max", self._x, value, *self._index)

    def min(self, value: ArrayLike) -> Array:
        """Lowers them to at most `value`."""
        return apply("index_min", self._x, value, *self._index)


class At:
    """`x.at[index].set(value)` is a copy of `x` as `x[index] = value` would leave it."""

    def __init__(self, x: Array) -> None:
        self._x = x

    def __getitem__(self, index: object) -> Selection:
        return Selection(self._x, index)

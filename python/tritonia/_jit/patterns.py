"""Patterns that objects must match for a trace to hold. The compiled part matches them."""

import pickle
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

#: Types whose objects never change, and are told apart by their value.
_PYTHONS = (int, float, complex, str, bytes, frozenset, range, type(None))
VALUES = (*_PYTHONS, np.number, np.bool_, np.dtype)

#: Whether an object that can change in place is as it was.
Test = Callable[[Any], bool]


class Pattern:
    """A node, whose kinds are those of `Test` in `native/src/jit/pattern.rs`."""

    __slots__ = ("children", "keep", "kind", "value")

    def __init__(
        self, kind: str, value: Any = None, children: Iterable["Pattern"] = ()
    ) -> None:
        self.kind, self.value, self.children = kind, value, list(children)
        #: The position among the kept objects that the matching one takes, if any.
        self.keep: int | None = None


def _elements(value: Any) -> np.ndarray[Any, Any]:
    if isinstance(value, np.ma.MaskedArray):
        return np.stack([value.data, np.ma.getmaskarray(value)])
    # PyTorch refuses to show a tensor that has a gradient.
    return np.asarray(value.detach() if hasattr(value, "detach") else value, order="C")


def same_elements(value: Any) -> Test:
    """For an array."""
    then = _elements(value)
    form, saved = (then.dtype, then.shape), then.tobytes()

    def is_same(value: Any) -> bool:
        now = _elements(value)
        # This compares memory without a copy, and takes NaN to be itself.
        memory = now.reshape(-1).view(np.uint8).data
        return (now.dtype, now.shape) == form and saved.startswith(memory)

    return is_same


def same_pickle(value: Any) -> Test:
    """For plain data, or the state of a generator of random numbers."""
    saved = pickle.dumps(value)
    return lambda value: pickle.dumps(value) == saved


def same_items(listed: Callable[[Any], list[Any]]) -> Callable[[Any], Test]:
    """For an object whose parts `listed` gives."""

    def save(value: Any) -> Test:
        saved = listed(value)
        return lambda value: list(map(id, listed(value))) == list(map(id, saved))

    return save

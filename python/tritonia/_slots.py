"""The places of a model's arrays, kept from one step of an optimiser to the next.

Walking a model costs a tenth of a small network's step. Seeing that nothing in it has changed takes
only Python's compiled iterators.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from . import _tree
from ._native import Array
from ._overlay import Holder, stored


class Slots:
    """Of modules whose `leaves` all lie directly in modules, dicts and lists."""

    def __init__(self, model: object, leaves: Sequence[_tree.Leaf]) -> None:
        self._model = model
        self._places = [
            (n, it.container, it.path[-1])
            for n, it in enumerate(leaves)
            if it.role == "trainable"
        ]
        self.trainable = len(self._places)
        nodes = _tree.containers(model)
        self._modules = [it for it in nodes if isinstance(it, Holder)]
        dicts = [
            *map(stored, self._modules),
            *(it for it in nodes if isinstance(it, dict)),
        ]
        self._views: list[Iterable[Any]] = [it for it in nodes if isinstance(it, list)]
        self._views += [*dicts, *map(dict.values, dicts)]
        self._left = list(self._contents())

    @classmethod
    def of(cls, model: object, count: int) -> "Slots | None":
        """If the model still has so many arrays, and all can be watched and set in place."""
        leaves, changing = _tree.leaves(model, numbers=True), (Holder, dict, list)
        is_watched = all(
            isinstance(it, (*changing, tuple)) for it in _tree.containers(model)
        )
        is_plain = all(isinstance(it.parent, changing) and it.role for it in leaves)
        return (
            cls(model, leaves)
            if is_watched and is_plain and len(leaves) == count
            else None
        )

    def _contents(self) -> Iterator[Any]:
        dicts = map(object.__getattribute__, self._modules, repeat("__dict__"))
        return chain(dicts, chain.from_iterable(self._views))

    def are_current(self, model: object) -> bool:
        """Whether this is the model, as `fill` has left it."""
        now = list(self._contents())
        is_same = model is self._model and len(now) == len(self._left)
        return is_same and all(map(operator.is_, now, self._left))

    def fill(self, values: Sequence[Array]) -> None:
        """Takes a value for each leaf, and sets those that train."""
        for position, container, key in self._places:
            container[key] = values[position]
        self._left = list(self._contents())

"""What a function has changed outside itself as it was traced, which later calls would not do."""

import collections
import operator
import types
from typing import Any

from .code import mentions
from .libraries import arrays_within
from .reach import MISSING, Place, Reach, look_up


def _holds(value: object, *, traced: bool) -> bool:
    """Whether it holds an array that is traced, or one that has values."""
    return any(getattr(it, "is_traced", False) == traced for it in arrays_within(value))


def _put(container: Any, key: Any, value: Any) -> None:
    if isinstance(container, types.CellType):
        container.cell_contents = value
    elif isinstance(container, dict) and value is MISSING:
        del container[key]
    elif isinstance(container, dict):
        container[key] = value


class Effects:
    """Sorts the changes, and undoes those that would leave traced arrays behind."""

    def __init__(self, reach: Reach) -> None:
        self.has_any = False
        #: Counters and logs, which must not spoil the trace.
        self.volatile: set[Place] = set()
        #: Whether the function also uses what it changes, so that its next result may differ.
        self.feed_back = False
        #: The arrays that it has tried to replace.
        self.refused: list[str] = []
        self._labels, self._reads = reach.labels, collections.Counter[Any]()
        for code in reach.code:
            self._reads.update(mentions(code).reads)
        for place in reach.places:
            self._sort_place(*place)
        for whole in reach.wholes:
            self._sort_whole(*whole)
        for value, _ in reach.saved.values():
            if hasattr(value, "cache_clear") and _holds(value, traced=True):
                value.cache_clear()

    def _is_read_again(self, container: object) -> bool:
        """One read serves to change it."""
        return self._reads[self._labels.get(id(container))] > 1

    def _sort_place(self, container: Any, key: Any, old: Any) -> None:
        if (new := look_up(container, key)) is old:
            return
        self.has_any = True
        name = self._labels.get(id(container)) if key is None else key
        if _holds(old, traced=False):
            self.refused.append(f"`{name}`")
            _put(container, key, old)
        elif _holds(new, traced=True):
            _put(container, key, old)
        elif not _holds(new, traced=False):
            self.volatile.add((id(container), key))
            is_item = key is not None and self._is_read_again(container)
            self.feed_back |= is_item or self._reads[name] > 0

    def _sort_whole(self, container: Any, old: list[Any]) -> None:
        if len(container) == len(old) and all(map(operator.is_, container, old)):
            return
        self.has_any = True
        if isinstance(container, dict):
            for key in container.keys() - set(old):
                if _holds(container[key], traced=True):
                    del container[key]
            return
        now = set(map(id, container))
        if isinstance(container, list) and _holds(
            [it for it in old if id(it) not in now], traced=False
        ):
            self.refused.append("an item of a list")
            container[:] = old
        elif not _holds(container, traced=False):
            self.volatile.add((id(container), None))
            self.feed_back |= len(container) < len(old) or self._is_read_again(
                container
            )

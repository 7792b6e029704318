"""What a module's attributes are while a transform runs on this thread.

A transform never changes a module. It lays traced values over the attributes, for its own thread
alone, and assignments land there too. So other threads can use the module meanwhile, and a transform
that fails leaves no trace.
"""

import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ._native import Array, is_tracing

#: A module that is made inside a transform has its attributes for good.
_MAKERS = ("__init__", "__post_init__")


class Holder:
    """The part of `Module` that transforms know."""

    #: The roles of the arrays that do not train, by path or by attribute. It is only ever replaced.
    _roles: Mapping[str, str] = {}
    #: Attributes whose names are left out of paths.
    _unnamed: ClassVar[tuple[str, ...]] = ()

    if not TYPE_CHECKING:  # A type checker would take these to allow any attribute.

        def __getattribute__(self, name: str) -> Any:
            laid = _thread.overlay.values
            if laid and (own := laid.get(id(self))):
                if name in own:
                    return own[name]
                if name == "__dict__":
                    return stored(self) | own
            return object.__getattribute__(self, name)

        def __setattr__(self, name: str, value: object) -> None:
            if (
                is_tracing()
                and not isinstance(getattr(type(self), name, None), property)
                and sys._getframe(1).f_code.co_name not in _MAKERS
            ):
                overlay = _thread.overlay
                if _holds_arrays(value) or name in overlay.values.get(id(self), ()):
                    if name not in self._roles and not _holds_arrays(
                        vars(self).get(name)
                    ):
                        # A cache or a stored activation, which must not train.
                        overlay.write(
                            Write(self, "_roles", {**self._roles, name: "buffer"})
                        )
                    return overlay.write(Write(self, name, value))
            return object.__setattr__(self, name, value)


class Write(NamedTuple):
    """An assignment to a module's attribute."""

    module: Holder
    name: str
    value: Any


class Overlay:
    """The attributes that differ within one trace."""

    def __init__(self) -> None:
        self.values: dict[int, dict[str, Any]] = {}
        self.writes: dict[tuple[int, str], Write] = {}
        self._covered: list[tuple[int, str]] = []

    def write(self, write: Write) -> None:
        module, name, value = write
        if (id(module), name) in self._covered:
            raise TypeError(
                f"the function assigns `{name}` of a {type(module).__name__}, a parameter that is "
                "being differentiated or mapped: declare state with `register_buffer`"
            )
        self.values.setdefault(id(module), {})[name] = value
        self.writes[id(module), name] = write

    def writes_since(self, earlier: Mapping[tuple[int, str], Write]) -> list[Write]:
        return [
            write for key, write in self.writes.items() if earlier.get(key) is not write
        ]

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """Forgets the block's assignments when it ends."""
        values, writes = (
            {key: dict(own) for key, own in self.values.items()},
            dict(self.writes),
        )
        try:
            yield
        finally:
            for key, own in self.values.items():
                own.clear()
                own.update(values.get(key, {}))
            self.writes = writes

    @contextmanager
    def covering(self, covers: list[Write]) -> Iterator[None]:
        """Lays these values over their attributes, for the length of the block."""
        below = [
            (own := self.values.setdefault(id(m), {}), dict(own)) for m, _, _ in covers
        ]
        count = len(self._covered)
        for module, name, value in covers:
            self.values[id(module)][name] = value
            self._covered.append((id(module), name))
        try:
            yield
        finally:
            del self._covered[count:]
            for (own, before), (_, name, _) in zip(below, covers, strict=True):
                del own[name]
                if name in before:
                    own[name] = before[name]


class _Thread(threading.local):
    def __init__(self) -> None:
        self.overlay = Overlay()


_thread = _Thread()


def current() -> Overlay:
    """That of this thread's trace."""
    return _thread.overlay


@contextmanager
def fresh() -> Iterator[Overlay]:
    """An empty overlay, for a new trace."""
    outer, _thread.overlay = _thread.overlay, Overlay()
    try:
        yield _thread.overlay
    finally:
        _thread.overlay = outer


def stored(module: Holder) -> dict[str, Any]:
    """The module's own attributes, whatever lies over them."""
    attributes: dict[str, Any] = object.__getattribute__(module, "__dict__")
    return attributes


def _holds_arrays(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return any(map(_holds_arrays, value))
    return isinstance(value, Array)

"""What all transforms share: opening a trace, and taking trees and assignments through it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from . import _native, _overlay, _tree
from ._native import Array, Length
from ._overlay import Holder, Write
from ._tree import Leaf

T = TypeVar("T")


class Unchanging:
    """Marks a class of ours whose objects never change, so that `jit` knows them by identity."""

    def __deepcopy__(self, memo: object) -> "Unchanging":
        return self


def as_array(value: Any) -> Array:
    """An array of ours is left as it is."""
    return value if isinstance(value, Array) else Array(value)


def arrays_of(leaves: Iterable[Leaf]) -> list[Array]:
    """The leaves' values as our arrays."""
    return [as_array(leaf.value) for leaf in leaves]


def _settled(tree: Any) -> Any:
    """A free length means nothing outside its trace, so it is read."""
    if isinstance(tree, Length):
        return int(tree)
    if type(tree) in (tuple, list):
        return type(tree)(map(_settled, tree))
    return (
        {key: _settled(it) for key, it in tree.items()} if type(tree) is dict else tree
    )


class Packed(Generic[T]):
    """A function's result and its assignments to modules, as one list of arrays."""

    def __init__(self, result: T, writes: Sequence[Write] = ()) -> None:
        self.result: T = _settled(result)
        self.writes = writes
        self._leaves = [
            it for it in _tree.leaves(self.result) if isinstance(it.value, Array)
        ]
        self._written = [_tree.leaves(write.value, modules=False) for write in writes]
        self.count = len(self._leaves)
        self.arrays = arrays_of(
            leaf for some in (self._leaves, *self._written) for leaf in some
        )

    def unpack(
        self, arrays: Sequence[Array], modules: Iterable[Holder] | None = None
    ) -> T:
        """The result with these arrays. It makes the assignments, to other `modules` if given."""
        start = self.count
        modules = modules or [write.module for write in self.writes]
        for module, (_, name, value), at in zip(
            modules, self.writes, self._written, strict=True
        ):
            new = _tree.replaced(
                value, at, arrays[start : start + len(at)], modules=False
            )
            if _native.is_tracing():
                _overlay.current().write(Write(module, name, new))
            else:
                _tree.store(Write(module, name, new))
            start += len(at)
        return _tree.replaced(self.result, self._leaves, arrays[: self.count])


@contextmanager
def watching() -> Iterator[Callable[[], list[Write]]]:
    """Gives a function that lists the block's assignments. It opens an overlay unless one is open."""
    if _native.is_tracing():
        overlay = _overlay.current()
        earlier = dict(overlay.writes)
        yield lambda: overlay.writes_since(earlier)
    else:
        with _overlay.fresh() as overlay:
            yield lambda: list(overlay.writes.values())


@contextmanager
def unchanging(name: str) -> Iterator[None]:
    """For the body of a transform that assignments cannot leave."""
    with watching() as writes:
        yield
        for module, attribute, _ in writes():
            raise ValueError(
                f"`{attribute}` of a {type(module).__name__} changes inside `{name}`, which cannot "
                "pass that on: call `eval()` on the module, or loop with `rollout`"
            )


def through(
    run: Callable[[Callable[..., list[Array]]], list[Array]], body: Callable[..., T]
) -> T:
    """The result of `body`, which `run` calls and whose arrays it maps to others."""
    packed: list[Packed[T]] = []
    with watching() as writes:

        def flat(*arguments: Any) -> list[Array]:
            packed.append(Packed(body(*arguments), writes()))
            return packed[0].arrays

        arrays = run(flat)
    return packed[0].unpack(arrays)


def compiled(body: Callable[[], T]) -> T:
    """Runs all that `body` computes as one plan, or adds it to the trace that is open."""
    return body() if _native.is_tracing() else through(_native.compile, body)


def call_with(
    f: Callable[[T], Any], tree: T, at: Sequence[Leaf], values: Sequence[Any]
) -> Any:
    """`f` of `tree` with these values at its leaves. Its modules show them to this thread alone."""
    new, covers = _tree.covers(tree, at, values)
    with _overlay.current().covering(covers):
        result = f(new)
        # A module in the result must go on showing what it did.
        inside = (
            _tree.leaves(result) if covers and not isinstance(result, Array) else []
        )
        is_showing = any(leaf.role for leaf in inside)
        return _tree.replaced(result, [], []) if is_showing else result

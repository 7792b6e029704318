"""`jit`: traces a function when none of its traces holds. The compiled part runs all other calls."""

import functools
import operator
import pickle
import sys
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from . import _native, _overlay, _tree
from ._native import Array
from ._patterns import Pattern
from ._reach import MISSING, Place, Reach, arrays_within, look_up
from ._tracing import Packed, arrays_of

F = TypeVar("F", bound=Callable[..., Any])

_MOST_TRACES = 16
_TRACES_UNTIL_WARNING = 32


def _name(f: object) -> str:
    return f"`{getattr(f, '__name__', type(f).__name__)}`"


def _has_values(value: object) -> bool:
    return any(not getattr(it, "is_traced", False) for it in arrays_within(value))


def _side_effects(reach: Reach, f: object) -> set[Place] | None:
    """The places that the function has changed as it was traced, or `None` if it has changed nothing.

    Counting or logging happens only then, and must not spoil the trace. To replace an array is an
    error, since later calls would not, and it is undone.
    """
    volatile, has_changed, lost = set(), False, []
    for container, key, old in reach.places:
        if (new := look_up(container, key)) is not old:
            has_changed = True
            if _has_values(old):
                lost.append("an array of its closure" if key is None else f"`{key}`")
                _put(container, key, old)
            elif new is MISSING or not _has_values(new):
                volatile.add((id(container), key))
    for container, old in reach.wholes:
        if len(container) != len(old) or not all(map(operator.is_, container, old)):
            has_changed = True
            now = {id(it) for it in container}
            if isinstance(container, list) and _has_values(
                [it for it in old if id(it) not in now]
            ):
                lost.append("an item of a list")
                container[:] = old
            elif not isinstance(container, dict) and not _has_values(container):
                volatile.add((id(container), None))
    if lost:
        raise TypeError(
            f"{_name(f)} replaces {lost[0]}, which a compiled call cannot do: return the new value, "
            "or make it an attribute of a module"
        )
    return volatile if has_changed else None


def _put(container: Any, key: Any, value: Any) -> None:
    if isinstance(container, types.CellType):
        container.cell_contents = value
    elif isinstance(container, dict):
        container[key] = value


def _global_generators() -> bytes:
    """The states of NumPy's and Python's own generators."""
    numpy, python = sys.modules.get("numpy.random"), sys.modules.get("random")
    return pickle.dumps([numpy and numpy.get_state(), python and python.getstate()])


def _finisher(
    packed: Packed[Any], reach: Reach
) -> Callable[[list[Array], list[Any]], Any] | None:
    """What makes a call's result from its arrays, unless that is the only one."""
    result = packed.result
    if not packed.writes and isinstance(result, Array):
        return None
    if (
        not packed.writes
        and type(result) is tuple
        and all(isinstance(it, Array) for it in result)
    ):
        return lambda arrays, _: tuple(arrays)
    # A call assigns to the module that it finds in the place of the one that was traced.
    places = [(reach.keep(write.module), write.module) for write in packed.writes]
    return lambda arrays, kept: packed.unpack(
        arrays, [it if n is None else kept[n] for n, it in places]
    )


class Compiled(_native.Dispatcher):
    """A function that `jit` has made."""

    def __init__(self, function: Callable[..., Any]) -> None:
        for name in functools.WRAPPER_ASSIGNMENTS:
            if (value := getattr(function, name, MISSING)) is not MISSING:
                setattr(self, name, value)
        #: How often the function has been traced.
        self.traces = 0
        #: For each entry, what it has saved of arrays that can change in place.
        self._saved: dict[_native.Entry, list[tuple[Any, Callable[[Any], bool]]]] = {}

    def __get__(
        self, instance: object, owner: type | None = None
    ) -> Callable[..., Any]:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"jit({self.__wrapped__!r})"

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator it has taken the function's name, under which that cannot be found.
        name = getattr(self, "__qualname__", "")
        found: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (jit, (self.__wrapped__,))

    def _trace(self, args: tuple[Any, ...], named: dict[str, Any] | None) -> Any:
        f, leaves = self.__wrapped__, _tree.leaves((args, named), modules=False)
        roots, arguments = (args, named, f), arrays_of(leaves)
        for thorough in (False, True):
            reach = Reach(roots, thorough)
            generators = _global_generators() if "random" in reach.names else None
            trace, packed, volatile = self._record(
                reach, (args, named), leaves, arguments
            )
            if not trace.has_strangers:
                break
        else:
            raise TypeError(
                f"{_name(f)} uses an array that `jit` cannot find from its arguments, closure or "
                "globals, and so could not follow if it changed: pass it as an argument"
            )
        followed = [array for array, _ in reach.followed]
        if volatile is not None:
            reach = Reach(roots, thorough, reach, volatile)
        for position in trace.read:
            if pattern := reach.followers.get(position):
                tests = [
                    Pattern("is", followed[position]),
                    Pattern("followed", pattern.value),
                ]
                pattern.kind, pattern.value, pattern.children = "typed", Array, tests
        finish = _finisher(packed, reach)
        entry = _native.Entry(trace, reach.patterns, finish)
        # A function that draws from another library's generator gives other results each time.
        has_drawn = generators is not None and generators != _global_generators()
        if len(reach.followed) == len(followed) and not has_drawn:
            self._remember(entry, list(reach.saved.values()))
        return entry.first_run(arguments, followed, reach.kept)

    def _record(
        self,
        reach: Reach,
        given: Any,
        leaves: Sequence[_tree.Leaf],
        arguments: list[Array],
    ) -> tuple[_native.Trace, Packed[Any], set[Place] | None]:
        f, packed = self.__wrapped__, []

        def flat(values: list[Array]) -> list[Array]:
            args, named = _tree.replaced(given, leaves, values, modules=False)
            before = _tree.leaves((args, named), modules=False)
            result = f(*args, **named or {})
            after = _tree.leaves((args, named), modules=False)
            if [id(it.value) for it in after] != [id(it.value) for it in before]:
                raise TypeError(
                    f"{_name(f)} changes the arrays in an argument: return the new ones"
                )
            packed.append(Packed(result, list(overlay.writes.values())))
            return packed[0].arrays

        self.traces += 1
        if self.traces == _TRACES_UNTIL_WARNING:
            warnings.warn(
                f"a compiled function has been traced {self.traces} times, which is slow. Pass what "
                "changes as an array among its arguments, draw with `tritonia.random`, and use "
                "`x.shape[0]` in place of `len(x)`",
                RuntimeWarning,
                stacklevel=3,
            )
        try:
            with _overlay.fresh() as overlay:
                trace = _native.Trace(flat, arguments, reach.followed)
        finally:
            volatile = _side_effects(reach, f)
        return trace, packed[0], volatile

    def _remember(
        self, entry: _native.Entry, saved: list[tuple[Any, Callable[[Any], bool]]]
    ) -> None:
        """Adds an entry, and drops those whose arrays have changed in place, with their copies."""
        known = {entry: saved, **self._saved}
        holding = [
            it
            for it in known.items()
            if all(is_same(value) for value, is_same in it[1])
        ]
        self._saved = dict(holding[:_MOST_TRACES])
        self._entries[:] = self._saved


def jit(f: F) -> F:
    """`f`, traced once for any batch size, and then run as one plan without Python or its lock.

    Arrays among the arguments are traced, also within tuples, lists and dicts. The result is never
    stale: a call uses the present value of each array that `f` can reach through its arguments,
    closure or globals, such as a module's weights. If anything else there has changed, such as a
    number or a NumPy array, `f` is traced again. Other effects, such as printing, happen only then.
    """
    if not callable(f):
        raise TypeError(f"`jit` takes a function or a module, not a {type(f).__name__}")
    return cast(F, Compiled(f))

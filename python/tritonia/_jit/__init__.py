"""`jit`: traces a function when none of its traces holds. The compiled part runs all other calls."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from .. import _native, _overlay, _tree
from .._native import Array
from .._tracing import Packed, arrays_of
from .._wrappers import Wrapper
from .effects import Effects
from .libraries import global_generators
from .patterns import Pattern, Test
from .reach import Reach

F = TypeVar("F", bound=Callable[..., Any])
Finish = Callable[[list[Array], list[Any]], Any]

_MOST_TRACES = 16
_TRACES_UNTIL_WARNING = 32
#: Code that names one of these makes a generator of its own, which may start anywhere.
_NEW_GENERATORS = {
    "default_rng",
    "RandomState",
    "urandom",
    "LatinHypercube",
    "Halton",
    "Sobol",
}


def _name(f: object) -> str:
    return f"`{getattr(f, '__name__', type(f).__name__)}`"


def _finisher(packed: Packed[Any], reach: Reach) -> Finish | None:
    """What makes a call's result from its arrays, unless that is the only one."""
    result = packed.result
    if not packed.writes and isinstance(result, Array):
        return None
    is_flat = type(result) is tuple and all(isinstance(it, Array) for it in result)
    if not packed.writes and is_flat:
        return lambda arrays, _: tuple(arrays)
    # A call assigns to the module that it finds in the place of the one that was traced.
    places = [(reach.keep(write.module), write.module) for write in packed.writes]
    return lambda arrays, kept: packed.unpack(
        arrays, [it if n is None else kept[n] for n, it in places]
    )


class Compiled(_native.Dispatcher, Wrapper):
    """A function that `jit` has made."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._stand_for(function, jit)
        #: How often the function has been traced.
        self.traces = 0
        #: For each entry, what it has saved of the objects that can change in place.
        self._saved: dict[_native.Entry, list[tuple[Any, Test]]] = {}

    def _trace(self, args: tuple[Any, ...], named: dict[str, Any] | None) -> Any:
        f, leaves = self.__wrapped__, _tree.leaves((args, named), modules=False)
        roots, arguments, generators = (
            (args, named, f),
            arrays_of(leaves),
            global_generators(),
        )
        for thorough in (False, True):
            reach = Reach(roots, thorough)
            trace, packed, effects = self._record(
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
        self._review(args, [followed[position] for position in trace.used])
        if effects.has_any:
            reach = Reach(roots, thorough, reach, effects.volatile)
        for position in trace.read:
            if pattern := reach.followers.get(position):
                tests = [
                    Pattern("is", followed[position]),
                    Pattern("followed", pattern.value),
                ]
                pattern.kind, pattern.value, pattern.children = "typed", Array, tests
        finish = _finisher(packed, reach)
        entry = _native.Entry(trace, reach.patterns, finish)
        has_drawn = generators != global_generators() or reach.names & _NEW_GENERATORS
        if (
            len(reach.followed) == len(followed)
            and not has_drawn
            and not effects.feed_back
        ):
            self._remember(entry, list(reach.saved.values()))
        return entry.first_run(arguments, followed, reach.kept)

    def _review(self, args: tuple[Any, ...], used: list[Array]) -> None:
        """May refuse a trace, given the arrays that it has `used` other than as arguments."""

    def _record(
        self,
        reach: Reach,
        given: Any,
        leaves: Sequence[_tree.Leaf],
        arguments: list[Array],
    ) -> tuple[_native.Trace, Packed[Any], Effects]:
        f, packed = self.__wrapped__, []

        def flat(values: list[Array]) -> list[Array]:
            args, named = _tree.replaced(given, leaves, values, modules=False)
            result = f(*args, **named or {})
            after = _tree.leaves((args, named), modules=False)
            if [id(leaf.value) for leaf in after] != list(map(id, values)):
                raise TypeError(
                    f"{_name(f)} changes the arrays in an argument: return the new ones"
                )
            packed.append(Packed(result, list(overlay.writes.values())))
            return packed[0].arrays

        self.traces += 1
        if self.traces == _TRACES_UNTIL_WARNING:
            warnings.warn(
                f"a compiled function has been traced {self.traces} times, which is slow. Pass "
                "what changes as an array among its arguments, draw with `tritonia.random`, and "
                "use `x.shape[0]` in place of `len(x)`",
                RuntimeWarning,
                stacklevel=3,
            )
        try:
            with _overlay.fresh() as overlay:
                trace = _native.Trace(flat, arguments, reach.followed)
        finally:
            effects = Effects(reach)
        if effects.refused:
            raise TypeError(
                f"{_name(f)} replaces {effects.refused[0]}, which a compiled call cannot do: return "
                "the new value, or make it an attribute of a module"
            )
        return trace, packed[0], effects

    def _remember(self, entry: _native.Entry, saved: list[tuple[Any, Test]]) -> None:
        """Adds an entry, and drops those whose objects have changed in place, with their copies."""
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

    Arrays among the arguments are traced, also within tuples, lists and dicts. A call uses the present
    value of each array that `f` can reach through its arguments, closure or globals, such as a module's
    weights. If anything else there has changed, such as a number or a NumPy array, `f` is traced
    again. Other effects, such as printing, happen only then.
    """
    if not callable(f):
        raise TypeError(f"`jit` takes a function or a module, not a {type(f).__name__}")
    return cast(F, Compiled(f))

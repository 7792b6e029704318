"""Transforms that map and loop."""

from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeVar

from . import _native, _overlay, _tree
from ._functions import astype
from ._native import Array, apply
from ._tracing import (
    Packed,
    arrays_of,
    as_array,
    call_with,
    compiled,
    through,
    unchanging,
    watching,
)
from ._tree import Leaf
from ._wrappers import Function, transform

State = TypeVar("State")


def _axis_at(axes: Any, leaf: Leaf, what: str) -> int | None:
    """What a tree of axes, which may end above the leaves, says of this one."""
    for key in leaf.path:
        if axes is None or isinstance(axes, int):
            break
        try:
            axes = axes[key]
        except (LookupError, TypeError):
            raise ValueError(
                f"`{what}` has no axis for the array at `{leaf.name}`"
            ) from None
    if axes is not None and not isinstance(axes, int):
        raise ValueError(
            f"`{what}` must have one axis or None for an array, not {axes!r}"
        )
    return axes


def _moved(x: Array, source: int, destination: int) -> Array:
    return x if source == destination else apply("moveaxis", x, source, destination)


@transform
def vmap(f: Function, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """`f` applied to each item along an axis of its arguments, all at once.

    `in_axes` is one axis for all arguments, or a tuple with one for each. `None` shares an
    argument among the items, as named ones are. `out_axes` places the items' axis in the results.
    """

    def evaluate(*args: Any, **kwargs: Any) -> Any:
        if isinstance(in_axes, (tuple, list)) and len(in_axes) != len(args):
            raise ValueError(
                f"`in_axes` has {len(in_axes)} entries for {len(args)} arguments"
            )

        def body() -> Any:
            mapped, batch, results = [], [], []
            for leaf in _tree.variables(args):
                axis = _axis_at(in_axes, leaf, "in_axes")
                if axis is not None and _tree.is_array(leaf.value):
                    mapped.append(leaf)
                    batch.append(_moved(as_array(leaf.value), axis, 0))
            if not mapped:
                raise ValueError("`vmap` has no array to map over")

            def flat(items: list[Array]) -> list[Array]:
                results.append(
                    call_with(lambda args: f(*args, **kwargs), args, mapped, items)
                )
                return arrays_of(_tree.variables(results[0]))

            def placed(leaf: Leaf, stack: Array) -> Array:
                if (axis := _axis_at(out_axes, leaf, "out_axes")) is None:
                    raise ValueError(
                        "each result has the items' axis: `out_axes` cannot be None"
                    )
                return _moved(stack, 0, axis)

            with unchanging("vmap"):
                stacks = _native.vmap(flat, batch)
            leaves = _tree.variables(results[0])
            return _tree.replaced(results[0], leaves, map(placed, leaves, stacks))

        return compiled(body)

    return evaluate


class _Loop:
    """Takes a loop's state, and what its step returns, to and from flat lists."""

    def __init__(self, first: Any) -> None:
        self.first, self.leaves = first, _tree.variables(first)
        self.values = arrays_of(self.leaves)
        self._result: Any = None
        self._results: list[Leaf] = []

    def step(self, f: Callable[[Any], Any], values: list[Array]) -> list[Array]:
        pair = f(self.state(values))
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise TypeError(
                "a step must return a pair: the next state, and a result or None"
            )
        state, self._result = pair
        self._results = _tree.variables(self._result)
        following = _tree.aligned(self.leaves, _tree.variables(state), "the next state")
        return [*map(Array, following), *arrays_of(self._results)]

    def state(self, values: Sequence[Array]) -> Any:
        return _tree.replaced(self.first, self.leaves, values)

    def results(self, stacks: Sequence[Array]) -> Any:
        return _tree.replaced(self._result, self._results, stacks)


def scan(
    f: Callable[[State, Any], tuple[State, Any]],
    init: State,
    xs: Any = None,
    length: SupportsIndex | None = None,
    *,
    reverse: bool = False,
) -> tuple[State, Any]:
    """Steps through the first axis of `xs`, or takes `length` steps, carrying a state from `init`.

    `f(state, item)` gives the next state and a result, and is traced once. The loop gives the last
    state, and the results stacked along a new first axis. A gradient stores one state for each step.
    """

    def ordered(stacks: list[Array]) -> list[Array]:
        return [apply("flip", stack, 0) for stack in stacks] if reverse else stacks

    def body() -> tuple[State, Any]:
        loop, leaves = _Loop(init), _tree.variables(xs)
        stacks = arrays_of(leaves)
        if length is None and not stacks:
            raise TypeError("`scan` needs arrays to step through, or a `length`")
        if length is not None and any(it.shape[:1] != (length,) for it in stacks):
            raise ValueError(f"`length` is {length}, but `xs` has another")

        def step(state: list[Array], item: list[Array]) -> list[Array]:
            return loop.step(
                lambda state: f(state, _tree.replaced(xs, leaves, item)), state
            )

        with unchanging("scan"):
            last, results = _native.scan(
                step, loop.values, ordered(stacks), 0 if stacks else length
            )
        return loop.state(last), loop.results(ordered(results))

    return compiled(body)


def rollout(
    f: Callable[[State, Array], tuple[State, Any]], init: State, steps: int
) -> tuple[State, Any]:
    """As `scan` over the numbers below `steps`, for loops too long to store.

    A gradient stores about `2 sqrt(steps)` states, and runs each step once more. A buffer that the step
    assigns, such as batch norm's running mean, takes the mean of the steps' values.
    """
    if steps < 0:
        raise ValueError(f"`steps` must not be negative, and is {steps}")

    def body() -> tuple[State, Any]:
        loop, overlay, packed = _Loop(init), _overlay.current(), list[Packed[None]]()

        def step(state: list[Array], number: list[Array]) -> list[Array]:
            # The step may be traced twice, and must not see what it assigned the first time.
            with overlay.undoing(), watching() as writes:
                outputs = loop.step(lambda state: f(state, number[0]), state)
                packed[:] = [Packed(None, writes())]
            return outputs + packed[0].arrays

        last, stacks = _native.rollout(step, loop.values, steps)
        count = len(stacks) - len(packed[0].arrays)
        if steps:
            packed[0].unpack(
                [astype(apply("mean", it, 0), it.dtype) for it in stacks[count:]]
            )
        return loop.state(last), loop.results(stacks[:count])

    return compiled(body)


@transform
def checkpoint(f: Function) -> Function:
    """`f`, whose intermediate values a gradient recomputes from its arguments instead of storing."""

    def evaluate(*args: Any, **kwargs: Any) -> Any:
        leaves = _tree.leaves((args, kwargs), modules=False)

        def body(values: list[Array]) -> Any:
            positional, named = _tree.replaced(
                (args, kwargs), leaves, values, modules=False
            )
            return f(*positional, **named)

        return through(lambda flat: _native.checkpoint(flat, arrays_of(leaves)), body)

    return evaluate

"""Loops that end on a condition, implicit solves and ODEs."""

from collections.abc import Callable
from typing import Any, TypeVar

from . import _native, _tree
from ._functions.hints import ArrayLike
from ._native import Array, apply
from ._tracing import arrays_of, as_array, compiled, unchanging

State = TypeVar("State")


def _floats(x: ArrayLike) -> Array:
    return apply("multiply", x, 1.0)


def while_loop(
    condition: Callable[[State], Any],
    step: Callable[[State], State],
    init: State,
    *,
    max_steps: int,
) -> State:
    """Applies `step` to the state for as long as `condition` holds, and gives the last state.

    It is an error if that takes more than `max_steps`. The loop has derivatives of every order,
    which store about `2 sqrt(max_steps)` states.
    """
    if max_steps < 0:
        raise ValueError(f"`max_steps` must not be negative, and is {max_steps}")

    def body() -> State:
        leaves = _tree.variables(init)

        def test(values: list[Array]) -> list[Array]:
            return [as_array(condition(_tree.replaced(init, leaves, values)))]

        def advance(values: list[Array]) -> list[Array]:
            state = _tree.variables(step(_tree.replaced(init, leaves, values)))
            return [*map(Array, _tree.aligned(leaves, state, "the next state"))]

        with unchanging("while_loop"):
            last = _native.while_loop(test, advance, arrays_of(leaves), max_steps)
        return _tree.replaced(init, leaves, last)

    return compiled(body)


def _implicit(
    name: str, f: Callable[[Array], ArrayLike], given: ArrayLike, *options: Any
) -> Array:
    def body() -> Array:
        with unchanging(name):
            return _native.implicit(name, f, _floats(given), *options)

    return compiled(body)


def linear_solve(
    operator: Callable[[Array], ArrayLike],
    b: ArrayLike,
    *,
    tolerance: float | None = None,
    max_steps: int = 10_000,
    positive_definite: bool = False,
) -> Array:
    """The `x` of `operator(x) = b`, by BiCGStab, or by conjugate gradients if `positive_definite`.

    `tolerance` is relative to `b`: 1e-5 in float32 and 1e-10 in float64. Derivatives are further
    solves, and store no steps. A solve that does not converge is an error.
    """
    return _implicit(
        "linear_solve", operator, b, tolerance, max_steps, positive_definite
    )


def fixed_point(
    f: Callable[[Array], ArrayLike],
    guess: ArrayLike,
    *,
    tolerance: float | None = None,
    max_steps: int = 10_000,
) -> Array:
    """The `x` of `x = f(x)`, found by applying `f` again and again.

    Derivatives by what `f` uses are linear solves at the solution, and store no steps. An iteration
    that does not converge is an error.
    """
    return _implicit("fixed_point", f, guess, tolerance, max_steps, False)


def odeint(
    f: Callable[[Array, Array], ArrayLike],
    y0: ArrayLike,
    times: ArrayLike,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    max_steps: int = 10_000,
    largest_step: float = float("inf"),
) -> Array:
    """The solution of `y' = f(t, y)` at each of `times`, from `y0` at the first of them.

    It takes explicit steps of order 5, as long as the tolerances allow, and at most `max_steps` from
    one time to the next. Derivatives are those of the steps that were taken.
    """

    def body() -> Array:
        with unchanging("odeint"):
            return _native.odeint(
                f, _floats(y0), _floats(times), (rtol, atol), max_steps, largest_step
            )

    return compiled(body)

"""Transforms that differentiate."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

from . import _native, _tree
from ._functions import astype, zeros_like
from ._native import Array, apply
from ._tracing import Packed, as_array, call_with, compiled, unchanging, watching
from ._tree import Leaf
from ._wrappers import Function, transform

Tree = TypeVar("Tree")
Positions = int | Sequence[int]


class _Point:
    """A tree, and the floating-point leaves of it that a derivative is taken by."""

    def __init__(self, tree: Any) -> None:
        self.tree = tree
        self._all = _tree.leaves(tree, numbers=True)
        # A module may gain attributes as it is called.
        self._form = _tree.replaced(tree, [], [])
        self.leaves: list[Leaf] = []
        self.values: list[Array] = []
        for leaf in self._all:
            if (
                leaf.role in ("", "trainable")
                and (x := as_array(leaf.value)).dtype.kind == "f"
            ):
                self.leaves.append(leaf)
                self.values.append(x)
        if not self.leaves:
            raise TypeError(
                "there is nothing to differentiate by: the argument has no floating-point array "
                "or number, and no trainable parameter"
            )

    def call(self, f: Callable[[Any], Any], values: Sequence[Array]) -> Any:
        return call_with(f, self.tree, self.leaves, values)

    def shaped(self, values: Iterable[Any]) -> Any:
        """The tree with these values, and `None` for its other leaves."""
        by_path = {
            leaf.path: value for leaf, value in zip(self.leaves, values, strict=True)
        }
        return _tree.replaced(
            self._form, self._all, (by_path.get(it.path) for it in self._all)
        )


def _directions(
    leaves: Sequence[Leaf], like: Sequence[Array], tree: Any, what: str
) -> list[Array]:
    """The arrays of a tree of tangents or cotangents, in the order and the types of `like`."""
    given = _tree.aligned(leaves, _Point(tree).leaves, what)
    return [
        astype(as_array(it), own.dtype) for it, own in zip(given, like, strict=True)
    ]


def _split(result: Any, has_aux: bool) -> tuple[Any, Any]:
    if not has_aux:
        return result, None
    if not isinstance(result, (tuple, list)) or len(result) != 2:
        raise TypeError(
            "with `has_aux` the function must return a pair: its value, and the rest"
        )
    return result[0], result[1]


def _told_apart(args: Sequence[Any], chosen: Sequence[int]) -> list[Any]:
    """A module that is in a chosen argument and also in another is a copy there."""
    apart, taken = list(args), set[int]()
    for position in dict.fromkeys([*chosen, *range(len(args))]):
        modules = set(map(id, _tree.holders(args[position])))
        if not modules.isdisjoint(taken):
            apart[position] = _tree.replaced(args[position], [], [])
        elif position in chosen:
            taken |= modules
    return apart


def _of_chosen(
    f: Function, argnums: Positions, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Any, Callable[[Any], Any]]:
    """The arguments at `argnums`, and `f` as a function of those alone."""
    positions = [argnums] if isinstance(argnums, int) else list(argnums)
    if not all(-len(args) <= position < len(args) for position in positions):
        raise TypeError(
            f"`argnums` is {argnums}, but the call has {len(args)} positional arguments"
        )

    args = _told_apart(args, [position % len(args) for position in positions])

    def of_chosen(chosen: Any) -> Any:
        merged = list(args)
        for position, value in zip(
            positions, [chosen] if is_one else chosen, strict=True
        ):
            merged[position] = value
        return f(*merged, **kwargs)

    is_one = isinstance(argnums, int)
    return args[positions[0]] if is_one else tuple(
        args[n] for n in positions
    ), of_chosen


@transform
def value_and_grad(
    f: Function, argnums: Positions = 0, *, has_aux: bool = False
) -> Function:
    """A function that gives the value of `f`, one number, and its gradient.

    The gradient has the form of the argument at `argnums`: an array, a number, a module, or tuples,
    lists and dicts of those. With `has_aux`, `f` returns `(value, aux)`, and so does the first result.
    """

    def evaluate(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        chosen, of_chosen = _of_chosen(f, argnums, args, kwargs)
        results = []

        def body() -> tuple[Any, Any]:
            point = _Point(chosen)

            def flat(values: list[Array]) -> list[Array]:
                value, aux = _split(point.call(of_chosen, values), has_aux)
                if not _tree.is_array(value) and not isinstance(value, float):
                    hint = (
                        ", unless `has_aux` is set" if isinstance(value, tuple) else ""
                    )
                    kind = type(value).__name__
                    raise TypeError(f"a gradient needs one number, not a {kind}{hint}")
                results.append((as_array(value), aux) if has_aux else as_array(value))
                return [as_array(value)]

            gradients = point.shaped(_native.grad(flat, point.values))
            return results[0], gradients

        return compiled(body)

    return evaluate


@transform
def grad(f: Function, argnums: Positions = 0, *, has_aux: bool = False) -> Function:
    """A function that gives the gradient of `f`, or with `has_aux` the pair `(gradient, aux)`.

    See `value_and_grad`.
    """
    both = value_and_grad(f, argnums, has_aux=has_aux)

    def evaluate(*args: Any, **kwargs: Any) -> Any:
        def body() -> Any:
            value, gradients = both(*args, **kwargs)
            return (gradients, value[1]) if has_aux else gradients

        return compiled(body)

    return evaluate


def grad_of(y: Array, at: Tree) -> Tree:
    """Inside a transform, the gradient of the number `y` at any values that it was computed from."""
    point = _Point(at)
    gradients: Tree = point.shaped(_native.grad_of(y, point.values))
    return gradients


def _arguments(primals: Sequence[Any]) -> tuple[Any, ...]:
    if not isinstance(primals, (tuple, list)):
        raise TypeError(
            "give the arguments and their tangents as tuples, as in `jvp(f, (x,), (v,))`"
        )
    return tuple(_told_apart(primals, range(len(primals))))


def jvp(
    f: Function, primals: Sequence[Any], tangents: Sequence[Any]
) -> tuple[Any, Any]:
    """`f(*primals)`, and its derivative along `tangents`, which has their form: forward mode."""

    def body() -> tuple[Any, Any]:
        point, results = _Point(_arguments(primals)), []
        along = _directions(
            point.leaves, point.values, _arguments(tangents), "the tangents"
        )

        def flat(values: list[Array]) -> list[Array]:
            results.append(_Point(point.call(lambda args: f(*args), values)))
            return results[0].values

        slopes = _native.jvp(flat, point.values, along)[1]
        return results[0].tree, results[0].shaped(slopes)

    return compiled(body)


def vjp(f: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`f(*primals)` and its pullback, then any `aux`: reverse mode.

    The pullback takes a gradient in the form of the result, and gives a tuple with one for each primal.
    """
    point = _Point(_arguments(primals))
    made: list[tuple[_Point, Packed[Any]]] = []
    with watching() as writes:

        def flat(values: list[Array]) -> list[Array]:
            value, aux = _split(point.call(lambda args: f(*args), values), has_aux)
            made.append((_Point(value), Packed((value, aux), writes())))
            return made[0][0].values + made[0][1].arrays

        outputs, pull = _native.vjp(flat, point.values)
    result, packed = made[0]
    own, rest = outputs[: len(result.values)], outputs[len(result.values) :]
    value, aux = packed.unpack(rest)

    def pullback(upstream: Any) -> Any:
        def body() -> Any:
            given = _directions(result.leaves, own, upstream, "the upstream gradient")
            return point.shaped(pull(given + [zeros_like(it) for it in rest]))

        return compiled(body)

    return (value, pullback, aux) if has_aux else (value, pullback)


def _joined(arrays: Sequence[Array]) -> Array:
    return apply("concat", [apply("reshape", it, (-1,)) for it in arrays], 0)


def _spans(arrays: Sequence[Array]) -> list[slice]:
    ends = list(accumulate((it.size for it in arrays), initial=0))
    return list(map(slice, ends, ends[1:]))


@transform
def jacobian(f: Function, argnums: Positions = 0) -> Function:
    """A function that gives all first derivatives of `f`, with the result's axes first.

    It takes forward or reverse mode, whichever has fewer directions. For trees it gives the form of the
    result, with the form of the argument at each leaf.
    """

    def evaluate(*args: Any, **kwargs: Any) -> Any:
        chosen, of_chosen = _of_chosen(f, argnums, args, kwargs)

        def body() -> Any:
            point, results = _Point(chosen), []
            xs, columns = point.values, _spans(point.values)

            def part(x: Array, span: slice, like: Array) -> Array:
                return astype(apply("reshape", x[span], like.shape), like.dtype)

            def flat(x: Array) -> Array:
                values = (
                    [x] if len(xs) == 1 else list(map(part, [x] * len(xs), columns, xs))
                )
                results.append(_Point(point.call(of_chosen, values)))
                ys = results[0].values
                return ys[0] if len(ys) == 1 else _joined(ys)

            matrix = _native.jacobian(flat, xs[0] if len(xs) == 1 else _joined(xs))
            ys = results[0].values
            if len(xs) == len(ys) == 1:
                return results[0].shaped([point.shaped([matrix])])
            rows = _spans(ys)
            matrix = apply("reshape", matrix, (rows[-1].stop, columns[-1].stop))
            return results[0].shaped(
                point.shaped(
                    apply("reshape", matrix[row, column], y.shape + x.shape)
                    for x, column in zip(xs, columns, strict=True)
                )
                for y, row in zip(ys, rows, strict=True)
            )

        return compiled(body)

    return evaluate


@transform
def hessian(f: Function, argnums: Positions = 0) -> Function:
    """A function that gives all second derivatives of `f`, with the argument's axes twice."""
    return jacobian(grad(f, argnums), argnums)


class Derivatives:
    """A function of `[points, variables]`, to be differentiated point by point. See `derivatives`."""

    def __init__(self, f: Callable[[Array], Any], points: object) -> None:
        points = as_array(points)
        with unchanging("derivatives"):
            self._native = _native.Derivatives(f, points)
        self._variables = points.shape[1]

    @property
    def value(self) -> Array:
        """The function's value, `[points, ...]`."""
        return self.partial()

    def partial(self, *variables: int) -> Array:
        """The derivative by these columns of the points: `partial(0, 0, 1)` is d³/dx₀²dx₁."""
        return self._native.partial(self._counted(variables))

    def laplacian(self, variables: Iterable[int] | None = None) -> Array:
        """The sum of the second derivatives by these columns, or by all."""
        return self._native.laplacian(
            range(self._variables) if variables is None else self._counted(variables)
        )

    def _counted(self, variables: Iterable[int]) -> list[int]:
        return [n if n >= 0 else range(self._variables)[n] for n in variables]


def derivatives(f: Callable[[Array], Any], points: object) -> Derivatives:
    """Evaluates `f` on `points`, `[points, variables]`, for derivatives of each row by its own point.

    This is the quick way to the terms of a differential equation. An `f` in which one row can depend
    on another point is refused, because the derivatives would be wrong.
    """
    return Derivatives(f, points)


@transform
def laplacian(f: Callable[[Array], Any]) -> Callable[[Any], Array]:
    """A function of `[points, variables]` that gives the Laplacian of each row of `f` at its point."""
    return lambda points: compiled(lambda: derivatives(f, points).laplacian())


@transform
def custom_jvp(f: Function, rule: Callable[[Any, Any, Any], Any]) -> Function:
    """`f`, differentiated by `rule` instead of through its code.

    `rule(args, result, tangents)` gives the tangent of the result, and must be linear in `tangents`.
    Reverse mode and higher orders follow from it. All that is differentiated by must be an argument.
    """

    def evaluate(*args: Any) -> Any:
        def body() -> Any:
            point, results = _Point(args), []

            def flat(values: list[Array]) -> list[Array]:
                results.append(_Point(point.call(lambda args: f(*args), values)))
                return results[0].values

            def with_values(of: _Point, values: list[Array]) -> Any:
                return _tree.replaced(of.tree, of.leaves, values)

            def flat_rule(
                x: list[Array], y: list[Array], dx: list[Array]
            ) -> list[Array]:
                dy = rule(
                    with_values(point, x), with_values(results[0], y), point.shaped(dx)
                )
                return _directions(results[0].leaves, y, dy, "the rule's result")

            with unchanging("custom_jvp"):
                y = _native.custom_jvp(flat, flat_rule, point.values)
            return with_values(results[0], y)

        return compiled(body)

    return evaluate

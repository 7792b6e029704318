"""Optimisers, with PyTorch's definitions and defaults, and line searches."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from . import _export, _files, _native, _tree
from ._derivatives import value_and_grad
from ._jit import Compiled
from ._native import Array
from ._overlay import Holder
from ._slots import Slots
from ._tracing import as_array
from ._tree import Leaf
from .nn._layer import Choice, plain

__all__ = [
    "BFGS",
    "LBFGS",
    "SGD",
    "Adagrad",
    "Adam",
    "AdamW",
    "Broyden",
    "Optimiser",
    "RMSprop",
]


class Options(TypedDict, total=False):
    """What every optimiser but a line search takes, in the order in which they apply."""

    #: Limits each element of the gradient: a size, or `(low, high)`.
    clip_value: float | Sequence[float]
    #: Limits the norm of all gradients together.
    clip_norm: float
    #: Adds this times a parameter to its gradient. For `AdamW` it is decoupled, and 0.01 unless set.
    weight_decay: float
    l1: float
    decoupled_decay: float
    #: Such as `{"kind": "cosine", "length": 1000}`, or a list of them, as in a job.
    schedule: Choice | Sequence[Choice]


def _evaluate(
    loss: Callable[..., Any], model: Any, args: Any, kwargs: Any
) -> tuple[Any, ...]:
    """The loss, the gradients of the floating-point parameters, and all that `loss` returns beside."""

    def split(model: Any) -> tuple[Any, Any]:
        result = loss(model, *args, **kwargs)
        return (result[0], result[1:]) if isinstance(result, tuple) else (result, None)

    (value, rest), gradients = value_and_grad(split, has_aux=True)(model)
    flat = (value, *_tree.tree_leaves(gradients))
    return flat if rest is None else (*flat, rest)


class _Objective(Compiled):
    """`_evaluate`, compiled."""

    def _review(self, args: tuple[Any, ...], used: list[Array]) -> None:
        outside = set(map(id, used))
        for leaf in _tree.leaves(args[1], modules=False):
            if id(leaf.value) in outside:
                raise ValueError(
                    f"the loss reads `{leaf.name}` other than through its first argument, so that "
                    "would not train: use the argument, or pass the module that holds it"
                )


def _state(model: object) -> tuple[list[Leaf], list[tuple[str, object, str]]]:
    """The model's arrays, and their listing."""
    leaves = _tree.leaves(model, numbers=not isinstance(model, Holder))
    for n, leaf in enumerate(leaves):
        if not leaf.role:
            value = as_array(leaf.value)
            role = "trainable" if value.dtype.kind == "f" else "constant"
            leaves[n] = leaf._replace(value=value, role=role)
            if role == "trainable" and value is not leaf.value:
                # A plain number would be compiled in.
                _tree.assign(model, [leaf], [value])
    if not any(leaf.role == "trainable" for leaf in leaves):
        raise ValueError(
            "the model has no trainable parameters: those are tritonia's arrays of floats"
        )
    return leaves, _export.listing(leaves)


def _take(
    model: object, leaves: Sequence[Leaf], values: Sequence[object], *roles: str
) -> None:
    """Gives the model the values of its leaves with these roles."""
    chosen = [n for n, leaf in enumerate(leaves) if leaf.role in roles]
    _tree.assign(model, [leaves[n] for n in chosen], [values[n] for n in chosen])


def _reported(loss: Array, rest: tuple[Any, ...] | None = None) -> Any:
    return float(loss) if rest is None else (float(loss), *rest)


class Optimiser:
    """Moves the parameters of a module, or of lists and dicts of modules and arrays, in place.

    It remembers each parameter by its path. `settings` are those of a job's `optimiser`.
    """

    # So that setting `lr`, say, is an error.
    __slots__ = ("_evaluate", "_made", "_objective", "_seed", "_slots", "settings")

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._start(plain(settings), _native.Optimiser.draw_seed())
        # A schedule may lack its length until a trainer gives it that of the run.
        without_schedule = {
            key: it for key, it in self.settings.items() if key != "schedule"
        }
        _native.Optimiser(type(self).__name__, without_schedule, self._seed)

    def _start(self, settings: dict[str, Any], seed: int) -> None:
        self.settings, self._seed = settings, seed
        self._evaluate = _Objective(_evaluate)
        self._made: _native.Optimiser | None = None
        self._objective: _Inputs | None = None
        self._slots: Slots | None = None

    @property
    def _own(self) -> _native.Optimiser:
        if self._made is None:
            self._made = _native.Optimiser(
                type(self).__name__, self.settings, self._seed
            )
        return self._made

    def step(
        self, model: Any, loss: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Takes one step down `loss(model, *args, **kwargs)`, and gives the loss as a float.

        The loss and its gradient are compiled as by `jit`. If `loss` returns a tuple, its first item is
        the loss, and the step returns the tuple. The loss is from before the step, but for a line
        search from after it. A step that fails, or is not finite, changes nothing.
        """
        if not callable(loss) or callable(model) and not isinstance(model, Holder):
            raise TypeError(
                "write `step(model, loss, *args)`, where `loss` is a function"
            )
        slots, self._slots = self._slots, None
        if slots is None or not slots.are_current(model):
            return self._step_anew(model, loss, args, kwargs)
        count, results = 1 + slots.trainable, list[tuple[Any, ...]]()

        def evaluate(_: object) -> Sequence[Array]:
            results.append(self._evaluate(loss, model, args, kwargs))
            return results[0][:count]

        values, _ = self._own.step(None, evaluate)
        # The loss may have changed the model, as by storing an array in it.
        self._slots = slots if slots.are_current(model) else None
        slots.fill(values)
        return _reported(results[0][0], *results[0][count:])

    def _step_anew(self, model: Any, loss: Any, args: Any, kwargs: Any) -> Any:
        """For any optimiser and any model, which it walks."""
        leaves, listing = _state(model)
        count = 1 + sum(leaf.role == "trainable" for leaf in leaves)
        has_buffers = any(leaf.role == "buffer" for leaf in leaves)
        trials = []

        def present() -> list[Leaf]:
            # A module that assigns its buffers may have replaced the containers of its arrays.
            now = {leaf.path: leaf for leaf in _state(model)[0]} if has_buffers else {}
            return [now.get(leaf.path, leaf) for leaf in leaves]

        def evaluate(values: Sequence[Array]) -> Sequence[Array]:
            if isinstance(self, _LineSearch):
                _take(model, present(), values, "trainable", "buffer")
            result = self._evaluate(loss, model, args, kwargs)
            trials.append((result[0], *result[count:]))
            return (*result[:count], *(leaf.value for leaf in present()))

        values: Sequence[object] = [leaf.value for leaf in leaves]
        try:
            values, chosen = self._own.step(listing, evaluate)
        finally:
            _take(model, present(), values, "trainable", "buffer")
        if not isinstance(self, _LineSearch) and not has_buffers:
            self._slots = Slots.of(model, len(leaves))
        return _reported(*trials[chosen])

    def update(self, model: Any, gradients: Any) -> None:
        """Takes one step along `gradients`: what `grad` gives for `model`, or a dict by path."""
        leaves, listing, self._slots = *_state(model), None
        given = {leaf.name: leaf.value for leaf in _tree.variables(gradients)}
        wanted = [leaf for leaf in leaves if leaf.role == "trainable"]
        if odd := given.keys() ^ {leaf.name for leaf in wanted}:
            raise ValueError(
                f"the gradients do not match the trainable parameters at `{min(odd)}`"
            )
        _take(
            model,
            leaves,
            self._own.apply(listing, [given[it.name] for it in wanted]),
            "trainable",
        )

    @property
    def learning_rate(self) -> float:
        """That of the next step, after the schedules. Setting it changes the rate that they start from."""
        return self._own.learning_rate()

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        _native.Optimiser(
            type(self).__name__,
            {"kind": self.settings.get("kind"), "learning_rate": rate},
            0,
        )
        self.settings["learning_rate"] = rate
        self._own.set_learning_rate(rate)

    @property
    def steps(self) -> int:
        """The number of steps that have succeeded."""
        return self._own.steps()

    def end_epoch(self, loss: float) -> None:
        """Marks the end of an epoch, for the schedules that count epochs or watch the loss."""
        self._own.end_epoch(loss)

    def save(self, path: str | os.PathLike[str], model: object) -> None:
        """Writes a checkpoint: the model's arrays and the optimiser's state."""
        self._own.save(_state(model)[1], path)

    def restore(self, path: str | os.PathLike[str], model: object) -> None:
        """Goes on from a checkpoint, with the same bits as a run that never stopped."""
        leaves, listing = _state(model)
        _take(
            model,
            leaves,
            self._own.restore(listing, path),
            "trainable",
            "frozen",
            "buffer",
        )

    def __getstate__(self) -> dict[str, Any]:
        memory = self._made and _files.content(lambda path: self._own.save([], path))
        return {"settings": self.settings, "seed": self._seed, "memory": memory}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._start(state["settings"], state["seed"])
        if state["memory"]:
            _files.read(state["memory"], lambda path: self._own.restore([], path))

    def __repr__(self) -> str:
        options = (
            f"{key}={value!r}" for key, value in self.settings.items() if key != "kind"
        )
        return f"{type(self).__name__}({', '.join(options)})"


class _Rule(Optimiser):
    __slots__ = ()

    def __init__(self, kind: str, learning_rate: float, **options: object) -> None:
        if not _tree.is_array(learning_rate) and not isinstance(
            learning_rate, (int, float)
        ):
            raise TypeError(
                "the first argument is the learning rate: the model goes to `step`"
            )
        super().__init__({"kind": kind, "learning_rate": learning_rate, **options})


class SGD(_Rule):
    """Gradient descent, with or without momentum."""

    __slots__ = ()

    def __init__(
        self,
        learning_rate: float = 1e-3,
        momentum: float = 0.0,
        nesterov: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(
            "sgd", learning_rate, momentum=momentum, nesterov=nesterov, **options
        )


class Adam(_Rule):
    """Adam (Kingma and Ba, 2015)."""

    __slots__ = ()

    _kind = "adam"

    def __init__(
        self,
        learning_rate: float = 1e-3,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(self._kind, learning_rate, betas=betas, epsilon=eps, **options)


class AdamW(Adam):
    """Adam with a decoupled `weight_decay`, which is 0.01 unless set."""

    __slots__ = ()

    _kind = "adamw"


class RMSprop(_Rule):
    """RMSprop, with or without momentum."""

    __slots__ = ()

    def __init__(
        self,
        learning_rate: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        momentum: float = 0.0,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(
            "rmsprop",
            learning_rate,
            alpha=alpha,
            epsilon=eps,
            momentum=momentum,
            **options,
        )


class Adagrad(_Rule):
    """Adagrad."""

    __slots__ = ()

    def __init__(
        self,
        learning_rate: float = 1e-2,
        eps: float = 1e-10,
        **options: Unpack[Options],
    ) -> None:
        super().__init__("adagrad", learning_rate, epsilon=eps, **options)


#: A trace of the loss, and the arrays that it takes.
_Inputs = tuple[_native.Entry, list[Array]]


class _LineSearch(Optimiser):
    __slots__ = ()

    @property
    def stall(self) -> str | None:
        """Why the last step could not move, if it could not."""
        return self._own.stall()

    def step(
        self, model: Any, loss: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """As `Optimiser.step`. It calls the compiled loss for each trial along the line."""
        # A step starts from the last one's loss and gradient, if the function is surely the same.
        before, self._objective = self._objective, None
        if not _are_same(before, self._inputs(model, loss, args, kwargs)):
            self._own.objective_changed()
        result = super().step(model, loss, *args, **kwargs)
        self._objective = self._inputs(model, loss, args, kwargs)
        return result

    def _inputs(self, model: Any, loss: Any, args: Any, kwargs: Any) -> _Inputs | None:
        return self._evaluate._inputs((loss, model, args, kwargs))


def _are_same(first: _Inputs | None, second: _Inputs | None) -> bool:
    if first is None or second is None or first[0] is not second[0]:
        return False
    return all(
        a is b or np.array_equal(a, b) for a, b in zip(first[1], second[1], strict=True)
    )


class LBFGS(_LineSearch):
    """L-BFGS with a strong Wolfe line search, for a smooth loss on all the data. Use float64."""

    __slots__ = ()

    def __init__(self, history: int = 100) -> None:
        super().__init__({"kind": "lbfgs", "history": history})


class BFGS(_LineSearch):
    """BFGS with a strong Wolfe line search, for up to 10,000 parameters."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__({"kind": "bfgs"})


class Broyden(_LineSearch):
    """The self-scaled Broyden method, the best here for small physics-informed networks."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__({"kind": "broyden"})

"""What the library's layers share: their arithmetic is compiled, and their weights are attributes."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _export, _native
from .._module import Module
from .._native import Array
from .._tracing import Unchanging

#: A name such as `"tanh"` or `"he_normal"`, or a dict with that as its `kind` and with options.
Choice = str | Mapping[str, Any]
#: One value for all spatial axes, or one for each.
Sizes = int | Sequence[int]
#: The shape of an input of the layer's own type, or a shape with another type.
Example = Sequence[int] | tuple[Sequence[int], DTypeLike]


def plain(value: object) -> Any:
    """An option as the compiled part reads it."""
    if isinstance(value, (np.generic, np.ndarray, Array)):
        return np.asarray(value).tolist()
    if isinstance(value, Mapping):
        return {key: plain(it) for key, it in value.items()}
    return (
        [plain(it) for it in value]
        if isinstance(value, (tuple, list, range))
        else value
    )


class Arithmetic(Unchanging):
    """A compiled layer, which is pickled as the recipe that makes it."""

    def __init__(self, *recipe: Any, weights: list[Any] | None = None) -> None:
        self.recipe = name, table, inputs, dtype = recipe
        self.layer, state = _native.Layer.build(
            name, table, inputs, dtype, weights is not None
        )
        self.paths = [path.split(".") for path, _, _ in state]
        #: The arguments of the layer's constructor.
        self.options: dict[str, Any] = {}
        if weights is not None:
            weights.extend(state)

    def __reduce__(self) -> tuple[Any, ...]:
        return Arithmetic, self.recipe, {"options": self.options}


class Part(Module):
    """Holds some of a layer's weights, as `lstm.hidden` does."""

    def __getitem__(self, position: int) -> Any:
        return list(vars(self).values())[position]


def _options(layer: "Layer") -> dict[str, Any]:
    return getattr(vars(layer).get("_arithmetic"), "options", {})


def _keeping_options(initialise: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(initialise)
    def __init__(self: "Layer", *args: Any, **kwargs: Any) -> None:
        initialise(self, *args, **kwargs)
        given = inspect.signature(initialise).bind(self, *args, **kwargs)
        given.apply_defaults()
        _, *named = given.arguments.items()
        self._arithmetic.options = {k: it for k, it in named if k != "weights"} | kwargs

    return __init__


class Layer(Module):
    """A layer of the library. It computes in the type of its weights, to which it casts its inputs."""

    _arithmetic: Arithmetic

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("tritonia.") and "__init__" in vars(cls):
            setattr(cls, "__init__", _keeping_options(vars(cls)["__init__"]))  # noqa: B010

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in (options := _options(self)):
                return None if name == "bias" else options[name]
            raise AttributeError(f"{type(self).__name__} has no attribute `{name}`")

        def __setattr__(self, name: str, value: object) -> None:
            is_new = name not in vars(self) and not name.startswith("_")
            if is_new and type(self).__module__.startswith("tritonia."):
                raise AttributeError(
                    f"`{name}` of a {type(self).__name__} cannot be set: a layer's options are "
                    "fixed, so make a new one"
                )
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in _options(self).items())
        return f"{type(self).__name__}({', '.join(options)})"

    def _build(
        self,
        kind: str,
        inputs: Sequence[Example] = (),
        dtype: DTypeLike = np.float32,
        **options: object,
    ) -> None:
        """`kind` and `options` are those of a job's layer."""
        dtype, weights = np.dtype(dtype), list[tuple[str, Array, str]]()
        typed = [it if isinstance(it, tuple) else (it, dtype) for it in inputs]
        examples = [(plain(shape), np.dtype(own)) for shape, own in typed]
        name = type(self).__name__
        for length in (n for shape, _ in examples for n in shape):
            if not isinstance(length, int) or length < 1:
                kind_of_error = ValueError if isinstance(length, int) else TypeError
                raise kind_of_error(
                    f"{name}: a size must be a whole number above 0, not {length!r}"
                )
        table = plain({"kind": kind, **options})
        vars(self)["_arithmetic"] = Arithmetic(
            name, table, examples, dtype, weights=weights
        )
        for path, value, role in weights:
            *parts, last = path.split(".")
            owner: Module = self
            for part in parts:
                owner = vars(owner).setdefault(part, Part())
            # Directly, so that a layer that is made inside a transform keeps its weights.
            vars(owner)[last] = value
            if role != "trainable":
                owner._roles = {**owner._roles, last: role}

    def _weights(self) -> list[Any]:
        return [
            functools.reduce(getattr, path, self) for path in self._arithmetic.paths
        ]

    def _call(self, *inputs: object) -> Array:
        mode = _export.layer_mode(self._training)
        outputs, updates = self._arithmetic.layer.call(self._weights(), inputs, mode)
        for name, value in updates:
            setattr(self, name, value)
        return outputs[0]


class Unary(Layer):
    """A layer with one input."""

    def forward(self, x: object) -> Array:
        """Applies the layer to a batch."""
        return self._call(x)


def initialise(
    kind: Choice, shape: Sequence[int], dtype: DTypeLike = np.float32
) -> Array:
    """First values for a parameter of shape `[outputs, inputs, kernel...]`, as by `"he_normal"`."""
    return _native.initialise(plain(kind), plain(shape), np.dtype(dtype))

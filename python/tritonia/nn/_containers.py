"""Modules that are made of others."""

from collections.abc import Callable, Iterator
from typing import Any, overload

from .._module import Module


def _checked(layer: Any) -> Any:
    if isinstance(layer, type):
        raise TypeError(f"`{layer.__name__}` is a class: write `{layer.__name__}()`")
    if not callable(layer):
        advice = (
            ": write `Sequential(*layers)`" if isinstance(layer, (list, tuple)) else ""
        )
        raise TypeError(
            f"a layer is a module or a function, not a {type(layer).__name__}{advice}"
        )
    return layer


class Sequential(Module):
    """Applies modules or functions in turn. Paths start with the position, as in `0.weight`."""

    _unnamed = ("layers",)

    def __init__(self, *layers: Callable[..., Any]) -> None:
        self.layers = list(map(_checked, layers))

    def forward(self, *inputs: Any) -> Any:
        """The first layer takes all inputs, and each other one the result before it."""
        for layer in self.layers:
            inputs = (layer(*inputs),)
        return inputs[0]

    @overload
    def __getitem__(self, position: int) -> Any: ...
    @overload
    def __getitem__(self, position: slice) -> "Sequential": ...
    def __getitem__(self, position: int | slice) -> Any:
        chosen = self.layers[position]
        return Sequential(*chosen) if isinstance(chosen, list) else chosen

    def __setitem__(self, position: int, layer: Callable[..., Any]) -> None:
        self.layers[position] = _checked(layer)

    def append(self, layer: Callable[..., Any]) -> None:
        """Adds a layer at the end."""
        self.layers.append(_checked(layer))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

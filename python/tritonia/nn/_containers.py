"""Modules that are made of others."""

from collections.abc import Callable, Iterator
from typing import Any, overload

from .._module import Module


class Sequential(Module):
    """Applies modules or functions in turn. Paths start with the position, as in `0.weight`."""

    _unnamed = ("layers",)

    def __init__(self, *layers: Callable[..., Any]) -> None:
        for position, layer in enumerate(layers):
            if not callable(layer) or isinstance(layer, type):
                raise TypeError(
                    f"layer {position} must be a module or a function, not {layer!r}"
                )
        self.layers = list(layers)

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

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

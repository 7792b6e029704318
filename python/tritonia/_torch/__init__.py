"""Modules from PyTorch, and their weights back. PyTorch is imported on first use."""

import importlib.util
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from .._program import Program

if TYPE_CHECKING:
    import torch

    from .._module import Module

Axes: TypeAlias = Mapping[int, str]


def from_torch(
    module: "torch.nn.Module",
    example: object,
    *,
    free_axes: Axes | Sequence[Axes | None] | None = None,
) -> Program:
    """A program that computes what a PyTorch module does, in evaluation and in training.

    `example` is an input, or a tuple of them. The first axis is free. To free others,
    name them all in `free_axes`, as `{0: "batch", 2: "width"}`, or in a list with one
    such dict for each input. Parameters and buffers are copied under their own names,
    and the module is left as it was.
    """
    _require("torch", "onnxscript")
    from .convert import convert

    return convert(module, example, free_axes)


def to_torch(
    source: "Module | Mapping[str, object]", module: "torch.nn.Module"
) -> None:
    """Copies parameters and buffers into those of the same names in a PyTorch module.

    `source` is a program, a module, or the `state()` of one. If the two do not match,
    it raises `ValueError` and changes nothing.
    """
    _require("torch")
    from .state import copy_state

    copy_state(source, module)


def _require(*packages: str) -> None:
    for name in packages:
        if importlib.util.find_spec(name) is None:
            message = f"this needs {name}: pip install 'tritonia[torch]'"
            raise ModuleNotFoundError(message, name=name)

"""Modules from PyTorch, and their weights back. PyTorch is imported on first use."""

import importlib.util
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .._program import Program

if TYPE_CHECKING:
    import torch
    from numpy.typing import DTypeLike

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


def from_mace(
    model: "torch.nn.Module | str | os.PathLike[str]",
    *,
    head: str | None = None,
    dtype: "DTypeLike | None" = None,
) -> Program:
    """The potential that a model of `mace-torch` is, which then needs no PyTorch.

    `model` is the module, or the path of a `.model` file. That is a pickle, which can run any
    code as it loads. `head` names one of several heads. `dtype` is the model's own by default.
    """
    _require("torch")
    from .mace import convert

    if dtype is not None and np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"a potential is float32 or float64, not {np.dtype(dtype)}")
    return convert(model, head, None if dtype is None else np.dtype(dtype))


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

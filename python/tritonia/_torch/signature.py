"""The inputs of a module: their names, their examples and their free axes."""

import inspect
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from . import Axes
from .state import plain_copy


@dataclass
class Input:
    name: str
    example: Tensor
    # An axis with no name is free if the module allows it.
    axes: dict[int, str | None]


def inputs_of(
    module: nn.Module,
    state: Mapping[str, Tensor],
    example: object,
    free_axes: Axes | Sequence[Axes | None] | None,
) -> list[Input]:
    given = (
        example if isinstance(example, tuple) or _holds_arrays(example) else (example,)
    )
    if not isinstance(given, Sequence) or not given:
        raise ValueError("the example must hold at least one input")
    dtypes = {t.dtype.to_real() for t in state.values() if _is_inexact(t)}
    tensors = [_tensor(one, dtypes) for one in given]
    axes = (
        _first_axes(tensors) if free_axes is None else _named_axes(tensors, free_axes)
    )
    names = _names(module, len(tensors), state)
    # PyTorch takes a length of 1 for a constant.
    first = tensors[0].shape[:1]
    for number, free in enumerate(axes):
        for axis, name in free.items():
            tensor = tensors[number]
            if tensor.shape[axis] == 0:
                raise ValueError(f"the example of `{names[number]}` is empty")
            if tensor.shape[axis] == 1 and (name or first == (1,)):
                tensors[number] = torch.cat([tensor, tensor], axis)
    return list(map(Input, names, tensors, axes))


def _holds_arrays(example: object) -> bool:
    return isinstance(example, list) and all(getattr(it, "ndim", 0) for it in example)


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _tensor(example: object, dtypes: set[torch.dtype]) -> Tensor:
    """Floats get the module's type, if it has one: NumPy's are often float64 by chance."""
    if not isinstance(example, Tensor):
        array = np.array(example, order="C")
        if array.dtype.kind not in "fiubc":
            kind = type(example).__name__
            raise TypeError(f"an example must be a tensor or an array, not {kind}")
        example = torch.from_numpy(array)
    if example.is_complex():
        raise TypeError("an input cannot be complex: pass its real and imaginary parts")
    tensor = plain_copy(example)
    if tensor.is_floating_point() and dtypes and tensor.dtype not in dtypes:
        return tensor.to(next(iter(dtypes)))
    return tensor


def _first_axes(tensors: list[Tensor]) -> list[dict[int, str | None]]:
    axes: list[dict[int, str | None]] = [{0: None} if t.ndim else {} for t in tensors]
    if leading := next(filter(None, axes), None):
        leading[0] = "batch"
    return axes


def _named_axes(
    tensors: list[Tensor], free_axes: Axes | Sequence[Axes | None]
) -> list[dict[int, str | None]]:
    each = [free_axes] * len(tensors) if isinstance(free_axes, Mapping) else free_axes
    if not isinstance(each, Sequence) or not all(
        one is None or (isinstance(one, Mapping) and all(map(_is_name, one.values())))
        for one in each
    ):
        raise TypeError(
            '`free_axes` must be a dict such as {0: "batch"}, or a list of them'
        )
    if len(each) != len(tensors):
        raise ValueError(
            f"`free_axes` has {len(each)} entries for {len(tensors)} inputs"
        )
    lengths: dict[str, int] = {}
    axes: list[dict[int, str | None]] = []
    for tensor, named in zip(tensors, each, strict=True):
        axes.append({})
        for axis, name in (named or {}).items():
            if not -tensor.ndim <= operator.index(axis) < tensor.ndim:
                raise ValueError(
                    f"an input of shape {list(tensor.shape)} has no axis {axis}"
                )
            length = tensor.shape[axis]
            if lengths.setdefault(name, length) != length:
                raise ValueError(
                    f"the axes named `{name}` have the lengths {lengths[name]} and {length}"
                )
            axes[-1][axis % tensor.ndim] = name
    return axes


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name != ""


def _names(module: nn.Module, count: int, taken: Mapping[str, Tensor]) -> list[str]:
    """Those of the arguments of `forward`."""
    arguments = inspect.signature(module.forward).parameters.values()
    names = [it.name for it in arguments if it.kind <= it.POSITIONAL_OR_KEYWORD]
    names += [f"input_{number}" for number in range(len(names), count)]
    return [f"input_{name}" if name in taken else name for name in names[:count]]

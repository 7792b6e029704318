"""A PyTorch module's parameters and buffers, out of it and back into it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._module import Module
from .._program import Program


def named_tensors(module: nn.Module) -> dict[str, Tensor]:
    """Parameters and then buffers. One that is tied comes once, under its first name."""
    if not isinstance(module, nn.Module):
        raise TypeError(f"expected a torch.nn.Module, not {type(module).__name__}")
    tensors = dict(module.named_parameters()) | dict(module.named_buffers())
    for name, tensor in tensors.items():
        if nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise ValueError(f"`{name}` has no values yet: initialise the module first")
    return tensors


def plain_copy(tensor: Tensor) -> Tensor:
    """A dense copy on the CPU. 16-bit floats, which we lack, become float32."""
    is_narrow = tensor.dtype in (torch.float16, torch.bfloat16)
    dtype = torch.float32 if is_narrow else tensor.dtype
    dense = tensor.detach().to_dense().contiguous()
    return dense.to("cpu", dtype, copy=True)


def as_real(tensor: Tensor) -> Tensor:
    """Complex numbers get a last axis of two."""
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


@contextmanager
def borrowed(module: nn.Module, training: bool) -> Iterator[None]:
    """Puts the module in a mode, and afterwards undoes whatever has been stored on it.

    A deep copy would not do: a function that the module holds may refer to the original.
    """
    owners = [vars(part) for part in module.modules()]
    held = [value for owner in owners for value in owner.values()]
    dicts = [(it, it.copy()) for it in owners + held if isinstance(it, dict)]
    lists = [(it, it.copy()) for it in held if isinstance(it, list)]
    try:
        for owner in owners:
            tensors = {k: v for k, v in owner.items() if type(v) is Tensor}
            owner.update({name: plain_copy(value) for name, value in tensors.items()})
        module.train(training)
        yield
    finally:
        for mapping, entries in dicts:
            mapping.clear()
            mapping.update(entries)
        for sequence, items in lists:
            sequence[:] = items


def copy_state(source: Module | Mapping[str, Any], module: nn.Module) -> None:
    targets, state = named_tensors(module), _state_of(source)
    _check_names(module, targets, state)
    values = {n: torch.from_numpy(np.array(state[n])) for n in targets if n in state}
    for name, value in values.items():
        target = as_real(targets[name])
        is_alike = value.is_floating_point() == target.is_floating_point()
        if value.shape != target.shape or not is_alike:
            raise ValueError(
                f"`{name}` is {value.dtype} {list(value.shape)} here, but "
                f"{target.dtype} {list(target.shape)} in the PyTorch module"
            )
    with torch.no_grad():
        for name, value in values.items():
            target = as_real(targets[name])
            # A buffer may be sparse or an expanded view, which cannot be written to.
            if not torch.equal(plain_copy(target).to(value.dtype), value):
                target.copy_(value)


def _state_of(source: Module | Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(source, Mapping):
        return source
    if not isinstance(source, Module):
        kind = type(source).__name__
        raise TypeError(f"the weights must come from a Tritonia module, not {kind}")
    if isinstance(source, Program):
        notes = json.loads(source.metadata.get("tritonia.data", "{}"))
        if any(
            it.get("scaling")
            for it in notes.get("inputs", []) + notes.get("targets", [])
        ):
            raise ValueError(
                "the model scales its inputs or targets, and the PyTorch module would not: "
                "train without `scaling`, or pass `model.state()` to copy the weights alone"
            )
    return source.state()


def _check_names(
    module: nn.Module, targets: Mapping[str, Tensor], state: Mapping[str, Any]
) -> None:
    # Counters and caches are not part of what a model has learnt.
    stored = module.state_dict().keys()
    needed = (
        n for n, t in targets.items() if n in stored and as_real(t).is_floating_point()
    )
    missing = [name for name in needed if name not in state]
    extra = [n for n in state if n not in targets and not n.startswith("captured.")]
    faults = [
        f"only the {owner} has {_listed(names)}"
        for owner, names in [("PyTorch module", missing), ("Tritonia model", extra)]
        if names
    ]
    if faults:
        raise ValueError(f"the models do not match: {', and '.join(faults)}")


def _listed(names: Iterable[str], most: int = 4) -> str:
    quoted = [f"`{name}`" for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest

"""From a PyTorch module to a program, through one ONNX graph for each mode."""

import io
import logging
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr

import numpy as np
import torch
from torch import Tensor, nn

from .. import _native
from .._program import Program
from . import Axes
from .export import Functional, Trace
from .signature import inputs_of
from .state import as_real, named_tensors, plain_copy

# PyTorch's tracing changes global state.
_TRACING = threading.RLock()
# Of the largest output: far above rounding, even in float32.
_TOLERANCE = 1e-3


def convert(
    module: nn.Module, example: object, free_axes: Axes | Sequence[Axes | None] | None
) -> Program:
    with _TRACING, _quietly(), torch.inference_mode(False), torch.enable_grad():
        state = {name: plain_copy(t) for name, t in named_tensors(module).items()}
        inputs = inputs_of(module, state, example, free_axes)
        examples = [one.example for one in inputs]
        modes = [Functional(module, state, training) for training in (False, True)]
        # A wrong example raises PyTorch's own error here, and not one about tracing.
        expected, again, trained = (it.run(examples) for it in [modes[0], *modes])
        _check_alike(expected, trained)
        inference, training = (Trace(mode, inputs) for mode in modes)
        outputs = _output_names(list(expected), [*state, *(one.name for one in inputs)])
        evaluated, updated = inference.to_onnx(outputs), None
        if training != inference:
            updated = training.to_onnx(outputs)
        elif evaluated.updated:
            updated = evaluated
        axes = inference.axis_names()
    roles = dict.fromkeys(state, "buffer")
    for name, parameter in module.named_parameters():
        roles[name] = "trainable" if parameter.requires_grad else "frozen"
    try:
        graph = _native.import_module(
            evaluated.without_updates,
            (updated.with_updates, updated.updated) if updated else None,
            [
                (it.name, it.example.numpy(), own)
                for it, own in zip(inputs, axes, strict=True)
            ],
            outputs,
            [
                (n, _native.Array(as_real(t).numpy()), roles[n])
                for n, t in state.items()
            ],
        )
    except ValueError as error:
        raise ValueError(f"cannot import {type(module).__name__}: {error}") from None
    program = Program(graph)
    if inference.branches_on_batch() or training.branches_on_batch():
        _warn(
            "the module branches on the size of the batch: only the example's branch is imported"
        )
    if module.training and any(not it.training for it in module.modules()):
        _warn(
            "some layers are in evaluation mode, but will train with the rest: override the "
            "module's `train` method to keep them so"
        )
    if custom := _custom_gradients(list(trained.values())):
        _warn(
            f"the backward code of {custom} is not imported: its forward code is differentiated"
        )
    if all(map(torch.equal, expected.values(), again.values())):
        _check_values(program, examples, expected)
    return program


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the exporter's chatter, and without using up the user's random numbers."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stderr(io.StringIO()),
            torch.random.fork_rng(devices=[]),
        ):
            yield
    finally:
        logging.disable(level)


def _check_alike(
    inference: Mapping[str, Tensor], training: Mapping[str, Tensor]
) -> None:
    first, second = (
        [list(t.shape) for t in it.values()] for it in (inference, training)
    )
    if not first:
        raise ValueError("the module gives no tensor")
    if first != second:
        raise ValueError(
            f"the module's outputs have the shapes {first} in evaluation but {second} in "
            "training: wrap it in a module that gives the same in both"
        )


def _output_names(keys: list[str], taken: list[str]) -> list[str]:
    """A dict's keys, and otherwise the usual names."""
    if all(key.isidentifier() and key not in taken for key in keys):
        return keys
    stem = "output"
    while any(name.startswith(stem) and "." not in name for name in taken):
        stem = f"_{stem}"
    return [stem] if len(keys) == 1 else [f"{stem}_{n}" for n in range(len(keys))]


def _custom_gradients(outputs: list[Tensor]) -> str:
    """Names the autograd functions and backward hooks behind these results."""
    pending = [output.grad_fn for output in outputs]
    seen = set()
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending.extend(earlier for earlier, _ in node.next_functions)
    custom = (
        it for it in seen if isinstance(it, torch.autograd.function.BackwardCFunction)
    )
    return ", ".join(
        sorted({type(it).__name__.removesuffix("Backward") for it in custom})
    )


def _check_values(
    program: Program, examples: list[Tensor], expected: Mapping[str, Tensor]
) -> None:
    """The exporter ignores some options of some operations without a word."""
    found = program(*(example.numpy() for example in examples))
    found = found if isinstance(found, tuple) else (found,)
    for number, (ours, theirs) in enumerate(zip(found, expected.values(), strict=True)):
        wanted = as_real(theirs).detach().double().numpy()
        size = np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-3)
        if ours.shape != wanted.shape or not np.allclose(
            np.asarray(ours), wanted, rtol=0, atol=_TOLERANCE * size, equal_nan=True
        ):
            _warn(f"output {number} differs from PyTorch's on the example", depth=1)


def _warn(message: str, depth: int = 0) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=4 + depth)

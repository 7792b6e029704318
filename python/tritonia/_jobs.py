"""Makes a job from Python's values, tracing its modules and functions on its first samples."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from . import _native
from ._module import Module
from ._native import Array
from ._program import Program
from ._settings import Converter


def build(
    job: Mapping[str, Any] | str | os.PathLike[str], overrides: Mapping[str, Any] | None
) -> _native.Job:
    """The job of a dict or a file, with some values replaced by dotted key."""
    converter = Converter()
    if isinstance(job, Mapping):
        built = _native.Job(converter.convert(job))
    elif isinstance(job, str | os.PathLike):
        built = _native.Job.read(job)
    else:
        raise TypeError(
            f"a job is a dict or the path of a file, not a {type(job).__name__}"
        )
    for key, value in (overrides or {}).items():
        if value is None:
            raise ValueError(f"`overrides` can set `{key}`, but not remove it")
        converter.forget(key)
        built.set(key, converter.convert(value, key))
    for key, model in converter.models.items():
        built.set(key, _traced_model(built, model))
    if converter.losses:
        _trace_losses(built, converter.losses)
    return built


def _float_type(model: object) -> np.dtype[Any] | None:
    """That of its parameters. The scalings of a program, which are buffers, may have another."""
    if not isinstance(model, Module):
        return None
    arrays = [*model.parameters().values(), *model.state().values()]
    return next((array.dtype for array in arrays if array.dtype.kind == "f"), None)


def _traced_model(job: _native.Job, model: Callable[..., Any]) -> _native.Graph:
    dtype = _float_type(model)
    signature, inputs, _ = job.examples(dtype)
    try:
        return _traced_freely(model, inputs, dict(signature))
    except (TypeError, ValueError):
        if dtype is None or all(x.dtype.kind == "f" for x in inputs):
            raise
        # Integers that are no indices are features, such as counts or the pixels of a picture.
        with suppress(TypeError, ValueError, IndexError):
            return _traced_freely(
                model, [x.astype(dtype) for x in inputs], dict(signature)
            )
        raise


def _traced_freely(
    function: Callable[..., Any],
    examples: Sequence[Array],
    signature: Mapping[str, dict[int, str]],
) -> _native.Graph:
    """Frees the axes of `signature`, and any other that can be, since samples may differ in size."""
    names, free = list(signature), list(signature.values())
    program = Program.trace(function, *examples, inputs=names, free=free)
    for axis in range(1, max(x.ndim for x in examples)):
        # Grids of one size may be added or joined, so they change it together. 1 may broadcast.
        lengths = [x.shape[axis] if axis < x.ndim else 1 for x in examples]
        for length in sorted(set(lengths) - {0, 1}):
            name = f"{names[lengths.index(length)]}_axis_{axis}"
            freer = [
                {axis: name} | own if n == length else own
                for own, n in zip(free, lengths, strict=True)
            ]
            with suppress(ValueError, TypeError):
                program, free = (
                    Program.trace(function, *examples, inputs=names, free=freer),
                    freer,
                )
    return program._current()


def _trace_losses(job: _native.Job, losses: Mapping[str, Callable[..., Any]]) -> None:
    model = Program(job.dry_run()[0])
    _, inputs, targets = job.examples(_float_type(model))
    outputs = model(*inputs)
    predictions = outputs if isinstance(outputs, tuple) else (outputs,)
    pairs = list(zip(predictions, targets or predictions[:1], strict=False))
    for key, loss in losses.items():
        traced = [_traced_loss(loss, *pair) for pair in _pairs_for(key, pairs)]
        job.set(key, traced if len(traced) > 1 else traced[0])


def _pairs_for(key: str, pairs: list[tuple[Array, Array]]) -> list[tuple[Array, Array]]:
    """A loss in a list is for the output in its place, and a lone function for each."""
    below = key.lower().partition("loss")[2].split(".")[1:]
    if not below:
        return pairs
    place = int(below[0]) if below[0].isdigit() else 0
    return [pairs[min(place, len(pairs) - 1)]]


def _traced_loss(
    loss: Callable[..., Any], prediction: Array, target: Array
) -> _native.Graph:
    rows = {0: "batch"} if target.ndim and target.shape[0] > 1 else {}
    signature = {"prediction": rows, "target": rows}
    if prediction.size != target.size or {prediction.shape[1:], target.shape[1:]} - {
        (),
        (1,),
    }:
        return _traced_freely(loss, (prediction, target), signature)
    # `[samples, 1] - [samples]` would compare every pair, so the target takes the shape for which
    # the loss does not. If it does for both, that is meant.
    graphs, errors = [], []
    for tail in (prediction.shape[1:], () if prediction.shape[1:] else (1,)):

        def aligned(
            prediction: Array, target: Array, tail: tuple[int, ...] = tail
        ) -> Any:
            return loss(prediction, target.reshape(target.shape[0], *tail))

        try:
            graphs.append(_traced_freely(aligned, (prediction, target), signature))
        except (ValueError, IndexError) as error:
            errors.append(error)
        if graphs and not graphs[-1].pairs_samples():
            return graphs[-1]
    if not graphs:
        raise errors[0]
    return graphs[0]

"""Runs jobs, and trains a user's module as one."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, TypeAlias

import numpy as np

from . import _native, _progress
from ._jobs import build
from ._module import Module
from ._run import Run

Path: TypeAlias = str | os.PathLike[str]

_FAULTS = {
    "diverged": "the run has diverged, so its result cannot be used: lower the learning rate, or "
    "scale the data",
    "unconverged": "the run is unconverged: its equations or conditions are not met, so its result "
    "cannot be trusted",
}


def train(
    job: Mapping[str, Any] | Path,
    *,
    overrides: Mapping[str, Any] | None = None,
    out: Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    callback: object = None,
    progress: bool = True,
) -> Run:
    """Runs a job: a dict with the keys of a job file, or the path of such a file.

    Arrays, tables and ASE's `Atoms` go where the job takes a file, and so do models.

    Args:
        overrides: Values by dotted key, such as `{"train.epochs": 5}`, that replace the job's.
        out: The folder for the results and the checkpoint. Without it nothing is written.
        resume: Whether to go on from the checkpoint in `out`.
        overwrite: Whether to replace an earlier run in `out`.
        callback: A function of a `Progress`, which is called after each row of the history; an
            object with the methods `after_step` or `after_epoch`; or a list of these.
        progress: Whether to show a bar, in a terminal or a notebook.

    A run that diverges or is unconverged gives a `RuntimeWarning`. Ctrl-C ends the run, and the
    `KeyboardInterrupt` then has it as its attribute `run`.
    """
    return _concluded(
        *_run(build(job, overrides), out, resume, overwrite, callback, progress)
    )


def dry_run(
    job: Mapping[str, Any] | Path, *, overrides: Mapping[str, Any] | None = None
) -> str:
    """Reads a job and its data as `train` does, and describes the model's shapes and sizes."""
    return build(job, overrides).dry_run()[1]


def fit(
    module: Module,
    inputs: Any,
    targets: Any,
    *,
    loss: Any = "mse",
    optimiser: Any = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    weights: Any = None,
    validation: Any = None,
    test: Any = None,
    metrics: Any = None,
    early_stopping: Mapping[str, Any] | None = None,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    out: Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    callback: object = None,
    progress: bool = True,
) -> Run:
    """Trains `module` in place, as a job. It keeps its new weights after Ctrl-C too.

    Args:
        inputs, targets: An array with the samples on its first axis, or a tuple of such arrays.
        loss: As in a job, or a function of a prediction and a target that gives terms or their mean.
        optimiser: One of `tritonia.optim`, whose settings alone are used, or as in a job.
        validation, test: A share of the samples, or `(inputs, targets)`.

    The other arguments are those of `train`, or the keys of a job with the same names.
    """
    if not isinstance(module, Module):
        raise TypeError(
            f"`fit` trains a `tritonia.nn.Module`, not a {type(module).__qualname__}: "
            "`tritonia.from_torch` makes one of PyTorch's"
        )
    keeps_integers = (
        callable(loss) or isinstance(loss, list | tuple) and any(map(callable, loss))
    )
    job = {
        "seed": seed,
        "model": module,
        "data": {
            "inputs": _sources(inputs),
            "targets": _sources(targets, keeps_integers),
            "weights": weights,
            "validation": _held_out(validation),
            "test": _held_out(test),
        },
        "train": {
            "loss": loss,
            "epochs": epochs,
            "batch_size": batch_size,
            "metrics": metrics,
            "early_stopping": early_stopping,
        },
        "optimiser": optimiser,
    }
    run, raised = _run(
        build(job, overrides), out, resume, overwrite, callback, progress
    )
    if run.ending != "diverged":
        own, trained = module.state(), run.model.state()
        module.update({path: trained[path] for path in own if path in trained})
        if _adds_scaling(job["data"], overrides):
            warnings.warn(
                "the scaling is part of `run.model` alone: the module works in scaled units",
                RuntimeWarning,
                stacklevel=2,
            )
    return _concluded(run, raised)


def _adds_scaling(data: Any, overrides: Mapping[str, Any] | None) -> bool:
    return any("scaling" in key.lower().split(".") for key in _keys([data, overrides]))


def _keys(value: Any) -> list[str]:
    """Those of all dicts within it."""
    if isinstance(value, Mapping):
        return [*map(str, value), *_keys(list(value.values()))]
    return [key for it in value for key in _keys(it)] if isinstance(value, list) else []


def _sources(arrays: Any, keeps_integers: bool = False) -> Any:
    """A source for each input or target. Nested lists of numbers are one array."""
    if isinstance(arrays, list | tuple):
        if all(np.ndim(each) and not isinstance(each, list | tuple) for each in arrays):
            return [_sources(each, keeps_integers) for each in arrays]
        arrays = np.asarray(arrays)
    if (
        keeps_integers
        and hasattr(arrays, "dtype")
        and np.asarray(arrays).dtype.kind in "iu"
    ):
        return {"file": arrays, "dtype": "i64"}
    return arrays


def _held_out(part: Any) -> Any:
    if not isinstance(part, list | tuple):
        return part
    if len(part) != 2:
        raise ValueError(
            f"held-out data is a share or `(inputs, targets)`, not {len(part)} items"
        )
    return {"inputs": _sources(part[0]), "targets": _sources(part[1])}


def _run(
    job: _native.Job,
    out: Path | None,
    resume: bool,
    overwrite: bool,
    callback: object,
    progress: bool,
) -> tuple[Run, BaseException | None]:
    if out is None and (resume or overwrite):
        raise ValueError("`resume` and `overwrite` need the run's folder, `out`")
    if resume and overwrite:
        raise ValueError("a run cannot both `resume` and `overwrite`")
    hooks, in_notebook = _progress.hooks(callback), _progress.in_notebook()
    with (
        _progress.notebook_bar()
        if progress and in_notebook
        else nullcontext() as display
    ):
        report, raised = job.run(
            out,
            resume,
            overwrite,
            bool(progress) and not in_notebook,
            (*hooks, display),
        )
    if isinstance(raised, KeyboardInterrupt) and report.has_checkpoint():
        raised.add_note(
            f"The run is saved in {report.folder()}: pass `resume=True` to go on."
        )
    return Run(report), raised


def _concluded(run: Run, raised: BaseException | None) -> Run:
    """Raises what has stopped the run, or warns the caller of `train` or `fit` of its ending."""
    if isinstance(raised, KeyboardInterrupt):
        raised.run = run  # type: ignore[attr-defined]
    if raised is not None:
        raise raised
    if fault := _FAULTS.get(run.ending):
        detail = run.metrics.get("divergence") or run.metrics.get("faults")
        warnings.warn(
            f"{fault} ({detail})" if detail else fault, RuntimeWarning, stacklevel=3
        )
    return run

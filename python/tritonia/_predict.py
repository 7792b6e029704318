"""Using a model on data as the command does, and reading or describing a file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _atoms, _native
from ._program import Program, load
from ._settings import Converter

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


class Picks(NamedTuple):
    """Which parts of the files to read. The lists have an item for each input."""

    arrays: list[str]
    columns: list[list[str | int]]
    header: bool | None
    decimal_comma: bool | None


class Inspection(dict[str, Any]):
    """What `tritonia inspect --json` gives. It is shown as the command's text."""

    text: str

    def __repr__(self) -> str:
        return self.text


def predict(
    model: Program | str | os.PathLike[str],
    *inputs: Any,
    array: str | Sequence[str] = (),
    columns: Any = (),
    header: bool | None = None,
    decimal_comma: bool | None = None,
    batch_size: int | None = None,
    expressions: str | Sequence[str] = (),
    steps: int | None = None,
    start: int = 0,
) -> Any:
    """Runs a model on files, arrays or tables, which it reads as its job read them.

    It gives a NumPy array, or a tuple of them for several outputs. A potential takes ASE's `Atoms`
    or a list of them, and gives copies that hold its results. Samples that cannot be trusted give
    a `RuntimeWarning`.

    Args:
        array: The variable or array to read, or one for each input. `"u,v"` stacks two variables.
        columns: The columns to read, by name or by number from 1, or a list for each input.
        header, decimal_comma: For a table that cannot show which.
        batch_size: How many samples to run at a time.
        expressions: For the model of a PDE, what to give in place of the fields, such as `"u_x"`.
        steps, start: For a model that predicts the next time step, how many steps to take on its
            own predictions, and from which time step of the input.
    """
    if isinstance(model, str | os.PathLike):
        model = load(model)
    if not isinstance(model, Program):
        raise TypeError(
            f"`predict` takes a program or its path, not a {type(model).__name__}"
        )
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"`batch_size` must be 1 or more, not {batch_size}")
    if start < 0 or (start > 0 if steps is None else steps < 1):
        raise ValueError("a rollout needs `steps` of 1 or more, and a `start` from 0")
    structures = _structures(inputs)
    values: list[object] = (
        [[_atoms.frame_of(atoms, labelled=False) for atoms in structures]]
        if structures
        else [_value(it, f"input {place}") for place, it in enumerate(inputs, 1)]
    )
    picks = _picks(array, columns, header, decimal_comma)
    arrays, frames, doubts = _native.predict(
        model._current(),
        values,
        picks,
        batch_size or 0,
        _listed(expressions),
        None if steps is None else (steps, start),
    )
    for doubt in doubts:
        warnings.warn(doubt, RuntimeWarning, stacklevel=2)
    if frames:
        structures = structures or _read_structures(inputs)
        labelled = [
            _atoms.with_results(*pair) for pair in zip(structures, frames, strict=True)
        ]
        return (
            labelled[0] if len(inputs) == 1 and _atoms.is_atoms(inputs[0]) else labelled
        )
    return np.array(arrays[0]) if len(arrays) == 1 else tuple(map(np.array, arrays))


def inspect(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    decimal_comma: bool | None = None,
) -> Inspection:
    """Describes a model or a data file."""
    import json

    text, fields = _native.inspect(path, _picks((), (), header, decimal_comma))
    found = Inspection(json.loads(fields))
    found.text = text
    return found


def read_array(
    path: str | os.PathLike[str],
    *,
    array: str | Sequence[str] | None = None,
    columns: str | int | Sequence[str | int] = (),
    dtype: DTypeLike | None = None,
    header: bool | None = None,
    decimal_comma: bool | None = None,
) -> NDArray[Any]:
    """Reads any data file that a job can: a table, an array, a grid or atoms.

    Args:
        array: A variable of a NetCDF, HDF5 or MATLAB file, or a list of them to stack on axis 1.
            Or the array of an `.npz`, or a column or key of an XYZ file.
        columns: Columns by name, or by number from 1.
        dtype: The type to convert to. Without it the values are as stored.
        header, decimal_comma: For a table that cannot show which.
    """
    one, channels = (array, []) if isinstance(array, str) else ((), list(array or ()))
    picks = _picks(one, columns, header, decimal_comma)
    return np.array(
        _native.read_array(
            path, picks, channels, None if dtype is None else np.dtype(dtype)
        )
    )


def _value(given: Any, name: str) -> object:
    """A list of arrays has one for each sample. Other lists are those of one array."""
    is_nested = isinstance(given, list | tuple) and not any(
        hasattr(it, "shape") and it.shape for it in given
    )
    return Converter().convert(np.asarray(given) if is_nested else given, name)


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | int) else list(items)


def _picks(
    array: Any, columns: Any, header: bool | None, decimal_comma: bool | None
) -> Picks:
    columns = _listed(columns)
    each = (
        columns
        if all(isinstance(item, list | tuple) for item in columns)
        else [columns]
    )
    for column in (
        column for own in each for column in own if not isinstance(column, str)
    ):
        if not isinstance(column, int | np.integer) or column < 1:
            raise ValueError(f"a column is a name, or a number from 1, not {column!r}")
    return Picks(_listed(array), each, header, decimal_comma)


def _structures(inputs: Sequence[Any]) -> list[Any]:
    """All the `Atoms`, if the inputs are such or lists of them."""
    flat = [
        each for it in inputs for each in (it if isinstance(it, list | tuple) else [it])
    ]
    return flat if all(map(_atoms.is_atoms, flat)) else []


def _read_structures(paths: Sequence[Any]) -> list[Any]:
    from ase.io import iread

    return [atoms for path in paths for atoms in iread(path, format="extxyz")]

"""Python's objects as the values of a job. Nothing here knows a kind of job."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _atoms, _native
from ._exchange import plain
from ._program import Program

_DTYPES = {"float32": "f32", "float64": "f64", "int64": "i64", "bool": "bool"}
_DEEPEST = 64


class Converter:
    """Gives what `_native.Job` takes, and keeps the functions that have yet to be traced."""

    def __init__(self) -> None:
        # Both by their dotted keys.
        self.models: dict[str, Callable[..., Any]] = {}
        self.losses: dict[str, Callable[..., Any]] = {}

    def convert(self, value: Any, key: str = "") -> object:
        """`value` is that of the dotted `key`."""
        if key.count(".") > _DEEPEST:
            raise ValueError(f"the job nests over {_DEEPEST} deep: it may hold itself")
        if (table := _as_table(value)) is not None:
            _check_picks(table, key)
            prefix = key and key + "."
            given = (
                (str(name), item) for name, item in table.items() if item is not None
            )
            return {name: self.convert(item, prefix + name) for name, item in given}
        if _is_source(key) and _holds_numbers(value):
            value = np.asarray(value)
        if isinstance(value, list | tuple | range | Iterator):
            return [
                self.convert(item, f"{key}.{place}") for place, item in enumerate(value)
            ]
        try:
            return self._single(value, key)
        except (TypeError, ValueError, OverflowError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"`{key}`: {error}") from None

    def _single(self, value: Any, key: str) -> object:
        parts = key.lower().split(".")
        if parts[-1] == "dtype" and (not isinstance(value, str) or value in _DTYPES):
            return _DTYPES.get(np.dtype(value).name, np.dtype(value).name)
        if isinstance(value, str | bool | float | _native.Array):
            return value
        if isinstance(value, int):
            return int(np.int64(value))
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if isinstance(value, Program):
            return value._current()
        if _atoms.is_atoms(value):
            return _atoms.frame_of(value)
        if hasattr(value, "__array__"):
            if isinstance(array := _array(value), list) and _is_source(key):
                raise ValueError(
                    'for words, write {"file": words, "categories": [...]}'
                )
            return array
        if callable(value):
            return self._deferred(value, key, is_loss="loss" in parts)
        if isinstance(settings := getattr(value, "settings", None), Mapping):
            return self.convert(settings, key)
        raise TypeError(f"a job cannot hold a {type(value).__name__}")

    def _deferred(self, function: Callable[..., Any], key: str, is_loss: bool) -> str:
        """Gives a value that serves until the samples are known."""
        if isinstance(function, type):
            raise TypeError(f"`{function.__name__}` is a class: call it to make one")
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(function, torch.nn.Module):
            if is_loss:
                raise TypeError(
                    'this is a loss of PyTorch: name one, as "mse", or write a function'
                )
            raise TypeError(
                "this is PyTorch's module: bring it over with `tritonia.from_torch`"
            )
        if not is_loss and key.lower().split(".")[0] != "model":
            raise TypeError("only the model and a loss can be a module or a function")
        (self.losses if is_loss else self.models)[key] = function
        return "mse"

    def forget(self, key: str) -> None:
        """Drops the functions at or under a key that is about to be replaced."""
        for functions in (self.models, self.losses):
            for own in [
                own
                for own in functions
                if f"{own}.".lower().startswith(f"{key}.".lower())
            ]:
                del functions[own]


def _is_source(key: str) -> bool:
    """Whether it takes only data, wherever it stands."""
    return key.lower().rpartition(".")[2] in ("inputs", "targets")


def _holds_numbers(value: Any) -> bool:
    """Whether it is nested lists of numbers, which stand for one array."""
    if not isinstance(value, list) or not value:
        return False
    return _is_number(value[0]) or _holds_numbers(value[0])


def _check_picks(source: Mapping[Any, Any], key: str) -> None:
    """A number picks a column by its place from 1, which is not its label in a data frame."""
    labels = getattr(source.get("file"), "columns", ())
    picks = np.asarray(source.get("columns", ()), object).flat
    if any(map(_is_number, labels)) and any(map(_is_number, picks)):
        raise ValueError(
            f"`{key}.columns` counts from 1, but the table's labels are numbers too: pick the "
            "columns in the table itself, or give the labels as strings"
        )


def _as_table(value: Any) -> Mapping[Any, Any] | None:
    """A mapping, a structured array, or a table of pandas, Polars or Arrow, by its names."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, np.ndarray):
        names = value.dtype.names
    elif hasattr(type(value), "columns") and hasattr(value, "__array__"):
        names = getattr(value, "column_names", value.columns)
    else:
        return None
    if names is not None and len(set(names)) < len(names):
        raise ValueError(f"the table's columns need distinct names, not {list(names)}")
    return None if names is None else {name: value[name] for name in names}


def _array(value: Any) -> object:
    """An array of numbers. One without axes gives its element, and one of text a list of words."""
    try:
        array = plain(value)
    except TypeError:
        array = np.asarray(value)
        if array.dtype.kind not in "OUSTM":
            raise
        if array.dtype.kind != "O" or not all(map(_is_number, array.flat)):
            return (
                array.astype(str if array.dtype.kind == "S" else object)
                .astype(str)
                .tolist()
            )
        array = array.astype(np.float64)
    return array.item() if array.ndim == 0 else array


def _is_number(item: object) -> bool:
    """`None` stands for a missing one."""
    return item is None or isinstance(item, int | float | np.number)

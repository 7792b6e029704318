"""The types of elements, which are NumPy's, and constants."""

import builtins
import math
from typing import Any

import numpy as np

from .._native import Array

bool = np.bool_
float32 = np.float32
float64 = np.float64
int64 = np.int64

e = math.e
inf = math.inf
nan = math.nan
newaxis = None
pi = math.pi

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def _type_of(it: Any) -> Any:
    return it.dtype if isinstance(it, Array) else it


def finfo(dtype: Any, /) -> "np.finfo[Any]":
    """The limits of a floating-point type, or of an array's."""
    return np.finfo(_type_of(dtype))


def iinfo(dtype: Any, /) -> "np.iinfo[Any]":
    """The limits of an integer type, or of an array's."""
    return np.iinfo(_type_of(dtype))


def can_cast(source: Any, target: Any, /) -> builtins.bool:
    """Whether promotion may turn a type, or an array's, into `target`."""
    return np.can_cast(_type_of(source), target)


def isdtype(dtype: Any, kind: Any, /) -> builtins.bool:
    """Whether `dtype` is this type, of this kind such as "real floating", or of one in a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, it) for it in kind)
    if not isinstance(kind, str):
        return builtins.bool(np.dtype(dtype) == kind)
    if kind not in _KINDS:
        raise ValueError(f"the kind is one of {list(_KINDS)}, not {kind!r}")
    return np.dtype(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> "np.dtype[Any]":
    """The type in which these would be combined."""
    return np.result_type(*map(_type_of, arrays_and_dtypes))

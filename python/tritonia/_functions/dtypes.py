"""The types of elements, which are NumPy's, and constants."""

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


def _type_of(it: Any) -> Any:
    return it.dtype if isinstance(it, Array) else it


def finfo(dtype: Any, /) -> "np.finfo[Any]":
    """The limits of a floating-point type, or of an array's."""
    return np.finfo(_type_of(dtype))


def iinfo(dtype: Any, /) -> "np.iinfo[Any]":
    """The limits of an integer type, or of an array's."""
    return np.iinfo(_type_of(dtype))


def result_type(*arrays_and_dtypes: Any) -> "np.dtype[Any]":
    """The type in which these would be combined."""
    return np.result_type(*map(_type_of, arrays_and_dtypes))

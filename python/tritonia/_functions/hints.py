"""What the array functions accept."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from .._native import Array, Length

ArrayLike: TypeAlias = "Array | Length | npt.ArrayLike | Sequence[ArrayLike]"
Arrays: TypeAlias = "Sequence[ArrayLike] | Array | npt.NDArray[Any]"
DTypeLike: TypeAlias = "npt.DTypeLike | None"
Integer: TypeAlias = "int | Length | np.integer[Any]"
Shape: TypeAlias = "Integer | Sequence[Integer]"
Axes: TypeAlias = int | Sequence[int] | None


def as_dtype(dtype: DTypeLike) -> "np.dtype[Any] | None":
    """As the compiled part takes it."""
    return None if dtype is None else np.dtype(dtype)

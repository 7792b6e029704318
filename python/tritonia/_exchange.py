"""Arrays to and from other libraries."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._native import Array


def plain(values: Any) -> NDArray[Any]:
    """A dense array of one of our four types. Narrower types widen, which loses nothing."""
    array = np.asarray(_readable(values))
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "f" and size <= 8:
        return np.asarray(array, np.float64 if size == 8 else np.float32, order="C")
    if kind in "iub":
        if kind == "u" and array.size and int(array.max()) > np.iinfo(np.int64).max:
            raise OverflowError(f"{array.max()} does not fit in int64")
        return np.asarray(array, np.bool_ if kind == "b" else np.int64, order="C")
    what = (
        array.dtype
        if isinstance(values, np.ndarray) or kind != "O"
        else type(values).__name__
    )
    raise TypeError(f"arrays hold float32, float64, int64 or bool, not {what}")


def _readable(values: Any) -> Any:
    """In a form that `np.asarray` reads faithfully."""
    masked, torch = sys.modules.get("numpy.ma"), sys.modules.get("torch")
    if masked and masked.is_masked(values):
        raise ValueError(
            "the array has masked elements: give them a value with `filled`"
        )
    if torch and isinstance(values, torch.Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(
            force=True
        )
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    return values


def to_numpy(
    x: Array, dtype: DTypeLike | None = None, copy: bool | None = None
) -> NDArray[Any]:
    """The elements as a NumPy array, which is read-only unless it is a copy."""
    # NumPy would swallow the error of a traced array, which `memoryview` lets through.
    view = np.asarray(memoryview(x))
    if copy is False and dtype is not None and view.dtype != dtype:
        raise ValueError(f"{view.dtype} cannot become {np.dtype(dtype)} without a copy")
    return np.array(view, dtype) if copy else np.asarray(view, dtype)


def to_dlpack(x: Array, *, copy: bool | None = None, **options: Any) -> Any:
    """A DLPack capsule. A consumer may write to it, so it holds a copy unless `copy` is False."""
    given = {name: value for name, value in options.items() if value is not None}
    return to_numpy(x, copy=copy is not False).__dlpack__(**given)

"""Arrays from other libraries, in the form that the compiled part reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def plain(values: object) -> NDArray[Any]:
    """A dense array of one of our four types. Narrower types widen, which loses nothing."""
    if np.ma.is_masked(values):
        raise ValueError(
            "the array has masked elements: give them a value with `filled`"
        )
    array = np.asarray(values)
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

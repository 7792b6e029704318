"""What NumPy's own functions do when they are given our arrays."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from . import _functions, linalg
from ._exchange import to_numpy
from ._native import Array, Length

_NAMESPACES = {"numpy": _functions, "numpy.linalg": linalg}


def array_ufunc(
    _: Array, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
) -> Any:
    """`np.sin(x)` and `ndarray * x` are our operations. NumPy does the others, on the values."""
    is_plain = method == "__call__" and not options and all(map(_is_real, inputs))
    if is_plain and ufunc.__name__ in _functions.__all__:
        return getattr(_functions, ufunc.__name__)(*inputs)
    return getattr(ufunc, method)(*_values(inputs), **_values(options))


def array_function(
    _: Array,
    function: Callable[..., Any],
    types: Iterable[type],
    arguments: tuple[Any, ...],
    options: Mapping[str, Any],
) -> Any:
    """NumPy computes on the values. Traced arrays have none, and take our function of that name."""
    namespace = _NAMESPACES.get(function.__module__)
    is_ours = namespace is not None and function.__name__ in namespace.__all__
    if is_ours and _has_traced([*arguments, *options.values()]):
        return getattr(namespace, function.__name__)(*arguments, **options)
    # Calling `function` would come back here for an array in a container of another kind.
    implementation = np.empty(0).__array_function__
    return implementation(function, (np.ndarray,), _values(arguments), _values(options))


def _is_real(operand: object) -> bool:
    if isinstance(operand, np.ndarray | np.generic):
        return operand.dtype.kind in "biuf" and not hasattr(operand, "mask")
    return isinstance(operand, Array | Length | int | float | list | tuple)


def _has_traced(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_traced, value))
    return isinstance(value, Array) and value.is_traced


def _values(value: Any) -> Any:
    """With NumPy's arrays in the place of ours."""
    if type(value) in (list, tuple):
        return type(value)(map(_values, value))
    if type(value) is dict:
        return {name: _values(item) for name, item in value.items()}
    return to_numpy(value) if isinstance(value, Array) else value

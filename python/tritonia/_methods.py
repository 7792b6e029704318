"""Gives `Array` its operators and methods, which `_native.pyi` declares."""

import numbers
import operator
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from . import _dispatch, _exchange, _functions, _indexing
from ._exchange import to_numpy
from ._native import Array, Length

_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "divmod": "divmod",
    "pow": "pow",
    "matmul": "matmul",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_FUNCTIONS_AS_METHODS = """all any argmax argmin astype clip cumprod cumsum diagonal dot max mean
    min nonzero prod ravel repeat round squeeze std sum swapaxes take trace var""".split()  # noqa: SIM905
_OPERANDS = (Array, float, int, Length, list, tuple, range, complex)
_DLPACK_CPU = (1, 0)


def _operator(name: str, *, reflected: bool = False) -> Callable[[Array, object], Any]:
    function = getattr(_functions, name)

    def method(self: Array, other: object) -> Any:
        if not isinstance(other, _OPERANDS) and not hasattr(other, "__array__"):
            return NotImplemented
        return function(other, self) if reflected else function(self, other)

    method.__doc__ = function.__doc__
    return method


def _reshape(x: Array, /, *shape: Any) -> Array:
    """The same elements in another shape. One length may be -1, to take what remains."""
    return _functions.reshape(x, shape[0] if len(shape) == 1 else shape)


def _transpose(x: Array, /, *axes: Any) -> Array:
    """Puts the axes in this order, or reverses them."""
    return _functions.permute_dims(x, axes[0] if len(axes) == 1 else axes or None)


def _item(x: Array, /) -> Any:
    """The only element, as a Python number."""
    return to_numpy(x).item()


def _tolist(x: Array, /) -> Any:
    """The elements as nested lists of Python numbers."""
    return to_numpy(x).tolist()


def _copy(x: Array, /) -> Array:
    """An equal array. It shares the elements, which never change."""
    return Array(x)


def _number(x: Array) -> Any:
    values = to_numpy(x)
    if values.size != 1:
        raise TypeError(
            f"only an array of one element is a number, not one of shape {x.shape}"
        )
    return values.item()


def _length(x: Array) -> int:
    if x.ndim == 0:
        raise TypeError("an array with no axes has no length or items")
    return operator.index(x.shape[0])


def _iterate(x: Array) -> Iterator[Array]:
    return map(x.__getitem__, range(_length(x)))


def _repr(x: Array) -> str:
    if x.is_traced:
        return f"Array(traced, shape={x.shape}, dtype={x.dtype})"
    values = to_numpy(x)
    text = np.array2string(values, separator=", ", prefix="Array(")
    shape = f", shape={values.shape}" if values.size == 0 else ""
    return f"Array({text}{shape}, dtype={x.dtype})"


def _format(x: Array, spec: str, /) -> str:
    if spec:
        return format(_number(x), spec)
    return _repr(x) if x.is_traced else str(to_numpy(x))


def _round(x: Array, ndigits: int | None = None) -> Array | int:
    return round(_number(x)) if ndigits is None else _functions.round(x, ndigits)


def _namespace(x: Array, *, api_version: str | None = None) -> ModuleType:
    return sys.modules["tritonia"]


_MEMBERS: dict[str, object] = {
    **{
        f"__{sign}__": _operator(name)
        for sign, name in (_OPERATORS | _COMPARISONS).items()
    },
    **{
        f"__r{sign}__": _operator(name, reflected=True)
        for sign, name in _OPERATORS.items()
    },
    **{name: getattr(_functions, name) for name in _FUNCTIONS_AS_METHODS},
    "__neg__": _functions.negative,
    "__pos__": _functions.positive,
    "__abs__": _functions.abs,
    "__invert__": _functions.bitwise_invert,
    "__hash__": None,
    "__getitem__": _indexing.get_item,
    "__setitem__": _indexing.refuse_assignment,
    "__len__": _length,
    "__iter__": _iterate,
    "__contains__": lambda x, value: value in to_numpy(x),
    "__bool__": lambda x: bool(to_numpy(x)),
    "__float__": lambda x: float(_number(x)),
    "__int__": lambda x: int(_number(x)),
    "__index__": lambda x: operator.index(to_numpy(x)),
    "__round__": _round,
    "__repr__": _repr,
    "__str__": lambda x: _format(x, ""),
    "__format__": _format,
    "__reduce__": lambda x: (Array, (to_numpy(x),)),
    "__copy__": _copy,
    "__deepcopy__": lambda x, memo: _copy(x),
    "__array__": to_numpy,
    "__array_ufunc__": _dispatch.array_ufunc,
    "__array_function__": _dispatch.array_function,
    "__array_namespace__": _namespace,
    "__dlpack__": _exchange.to_dlpack,
    "__dlpack_device__": lambda x: _DLPACK_CPU,
    "T": property(_transpose, doc="With the axes reversed."),
    "mT": property(_functions.matrix_transpose),
    "at": property(_indexing.At),
    "device": "cpu",
    "nbytes": property(lambda x: x.size * x.dtype.itemsize),
    "copy": _copy,
    "flatten": _functions.ravel,
    "item": _item,
    "reshape": _reshape,
    "tolist": _tolist,
    "transpose": _transpose,
}

for _name, _member in _MEMBERS.items():
    setattr(Array, _name, _member)

numbers.Integral.register(Length)

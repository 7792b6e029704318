"""Complex operations that the exporter lacks, on real and imaginary parts.

They are those of a Fourier layer: select modes, multiply them, and put them among zeros.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, view_as_complex, view_as_real

aten = torch.ops.aten


def zeros(size: Sequence[int], *, dtype: torch.dtype, **_: object) -> Tensor:
    return view_as_complex(torch.zeros([*size, 2], dtype=dtype.to_real()))


def new_zeros(
    x: Tensor, size: Sequence[int], *, dtype: torch.dtype | None = None, **_: object
) -> Tensor:
    return zeros(size, dtype=dtype or x.dtype)


def zeros_like(x: Tensor, **options: Any) -> Tensor:
    return new_zeros(x, x.shape, **options)


def sliced(x: Tensor, axis: int = 0, *bounds: int | None) -> Tensor:
    return view_as_complex(aten.slice(view_as_real(x), axis % x.ndim, *bounds))


def unsqueezed(x: Tensor, axis: int) -> Tensor:
    return view_as_complex(view_as_real(x).unsqueeze(axis % (x.ndim + 1)))


def copy_(target: Tensor, source: Tensor, *_: bool) -> Tensor:
    view_as_real(target).copy_(view_as_real(source))
    return target


def _parts(x: Any) -> tuple[Any, Any]:
    """The imaginary part of a real number is `None`."""
    if isinstance(x, Tensor):
        return (
            (view_as_real(x)[..., 0], view_as_real(x)[..., 1])
            if x.is_complex()
            else (x, None)
        )
    return (x.real, x.imag) if isinstance(x, complex) else (x, None)


def _product(times: Callable[[Any, Any], Tensor], left: Any, right: Any) -> Tensor:
    (a, b), (c, d) = _parts(left), _parts(right)
    if b is None:
        parts = [times(a, c), times(a, d)]
    elif d is None:
        parts = [times(a, c), times(b, c)]
    else:
        parts = [times(a, c) - times(b, d), times(a, d) + times(b, c)]
    return view_as_complex(torch.stack(parts, -1))


def multiplied(left: Tensor, right: Any) -> Tensor:
    return _product(torch.mul, left, right)


def einsum(equation: str, operands: Sequence[Tensor], **_: object) -> Tensor:
    if len(operands) != 2:
        raise NotImplementedError("a complex `einsum` must have two operands")
    return _product(lambda *pair: torch.einsum(equation, *pair), *operands)


# For nodes whose result is complex.
ON_COMPLEX: dict[object, Callable[..., Any]] = {
    aten.zeros.default: zeros,
    aten.new_zeros.default: new_zeros,
    aten.zeros_like.default: zeros_like,
    aten.slice.Tensor: sliced,
    aten.unsqueeze.default: unsqueezed,
    aten.copy_.default: copy_,
    aten.mul.Tensor: multiplied,
    aten.einsum.default: einsum,
}

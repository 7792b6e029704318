"""Padding, and convolution and pooling of `[batch, channels, *lengths]` as in PyTorch."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .._native import Array, apply
from .hints import ArrayLike

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = str | int | Sequence[int | Sequence[int]]


def pad(
    x: ArrayLike,
    /,
    pad_width: ArrayLike,
    mode: str = "constant",
    *,
    constant_values: "ArrayLike | None" = None,
) -> Array:
    """Lengthens the axes by one width, by `(before, after)`, or by such a pair for each.

    The mode is "constant", "edge", "reflect", "symmetric" or "wrap".
    """
    if constant_values is not None and mode != "constant":
        raise ValueError(f"pad: the mode {mode!r} takes no constant_values")
    options = (pad_width, mode, constant_values)
    return apply(
        "pad", x, *(it.tolist() if isinstance(it, np.ndarray) else it for it in options)
    )


def conv(
    x: ArrayLike,
    weight: ArrayLike,
    /,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    padding_mode: str | Sequence[str] = "zeros",
    groups: int = 1,
) -> Array:
    """Cross-correlates with `[filters, channels // groups, *taps]`, over any number of axes.

    `padding` is "valid", "same", "full", a width, or for each axis a width or `(before, after)`.
    """
    return apply("conv", x, weight, stride, padding, dilation, padding_mode, groups)


def conv_transpose(
    x: ArrayLike,
    weight: ArrayLike,
    /,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    padding_mode: str | Sequence[str] = "zeros",
    groups: int = 1,
    output_padding: PerAxis = 0,
) -> Array:
    """The adjoint of `conv`, with weights `[channels, filters // groups, *taps]`."""
    return apply(
        "conv_transpose",
        x,
        weight,
        stride,
        padding,
        dilation,
        padding_mode,
        groups,
        output_padding,
    )


def avg_pool(
    x: ArrayLike,
    /,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    *,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    padding_mode: str | Sequence[str] = "zeros",
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Array:
    """The mean of each window. The stride is the window's size unless it is given."""
    return apply(
        "avg_pool",
        x,
        kernel_size,
        stride,
        padding,
        dilation,
        padding_mode,
        ceil_mode,
        count_include_pad,
    )


def max_pool(
    x: ArrayLike,
    /,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    *,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    padding_mode: str | Sequence[str] = "zeros",
    ceil_mode: bool = False,
) -> Array:
    """The maximum of each window. The first of a tie takes the gradient."""
    return apply(
        "max_pool", x, kernel_size, stride, padding, dilation, padding_mode, ceil_mode
    )

"""Layers on `[batch, channels, lengths...]`, and those that only rearrange."""

from collections.abc import Sequence
from typing import Any, ClassVar, Unpack

from .._native import Array
from .._tracing import as_array
from ._dense import Weights
from ._layer import Sizes, Unary

#: `"valid"`, `"same"`, `"full"`, or for all axes or for each a width or `(before, after)`.
Padding = str | int | Sequence[int | Sequence[int]]
#: `"zeros"`, `"circular"`, `"reflect"`, `"replicate"`, `"symmetric"` or a number, for all axes or each.
Modes = str | float | Sequence[str | float]


def _padded(padding: Padding, modes: Modes) -> dict[str, Any]:
    """A mode without padding has no effect, as in PyTorch."""
    return (
        {} if padding in (0, "valid") else {"padding": padding, "padding_mode": modes}
    )


class _OnGrid(Unary):
    _axes: ClassVar[int]

    def forward(self, x: object) -> Array:
        """Applies the layer to `[batch, channels, lengths...]`."""
        x = as_array(x)
        if x.ndim != self._axes + 2:
            raise ValueError(
                f"{type(self).__name__}: needs a batch, channels and {self._axes} more axes, "
                f"not the shape {x.shape}"
            )
        return self._call(x)


class _Conv(_OnGrid):
    weight: Array
    bias: Array

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: Modes = "zeros",
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "conv",
            [[1, in_channels] + [1] * self._axes],
            outputs=out_channels,
            size=kernel_size,
            groups=groups,
            bias=bias,
            stride=stride,
            dilation=dilation,
            **_padded(padding, padding_mode),
            **weights,
        )


class _ConvTranspose(_OnGrid):
    weight: Array
    bias: Array

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: Modes = "zeros",
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "conv_transpose",
            [[1, in_channels] + [1] * self._axes],
            outputs=out_channels,
            size=kernel_size,
            groups=groups,
            bias=bias,
            stride=stride,
            dilation=dilation,
            output_padding=output_padding,
            **_padded(padding, padding_mode),
            **weights,
        )


class _MaxPool(_OnGrid):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        *,
        ceil_mode: bool = False,
        padding_mode: Modes = "zeros",
    ) -> None:
        self._build(
            "max_pool",
            size=kernel_size,
            ceil=ceil_mode,
            stride=stride,
            dilation=dilation,
            **_padded(padding, padding_mode),
        )


class _AvgPool(_OnGrid):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        dilation: Sizes = 1,
        padding_mode: Modes = "zeros",
    ) -> None:
        options = _padded(padding, padding_mode)
        if options and not count_include_pad:
            options["count_padding"] = False
        options |= {"stride": stride, "dilation": dilation}
        self._build("avg_pool", size=kernel_size, ceil=ceil_mode, **options)


class _AdaptiveMaxPool(_OnGrid):
    def __init__(self, output_size: Sizes) -> None:
        self._build("adaptive_max_pool", size=output_size)


class _AdaptiveAvgPool(_OnGrid):
    def __init__(self, output_size: Sizes) -> None:
        self._build("adaptive_avg_pool", size=output_size)


class Conv1d(_Conv):
    """A convolution over one axis."""

    _axes = 1


class Conv2d(_Conv):
    """A convolution over two axes."""

    _axes = 2


class Conv3d(_Conv):
    """A convolution over three axes."""

    _axes = 3


class ConvTranspose1d(_ConvTranspose):
    """A transposed convolution over one axis."""

    _axes = 1


class ConvTranspose2d(_ConvTranspose):
    """A transposed convolution over two axes."""

    _axes = 2


class ConvTranspose3d(_ConvTranspose):
    """A transposed convolution over three axes."""

    _axes = 3


class MaxPool1d(_MaxPool):
    """The largest value in each window over one axis."""

    _axes = 1


class MaxPool2d(_MaxPool):
    """The largest value in each window over two axes."""

    _axes = 2


class MaxPool3d(_MaxPool):
    """The largest value in each window over three axes."""

    _axes = 3


class AvgPool1d(_AvgPool):
    """The mean of each window over one axis."""

    _axes = 1


class AvgPool2d(_AvgPool):
    """The mean of each window over two axes."""

    _axes = 2


class AvgPool3d(_AvgPool):
    """The mean of each window over three axes."""

    _axes = 3


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Max pooling over one axis, to a given size."""

    _axes = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Max pooling over two axes, to a given size."""

    _axes = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Max pooling over three axes, to a given size."""

    _axes = 3


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """Average pooling over one axis, to a given size."""

    _axes = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Average pooling over two axes, to a given size."""

    _axes = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """Average pooling over three axes, to a given size."""

    _axes = 3


class Pad(Unary):
    """Lengthens the spatial axes, first to last, each by a width or by `(before, after)`."""

    def __init__(
        self, padding: int | Sequence[int | Sequence[int]], mode: Modes = "zeros"
    ) -> None:
        self._build("pad", padding=padding, padding_mode=mode)


class Upsample(Unary):
    """Resamples a grid by `"nearest"`, `"linear"`, `"linear_aligned_corners"` or `"fourier"`."""

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: Sizes | None = None,
        mode: str = "nearest",
    ) -> None:
        if (size is None) == (scale_factor is None):
            raise TypeError("Upsample: give either `size` or `scale_factor`")
        mode = "linear" if mode in ("bilinear", "trilinear") else mode
        self._build("upsample", size=size, factor=scale_factor, interpolation=mode)


class Flatten(Unary):
    """Merges all axes after the batch's."""

    def __init__(self) -> None:
        self._build("flatten")


class Reshape(Unary):
    """Gives each sample this shape, in which one length may be -1."""

    def __init__(self, *shape: int) -> None:
        self._build("reshape", shape=shape)


class Permute(Unary):
    """Reorders all axes, starting with the batch's 0."""

    def __init__(self, *order: int) -> None:
        self._build("permute", order=order)

"""Normalisation and dropout."""

from collections.abc import Sequence
from typing import Unpack

from .._native import Array
from ._dense import Weights
from ._layer import Sizes, Unary


class _Norm(Unary):
    weight: Array
    bias: Array


class BatchNorm(_Norm):
    """Normalises each channel over the batch and any spatial axes, or in `eval` by running statistics."""

    running_mean: Array
    running_var: Array

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "batch_norm",
            [[1, num_features]],
            epsilon=eps,
            momentum=momentum,
            affine=affine,
            **weights,
        )


class _OverLastAxes(_Norm):
    _kind: str

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool | None = None,
        **weights: Unpack[Weights],
    ) -> None:
        shape = (
            list(normalized_shape)
            if isinstance(normalized_shape, Sequence)
            else [normalized_shape]
        )
        self._build(
            self._kind,
            [[1, *shape]],
            bias=bias,
            epsilon=eps,
            affine=elementwise_affine,
            axes=len(shape),
            **weights,
        )


class LayerNorm(_OverLastAxes):
    """Normalises each sample over its last axes, which have this shape."""

    _kind = "layer_norm"


class RMSNorm(_OverLastAxes):
    """Divides by the root mean square over the last axes. It has no bias unless asked."""

    _kind = "rms_norm"


class GroupNorm(_Norm):
    """Normalises groups of channels within each sample."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "group_norm",
            [[1, num_channels]],
            groups=num_groups,
            epsilon=eps,
            affine=affine,
            **weights,
        )


class InstanceNorm(_Norm):
    """Normalises each channel of each sample over its spatial axes."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        *,
        affine: bool = False,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "instance_norm", [[1, num_features]], epsilon=eps, affine=affine, **weights
        )


class Dropout(Unary):
    """In training, zeroes each element with the probability `p`, and scales the rest up."""

    def __init__(self, p: float = 0.5) -> None:
        self._build("dropout", rate=p)


class ChannelDropout(Unary):
    """Dropout of whole channels, as PyTorch's `Dropout2d`, with any number of spatial axes."""

    def __init__(self, p: float = 0.5) -> None:
        self._build("channel_dropout", rate=p)


class DropBlock(Unary):
    """Dropout of blocks of a grid that are `block_size` cells wide."""

    def __init__(self, p: float, block_size: int) -> None:
        self._build("drop_block", rate=p, size=block_size)

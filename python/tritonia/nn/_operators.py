"""Neural operators: layers between functions."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import DTypeLike

from .._native import Array
from ._dense import Weights
from ._layer import Choice, Layer, Unary


def _grid(name: str, modes: Sequence[int]) -> list[int]:
    if not isinstance(modes, Sequence):
        raise TypeError(
            f"{name}: `modes` has a number for each spatial axis, as in `({modes}, {modes})`"
        )
    return [1] * len(modes)


class FourierLayer(Unary):
    """One Fourier layer without its activation. `modes` has a number for each spatial axis."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        modes: Sequence[int],
        *,
        local: bool = True,
        bias: bool | None = None,
        channels_last: bool = False,
        **weights: Unpack[Weights],
    ) -> None:
        grid = _grid("FourierLayer", modes)
        shape = [1, *grid, in_channels] if channels_last else [1, in_channels, *grid]
        self._build(
            "fourier",
            [shape],
            outputs=out_channels,
            modes=modes,
            local=local,
            bias=bias,
            channels_last=channels_last,
            **weights,
        )


class FNO(Unary):
    """The Fourier neural operator, on `[batch, channels, lengths...]` of any resolution."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        modes: Sequence[int],
        *,
        width: int = 32,
        depth: int = 4,
        projection: int = 128,
        activation: Choice = "gelu",
        coordinates: bool = True,
        padding: float = 0.0,
        dtype: DTypeLike = np.float32,
    ) -> None:
        options: dict[str, Any] = {
            "width": width,
            "depth": depth,
            "projection": projection,
        }
        options |= {
            "hidden_activation": activation,
            "coordinates": coordinates,
            "padding": padding,
        }
        shape = [1, in_channels, *_grid("FNO", modes)]
        self._build("fno", [shape], dtype, outputs=out_channels, modes=modes, **options)


class UNet(Unary):
    """A U-Net on `[batch, channels, lengths...]`. `periodic` says of each axis whether it wraps."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: int = 16,
        depth: int = 2,
        kernel_size: int = 3,
        activation: Choice = "gelu",
        dtype: DTypeLike = np.float32,
    ) -> None:
        if not isinstance(periodic, Sequence):
            raise TypeError("UNet: `periodic` has a flag for each spatial axis")
        options: dict[str, Any] = {"width": width, "depth": depth, "size": kernel_size}
        options |= {"hidden_activation": activation, "periodic": periodic}
        shape = [1, in_channels, *[1] * len(periodic)]
        self._build("unet", [shape], dtype, outputs=out_channels, **options)


class DeepONet(Layer):
    """A DeepONet of dense layers with these hidden widths. The trunk's last is the size of the basis."""

    def __init__(
        self,
        sensors: int,
        coordinates: int,
        outputs: int,
        branch: Sequence[int],
        trunk: Sequence[int],
        activation: Choice = "tanh",
        dtype: DTypeLike = np.float32,
    ) -> None:
        self._build(
            "deep_onet",
            [[2, sensors], [2, coordinates]],
            dtype,
            outputs=outputs,
            branch=branch,
            trunk=trunk,
            hidden_activation=activation,
        )

    def forward(self, u: object, points: object) -> Array:
        """For `u`, `[batch, sensors]`, at `[batch, coordinates]` or `[batch or 1, points, coordinates]`."""
        return self._call(u, points)


class GridOperator(Unary):
    """A dense layer with a term of low rank, on a fixed grid: one of athena's six operator layers."""

    def __init__(
        self,
        kind: Literal[
            "mean",
            "fixed_exponentials",
            "learned_exponentials",
            "cosine_filter",
            "orthogonal_basis",
            "gated_basis",
        ],
        in_features: int,
        out_features: int,
        modes: int | None = None,
        bias: bool = True,
        **weights: Unpack[Weights],
    ) -> None:
        name = "mean_operator" if kind == "mean" else kind
        self._build(
            name,
            [[1, in_features]],
            outputs=out_features,
            modes=modes,
            bias=bias,
            **weights,
        )

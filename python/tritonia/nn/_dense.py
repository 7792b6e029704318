"""Layers that act on the last axis, and those for sequences."""

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

from .._native import Array
from ._layer import Choice, Layer, Unary


class Weights(TypedDict, total=False):
    """The options of every layer with weights. The type is float32 unless it is given."""

    dtype: DTypeLike
    weight_initialiser: Choice
    bias_initialiser: Choice


class Linear(Unary):
    """`x @ weight.T + bias`, on the last axis."""

    weight: Array
    bias: Array

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "linear", [[1, in_features]], outputs=out_features, bias=bias, **weights
        )


class Embedding(Unary):
    """A learned vector for each whole number below `num_embeddings`."""

    weight: Array

    def __init__(
        self, num_embeddings: int, embedding_dim: int, **weights: Unpack[Weights]
    ) -> None:
        self._build(
            "embedding", [[1]], entries=num_embeddings, outputs=embedding_dim, **weights
        )


class KAN(Unary):
    """A Kolmogorov-Arnold layer: B-splines on a fixed grid over `range`."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        intervals: int = 5,
        range: Sequence[float] = (-1, 1),
        degree: int = 3,
        bias: bool = True,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "kan",
            [[1, in_features]],
            outputs=out_features,
            bias=bias,
            intervals=intervals,
            range=range,
            degree=degree,
            **weights,
        )


class GaussianKAN(Unary):
    """A Kolmogorov-Arnold layer of Gaussians on a fixed grid over `range`."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        intervals: int = 7,
        range: Sequence[float] = (-2, 2),
        bias: bool = True,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "gaussian_kan",
            [[1, in_features]],
            outputs=out_features,
            intervals=intervals,
            range=range,
            bias=bias,
            **weights,
        )


class MultiheadAttention(Layer):
    """Attention on `[batch, steps, features]`. It gives the result alone, without its weights."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        causal: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        inputs = [[1, 1, width or embed_dim] for width in (embed_dim, kdim, vdim)]
        self._build(
            "attention",
            inputs,
            dtype,
            heads=num_heads,
            dropout=dropout,
            bias=bias,
            causal=causal,
        )

    def forward(
        self,
        query: object,
        key: object = None,
        value: object = None,
        mask: object = None,
    ) -> Array:
        """Keys default to the queries, and values to the keys.

        `mask` is bool, `[batch, keys]` or `[batch, queries, keys]`, and true where a query may look.
        """
        key = query if key is None else key
        inputs = [query, key, key if value is None else value]
        return self._call(*inputs, *([] if mask is None else [mask]))


class _Recurrent(Unary):
    _kind: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        bias: bool = True,
        reverse: bool = False,
        last_only: bool = False,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            self._kind,
            [[1, 1, input_size]],
            outputs=hidden_size,
            bias=bias,
            reverse=reverse,
            last_only=last_only,
            **weights,
        )

    def run(self, x: object, state: Any = None) -> tuple[Array, Any]:
        """The outputs of all steps, and the last state, which is `(hidden, cell)` for an LSTM."""
        first = (
            ()
            if state is None
            else state
            if isinstance(state, (tuple, list))
            else (state,)
        )
        outputs, *last = self._arithmetic.layer.run(self._weights(), [x, *first])[0]
        return outputs, last[0] if len(last) == 1 else tuple(last)


class RNN(_Recurrent):
    """An Elman layer on `[batch, steps, features]`. It gives each step's output, or the `last_only`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        activation: Choice = "tanh",
        bias: bool = True,
        reverse: bool = False,
        last_only: bool = False,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "elman",
            [[1, 1, input_size]],
            bias=bias,
            reverse=reverse,
            last_only=last_only,
            outputs=hidden_size,
            hidden_activation=activation,
            **weights,
        )


class GRU(_Recurrent):
    """A GRU on `[batch, steps, features]`. It gives each step's output, or the `last_only`."""

    _kind = "gru"


class LSTM(_Recurrent):
    """An LSTM on `[batch, steps, features]`. It gives each step's output, or the `last_only`."""

    _kind = "lstm"

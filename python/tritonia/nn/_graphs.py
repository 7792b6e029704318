"""Message passing. Vertices are `[vertices, features]`, and edges `[2, edges]`: sources, then targets."""

from collections.abc import Sequence
from typing import Literal, SupportsIndex, Unpack

import numpy as np

from .. import _native
from .._native import Array
from .._tracing import as_array
from ._dense import Weights
from ._layer import Choice, Example, Layer


def _graph(features: int, edge_features: int | None = None) -> list[Example]:
    parts: list[Example] = [[1, features], ([2, 1], np.int64)]
    return parts if edge_features is None else [*parts, [1, edge_features]]


class _GraphLayer(Layer):
    def forward(
        self,
        vertices: object,
        edges: object,
        edge_features: object = None,
        *,
        edge_weights: object = None,
        graph_sizes: object = None,
    ) -> Array:
        """Applies the layer to one graph, or to several that are joined and have these `graph_sizes`."""
        parts = []
        optional = {"edge_features": 2, "edge_weights": 1, "graph_sizes": 1}
        for (name, rank), part in zip(
            optional.items(), (edge_features, edge_weights, graph_sizes), strict=True
        ):
            if part is not None:
                # The compiled layer tells the parts by their types and ranks.
                parts.append(array := as_array(part))
                if array.ndim != rank or (array.dtype.kind == "f") == (
                    name == "graph_sizes"
                ):
                    kind = "integers" if name == "graph_sizes" else "floats"
                    raise ValueError(
                        f"`{name}` must be {kind} on {rank} axes, not {array.dtype}{list(array.shape)}"
                    )
        return self._call(vertices, edges, *parts)


class GraphConv(_GraphLayer):
    """The graph convolution of Kipf and Welling. Their published form has `self_loops`."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        self_loops: bool = False,
        bias: bool = False,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "kipf",
            _graph(in_features),
            outputs=out_features,
            self_loops=self_loops,
            bias=bias,
            **weights,
        )


class GraphAttention(_GraphLayer):
    """Graph attention. It gives `heads * out_features` features, unless it takes their `average`."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        heads: int = 1,
        *,
        edge_features: int | None = None,
        average: bool = False,
        dropout: float = 0.0,
        slope: float = 0.2,
        self_loops: bool = False,
        bias: bool = True,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "graph_attention",
            _graph(in_features, edge_features),
            outputs=out_features,
            heads=heads,
            average=average,
            dropout=dropout,
            slope=slope,
            self_loops=self_loops,
            bias=bias,
            **weights,
        )


class GraphOperator(_GraphLayer):
    """A graph kernel operator, whose matrix for each edge comes from that edge's features."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        edge_features: int,
        *,
        hidden: int | None = None,
        kernel_activation: Choice = "relu",
        mean: bool = False,
        bias: bool = True,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "graph_operator",
            _graph(in_features, edge_features),
            outputs=out_features,
            hidden=hidden,
            mean=mean,
            kernel_activation=kernel_activation,
            bias=bias,
            **weights,
        )


class Duvenaud(_GraphLayer):
    """A learned fingerprint of each graph, from a step of messages for each of `widths`."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        widths: Sequence[int],
        max_degree: int,
        *,
        min_degree: int = 1,
        edge_features: int | None = None,
        message_activation: Choice | None = None,
        readout_activation: Choice | None = None,
        self_loops: bool = False,
        **weights: Unpack[Weights],
    ) -> None:
        self._build(
            "duvenaud",
            _graph(in_features, edge_features),
            outputs=out_features,
            widths=widths,
            self_loops=self_loops,
            min_degree=min_degree,
            message_activation=message_activation,
            max_degree=max_degree,
            readout_activation=readout_activation,
            **weights,
        )


class GraphPool(_GraphLayer):
    """The sum, mean or maximum over each graph's vertices."""

    def __init__(self, kind: Literal["sum", "mean", "max"] = "sum") -> None:
        self._build(f"graph_{kind}")


def segment_sum(values: object, ids: object, count: SupportsIndex) -> Array:
    """For each of `count` segments, the sum of the rows of `values` that `ids` puts in it."""
    return _native.segments("sum", values, ids, count)


def segment_mean(values: object, ids: object, count: SupportsIndex) -> Array:
    """As `segment_sum`, for the mean. That of no rows is 0."""
    return _native.segments("mean", values, ids, count)


def segment_max(values: object, ids: object, count: SupportsIndex) -> Array:
    """As `segment_sum`, for the maximum. That of no rows is 0."""
    return _native.segments("max", values, ids, count)


def segment_softmax(scores: object, ids: object, count: SupportsIndex) -> Array:
    """For each row of `scores`, its softmax among the rows of its segment."""
    return _native.segments("softmax", scores, ids, count)

"""Recurrent layers as single ONNX nodes.

PyTorch would trace them step by step, which is slow and fixes the number of steps.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor


class _Kind(NamedTuple):
    operator: str
    # PyTorch's gates in ONNX's order.
    gates: list[int]
    activations: list[str]


_KINDS: dict[object, _Kind] = {
    torch.lstm: _Kind("LSTM", [0, 3, 1, 2], ["Sigmoid", "Tanh", "Tanh"]),
    torch.gru: _Kind("GRU", [1, 0, 2], ["Sigmoid", "Tanh"]),
    torch.rnn_tanh: _Kind("RNN", [0], ["Tanh"]),
    torch.rnn_relu: _Kind("RNN", [0], ["Relu"]),
}


def as_nodes(function: object, arguments: Sequence[Any]) -> tuple[Tensor, ...] | None:
    """The result, if this is the call that `nn.LSTM`, `nn.GRU` or `nn.RNN` makes."""
    # A packed sequence has its weights in the place of this flag.
    if (
        function not in _KINDS
        or len(arguments) != 9
        or not isinstance(arguments[3], bool)
    ):
        return None
    x, state, *rest = arguments
    start = [state] if isinstance(state, Tensor) else state
    if start[0].shape[2] != start[-1].shape[2]:
        raise NotImplementedError("an LSTM with `proj_size` is not supported")
    return _layers(_KINDS[function], x, start, *rest)


def _layers(
    kind: _Kind,
    x: Tensor,
    start: Sequence[Tensor],
    parameters: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    """The outputs of all steps, and then each part of the last state."""
    directions, each, hidden = 1 + bidirectional, 2 + 2 * has_biases, start[0].shape[2]
    attributes: dict[str, Any] = {
        "hidden_size": hidden,
        "direction": "bidirectional" if bidirectional else "forward",
        "activations": kind.activations * directions,
    }
    if kind.operator == "GRU":
        attributes["linear_before_reset"] = 1
    x, ends = x.transpose(0, 1) if batch_first else x, []
    for layer in range(layers):
        if layer and dropout and training:
            x = torch.nn.functional.dropout(x, dropout)
        own = parameters[layer * directions * each :][: directions * each]
        stacked = [
            _reordered(torch.stack(list(own[n::each])), kind.gates) for n in range(each)
        ]
        biases = torch.cat(stacked[2:], 1) if has_biases else None
        state = [part[layer * directions : (layer + 1) * directions] for part in start]
        y, *end = torch.onnx.ops.symbolic_multi_out(
            kind.operator,
            [x, *stacked[:2], biases, None, *state],
            attributes,
            dtypes=[x.dtype] * (1 + len(state)),
            shapes=[
                (x.shape[0], directions, x.shape[1], hidden),
                *(it.shape for it in state),
            ],
        )
        x = y.transpose(1, 2).flatten(2)
        ends.append(end)
    return x.transpose(0, 1) if batch_first else x, *map(
        torch.cat, zip(*ends, strict=True)
    )


def _reordered(weights: Tensor, gates: list[int]) -> Tensor:
    size = weights.shape[1] // len(gates)
    return torch.cat([weights.narrow(1, gate * size, size) for gate in gates], 1)

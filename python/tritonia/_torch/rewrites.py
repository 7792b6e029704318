"""Operations whose own ONNX form would lose their gradient, their training or digits."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from onnx import numpy_helper
from onnxscript import ir
from onnxscript import opset20 as op
from torch import Tensor, fx
from torch.nn import functional

from .complex_numbers import ON_COMPLEX

aten = torch.ops.aten

# The importer has these, and `StopGradient`, in a domain of their own.
DOMAIN = "tritonia.torch"
RANDOM_OPERATORS = {"Bernoulli", "RandomNormalLike", "RandomUniformLike"}


def stop_gradient(x: Any) -> Any:
    if not isinstance(x, Tensor) or not x.is_floating_point():
        return x
    return torch.onnx.ops.symbolic(
        f"{DOMAIN}::StopGradient", [x], dtype=x.dtype, shape=x.shape, version=1
    )


def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int = -1, *_: bool
) -> Tensor:
    rows = functional.embedding(indices, weight)
    if padding_idx < 0:
        return rows
    return torch.where(
        (indices == padding_idx).unsqueeze(-1), stop_gradient(rows), rows
    )


def _normalisation(pools_batch: bool) -> Callable[..., Tensor]:
    """Batch or instance norm. ONNX's running variance is biased, and PyTorch's is not."""

    def normalise(
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        from_input: bool,
        momentum: float,
        eps: float,
        *_: bool,
    ) -> Tensor:
        channels = [-1] + [1] * (x.ndim - 2)
        if from_input or running_mean is None or running_var is None:
            axes = [0] * pools_batch + list(range(2, x.ndim))
            mean = x.mean(axes, keepdim=True)
            variance = (x - mean).square().mean(axes, keepdim=True)
            count = x.new_full((), math.prod(x.shape[axis] for axis in axes))
            unbiased = variance * (count / (count - 1).clamp(min=1))
            for running, new in [(running_mean, mean), (running_var, unbiased)]:
                if running is not None:
                    running.copy_(
                        running * (1 - momentum) + new.mean(0).flatten() * momentum
                    )
        else:
            mean, variance = running_mean.view(channels), running_var.view(channels)
        scale = (variance + eps).rsqrt()
        y = (x - mean) * (scale if weight is None else scale * weight.view(channels))
        return y if bias is None else y + bias.view(channels)

    normalise.__name__ = "batch_norm" if pools_batch else "instance_norm"
    return normalise


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """The exporter's never drops."""
    if enable_gqa:
        group = query.shape[-3] // key.shape[-3]
        key, value = (it.repeat_interleave(group, -3) for it in (key, value))
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.mT
    if is_causal:
        rows, columns = (arange(length) for length in scores.shape[-2:])
        scores = scores.masked_fill(rows.unsqueeze(1) < columns, -math.inf)
    if attn_mask is None:
        return _dropped(scores.softmax(-1), dropout_p) @ value
    if attn_mask.dtype == torch.bool:
        attn_mask = torch.zeros_like(attn_mask, dtype=scores.dtype).masked_fill(
            ~attn_mask, -math.inf
        )
    # A query that may see no key gives 0.
    is_blind = attn_mask.amax(-1, keepdim=True) == -math.inf
    weights = (scores + attn_mask.masked_fill(is_blind, 0)).softmax(-1)
    return (_dropped(weights, dropout_p) @ value).masked_fill(is_blind, 0)


def _dropped(x: Tensor, rate: float) -> Tensor:
    return functional.dropout(x, rate) if rate else x


def leaky_relu(x: Tensor, negative_slope: float = 0.01) -> Tensor:
    """ONNX would round the slope to float32."""
    return torch.where(x > 0, x, x * negative_slope)


def leaky_relu_(x: Tensor, negative_slope: float = 0.01) -> Tensor:
    return x.copy_(leaky_relu(x, negative_slope))


def masked_fill(x: Tensor, mask: Tensor, value: float) -> Tensor:
    return torch.where(mask, torch.scalar_tensor(value, dtype=x.dtype), x)


def power_of_number(base: float, x: Tensor) -> Tensor:
    return torch.scalar_tensor(base, dtype=torch.result_type(base, x)) ** x


def arange(*bounds: Any, dtype: torch.dtype | None = None, **_: object) -> Tensor:
    """Counts in int64 where it can, since only then may the count be free."""
    if any(isinstance(bound, float | torch.SymFloat) for bound in bounds):
        return torch.arange(*bounds, dtype=dtype)
    return torch.arange(*bounds, dtype=torch.int64).to(dtype or torch.int64)


def distances(a: Tensor, b: Tensor, p: float = 2.0, *_: object) -> Tensor:
    """As in PyTorch, a distance of 0 has a gradient of 0."""
    gaps = (a.unsqueeze(-2) - b.unsqueeze(-3)).abs()
    if p in (0, math.inf):
        return gaps.amax(-1) if p else gaps.sign().sum(-1)
    powers = (gaps**p).sum(-1)
    is_zero = powers == 0
    return (powers.masked_fill(is_zero, 1) ** (1 / p)).masked_fill(is_zero, 0)


def _upsampling(nearest: bool) -> Callable[..., Tensor]:
    """By gathering along each axis, since `Resize` needs its lengths as numbers."""

    def upsample(x: Tensor, sizes: Sequence[int] | None, *options: Any) -> Tensor:
        align_corners, factors = not nearest and options[0], options[-1]
        for number, axis in enumerate(range(2, x.ndim)):
            old, factor = x.shape[axis], factors[number] if factors else None
            new = sizes[number] if sizes else _scaled(old, factors[number])
            places = arange(new, dtype=x.dtype)
            start, end = (
                x.new_full((), length - align_corners) for length in (old, new)
            )
            step = (
                1 / factor if factor and not align_corners else start / end.clamp(min=1)
            )
            if nearest:
                x = x.index_select(axis, (places * step).long().clamp(max=old - 1))
                continue
            source = (
                places * step
                if align_corners
                else ((places + 0.5) * step - 0.5).clamp(min=0)
            )
            below = source.long().clamp(max=old - 1)
            low, high = (
                x.index_select(axis, it)
                for it in (below, (below + 1).clamp(max=old - 1))
            )
            x = low + (high - low) * (source - below).view(
                [-1] + [1] * (x.ndim - 1 - axis)
            )
        return x

    upsample.__name__ = "nearest" if nearest else "linear"
    return upsample


def _scaled(length: int, factor: float) -> int:
    """In whole numbers, which keep a length free."""
    ratio = Fraction(factor).limit_denominator(1000)
    return length * ratio.numerator // ratio.denominator


_REPLACEMENTS: dict[object, Callable[..., Any]] = {
    aten.detach.default: stop_gradient,
    aten.embedding.default: embedding,
    aten.batch_norm.default: _normalisation(pools_batch=True),
    aten.instance_norm.default: _normalisation(pools_batch=False),
    aten.scaled_dot_product_attention.default: attention,
    aten.leaky_relu.default: leaky_relu,
    aten.leaky_relu_.default: leaky_relu_,
    aten.masked_fill.Scalar: masked_fill,
    aten.pow.Scalar: power_of_number,
    aten.arange.default: arange,
    aten.arange.start: arange,
    aten.arange.start_step: arange,
    aten.cdist.default: distances,
}
_ON_FREE_GRIDS: dict[object, Callable[..., Any]] = {
    getattr(aten, f"upsample_{name}").vec: _upsampling(
        nearest=name.startswith("nearest")
    )
    for name in [
        "nearest1d",
        "nearest2d",
        "nearest3d",
        "linear1d",
        "bilinear2d",
        "trilinear3d",
    ]
}
_DROPOUTS = {aten.dropout.default, aten.dropout_.default}


def rewrite(root: fx.GraphModule) -> None:
    """Puts Python functions into the graph, which the ONNX exporter traces through."""
    for module in root.modules():
        if isinstance(module, fx.GraphModule):
            for node in list(module.graph.nodes):
                _rewrite_node(node)
            module.recompile()


def _rewrite_node(node: fx.Node) -> None:
    if node.target in _REPLACEMENTS:
        node.target = _REPLACEMENTS[node.target]
    elif node.target in ON_COMPLEX and node.meta["val"].is_complex():
        node.target = ON_COMPLEX[node.target]
    elif node.target in _ON_FREE_GRIDS:
        grids = (it.meta["val"].shape[2:] for it in (node.all_input_nodes[0], node))
        if any(isinstance(length, torch.SymInt) for grid in grids for length in grid):
            node.target = _ON_FREE_GRIDS[node.target]
    elif node.target in _DROPOUTS and not all(node.args[1:]):
        # Without it, the two modes may be one graph.
        node.replace_all_uses_with(node.all_input_nodes[0])
        node.graph.erase_node(node)
    elif (
        node.target is torch.ops.higher_order.wrap_with_set_grad_enabled
        and not node.args[0]
    ):
        for result in node.users:
            result.target = _without_gradient


def _without_gradient(results: Sequence[object], number: int) -> Any:
    return stop_gradient(results[number])


def _scalar(value: Any, dtype: int = ir.DataType.FLOAT, **_: object) -> Any:
    """The exporter's passes through float32."""
    if isinstance(value, float):
        value = op.Constant(value=numpy_helper.from_array(np.array(value)))
    return op.Cast(value, to=ir.DataType.FLOAT if dtype in (None, -1) else dtype)


TRANSLATIONS: dict[Any, Any] = {aten.scalar_tensor.default: _scalar}

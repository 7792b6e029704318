"""Writes crates/learn/tests/nn/cases.json: what PyTorch computes for small layers, in f64.

Layers that PyTorch lacks are written out here from their formulas.
Run it with a Python that has torch: python scripts/layer_cases.py
"""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)


@dataclass
class Case:
    """A function of `inputs`, and the state it reads under Tritonia's paths."""

    name: str
    function: Callable[..., Tensor]
    inputs: list[Tensor]
    state: dict[str, Tensor] = field(default_factory=dict)
    training: bool = False


def draw(*shape: int) -> Tensor:
    return (torch.rand(shape) * 4 - 2).round(decimals=3)


def redrawn(module: nn.Module) -> dict[str, Tensor]:
    """Gives a module's state short, distinct values, and returns it."""
    state = {
        name: value
        for name, value in module.state_dict().items()
        if value.is_floating_point()
    }
    for name, value in state.items():
        value.copy_(
            draw(*value.shape).abs()
            if name == "running_var"
            else draw(*value.shape) / 2
        )
    return state


def layer(name: str, module: nn.Module, *shape: int, training: bool = False) -> Case:
    return Case(name, module.train(training), [draw(*shape)], redrawn(module), training)


def grid_layers() -> Iterator[Case]:
    yield layer("linear", nn.Linear(3, 2), 2, 2, 3)
    yield layer("linear_without_bias", nn.Linear(3, 2, bias=False), 2, 3)
    yield layer("conv1d", nn.Conv1d(2, 3, 3, stride=2, padding=2, dilation=2), 2, 2, 7)
    grouped = nn.Conv2d(4, 2, (2, 3), padding="same", groups=2, padding_mode="reflect")
    yield layer("conv2d", grouped, 1, 4, 3, 4)
    yield layer(
        "conv3d", nn.Conv3d(1, 2, 3, padding=1, padding_mode="circular"), 1, 1, 2, 3, 4
    )
    transposed = nn.ConvTranspose2d(2, 4, (3, 2), 2, (1, 0), output_padding=1, groups=2)
    yield layer("conv_transpose", transposed, 1, 2, 2, 2)
    yield layer("max_pool", nn.MaxPool2d(3, 2, 1, ceil_mode=True), 1, 2, 4, 5)
    yield layer(
        "average_pool", nn.AvgPool3d(2, 1, 1, count_include_pad=False), 1, 1, 2, 2, 3
    )
    yield layer("adaptive_pool", nn.AdaptiveAvgPool1d(3), 2, 2, 5)
    yield layer("pad", nn.ReplicationPad2d((2, 0, 1, 1)), 1, 2, 2, 3)
    yield layer("flatten", nn.Flatten(), 2, 2, 3)
    yield layer("reshape", nn.Unflatten(1, (3, 2)), 2, 6)
    yield Case("permute", lambda x: x.permute(0, 2, 1), [draw(2, 2, 3)])
    yield Case("add", lambda a, b, c: a + b + c, [draw(2, 3) for _ in range(3)])
    yield Case("multiply", torch.mul, [draw(2, 2, 3), draw(2, 2, 1)])
    yield Case(
        "concat", lambda *parts: torch.cat(parts, 1), [draw(2, 1, 2), draw(2, 3, 2)]
    )
    yield layer("nearest_by", nn.Upsample(scale_factor=(2, 1, 3)), 1, 1, 2, 2, 2)
    yield layer("nearest_to", nn.Upsample(size=(7, 2)), 1, 1, 3, 5)
    yield layer(
        "linear_by", nn.Upsample(scale_factor=2, mode="trilinear"), 1, 1, 1, 2, 3
    )
    yield layer("linear_to", nn.Upsample(size=(5, 3), mode="bilinear"), 1, 2, 3, 4)
    yield layer(
        "linear_aligned",
        nn.Upsample(size=7, mode="linear", align_corners=True),
        2,
        1,
        3,
    )
    table = nn.Embedding(4, 3)
    yield Case("embedding", table, [torch.tensor([[3, 0], [3, 2]])], redrawn(table))


def norms() -> Iterator[Case]:
    yield layer("norm_batch_rows", nn.BatchNorm1d(3), 4, 3, training=True)
    yield layer(
        "norm_batch_3d", nn.BatchNorm3d(2, 1e-3, 0.3), 2, 2, 1, 2, 3, training=True
    )
    yield layer("norm_batch_inference", nn.BatchNorm2d(2), 2, 2, 2, 2)
    yield layer("norm_layer", nn.LayerNorm(4), 2, 2, 4)
    yield layer(
        "norm_layer_two_axes", nn.LayerNorm([2, 3], elementwise_affine=False), 2, 2, 3
    )
    yield layer("norm_rms", nn.RMSNorm(4, eps=1e-5), 2, 4)
    yield layer("norm_group", nn.GroupNorm(2, 4), 2, 4, 3)
    yield layer("norm_instance", nn.InstanceNorm2d(2), 2, 2, 2, 2)


def activations() -> Iterator[Case]:
    functions: dict[str, Callable[[Tensor], Tensor]] = {
        "identity": nn.Identity(),
        "relu": nn.ReLU(),
        "relu6": nn.ReLU6(),
        "leaky_relu": nn.LeakyReLU(),
        "elu": nn.ELU(),
        "selu": nn.SELU(),
        "gelu": nn.GELU(),
        "gelu_tanh": nn.GELU("tanh"),
        "silu": nn.SiLU(),
        "mish": nn.Mish(),
        "softplus": nn.Softplus(),
        "softsign": nn.Softsign(),
        "sigmoid": nn.Sigmoid(),
        "log_sigmoid": nn.LogSigmoid(),
        "tanh": nn.Tanh(),
        "hard_tanh": nn.Hardtanh(),
        "sine": torch.sin,
        "piecewise": lambda x: torch.where(
            x.abs() <= 1, x, x.sign() * (1 + 0.1 * (x.abs() - 1))
        ),
        "gaussian": lambda x: (
            torch.exp(-((x / 1.5) ** 2) / 2) / (1.5 * math.sqrt(math.tau))
        ),
        "softmax": nn.Softmax(1),
        "log_softmax": nn.LogSoftmax(1),
    }
    for name, function in functions.items():
        yield Case(name, function, [torch.tensor([[-7.5, -0.7, 0.0], [0.3, 1.6, 6.5]])])
    yield layer("prelu", nn.PReLU(2), 2, 2, 3)


def recurrent(
    name: str, module: nn.RNNBase, pick: Callable[[Tensor], Tensor] = torch.clone
) -> Case:
    own, suffix = redrawn(module), "_reverse" if module.bidirectional else ""
    state = {
        f"{ours}.{part}": own[f"{part}_{theirs}_l0{suffix}"]
        for ours, theirs in [("input", "ih"), ("hidden", "hh")]
        for part in ["weight", "bias"]
    }
    return Case(name, lambda x: pick(module(x)[0]), [draw(2, 4, 3)], state)


def attention(name: str, inputs: list[Tensor], causal: bool = False) -> Case:
    widths = [x.shape[-1] for x in (inputs * 3)[:3]]
    module = nn.MultiheadAttention(
        widths[0], 2, kdim=widths[1], vdim=widths[2], batch_first=True
    )
    own = redrawn(module)
    state = {
        "output.weight": own["out_proj.weight"],
        "output.bias": own["out_proj.bias"],
    }
    for index, role in enumerate(["query", "key", "value"]):
        packed = own.get("in_proj_weight")
        weight = (
            own[f"{role[0]}_proj_weight"] if packed is None else packed.chunk(3)[index]
        )
        state |= {
            f"{role}.weight": weight,
            f"{role}.bias": own["in_proj_bias"].chunk(3)[index],
        }
    steps = inputs[0].shape[1]
    future = torch.ones(steps, steps, dtype=torch.bool).triu(1) if causal else None

    def function(*given: Tensor) -> Tensor:
        hidden = ~given[3] if len(given) == 4 else None
        result: Tensor = module(
            *(given * 3)[:3], key_padding_mask=hidden, attn_mask=future
        )[0]
        return result

    return Case(name, function, inputs, state)


def sequence_layers() -> Iterator[Case]:
    yield recurrent("elman", nn.RNN(3, 2, batch_first=True))
    yield recurrent("gru", nn.GRU(3, 2, batch_first=True))
    yield recurrent("lstm", nn.LSTM(3, 2, batch_first=True))
    yield recurrent("lstm_last", nn.LSTM(3, 2, batch_first=True), lambda y: y[:, -1])
    both_ways = nn.GRU(3, 2, batch_first=True, bidirectional=True)
    yield recurrent("gru_reverse", both_ways, lambda y: y[..., 2:])
    yield attention("attention", [draw(2, 3, 4)])
    yield attention("attention_causal", [draw(1, 3, 4)], causal=True)
    visible = torch.tensor([[True, True, False], [False, True, True]])
    yield attention(
        "attention_cross", [draw(2, 2, 4), draw(2, 3, 3), draw(2, 3, 2), visible]
    )


def cubic_spline(u: Tensor) -> Tensor:
    """The B-spline on the knots -2 to 2, in closed form."""
    return (
        functional.relu(2 - u.abs()) ** 3 - 4 * functional.relu(1 - u.abs()) ** 3
    ) / 6


def kan(name: str, basis: Callable[[Tensor], Tensor]) -> Case:
    weight, bias, coefficients = draw(2, 3), draw(2), draw(2, 3, 8)

    def function(x: Tensor) -> Tensor:
        learned = torch.einsum("bik,oik->bo", basis(x[..., None]), coefficients)
        return functional.linear(functional.silu(x), weight, bias) + learned

    state = {"base.weight": weight, "base.bias": bias, "coefficients": coefficients}
    return Case(name, function, [draw(3, 3)], state)


def operators() -> Iterator[Case]:
    """From 5 points to 4, with 3 modes."""

    def case(name: str, term: Callable[[Tensor], Tensor], **kernel: Tensor) -> Case:
        state = {f"kernel.{path}": value for path, value in kernel.items()}
        state |= {"dense.weight": dense, "dense.bias": bias}
        return Case(
            name, torch.vmap(lambda x: dense @ x + bias + term(x)), [draw(2, 5)], state
        )

    def decays(rates: Tensor, points: int) -> Tensor:
        return torch.exp(-torch.outer(rates, torch.linspace(0, 1, points)))

    def cosines(points: int) -> Tensor:
        return torch.cos(
            math.pi
            * torch.outer(torch.arange(3.0), torch.arange(points) + 0.5)
            / points
        )

    def gated(x: Tensor) -> Tensor:
        gates = torch.tanh((query @ x) * (key @ x) / math.sqrt(3)).softmax(0)
        result: Tensor = value @ q @ (gates * (q.T @ x))
        return result

    dense, bias, weight, mixing, gains = (
        draw(4, 5),
        draw(4),
        draw(4),
        draw(3, 3),
        draw(3),
    )
    rates, basis, query, key, value = (
        draw(3),
        draw(5, 3),
        draw(3, 5),
        draw(3, 5),
        draw(4, 5),
    )
    fixed = math.pi * torch.arange(1.0, 4.0)
    q, r = torch.linalg.qr(basis)
    q = q * r.diagonal().sign()
    yield case("mean", lambda x: weight * x.mean(), weight=weight)
    through_fixed = decays(fixed, 4).T @ mixing @ decays(fixed, 5)
    yield case("fixed_exponentials", through_fixed.matmul, mixing=mixing)
    through_learned = decays(rates, 4).T @ gains.diag() @ decays(rates, 5)
    yield case("learned_exponentials", through_learned.matmul, rates=rates, gains=gains)
    yield case(
        "cosine_filter", (cosines(4).T @ gains.diag() @ cosines(5)).matmul, gains=gains
    )
    yield case(
        "orthogonal_basis",
        (dense @ q @ mixing @ q.T).matmul,
        mixing=mixing,
        basis=basis,
    )
    yield case("gated_basis", gated, query=query, key=key, value=value, basis=basis)


def stored(x: Tensor) -> dict[str, object]:
    dtype = {torch.float64: "f64", torch.int64: "i64", torch.bool: "bool"}[x.dtype]
    values = [float(f"{value:.13g}") for value in x.flatten().tolist()]
    return {"dtype": dtype, "shape": list(x.shape), "values": values}


def run(case: Case) -> dict[str, object]:
    """The output, the gradient of half its squared norm by each input, and the running statistics."""
    state = {path: stored(value) for path, value in case.state.items()}
    floats = [x.requires_grad_() for x in case.inputs if x.is_floating_point()]
    output = case.function(*case.inputs)
    gradients = torch.autograd.grad(output.square().sum() / 2, floats) if floats else ()
    return {
        "name": case.name,
        "training": case.training,
        "inputs": [stored(x) for x in case.inputs],
        "state": state,
        "output": stored(output),
        "gradients": [stored(gradient) for gradient in gradients],
        "state_after": {
            path: stored(value)
            for path, value in case.state.items()
            if "running" in path
        },
    }


def main() -> None:
    kans = [
        kan(
            "kan_splines",
            lambda x: cubic_spline((x - torch.linspace(-1.4, 1.4, 8)) / 0.4),
        ),
        kan(
            "kan_gaussians",
            lambda x: torch.exp(-(((x - torch.linspace(-2, 2, 8)) * 7 / 4) ** 2)),
        ),
    ]
    cases = [
        *grid_layers(),
        *norms(),
        *activations(),
        *sequence_layers(),
        *kans,
        *operators(),
    ]
    lines = [json.dumps(run(case), separators=(",", ":")) for case in cases]
    target = Path(__file__).parent.parent / "crates/learn/tests/nn/cases.json"
    target.write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()

"""Small PyTorch models that between them use what `torch.onnx.export` commonly writes."""

import copy
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# ONNX stores attributes in f32. These are exact there, so the export is the same function in f64.
EPS = 2.0**-10
SLOPE = 0.125


class Apply(nn.Module):
    """A function of the input and of some layers."""

    def __init__(self, function: Callable[..., Tensor], *layers: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.layers)


@dataclass
class Case:
    """Stages that run one after another, and the shape of one sample."""

    shape: tuple[int, ...]
    stages: list[nn.Module]
    # Axes beside the batch that the export leaves free.
    free_axes: tuple[int, ...] = ()
    # The TorchScript exporter writes the example's batch size into some layers.
    fixes_batch: bool = False

    def model(self) -> nn.Module:
        """In f64, with a curved function after each stage so that no derivative vanishes."""
        model = nn.Sequential(
            *(part for stage in self.stages for part in (stage, nn.Tanh()))
        )
        for name, value in model.state_dict().items():
            if name.endswith(("running_mean", "running_var")) or (
                value.dim() == 1 and value.is_floating_point()
            ):
                value.uniform_(0.5, 1.0)
        return model.double().eval()


class Shared(nn.Module):
    """A block that is called twice, a copy of it, a tied decoder and a recurrent cell."""

    def __init__(self) -> None:
        super().__init__()
        self.block = nn.Sequential(nn.Linear(6, 6), nn.Tanh())
        self.copy = deepcopy(self.block)
        self.encoder = nn.Linear(6, 4)
        self.cell = nn.LSTMCell(6, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = self.copy(self.block(self.block(x)))
        first = self.encoder(x[:, 0]).tanh() @ self.encoder.weight
        second = nn.functional.linear(self.encoder(x).tanh(), self.encoder.weight.t())
        state: tuple[Tensor, Tensor] = self.cell(second[:, 1], self.cell(first))
        return state[0]


class Scaled(nn.Module):
    """A fresh model with its normalisation inside. Several of its tensors are equal."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.randn(6))
        self.deviation = nn.Buffer(torch.ones(6))
        self.waves = nn.Buffer(torch.randn(6, 3))
        self.positions = nn.Buffer(torch.randn(1, 4, 6))
        self.shift = nn.Buffer(torch.zeros(3))
        self.first, self.second = nn.LayerNorm(6, EPS), nn.LayerNorm(6, EPS)
        self.hidden = nn.Linear(6, 6)
        self.twin = copy.deepcopy(self.hidden)
        self.last = nn.Linear(6, 3, bias=False)
        self.gain = nn.Parameter(torch.tensor(0.5))

    def forward(self, x: Tensor) -> Tensor:
        phases = ((x - self.mean) / self.deviation) @ self.waves
        h = torch.cat([phases.sin(), phases.cos()], -1) + self.positions[:, :2]
        h = self.twin(self.second(self.hidden(self.first(h)).tanh()))
        return (self.gain * self.last(0.5 - h.tanh())).sum(1) + self.shift


def padding() -> Case:
    stages: list[nn.Module] = [
        nn.Conv3d(2, 2, 3, padding=(1, 2, 1), padding_mode=mode)
        for mode in ("zeros", "reflect", "replicate", "circular")
    ]
    stages.append(Apply(lambda x: F.pad(x, (1, 0, -1, 2), value=0.5)))
    stages.append(Apply(lambda x: F.pad(x, (2, 0, 0, 1, 1, 1), mode="circular")))
    return Case((2, 4, 3, 5), stages)


def periodic_grid() -> Case:
    stages: list[nn.Module] = [
        nn.Conv2d(2, 2, 3, padding=1, padding_mode="circular") for _ in range(6)
    ]
    stages += [
        nn.MaxPool2d(2, ceil_mode=True),
        nn.Upsample(scale_factor=2, mode="bilinear"),
    ]
    return Case((2, 7, 6), stages, free_axes=(2, 3))


def pooling() -> Case:
    return Case(
        (2, 11, 12, 13),
        [
            nn.AvgPool3d(3, (1, 2, 1), 1, ceil_mode=True, count_include_pad=False),
            nn.MaxPool3d((2, 2, 3), (2, 1, 2), (1, 0, 1), ceil_mode=True),
            nn.AvgPool3d(2, 1, 1),
            nn.MaxPool3d(2, 1, dilation=(1, 2, 1)),
            nn.AdaptiveAvgPool3d(1),
        ],
    )


def convolution() -> Case:
    return Case(
        (4, 7, 6),
        [
            nn.Conv2d(
                4, 6, (3, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2
            ),
            nn.Conv2d(6, 6, 3, padding="same", groups=6),
            nn.ConvTranspose2d(
                6, 4, 3, stride=2, padding=1, output_padding=1, groups=2
            ),
            nn.ConvTranspose2d(4, 2, 2, dilation=2, bias=False),
            nn.Flatten(2),
            nn.Conv1d(2, 2, 4, stride=3),
        ],
    )


def norms() -> Case:
    return Case(
        (4, 3, 5),
        [
            nn.BatchNorm2d(4, eps=EPS),
            nn.InstanceNorm2d(4, eps=EPS, affine=True),
            nn.GroupNorm(2, 4, eps=EPS),
            nn.LayerNorm([3, 5], eps=EPS),
            Apply(lambda x: F.normalize(x, dim=1)),
        ],
    )


def attention() -> Case:
    def heads(x: Tensor, project: nn.Module) -> Tensor:
        q, k, v = project(x).unflatten(-1, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return mixed.transpose(1, 2).flatten(2)

    encoder = nn.TransformerEncoderLayer(32, 2, 8, 0.0, "gelu", EPS, batch_first=True)
    return Case(
        (5, 32),
        [
            Apply(
                lambda x, a: a(x, x, x)[0],
                nn.MultiheadAttention(32, 2, batch_first=True),
            ),
            Apply(heads, nn.Linear(32, 96)),
            encoder,
        ],
        fixes_batch=True,
    )


def recurrent() -> Case:
    def outputs(x: Tensor, layer: nn.Module) -> Tensor:
        return layer(x)[0]

    return Case(
        (4, 3),
        [
            Apply(outputs, nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)),
            Apply(outputs, nn.GRU(8, 3, batch_first=True, bidirectional=True)),
            Apply(lambda x, layer: layer(x)[1][1][0], nn.LSTM(6, 2, batch_first=True)),
        ],
    )


def resizing() -> Case:
    return Case(
        (2, 3, 4),
        [
            nn.Upsample(scale_factor=2),
            nn.Upsample(size=(5, 7), mode="bilinear"),
            nn.Upsample(scale_factor=1.5, mode="bilinear", align_corners=True),
            nn.Upsample(size=(4, 6), mode="nearest"),
            nn.Upsample(scale_factor=2, mode="bicubic"),
            nn.PixelUnshuffle(2),
            nn.PixelShuffle(2),
        ],
    )


def activations() -> Case:
    return Case(
        (6,),
        [
            nn.Linear(6, 6),
            nn.SiLU(),
            nn.LeakyReLU(SLOPE),
            nn.ELU(),
            nn.PReLU(6),
            nn.GELU("tanh"),
            nn.Softplus(),
            nn.Mish(),
            nn.LogSoftmax(-1),
            nn.Softsign(),
            nn.Dropout(),
        ],
    )


def indexing() -> Case:
    def mix(x: Tensor) -> Tensor:
        a, b = x.chunk(2, dim=1)
        products = torch.einsum("bij,bkj->bik", a, b.flip(-1).roll(1, 2)).tril()
        picked = x[:, [0, 3], ::2].cumsum(-1).repeat(1, 1, 2)
        return torch.cat(
            [products, picked, x.std(1, keepdim=True).expand(-1, 2, -1)], -1
        )

    def write(x: Tensor) -> Tensor:
        y = x.clone()
        y[:, 0, 1:3] = x[:, 1, :2].sin()
        return (
            torch.where(y > 0, y**3, y.exp()).gather(2, x.argmax(2, keepdim=True)) * y
        )

    return Case((4, 4), [Apply(mix), Apply(write)])


CASES = (
    padding,
    periodic_grid,
    pooling,
    convolution,
    norms,
    attention,
    recurrent,
    resizing,
    activations,
    indexing,
)


def transformer() -> Case:
    encoder = nn.TransformerEncoderLayer(
        32, 2, 32, 0.0, layer_norm_eps=EPS, batch_first=True
    )
    return Case((5, 8), [nn.Linear(8, 32), encoder, nn.Linear(32, 1)])


def linear_then_lstm() -> Case:
    lstm = Apply(lambda x, layer: layer(x)[0], nn.LSTM(8, 16, batch_first=True))
    return Case((5, 8), [nn.Linear(8, 8), lstm, nn.Linear(16, 1)])


# These move the batch axis behind the steps, and merge the two.
SEQUENCE_CASES = (transformer, linear_then_lstm)

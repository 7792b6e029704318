"""PyTorch modules, each with the shapes of one sample of its inputs."""

import torch
import torch.nn.functional as F
from torch import nn


class Apply(nn.Module):
    """A function of the module itself and of its inputs."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def mlp():
    """Its biases are equal, its first weight is frozen, and a layer is never called."""
    layers = nn.Sequential(
        nn.Linear(4, 4),
        nn.LeakyReLU(0.1, True),
        nn.Linear(4, 4),
        nn.GELU(),
        nn.Linear(4, 4),
    )
    for layer in layers[::2]:
        nn.init.zeros_(layer.bias)
    layers[0].weight.requires_grad_(False)
    return Apply(
        lambda m, x: 0.1 * m.layers(x), layers=layers, spare=nn.Linear(2, 2)
    ), [(4,)]


def residual():
    def forward(m, x):
        h = m.second_norm(m.second(m.first_norm(m.first(x)).relu_()))
        h += m.skip_norm(m.skip(x))
        return m.head(F.adaptive_avg_pool2d(F.max_pool2d(h.relu(), 2), 1).flatten(1))

    return Apply(
        forward,
        first=nn.Conv2d(2, 3, 3, padding=1, bias=False),
        first_norm=nn.BatchNorm2d(3),
        second=nn.Conv2d(3, 3, 3, padding=1, bias=False, padding_mode="circular"),
        second_norm=nn.BatchNorm2d(3, momentum=0.3, affine=False),
        skip=nn.Conv2d(2, 3, 1, bias=False),
        skip_norm=nn.InstanceNorm2d(3, affine=True, track_running_stats=True),
        head=nn.Linear(3, 2),
    ), [(2, 4, 6)]


def recurrent():
    def forward(m, x):
        y, (_, memory) = m.lstm(x)
        y, last = m.gru(y.transpose(0, 1))
        return m.rnn(y)[0][-1], memory[-1], last[0]

    return Apply(
        forward,
        lstm=nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True),
        gru=nn.GRU(8, 3),
        rnn=nn.RNN(3, 2, nonlinearity="relu", bias=False),
    ), [(5, 3)]


def transformer():
    def forward(m, x):
        ignored = (x[:, :, 0] > 0.5) & (torch.arange(x.shape[1]) > 0)
        x = m.encoder(x, src_key_padding_mask=ignored)
        x = F.scaled_dot_product_attention(x, x, x, is_causal=True)
        return m.attention(x, x, x)

    return Apply(
        forward,
        encoder=nn.TransformerEncoderLayer(6, 2, 8, 0.0, batch_first=True),
        attention=nn.MultiheadAttention(6, 3, batch_first=True),
    ), [(4, 6)]


def tied_embedding():
    table, head = nn.Embedding(7, 3, padding_idx=2), nn.Linear(3, 7)
    head.weight = table.weight
    return Apply(lambda m, x: m.head(m.table(x).tanh()), table=table, head=head), [[5]]


def siren():
    def forward(m, x):
        phases = ((x - m.mean) @ m.waves)[:, m.order]
        return m.gain * m.last(torch.sin(m.omega * m.first(phases.sin()))) + m.plain

    return Apply(
        forward,
        mean=nn.Buffer(torch.randn(2)),
        waves=nn.Buffer(torch.randn(2, 3), persistent=False),
        order=nn.Buffer(torch.tensor([2, 0, 1])),
        omega=nn.Buffer(torch.tensor(3.0)),
        gain=nn.Parameter(torch.tensor(1.0)),
        plain=torch.tensor([0.5]),
        first=nn.Linear(3, 5),
        last=nn.Linear(5, 1),
    ), [(2,)]


def two_inputs():
    """Its parameters have names that the exporter also gives to values."""

    def forward(m, x, y):
        h = F.linear(torch.cat([x, y], 1), m.linear) * m.mul
        return {"field": h.tanh(), "total": h.sum(1), "echo": x}

    parts = {"linear": torch.randn(3, 5), "mul": torch.ones(3)}
    return Apply(forward, **{k: nn.Parameter(v) for k, v in parts.items()}), [
        (2,),
        (3,),
    ]


def own_training():
    """It stops gradients, acts on its mode, and updates buffers in two ways."""

    def forward(m, x):
        h = m.layer(x)
        with torch.no_grad():
            size = h.abs().mean()
        if m.training:
            m.level = 0.9 * m.level + 0.1 * size
            m.calls += 1
            h = 2 * h
        return (h + (h.round() - h).detach()) * h.data / size + m.level

    buffers = {
        "level": nn.Buffer(torch.tensor(1.0)),
        "calls": nn.Buffer(torch.tensor(0)),
    }
    return Apply(forward, layer=nn.Linear(3, 3), **buffers), [(3,)]


def fourier():
    def forward(m, x):
        modes = torch.fft.rfft(x)
        kept = torch.zeros(x.shape[0], 2, modes.shape[-1], dtype=modes.dtype)
        kept[:, :, :3] = torch.einsum("bix,iox->box", modes[:, :, :3], m.weight)
        return torch.fft.irfft(kept, n=x.shape[-1])

    weight = nn.Parameter(torch.randn(2, 2, 3, dtype=torch.complex128))
    return Apply(forward, weight=weight), [(2, 8)]


class Idioms(nn.Module):
    """Common code that PyTorch's export refuses, or that its ONNX form gets wrong."""

    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(
            2, 1, 2, 0.0, layer_norm_eps=0.125, batch_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, 1, enable_nested_tensor=False)

    def forward(self, x):
        x = x.view(len(x), -1, 2)
        x = self.encoder(x, mask=torch.ones(2, 2, dtype=torch.bool).triu(1))
        return 2.1 ** torch.cdist(x, x).masked_fill(x > 0, 0.1)


def idioms():
    return Idioms(), [(4,)]


CASES = [
    idioms,
    mlp,
    residual,
    recurrent,
    transformer,
    tied_embedding,
    siren,
    two_inputs,
    own_training,
    fourier,
]


def samples(shapes, count):
    """A list in place of a shape stands for tokens."""
    return tuple(
        torch.randint(7, (count, *shape))
        if isinstance(shape, list)
        else torch.randn(count, *shape, dtype=torch.float64)
        for shape in shapes
    )

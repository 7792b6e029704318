"""The functions that NumPy lacks agree with PyTorch's, and Fourier transforms with NumPy's."""

import numpy as np
import pytest
from array_cases import Draw, assert_same

import tritonia as tt

torch = pytest.importorskip("torch")
F = torch.nn.functional


def normal(*shape):
    return torch.from_numpy(np.random.default_rng(sum(shape)).normal(size=shape))


def test_activations():
    x = normal(4, 5) * 3
    for name in ["sigmoid", "relu", "erf", "erfc"]:
        assert_same(getattr(tt, name)(x), getattr(torch, name)(x))
    assert_same(tt.softplus(x), F.softplus(x))
    density = torch.distributions.Normal(x[0], x[1].abs()).log_prob(x).exp()
    assert_same(tt.gaussian(x, x[0], x[1].abs()), density)


@pytest.mark.parametrize("axis", [-1, 0, (0, 2), (2, 1), (0, 1, 2)])
def test_softmax_and_its_kin(axis):
    x = normal(3, 4, 5) * 3
    total = torch.logsumexp(x, axis, keepdim=True)
    assert_same(tt.logsumexp(x + 1000, axis), torch.logsumexp(x, axis) + 1000)
    assert_same(tt.log_softmax(x, axis), x - total)
    assert_same(tt.softmax(x, axis), (x - total).exp())


def test_scatters_and_labels():
    x, to = normal(5, 2), torch.tensor([3, 0, 3, 1, 0])
    zeros = torch.zeros(4, 2, dtype=x.dtype)
    assert_same(tt.scatter_add(x, to, 4), zeros.index_add(0, to, x))
    largest = (zeros - np.inf).scatter_reduce(0, to[:, None].expand(5, 2), x, "amax")
    assert_same(tt.scatter_max(x.T, to, 4, axis=1), largest.T)
    assert_same(tt.one_hot(to, 4), F.one_hot(to, 4).float())


@pytest.mark.parametrize("seed", range(18))
def test_convolutions_and_pools(seed):
    d, rank = Draw(seed), seed % 3 + 1

    def per_axis(low, high):
        return d.pick(
            d.integer(low, high), tuple(d.integer(low, high) for _ in range(rank))
        )

    x, weight = normal(2, 4, *[7, 8, 6][:rank]), normal(4, 2, *[3, 2, 3][:rank])
    window = {"stride": per_axis(1, 2), "padding": per_axis(0, 1)}
    options = window | {"dilation": per_axis(1, 2), "groups": 2}
    for name in ["conv", "conv_transpose"]:
        expected = getattr(F, f"{name}{rank}d")(x, weight, **options)
        assert_same(getattr(tt, name)(x, weight, **options), expected)
    size, options = per_axis(2, 3), window | {"ceil_mode": d.chance()}
    for name, extra in [
        ("max_pool", {}),
        ("avg_pool", {"count_include_pad": d.chance()}),
    ]:
        expected = getattr(F, f"{name}{rank}d")(x, size, **options, **extra)
        assert_same(getattr(tt, name)(x, size, **options, **extra), expected)


def test_a_mode_for_each_axis():
    x, weight = normal(1, 2, 5, 6), normal(3, 2, 3, 3)
    padded = F.pad(F.pad(x, (0, 0, 1, 1), "circular"), (1, 1))
    found = tt.conv(x, weight, padding="same", padding_mode=("circular", "zeros"))
    assert_same(found, F.conv2d(padded, weight))


def pairs(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("axes", [(-1,), (0,), (1, 2), (2, 0)])
def test_fourier_transforms(axes):
    x = normal(3, 4, 5).numpy()
    z, half = x + 1j * np.cos(x), np.fft.rfftn(x, axes=axes)
    assert_same(tt.fft.fft_pairs(pairs(z), axes), pairs(np.fft.fftn(z, axes=axes)))
    assert_same(tt.fft.ifft_pairs(pairs(z), axes), pairs(np.fft.ifftn(z, axes=axes)))
    assert_same(tt.fft.rfft_pairs(x, axes), pairs(half))
    assert_same(tt.fft.irfft_pairs(pairs(half), x.shape[axes[-1]], axes), x)
    assert_same(tt.fft.multiply_pairs(pairs(z), pairs(z[0])), pairs(z * z[0]))

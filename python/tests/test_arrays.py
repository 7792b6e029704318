"""Arrays as Python objects: conversion, operators, exchange, and mistakes."""

import copy
import operator
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from array_cases import assert_same

import tritonia as tt

MATRIX = np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (1, np.int64),
        (True, np.bool_),
        ([[1, 2.5]], np.float64),
        ([], np.float64),
        ([2**62 + 1, True], np.int64),
        (range(3), np.int64),
        (np.float32(2), np.float32),
        (np.ones(2, np.float16), np.float32),
        (np.ones(2, np.uint8), np.int64),
        (MATRIX.astype(">f8").T[::-1], np.float64),
        ([np.ones(2, np.float32), tt.zeros(2, tt.float32)], np.float32),
    ],
)
def test_asarray_keeps_values_and_type(values, dtype):
    assert_same(tt.asarray(values), np.asarray(values, dtype))
    assert_same(tt.asarray(values, dtype=tt.float32), np.asarray(values, np.float32))


def test_an_array_never_changes():
    source = np.zeros(3)
    x = tt.asarray(source)
    source[0] = np.array(x)[1] = 1
    y = x
    y += 1
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(x)[0] = 1
    with pytest.raises(TypeError, match=r"\.at\[index\]\.set"):
        x[0] = 1
    assert (x.tolist(), y.tolist()) == ([0, 0, 0], [1, 1, 1])


@pytest.mark.parametrize(
    "name",
    "add sub mul truediv floordiv mod pow matmul and_ or_ xor lshift rshift eq ne lt le gt ge".split(),  # noqa: SIM905
)
def test_operators_take_arrays_numbers_and_lists_on_either_side(name):
    f, a, b = getattr(operator, name), np.array([[5, 2], [0, 7]]), np.array([3, 2])
    for other in [b, b.tolist(), tt.asarray(b)] + [3, np.int64(3)] * (name != "matmul"):
        assert_same(f(tt.asarray(a), other), f(a, np.asarray(other)))
        assert_same(f(other, tt.asarray(a + 1)), f(np.asarray(other), a + 1))


@pytest.mark.parametrize(
    "f",
    [
        lambda xp: xp.arange(5),
        lambda xp: xp.arange(7, -3, -3),
        lambda xp: xp.arange(4, 2),
        lambda xp: xp.arange(0.5, 2, 0.1, dtype=xp.float32),
        lambda xp: xp.logspace(-2, 3, 4),
        lambda xp: xp.eye(3, 4, k=-1, dtype=bool),
        lambda xp: xp.identity(2),
        lambda xp: xp.zeros((2, 0)),
        lambda xp: xp.ones(np.int32(3), int),
        lambda xp: xp.full((2, 2), [1, 2]),
        lambda xp: xp.full_like(xp.arange(2), 7, dtype="float32"),
        lambda xp: xp.nonzero(xp.asarray(MATRIX) % 2),
        lambda xp: xp.where(xp.asarray(MATRIX) > 3),
        lambda xp: xp.vdot(MATRIX, MATRIX),
        lambda xp: xp.signbit(xp.asarray([0.0, -0.0, -xp.inf, 2])),
        lambda xp: xp.asarray(MATRIX).reshape(3, 1, 2).T.astype(int).flatten(),
        lambda xp: list(xp.asarray(MATRIX).transpose(1, 0)),
        lambda xp: divmod(xp.asarray([1.0, -1.0]), 0.1),
        lambda xp: xp.asarray([-(2**63), 2**63 - 1, -5]) >> 61 ^ ~xp.asarray(2**62),
        lambda xp: xp.fft.fftfreq(6, 0.1),
        lambda xp: xp.fft.fftfreq(5),
        lambda xp: xp.fft.rfftfreq(7, 2.0),
    ],
)
def test_more_functions_agree_with_numpy(f):
    assert_same(f(tt), f(np))


def test_names_of_the_array_api():
    x = tt.asarray(MATRIX)
    assert x.__array_namespace__() is tt
    assert_same(x.mT, MATRIX.T)
    assert_same(tt.unstack(x, axis=1), list(MATRIX.T))
    assert_same(tt.vecdot(x, x, axis=0), (MATRIX**2).sum(0))
    assert_same(
        tt.cumulative_sum(x[1], include_initial=True), np.array([0.0, 3, 7, 12])
    )
    assert_same(
        tt.cumulative_prod(x[1], include_initial=True), np.array([1.0, 3, 12, 60])
    )
    assert_same(tt.var(x, correction=1), MATRIX.var(ddof=1))
    assert_same(tt.linalg.vector_norm(x, ord=1), 15.0)
    assert_same(tt.linalg.matrix_norm(x[None], ord=tt.inf), np.array([12.0]))
    assert tt.result_type(x.astype(tt.float32), tt.int64) == tt.finfo(x).dtype
    assert tt.isdtype(x.dtype, ("bool", "real floating")) and not tt.can_cast(
        x, tt.float32
    )
    assert tt.allclose(x, MATRIX + 1e-9) and not tt.array_equal(x, x[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_composed_functions_are_accurate_at_the_extremes(dtype):
    limits = np.finfo(dtype)
    x = np.array(
        [limits.tiny * 8, 1e-20, 1e-7, 0.3, 1 - limits.eps, 1.5, 1e10, limits.max / 8],
        dtype,
    )
    with np.errstate(all="ignore"):
        for name in [
            "arcsinh",
            "arccosh",
            "arctanh",
            "arcsin",
            "arccos",
            "log2",
            "log10",
            "cbrt",
        ]:
            np.testing.assert_allclose(
                getattr(tt, name)(x), getattr(np, name)(x), 8 * limits.eps
            )
        for name in ["hypot", "logaddexp"]:
            np.testing.assert_allclose(
                getattr(tt, name)(x, -x), getattr(np, name)(x, -x), 8 * limits.eps
            )
    powers = np.arange(11, dtype=dtype)
    assert (
        tt.log2(2**powers).tolist() == tt.log10(10**powers).tolist() == powers.tolist()
    )


def test_conversions_to_python():
    x = tt.asarray(MATRIX)
    assert (float(x[0, 1]), int(x[1, 0]), x[1, 2].item(), bool(x[0, 0]), len(x)) == (
        1,
        3,
        5,
        False,
        2,
    )
    assert "abc"[tt.asarray(2)] == "c" and 4 in x and round(x.mean() + 0.1) == 3
    assert f"{x.mean():.2f} {x[0]}" == "2.50 [0. 1. 2.]"
    assert repr(x[0].astype(tt.float32)) == "Array([0., 1., 2.], dtype=float32)"
    assert (x == "text") is False


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies(clone):
    for values in (MATRIX, np.float32(3), np.zeros((0, 2), bool)):
        assert_same(clone(tt.asarray(values)), values)


def test_numpy_takes_our_arrays():
    x, total = tt.asarray(MATRIX), np.zeros(3)
    total += x[1]
    assert total.tolist() == [3, 4, 5]
    assert_same(np.sin(x), np.sin(MATRIX))
    assert (np.sum(x), np.mean(x), np.median(x), np.add.reduce(x[0])) == (
        15,
        2.5,
        2.5,
        3,
    )
    np.testing.assert_array_equal(np.concatenate([x, MATRIX]), np.tile(MATRIX, (2, 1)))
    np.testing.assert_array_equal(np.full(3, 1j) * x, 1j * MATRIX)
    np.testing.assert_array_equal(np.from_dlpack(x), x)
    np.testing.assert_array_equal([x.sum(), x.max()], [15, 5])
    assert_same(tt.from_dlpack(MATRIX.T), MATRIX.T)


def test_exchange_with_torch():
    torch = pytest.importorskip("torch")
    x = tt.asarray(MATRIX)
    theirs = torch.from_dlpack(x).add_(1)
    assert_same(x, MATRIX)
    with pytest.raises(RuntimeError, match="buffer"):
        torch.asarray(x)
    assert_same(tt.from_dlpack(theirs.T), MATRIX.T + 1)
    assert_same(tt.asarray(theirs.bfloat16().requires_grad_()), np.float32(MATRIX + 1))


def test_threads():
    x = tt.asarray(MATRIX)
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda k: float((x[:, k % 3] * k).sum()), range(200)))
    assert sums == [(MATRIX[:, k % 3] * k).sum() for k in range(200)]


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda x: tt.asarray([[1, 2], [3]]), ValueError, "one shape"),
        (lambda x: tt.asarray("1.5"), TypeError, "an array or a number"),
        (lambda x: tt.asarray(np.ma.masked_equal([1, 2], 1)), ValueError, "masked"),
        (lambda x: x * 1j, TypeError, "complex"),
        (lambda x: x.astype(np.int32), TypeError, "int32"),
        (lambda x: x + x.T, ValueError, r"\[2, 3\] and \[3, 2\]"),
        (lambda x: x.sum(axis=2), np.exceptions.AxisError, "sum: axis 2"),
        (lambda x: x.sum(axis=1.0), TypeError, "integer"),
        (lambda x: x[2], IndexError, "2 is out of bounds for axis 0"),
        (lambda x: x[[0, -3]], IndexError, "index -3"),
        (lambda x: x[[0], [3]], IndexError, "index 3"),
        (lambda x: x.at[[5]].add(1), IndexError, "index 5"),
        (lambda x: x[0.5], IndexError, "0.5"),
        (lambda x: x[::0], ValueError, "step"),
        (lambda x: x.at[[0, 0]].multiply(2), TypeError, "not multiply"),
        (lambda x: tt.arange(3).at[0].set(0.5), TypeError, "floats"),
        (lambda x: 2 ** tt.arange(-1, 1), ValueError, "negative powers"),
        (lambda x: tt.zeros((2, -1)), ValueError, "negative"),
        (lambda x: tt.zeros((2**40, 2**40)), ValueError, "elements"),
        (lambda x: tt.arange(0, tt.inf), ValueError, "finite"),
        (lambda x: tt.pad(x, 1, "mean"), ValueError, "mean"),
        (lambda x: tt.einsum("ij,jk", x), ValueError, "terms"),
        (lambda x: tt.linalg.norm(x, 2), ValueError, "fro"),
        (lambda x: tt.fft.rfft(x), AttributeError, "rfft_pairs"),
        (lambda x: tt.fft.fft_pairs(x), ValueError, "imaginary"),
        (bool, ValueError, "ambiguous"),
        (float, TypeError, "one element"),
        (hash, TypeError, "unhashable"),
    ],
)
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(tt.asarray(MATRIX))

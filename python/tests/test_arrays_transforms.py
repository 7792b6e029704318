"""The array functions inside transforms: derivatives as JAX's, and lengths that stay free."""

import warnings

import numpy as np
import pytest
from array_cases import CASES, Draw, assert_same, ours

import tritonia as tt

NOT_SMOOTH = """isnan isinf isfinite logical_not invert equal not_equal less less_equal greater
    greater_equal logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor isclose
    left_shift right_shift all any count_nonzero argmax argmin searchsorted isin"""


def is_float(operand):
    return isinstance(operand, np.ndarray) and operand.dtype.kind == "f"


def two_orders(library, xp, call, operands):
    """The gradient of a number made from the results, and that gradient's own derivative."""
    places = [at for at, operand in enumerate(operands) if is_float(operand)]

    def number(varied):
        given = dict(enumerate(operands)) | dict(zip(places, varied))
        results = call(xp, *given.values())
        results = results if isinstance(results, list | tuple) else [results]
        return sum(
            xp.sum(xp.arctan(y.ravel() + xp.sin(xp.arange(y.size)))) for y in results
        )

    point = [operands[at] for at in places]
    both = library.jit(lambda x, v: library.jvp(library.grad(number), (x,), (v,)))
    return both(point, [np.cos(x) for x in point])


@pytest.mark.parametrize(
    "name", [name for name in CASES if name not in NOT_SMOOTH.split()]
)
def test_derivatives_agree_with_jax(name):
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)
    wanted = 12 if name == "index" else 4 if name.startswith("at.") else 1
    for seed in range(200):
        call, operands = CASES[name](Draw(seed, smooth=True))
        if name == "arccosh":
            operands = [np.asarray(1.1 + abs(operands[0]))]
        elif name in (
            "sqrt",
            "log",
            "log1p",
            "log2",
            "log10",
            "arcsin",
            "arccos",
            "arctanh",
        ):
            operands = [np.asarray(0.5 + 0.4 * np.tanh(operands[0]))]
        try:
            with warnings.catch_warnings(action="error"):
                call(np, *operands)
        except (ValueError, IndexError, RuntimeWarning):
            continue
        found, expected = (
            two_orders(*it, call, operands) for it in [(tt, tt), (jax, jax.numpy)]
        )
        for pair in zip(
            [*found[0], *found[1]], [*expected[0], *expected[1]], strict=True
        ):
            np.testing.assert_allclose(
                *pair, rtol=1e-9, atol=1e-10, err_msg=f"seed {seed}"
            )
        if (wanted := wanted - 1) == 0:
            return
    pytest.fail("too few draws were valid")


def resized(operand, old, new):
    if is_float(operand) and operand.shape[:1] == (old,):
        return np.resize(operand, (new, *operand.shape[1:]))
    return operand


# A free axis is not squeezed, and the others need sorted operands.
@pytest.mark.parametrize(
    "name", sorted(set(CASES) - {"squeeze", "interp", "searchsorted"})
)
def test_a_trace_is_right_at_other_lengths(name):
    for seed in range(100 if name == "index" else 25 if name.startswith("at.") else 3):
        call, operands = CASES[name](Draw(seed, smooth=True))
        compiled = tt.jit(lambda *operands, call=call: call(tt, *operands))
        old = next((len(it) for it in operands if is_float(it) and it.ndim), 0)
        for length in (old, 7, 2, 1, 4, 0):
            given = ours([resized(it, old, length) for it in operands])
            try:
                expected = call(tt, *given)
            except (TypeError, ValueError, IndexError) as error:
                with pytest.raises(type(error)):
                    compiled(*given)
                continue
            assert_same(compiled(*given), expected)


FREE = [
    lambda xp, x: x[:, 0] * x[:, -1] + x[0, 1] - x[-2, 2],
    lambda xp, x: x[1:] - x[:-1],
    lambda xp, x: x[::2].sum() + x[::-1][:3] + x[-3:] + x[1:1000].mean(),
    lambda xp, x: x[: x.shape[0] // 2, None, 1:3],
    lambda xp, x: x[xp.arange(x.shape[0]), x.argmax(axis=1) - 4],
    lambda xp, x: x[[0, -1]][:, np.array([True, False, True, True])],
    lambda xp, x: x.reshape(x.shape[0], 2, 2).transpose(0, 2, 1).reshape(-1, 4),
    lambda xp, x: (
        (x - x.mean(axis=0)) / x.std(axis=0, ddof=1) + x.prod() + x.cumprod(axis=0)
    ),
    lambda xp, x: xp.concatenate(
        [x, xp.ones((x.shape[0], 1)), xp.zeros_like(x)], axis=1
    ),
    lambda xp, x: xp.roll(x, 2, axis=0) + xp.roll(x, -1, axis=0) + xp.flip(x),
    lambda xp, x: xp.pad(xp.diff(x, 2, axis=0), ((1, 1), (0, 0)), mode="wrap"),
    lambda xp, x: xp.tile(x, (2, 1)) + xp.repeat(x, 2, axis=0),
    lambda xp, x: (
        xp.linspace(0.0, 1.0, x.shape[0]) @ xp.tril(x @ x.T + xp.eye(x.shape[0]))
    ),
    lambda xp, x: xp.diag(x[:, 0]) * xp.trace(x @ x.T) + xp.diagonal(x @ x.T),
    lambda xp, x: xp.einsum("bi,bj->bij", x, x) / x.size,
    lambda xp, x: xp.linalg.norm(xp.cross(x[:, :3], x[:, 1:]), axis=-1, keepdims=True),
    lambda xp, x: xp.column_stack([*xp.split(x, 2, axis=1), *x.T]),
    lambda xp, x: xp.vstack(xp.array_split(x, 3)[::-1]),
    lambda xp, x: xp.interp(x, np.linspace(-1, 1, 5), np.arange(5.0) ** 2),
    lambda xp, x: (
        np.sum(np.sin(np.arange(4.0) * x), axis=1) + np.linalg.norm(np.stack([x, x]))
    ),
]


@pytest.mark.parametrize("f", FREE)
def test_one_trace_serves_other_batch_sizes(f):
    compiled, rng = tt.jit(lambda x: f(tt, x)), np.random.default_rng(0)
    for rows in (8, 13, 5):
        x = rng.normal(size=(rows, 4))
        assert_same(compiled(x), f(np, x))
    assert compiled.traces == 1


@pytest.mark.parametrize("suffix", [".safetensors", ".onnx"])
@pytest.mark.parametrize("f", [*FREE, lambda xp, x: x[:10], lambda xp, x: x[-10:]])
def test_a_saved_function_takes_other_batch_sizes(f, suffix, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / f"f{suffix}"
    tt.Program.trace(lambda x: f(tt, x), rng.normal(size=(8, 4))).save(path)
    x = rng.normal(size=(13, 4))
    assert_same(tt.load(path)(x), f(np, x))


def test_updates_keep_the_batch_free_and_its_rows_apart():
    def f(x):
        x = x.at[:, 0].set(x[:, 1] ** 2).at[:, 1::2].multiply(3.0)
        return x.at[x < 0].set(0.0)

    compiled, rng = tt.jit(f), np.random.default_rng(0)
    for rows in (8, 13):
        x = rng.normal(size=(rows, 4))
        expected = np.maximum(np.column_stack([x[:, 1] ** 2, x[:, 1:] * [3, 1, 3]]), 0)
        assert_same(compiled(x), expected)
    assert compiled.traces == 1
    assert_same(
        tt.derivatives(lambda x: f(x)[:, 0], tt.asarray(x)).partial(1), 2 * x[:, 1]
    )


def test_a_compiled_update_takes_any_number_of_indices():
    mark = tt.jit(lambda x, at: x.at[at].set(1.0))
    assert mark(tt.zeros(3), tt.asarray([0, -1])).tolist() == [1, 0, 1]
    assert mark(tt.zeros(3), tt.arange(0)).tolist() == [0, 0, 0]


def test_a_list_may_hold_traced_arrays():
    def rotation(angle):
        return tt.asarray(
            [[tt.cos(angle), -tt.sin(angle), 0], [tt.sin(angle), tt.cos(angle), 0.0]]
        )

    slope = tt.jacobian(rotation)(tt.asarray(0.0, tt.float32))
    assert_same(slope, np.float32([[0, -1, 0], [1, 0, 0]]))


@pytest.mark.parametrize(
    "read",
    [
        float,
        bool,
        np.asarray,
        np.array,
        np.unique,
        np.spacing,
        tt.Array.item,
        tt.Array.tolist,
    ],
)
def test_a_traced_array_cannot_be_read(read):
    with pytest.raises(TypeError, match="no values to read"):
        tt.grad(lambda x: read(x) * x.sum())(tt.ones(1))


def test_a_traced_mask_cannot_decide_a_shape():
    with pytest.raises(TypeError, match="use `where`"):
        tt.grad(lambda x: x[x > 0].sum())(tt.ones(3))


def test_derivatives_where_formulas_have_branches():
    def slopes(f, x):
        return [float(g(tt.asarray(x))) for g in (tt.grad(f), tt.grad(tt.grad(f)))]

    assert slopes(lambda x: tt.logaddexp(x, 1.0), 1.0) == pytest.approx([0.5, 0.25])
    assert slopes(tt.sinc, 0.0) == pytest.approx([0, -(np.pi**2) / 3])
    assert slopes(tt.asinh, 0.0) == pytest.approx([1, 0])
    assert slopes(tt.log2, 8.0) == pytest.approx(np.array([1 / 8, -1 / 64]) / np.log(2))
    assert slopes(lambda x: tt.hypot(x, 0.0), 0.0) == [0, 0]
    assert slopes(lambda x: x * tt.stop_gradient(x), 3.0) == [3, 0]
    assert slopes(lambda x: x * tt.stop_gradient({"a": [x]})["a"][0], 3.0) == [3, 0]
    assert (
        float(tt.grad(lambda x: tt.weight_gradient(x, 0.25) ** 2)(tt.asarray(3.0)))
        == 1.5
    )

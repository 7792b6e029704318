"""Linear algebra against NumPy, and the solvers against closed forms and finite differences."""

import numpy as np
import pytest

import tritonia as tt

SHAPES = [(1, 1), (4, 4), (2, 3, 5, 5), (3, 40, 40)]


def close(found, expected, tolerance=1e-10):
    assert found.shape == np.shape(expected)
    scale = max(1.0, np.abs(expected).max())
    np.testing.assert_allclose(found, expected, atol=tolerance * scale, rtol=0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-10), ("f4", 2e-4)])
def test_square_matrices_agree_with_numpy(shape, dtype, tolerance):
    rng, n = np.random.default_rng(len(shape)), shape[-1]
    a = (rng.normal(size=shape) / n**0.5).astype(dtype)
    definite = a @ a.mT + np.eye(n, dtype=dtype)
    for b in [
        rng.normal(size=n),
        rng.normal(size=(n, 2)),
        rng.normal(size=(*shape[:-1], 3)),
    ]:
        found = tt.linalg.solve(a, b.astype(dtype))
        assert found.dtype == dtype
        close(found, np.linalg.solve(a.astype("f8"), b), tolerance)
    close(tt.linalg.inv(a), np.linalg.inv(a.astype("f8")), tolerance)
    close(
        tt.linalg.det(a) / np.linalg.det(a.astype("f8")), np.ones(shape[:-2]), tolerance
    )
    for pair in zip(tt.linalg.slogdet(a), np.linalg.slogdet(a), strict=True):
        close(*pair, tolerance)
    # Both read only the lower triangle.
    lower = np.tril(definite)
    close(tt.linalg.cholesky(lower), np.linalg.cholesky(lower), tolerance)
    (values, vectors), expected = tt.linalg.eigh(a), np.linalg.eigh(a.astype("f8"))
    close(values, expected[0], tolerance)
    close(tt.linalg.eigvalsh(a), expected[0], tolerance)
    close(abs(vectors), abs(expected[1]), tolerance)


@pytest.mark.parametrize("shape", [*SHAPES, (7, 3), (2, 3, 8), (60, 25)])
def test_any_matrices_agree_with_numpy(shape):
    rng = np.random.default_rng(sum(shape))
    a = rng.normal(size=shape)
    expected = np.linalg.svd(a, full_matrices=False)
    for found, wanted in zip(tt.linalg.svd(a), expected, strict=True):
        close(abs(found), abs(wanted))
    close(tt.linalg.svdvals(a), expected.S)
    tall = a if shape[-2] >= shape[-1] else a.mT
    for found, wanted in zip(tt.linalg.qr(tall), np.linalg.qr(tall), strict=True):
        close(abs(found), abs(wanted))
    b = rng.normal(size=tall.shape[-2])
    close(tt.linalg.least_squares(tall, b), np.linalg.pinv(tall) @ b)


def test_tridiagonal_solves_and_sorting_agree_with_numpy():
    lower, diagonal, upper, b = np.random.default_rng(0).normal(size=(4, 30))
    a = np.diag(lower[1:], -1) + np.diag(diagonal) + np.diag(upper[:-1], 1)
    close(tt.linalg.solve_tridiagonal(lower, diagonal, upper, b), np.linalg.solve(a, b))
    x = np.round(a[:5, :6] * 2)
    x[1, 2] = np.nan
    for axis in [0, -1, None]:
        np.testing.assert_array_equal(tt.sort(x, axis), np.sort(x, axis))
        np.testing.assert_array_equal(
            tt.argsort(x, axis), np.argsort(x, axis, stable=True)
        )
    assert tt.sort([2**62 + 1, 2**62, 5], descending=True).tolist() == [
        2**62 + 1,
        2**62,
        5,
    ]


def test_solvers_have_third_derivatives_and_are_saved(tmp_path):
    def f(p):
        a = tt.reshape(tt.sin(p * tt.arange(9.0)), (3, 3)) * 0.4 + tt.diag([1.0, 3, 5])
        b = tt.linalg.eigh(a)[1][0] + tt.linalg.svdvals(a) * tt.linalg.det(a) / 50
        x = tt.linear_solve(lambda v: a @ v, b, tolerance=1e-14)
        x = tt.fixed_point(lambda y: tt.cos(y * 0.3 + x), x, tolerance=1e-14)
        state = {"x": x, "left": tt.asarray(3)}
        x = tt.while_loop(
            lambda s: s["left"] > 0,
            lambda s: {"x": tt.sin(s["x"] * p), "left": s["left"] - 1},
            state,
            max_steps=5,
        )["x"]
        return tt.sum(tt.sort(x) * tt.linalg.solve(a, b))

    point, step, derivative = tt.asarray(0.7), 1e-5, f
    for _ in range(3):
        difference = (derivative(point + step) - derivative(point - step)) / (2 * step)
        derivative = tt.jit(tt.grad(derivative))
        close(derivative(point), np.asarray(difference), 1e-6)
    tt.Program.trace(f, point).save(tmp_path / "f.safetensors")
    close(tt.load(tmp_path / "f.safetensors")(0.6), np.asarray(f(tt.asarray(0.6))))


def test_an_ode_trains_a_module():
    net, times = tt.nn.Linear(1, 1, bias=False, dtype=tt.float64), tt.linspace(0, 2, 5)
    optimiser = tt.optim.LBFGS()

    def loss(net):
        y = tt.odeint(lambda _, y: net(y), tt.ones((1, 1)), times)
        return tt.mean((y[:, 0, 0] - tt.exp(-1.5 * times)) ** 2)

    for _ in range(20):
        optimiser.step(net, loss)
    close(net.weight, [[-1.5]], 1e-5)


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (lambda: tt.linalg.inv(tt.reshape(tt.arange(9), (3, 3))), "singular"),
        (lambda: tt.linalg.cholesky([[1, 0], [2, 1]]), "positive definite"),
        (lambda: tt.linalg.solve([[1, 2]], [1, 2]), "square"),
        (lambda: tt.fixed_point(lambda x: 2 * x, 1), "no convergence"),
        (
            lambda: tt.while_loop(
                lambda x: x > 0, lambda x: x + 1, tt.ones(()), max_steps=9
            ),
            "9 steps",
        ),
        (lambda: tt.odeint(lambda _, y: y * y, 1, [0, 2]), "do not reach"),
    ],
)
def test_a_failure_is_an_error(f, words):
    with pytest.raises(ValueError, match=words):
        f()

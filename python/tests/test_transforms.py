"""Transforms over trees, against JAX and closed forms."""

import collections
import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tritonia as tt
from tritonia import nn

jax.config.update("jax_enable_x64", True)

UNARY = ["sin", "cos", "tanh", "arctan", "square", "negative"]
BINARY = ["add", "subtract", "multiply", "maximum", "hypot"]


def assert_same(ours, theirs, tolerance=1e-10):
    """JAX sorts a dict's keys, so it flattens both."""
    (ours, our_form), (theirs, form) = jax.tree.flatten(ours), jax.tree.flatten(theirs)
    assert our_form == form
    for a, b in zip(ours, theirs, strict=True):
        assert np.shape(a) == np.shape(b)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def drawn(seed):
    """A function of a tree and a batch in either library, with arguments for it."""
    rng = np.random.default_rng(seed)
    rows, features, width = rng.integers(1, 5, 3)
    tree = {
        "w": rng.normal(size=(features, width)),
        "rest": (rng.normal(size=width), [float(rng.normal())]),
    }
    steps = [(rng.choice(UNARY), rng.choice(BINARY), rng.integers(4)) for _ in range(3)]

    def make(xp):
        def f(tree, x):
            bias, (gain,) = tree["rest"]
            h = x @ tree["w"]
            for unary, binary, kind in steps:
                other = [
                    bias,
                    gain * h,
                    h[..., ::-1] + 1,
                    xp.mean(h, axis=-1, keepdims=True) + 2,
                ]
                h = getattr(xp, binary)(getattr(xp, unary)(h), other[kind])
            return {"h": h, "total": xp.sum(h * bias) * gain}

        return f

    return make, tree, rng.normal(size=(rows, features)), rng


def like(tree, rng):
    return jax.tree.map(lambda leaf: rng.normal(size=np.shape(leaf)), tree)


@pytest.mark.parametrize("seed", range(8))
def test_derivatives_agree_with_jax(seed):
    make, tree, x, rng = drawn(seed)
    along, upstream = like((tree, x), rng), like(make(np)(tree, x), rng)

    def everything(lib, xp, tree, x):
        f = make(xp)

        def total(tree, x):
            return f(tree, x)["total"]

        def penalty(tree):
            return xp.sum(lib.grad(total, 1)(tree, x) ** 2)

        return (
            lib.value_and_grad(total, (0, 1))(tree, x),
            lib.grad(lambda tree: (total(tree, x), f(tree, x)), has_aux=True)(tree),
            lib.jvp(f, (tree, x), along),
            lib.vjp(f, tree, x)[1](upstream),
            lib.jacobian(f)(tree, x),
            lib.jacobian(lambda x: f(tree, x)["h"])(x),
            lib.hessian(total, 1)(tree, x),
            lib.grad(penalty)(tree),
            lib.grad(lib.checkpoint(total))(tree, x),
        )

    wanted = jax.jit(lambda *args: everything(jax, jnp, *args))(tree, x)
    assert_same(everything(tt, tt, tree, x), wanted)
    assert_same(tt.jit(lambda *args: everything(tt, tt, *args))(tree, x), wanted)


@pytest.mark.parametrize("seed", range(8))
def test_maps_and_loops_agree_with_jax(seed):
    make, tree, x, rng = drawn(100 + seed)
    batch, reverse = rng.normal(size=(*x.shape, 3)), bool(seed % 2)

    def everything(lib, xp, scan, tree):
        f = make(xp)

        def total(tree, x):
            return f(tree, x)["total"]

        def looped(tree):
            def step(state, item):
                # The keys come back in another order.
                value = total(tree, item + xp.sin(state["sum"]))
                return {"count": state["count"] + 1, "sum": state["sum"] + value}, (
                    value,
                    item,
                )

            last, results = scan(
                step, {"sum": 0.0, "count": 0}, batch.T.swapaxes(1, 2), reverse=reverse
            )
            return last["sum"], (last, results)

        return (
            lib.vmap(f, (None, 2), {"h": 1, "total": 0})(tree, batch),
            lib.vmap(lib.grad(total), (None, -1))(tree, batch),
            lib.value_and_grad(looped, has_aux=True)(tree),
            scan(lambda u, _: (xp.cos(u), u), x, None, length=4),
        )

    wanted = jax.jit(lambda tree: everything(jax, jnp, jax.lax.scan, tree))(tree)
    assert_same(everything(tt, tt, tt.scan, tree), wanted)


def test_derivatives_of_each_point_and_any_order():
    points = np.random.default_rng(0).uniform(size=(7, 2))
    x, t = points.T

    def f(p):
        return tt.sin(p[:, 0]) * tt.exp(-p[:, 1])

    u = tt.derivatives(f, points)
    np.testing.assert_allclose(u.value, np.sin(x) * np.exp(-t))
    np.testing.assert_allclose(u.partial(0, 0, 0, -1), np.cos(x) * np.exp(-t))
    np.testing.assert_allclose(u.laplacian([0]), u.partial(1))
    np.testing.assert_allclose(tt.laplacian(f)(points), 0, atol=1e-15)
    assert float(tt.grad(tt.grad(tt.grad(tt.sin)))(0.3)) == pytest.approx(-np.cos(0.3))
    with pytest.raises(ValueError, match="row"):
        tt.derivatives(lambda p: p - p.mean(axis=0), points).partial(0)


@pytest.mark.parametrize("steps", [0, 1, 7, 30])
def test_rollout_has_the_closed_form(steps):
    def last(rate):
        state, numbers = tt.rollout(lambda u, n: (u * rate, n), tt.ones(2), steps)
        return state.sum(), numbers

    slope, numbers = tt.grad(last, has_aux=True)(1.1)
    assert float(slope) == pytest.approx(2 * steps * 1.1 ** (steps - 1))
    assert numbers.tolist() == list(range(steps))


def test_a_custom_rule_gives_every_order():
    rounded = tt.custom_jvp(
        tt.round, lambda args, _, tangents: tangents[0] * args[0] ** 2
    )
    assert float(rounded(1.6)) == 2
    assert float(tt.grad(rounded)(1.6)) == pytest.approx(1.6**2)
    assert float(tt.grad(tt.grad(rounded))(1.6)) == pytest.approx(3.2)


def test_gradients_at_intermediate_values():
    @tt.jit
    def f(x):
        h = 2 * x
        return tt.grad_of((h**2).sum(), h)

    np.testing.assert_allclose(f(np.arange(3.0)), 4 * np.arange(3.0))


def test_vjp_passes_any_aux():
    y, pull, aux = tt.vjp(
        lambda x: (x * x, (tt.argmax(x), x > 1, "word")), np.arange(3.0), has_aux=True
    )
    assert (int(aux[0]), aux[1].tolist(), aux[2]) == (2, [False, False, True], "word")
    np.testing.assert_allclose(pull(y)[0], 2 * np.arange(3.0) ** 3)


@dataclasses.dataclass(frozen=True)
class Material:
    stiffness: float
    layers: int
    name: str


def test_named_tuples_and_dataclasses_keep_their_form():
    Pair = collections.namedtuple("Pair", "material strain")
    given = Pair(Material(2.0, 3, "steel"), np.float32(0.5))
    slopes = tt.grad(lambda p: p.material.layers * p.material.stiffness * p.strain**2)(
        given
    )
    assert isinstance(slopes, Pair) and slopes.material.layers is None
    assert (float(slopes.material.stiffness), float(slopes.strain)) == (0.75, 6.0)
    assert slopes.strain.dtype == np.float32


def test_a_gradient_has_the_form_of_its_module():
    model = (
        nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1))
        .set_dtype(np.float64)
        .freeze("0.bias")
    )
    x = np.random.default_rng(0).normal(size=(5, 2))
    slopes = tt.grad(lambda model: model(x).sum())(model)
    assert slopes[0].bias is None and list(slopes.parameters()) == list(
        model.parameters()
    )
    np.testing.assert_allclose(slopes[1].weight[0], model[0](x).sum(axis=0))
    stepped = tt.tree_map(lambda p, g: p - g, model, slopes)
    assert stepped[0].bias is model[0].bias
    np.testing.assert_allclose(stepped[1].bias, model[1].bias - 5)


def test_a_module_that_refers_to_itself_is_differentiated():
    class Closed(nn.Module):
        def __init__(self):
            self.scale = tt.asarray(2.0)
            self.act = lambda x: self.scale * x

    assert float(tt.grad(lambda module: module.act(3.0))(Closed()).scale) == 3


def test_an_ensemble_is_mapped():
    members = [nn.Linear(2, 3) for _ in range(4)]
    stacked = tt.tree_map(lambda *all: tt.stack(all), *members)
    x = np.ones((5, 2), np.float32)
    together = tt.vmap(lambda member: member(x))(stacked)
    np.testing.assert_allclose(together, [member(x) for member in members], rtol=1e-6)


class Mine(Exception):
    pass


@pytest.mark.parametrize(
    "transform",
    [
        tt.jit,
        tt.grad,
        tt.vmap,
        tt.jacobian,
        tt.checkpoint,
        tt.laplacian,
        lambda f: lambda x: tt.vjp(f, x),
        lambda f: lambda x: tt.scan(lambda u, _: (f(u), None), x, length=2),
        lambda f: lambda x: tt.rollout(lambda u, _: (f(u), None), x, 2),
        lambda f: lambda x: tt.Program.trace(f, x),
        lambda f: lambda x: tt.optim.LBFGS().step([x], f),
        lambda f: tt.jit(tt.grad(tt.vmap(f))),
    ],
)
@pytest.mark.parametrize("error", [Mine("mine"), KeyboardInterrupt()])
def test_an_exception_comes_through_unchanged(transform, error):
    def failing(_):
        raise error.with_traceback(None)

    with pytest.raises(type(error)) as caught:
        transform(failing)(tt.ones((2, 2)))
    assert caught.value is error and caught.traceback[-1].name == "failing"
    assert float(tt.sin(0.0)) == 0


def test_mistakes_are_raised_at_their_line():
    def wrong(x):
        return x @ tt.ones((5, 5))

    with pytest.raises(ValueError, match="cannot multiply") as caught:
        tt.jit(tt.grad(wrong))(np.ones((2, 3)))
    assert "wrong" in [entry.name for entry in caught.traceback]
    with pytest.raises(TypeError, match="traced"):
        tt.grad(lambda x: x if x > 0 else -x)(1.0)
    with pytest.raises(TypeError, match="nothing to differentiate"):
        tt.grad(tt.sin)(1)
    with pytest.raises(ValueError, match="one floating-point number"):
        tt.grad(tt.sin)(np.ones(3))
    with pytest.raises(TypeError, match="has_aux"):
        tt.grad(lambda x: (x, x))(1.0)
    with pytest.raises(ValueError, match="the next state"):
        tt.scan(lambda u, _: ((u, u), None), 0.0, length=2)
    leaked = []
    tt.grad(lambda x: leaked.append(x) or x)(1.0)
    with pytest.raises(ValueError, match="escaped"):
        leaked[0] + 1

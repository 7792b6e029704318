"""`jit` traces once, and is never stale."""

import argparse
import collections
import configparser
import contextvars
import functools
import gc
import multiprocessing
import operator
import pickle
import sys
import threading
import types
import weakref
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest

import tritonia as tt
from tritonia import nn

X = np.arange(1.0, 4.0)
#: More calls than it takes to build the weights into a plan.
WARM = 40


def test_one_trace_serves_every_batch():
    calls, model = [], nn.Sequential(nn.Linear(6, 4), nn.Tanh()).set_dtype(np.float64)

    def f(x):
        calls.append(x.shape)
        assert x.shape[0] > 0
        return (
            model(x.reshape(x.shape[0], -1)).sum(axis=0) / x.shape[0]
            + tt.arange(x.shape[0]).sum()
        )

    compiled = tt.jit(f)
    batches = [
        np.random.default_rng(n).normal(size=(n, 2, 3)) for n in (1, 6, 4, 1, 300)
    ]
    results = [compiled(x) for x in batches]
    assert len(calls) == compiled.traces == 1
    np.testing.assert_allclose(results, [f(tt.asarray(x)) for x in batches])


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x.sum() / len(x),
        lambda x: x * x.shape[0] ** 0.5,
        lambda x: x if x.shape[0] > 3 else -x,
        lambda x: x if x.shape[0] % 2 == 0 else -x,
        lambda x: x if x.shape[0] != 4 else -x,
        lambda x: sum(x[n] for n in range(x.shape[0])),
        lambda x: x * np.arange(x.shape[0]),
        lambda x: x[:3] + x.size,
        lambda x: x.shape[0] // 2,
    ],
)
def test_a_length_that_python_uses_is_never_stale(f):
    compiled = tt.jit(f)
    for n in (5, 2, 4, 1, 6, 5, 3):
        np.testing.assert_allclose(compiled(x := np.arange(1.0, n + 1)), f(x))


class Record:
    def times(self, x):
        return x * self.w


class Slotted:
    __slots__ = ("w",)


class Scale(nn.Module):
    def forward(self, x):
        return x * self.w


def holding(holder, f):
    return f, lambda w: setattr(holder, "w", w)


def in_closure():
    w = None

    def put(new):
        nonlocal w
        w = new

    return lambda x: x * w, put


def in_globals(source):
    def make():
        space = {}
        exec(source, space)  # noqa: S102
        return space["f"], lambda w: space.update(w=w)

    return make


def in_class():
    class Constants:
        pass

    return holding(Constants, lambda x: x * Constants.w)


def in_imported_module():
    def f(x):
        import test_jit_constants

        return x * test_jit_constants.w

    sys.modules["test_jit_constants"] = module = types.ModuleType("test_jit_constants")
    return holding(module, f)


def in_container(container, key):
    return lambda x: x * container[key], lambda w: container.__setitem__(key, w)


def in_property():
    class Outer:
        inner = Record()

        @property
        def factor(self):
            return self.inner.w

    outer = Outer()
    return holding(Outer.inner, lambda x: x * outer.factor)


def in_defaults():
    def f(x, w=None):
        return x * w

    return f, lambda w: setattr(f, "__defaults__", (w,))


def in_a_library_s_object():
    future, box = Future(), [None]
    future.set_result(box)
    return lambda x: x * future.result()[0], lambda w: box.__setitem__(0, w)


WAYS = {
    "closure": in_closure,
    "global": in_globals("def f(x): return x * w"),
    "global of a helper": in_globals(
        "def g(x): return [x * w for _ in 'a'][0]\ndef f(x): return g(x)"
    ),
    "global by text": in_globals("def f(x): return x * globals()['W'.lower()]"),
    "method": lambda: holding(it := Record(), it.times),
    "attribute": lambda: holding(it := Record(), lambda x: it.times(x)),
    "attribute by text": lambda: holding(
        it := Record(), lambda x: x * getattr(it, "W".lower())
    ),
    "slot": lambda: holding(it := Slotted(), lambda x: x * it.w),
    "namespace": lambda: holding(it := argparse.Namespace(), lambda x: x * it.w),
    "simple namespace": lambda: holding(
        it := types.SimpleNamespace(), lambda x: x * it.w
    ),
    "module": lambda: holding(it := Scale(), it),
    "inner module": lambda: holding(it := Scale(), nn.Sequential(it)),
    "partial": lambda: holding(it := Record(), functools.partial(Record.times, it)),
    "inner jit": lambda: holding(it := Scale(), nn.Sequential(tt.jit(it))),
    "gradient": lambda: holding(
        it := Scale(), tt.grad(lambda x: (it(x) * x).sum() / 2)
    ),
    "class": in_class,
    "import": in_imported_module,
    "property": in_property,
    "default": in_defaults,
    "dict": lambda: in_container({}, "w"),
    "list": lambda: in_container([None], 0),
    "deque": lambda: in_container(collections.deque([None]), 0),
    "chain": lambda: in_container(collections.ChainMap({}), "w"),
    "library": in_a_library_s_object,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_replaced_array_is_followed_without_a_new_trace(way):
    f, put = WAYS[way]()
    compiled = tt.jit(f)
    for value in (2.0, 3.0, 5.0):
        put(tt.full(3, value))
        for _ in range(WARM):
            np.testing.assert_array_equal(compiled(X), X * value)
    assert compiled.traces == 1
    put(tt.full((2, 3), 7.0))
    np.testing.assert_array_equal(compiled(X), f(tt.asarray(X)))


@pytest.mark.parametrize("way", WAYS)
def test_a_numpy_array_is_followed_in_place(way):
    f, put = WAYS[way]()
    compiled, base = tt.jit(f), np.ones(6)
    put(base[::2])
    for _ in range(3):
        base[2] += 1
        for _ in range(2):
            np.testing.assert_array_equal(compiled(X), X * base[::2])
    assert compiled.traces == 3


@pytest.mark.parametrize("way", [way for way in WAYS if way != "library"])
def test_a_number_is_followed(way):
    f, put = WAYS[way]()
    compiled = tt.jit(f)
    for value in (2.0, 3, -0.0, 0.0):
        put(value)
        np.testing.assert_array_equal(np.signbit(compiled(X)), np.signbit(value))
        np.testing.assert_array_equal(compiled(X), X * value)


def test_values_that_python_has_read_are_followed():
    state = {
        "w": tt.asarray(2.0),
        "mask": tt.asarray([True, False, True]),
        "table": np.ones(3),
    }
    f = tt.jit(
        lambda x: (x * float(state["w"]) + np.cumsum(state["table"]))[state["mask"]]
    )
    assert f(X).tolist() == [3, 9]
    state["w"] = tt.asarray(3.0)
    assert f(X).tolist() == [4, 12]
    state["mask"] = tt.asarray([False, True, False])
    assert f(X).tolist() == [8]
    state["table"] *= 2
    assert f(X).tolist() == [10]


def test_an_array_in_two_places_may_part():
    model = Scale()
    model.w = start = tt.ones(3)
    distance = tt.jit(lambda: (model.w - start).sum())
    assert float(distance()) == 0
    model.w = model.w + 1
    assert float(distance()) == 3


def test_a_tensor_of_pytorch_is_followed():
    import torch

    w = torch.ones(3, dtype=torch.float64)
    f = tt.jit(lambda x: x * tt.asarray(w))
    assert f(torch.from_numpy(X)).tolist() == [1, 2, 3]
    w *= 2
    assert f(X).tolist() == [2, 4, 6]


def test_modules_among_the_arguments_are_followed():
    model, x = nn.Linear(3, 1), np.ones((2, 3), np.float32)
    slopes = tt.jit(tt.grad(lambda model, x: (model(x) ** 2).mean()))
    for _ in range(30):
        model = tt.tree_map(lambda p, g: p - 0.1 * g, model, slopes(model, x))
    assert slopes.traces == 1 and abs(float(model(x)[0, 0])) < 1e-6
    assert slopes(model.freeze("bias"), x).bias is None


def test_arguments_that_are_no_arrays_are_told_apart():
    f = tt.jit(lambda x, how="add", *, by=1: x + by if how == "add" else x * by)
    results = [
        f(X),
        f(X, by=2),
        f(X, "times", by=2),
        f(X, by=X),
        f(X.astype("f4")),
        f(X[0]),
    ]
    wanted = [X + 1, X + 2, X * 2, X * 2, X + 1, X[0] + 1]
    for result, own in zip(results, wanted, strict=True):
        np.testing.assert_array_equal(result, own)
    assert results[4].dtype == np.float32


def test_an_array_that_cannot_be_found_is_an_error():
    w = tt.ones(3)
    reference = weakref.ref(w)
    with pytest.raises(TypeError, match="cannot find"):
        tt.jit(lambda x: x * reference())(X)


def test_replacing_an_outer_array_is_an_error_and_is_undone():
    state = {"total": (zeros := tt.zeros(3))}

    def add(x):
        state["total"] = state["total"] + x
        return x

    with pytest.raises(TypeError, match="replaces `total`"):
        tt.jit(add)(X)
    assert state["total"] is zeros
    with pytest.raises(TypeError, match="changes the arrays in an argument"):
        tt.jit(lambda state: state.update(total=state["total"] + 1))(state)


def test_draws_are_new_in_each_call():
    rng = np.random.default_rng(0)
    for draw in (
        lambda: tt.random.normal(size=3),
        lambda: rng.normal(size=3),
        lambda: np.random.rand(3),
    ):
        f = tt.jit(lambda x, draw=draw: x + draw())
        assert len({float(f(X)[0]) for _ in range(20)}) == 20


def test_an_iterator_advances_in_each_call():
    items = iter(np.arange(3.0))
    f = tt.jit(lambda x: x * next(items))
    assert [float(f(X)[0]) for _ in range(3)] == [0, 1, 2]


def test_a_warm_call_runs_no_python():
    model, x, called = nn.Sequential(nn.Linear(3, 8), nn.Tanh()), tt.ones((1, 3)), []
    f = tt.jit(lambda x: model(x))
    first = f(x)
    sys.setprofile(
        lambda frame, event, _: event == "call" and called.append(frame.f_code)
    )
    for _ in range(WARM):
        last = f(x)
    sys.setprofile(None)
    assert not called and last.tolist() == first.tolist()


def test_tracing_again_and_again_is_warned_of():
    f = tt.jit(lambda x, name: x)
    for n in range(31):
        f(X, str(n))
    with pytest.warns(RuntimeWarning, match="traced 32 times"):
        f(X, "again")


def test_a_cycle_through_a_compiled_method_is_collected():
    model = Scale()
    model.w, model.quick = tt.ones(3), tt.jit(model.forward)
    model.quick(X)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_threads_share_a_function_and_a_module():
    model = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))
    slopes = tt.grad(lambda model, x: model(x).sum())
    compiled = tt.jit(slopes)

    def work(n):
        x = np.full((n % 5 + 2, 3), n / 100, np.float32)
        return [f(model, x)[0].weight for f in (slopes, compiled)], model(x)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(work, range(100)))
    finally:
        sys.setswitchinterval(interval)
    for n, results in enumerate(together):
        for ours, alone in zip(results, work(n), strict=True):
            np.testing.assert_array_equal(ours, alone)


@tt.jit
def doubled(x):
    return 2 * x


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_take_functions_modules_and_arrays(method):
    model, x = nn.Linear(300, 200), tt.ones((400, 300))
    wanted = tt.jit(model)(x)
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    with multiprocessing.get_context(method).Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(tt.jit(model), (x,)), wanted)
        assert pool.apply(doubled, (X,)).tolist() == [2, 4, 6]


def sampler_of_scipy(name):
    from scipy.stats import qmc

    sampler = getattr(qmc, name)(1)
    return lambda: sampler.random(1)[0]


def draws_of(library):
    if library == "torch":
        import torch

        return lambda: torch.rand(1)
    import scipy.stats

    return lambda: scipy.stats.norm.rvs()


@pytest.mark.parametrize(
    "make",
    [
        lambda: lambda: np.random.default_rng().normal(),
        lambda: draws_of("torch"),
        lambda: draws_of("scipy"),
        lambda: sampler_of_scipy("LatinHypercube"),
        lambda: sampler_of_scipy("Halton"),
    ],
)
def test_draws_of_other_libraries_are_new_in_each_call(make):
    draw = make()
    f = tt.jit(lambda x: x + draw())
    assert len({float(f(X)[0]) for _ in range(5)}) == 5


def test_what_a_library_holds_for_the_user_is_followed():
    rate, config, local = [1.0], configparser.ConfigParser(), threading.local()
    table, variable, rows = (
        {"a": 1.0},
        contextvars.ContextVar("a"),
        np.ones(1, [("m", "f8")]),
    )
    cached, mapped = (
        functools.cache(lambda: rate[0]),
        np.vectorize(lambda t: t * rate[0]),
    )
    values, row, record, getter = (
        table.values(),
        rows[0],
        Record(),
        operator.attrgetter("zz"),
    )
    readers = [
        lambda: cached(),
        lambda: mapped(1.0),
        lambda: config.getfloat("DEFAULT", "a"),
        lambda: local.a,
        lambda: sum(values),
        lambda: variable.get(),
        lambda: row["m"],
        lambda: getter(record),
    ]
    compiled = [tt.jit(lambda x, read=read: x * read()) for read in readers]
    for value in (2.0, 3.0):
        rate[0] = local.a = table["a"] = rows["m"] = record.zz = value
        config["DEFAULT"]["a"] = str(value)
        variable.set(value)
        cached.cache_clear()
        for _ in range(3):
            assert [float(f(X)[0]) for f in compiled] == [value] * len(readers)


def test_a_count_that_feeds_the_result_is_never_stale():
    class WarmUp(nn.Module):
        calls = steps = 0

        def counted(self, x):
            self.calls += 1
            return x

        def scaled(self, x):
            self.steps += 1
            return x * self.steps

    model, stack, total = WarmUp(), [3, 2, 1], [0]

    def summed(x):
        total[0] += 1
        return x * total[0]

    model.calls = model.steps = 0
    for f in (model.scaled, lambda x: x * stack.pop(), summed):
        compiled = tt.jit(f)
        assert [float(compiled(X)[0]) for _ in range(3)] == [1, 2, 3]
    counted = tt.jit(model.counted)
    assert [float(counted(X)[0]) for _ in range(3)] == [1, 1, 1] and model.calls == 1


def test_a_cache_is_not_left_with_traced_arrays():
    class Grid:
        @functools.cached_property
        def points(self):
            return tt.arange(3.0)

    grid, known, k = Grid(), {}, functools.cache(lambda: tt.arange(3.0))
    f = tt.jit(lambda x: x * grid.points + known.setdefault("k", tt.arange(3.0)) + k())
    assert f(X).tolist() == f(X).tolist() == [0, 4, 10] and f.traces == 1
    assert (grid.points + k()).tolist() == [0, 2, 4] and not known


def test_a_free_length_is_an_integer_whose_text_is_never_stale():
    f = tt.jit(lambda x: x.sum() / int(f"{x.shape[0]}") + isinstance(x.shape[0], int))
    assert [float(f(np.ones(n))) for n in (4, 8)] == [2, 2]


def test_transformed_functions_are_pickled():
    f = pickle.loads(pickle.dumps(tt.jit(tt.vmap(tt.grad(np.square), 0, out_axes=0))))
    assert f(X).tolist() == [2, 4, 6]

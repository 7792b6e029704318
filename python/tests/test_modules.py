"""Layers, losses and optimisers against PyTorch, and modules through their files."""

import copy
import pickle

import numpy as np
import onnxruntime
import pytest
import torch
from torch.nn import functional

import tritonia as tt
from tritonia import losses, nn, optim

#: Layers that PyTorch has under the same name, with their arguments and the shape of an input.
ALIKE = [
    ("Linear", (3, 4), {}, (5, 2, 3)),
    ("Linear", (3, 4, False), {}, (3,)),
    ("Conv1d", (4, 6, 3, 2, 1, 2, 2), {}, (2, 4, 11)),
    (
        "Conv2d",
        (2, 3, (3, 2)),
        {"padding": (1, 2), "padding_mode": "reflect"},
        (2, 2, 6, 5),
    ),
    (
        "Conv3d",
        (1, 2, 3),
        {"padding": "same", "padding_mode": "circular"},
        (2, 1, 4, 5, 3),
    ),
    ("ConvTranspose1d", (2, 4, 3, 2, 1, 1, 2), {}, (2, 2, 5)),
    ("ConvTranspose2d", (2, 3, 2, 2), {}, (2, 2, 3, 4)),
    ("ConvTranspose3d", (2, 1, 2), {"dilation": 2}, (1, 2, 3, 2, 2)),
    ("MaxPool1d", (3, 2, 1), {"ceil_mode": True}, (2, 2, 8)),
    ("MaxPool2d", (2,), {}, (2, 2, 5, 4)),
    ("MaxPool3d", ((1, 2, 2),), {}, (2, 2, 3, 4, 4)),
    ("AvgPool1d", (3, 2, 1, True, False), {}, (2, 2, 8)),
    ("AvgPool2d", (3, 1, 1), {}, (2, 2, 5, 4)),
    ("AvgPool3d", (2,), {}, (2, 2, 4, 4, 5)),
    *(
        (f"Adaptive{kind}Pool{n}d", (2,), {}, (2, 2, *[5] * n))
        for kind in ("Max", "Avg")
        for n in (1, 2, 3)
    ),
    ("Upsample", (), {"scale_factor": 2, "mode": "bilinear"}, (2, 2, 3, 4)),
    ("Flatten", (), {}, (2, 3, 4)),
    ("BatchNorm2d", (3, 1e-3, 0.3), {}, (4, 3, 2, 2)),
    ("LayerNorm", ((3, 4),), {}, (2, 3, 4)),
    ("RMSNorm", (4, 1e-5), {}, (2, 3, 4)),
    ("GroupNorm", (2, 4), {}, (2, 4, 3)),
    ("PReLU", (3,), {}, (2, 3, 4)),
    ("LeakyReLU", (0.2,), {}, (2, 5)),
    ("ELU", (0.5,), {}, (2, 5)),
    ("Hardtanh", (-0.5, 0.2), {}, (2, 5)),
    ("GELU", ("tanh",), {}, (2, 5)),
    ("Softmax", (-1,), {}, (2, 3, 5)),
    ("LogSoftmax", (1,), {}, (2, 3, 5)),
    *(
        (name, (), {}, (2, 5))
        for name in ("Identity", "ReLU", "ReLU6", "SELU", "SiLU", "Mish", "GELU")
    ),
    *(
        (name, (), {}, (2, 5))
        for name in ("Softplus", "Softsign", "Sigmoid", "LogSigmoid", "Tanh")
    ),
]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def give(theirs, state):
    values = {path: torch.tensor(np.asarray(value)) for path, value in state.items()}
    assert (
        set(theirs.double().load_state_dict(values, strict=False).unexpected_keys)
        == set()
    )
    return theirs


@pytest.mark.parametrize(("name", "args", "options", "shape"), ALIKE)
def test_layers_agree_with_pytorch(name, args, options, shape):
    ours, x = getattr(nn, name)(*args, **options).set_dtype("float64"), normal(*shape)
    theirs = give(getattr(torch.nn, name)(*args, **options), ours.state())
    y = theirs(given := torch.tensor(x, requires_grad=True))
    y.sin().sum().backward()
    slopes, by_x = tt.grad(lambda layer, x: tt.sin(layer(x)).sum(), (0, 1))(ours, x)
    np.testing.assert_allclose(by_x, given.grad, atol=1e-12)
    assert list(ours.parameters()) == [path for path, _ in theirs.named_parameters()]
    for path, value in theirs.named_parameters():
        np.testing.assert_allclose(slopes.parameters()[path], value.grad, atol=1e-12)
    with torch.no_grad():
        np.testing.assert_allclose(ours.eval()(x), theirs.eval()(given), atol=1e-12)


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers_carry_their_state_as_pytorch_does(name):
    ours, x = getattr(nn, name)(3, 4, dtype=np.float64), normal(2, 6, 3)
    parts = {"input": "ih", "hidden": "hh"}
    state = {
        f"{kind}_{parts[part]}_l0": getattr(getattr(ours, part), kind)
        for part in parts
        for kind in ("weight", "bias")
    }
    wanted = give(getattr(torch.nn, name)(3, 4, batch_first=True), state)(
        torch.tensor(x)
    )[0].detach()
    np.testing.assert_allclose(ours(x), wanted, atol=1e-12)
    np.testing.assert_allclose(
        ours.run(x[:, 2:], ours.run(x[:, :2])[1])[0], wanted[:, 2:], atol=1e-12
    )


def test_attention_agrees_with_pytorch():
    ours, x, memory = (
        nn.MultiheadAttention(4, 2, dtype=np.float64),
        normal(2, 3, 4),
        normal(2, 5, 4, seed=1),
    )
    state = {
        f"in_proj_{kind}": np.concatenate(
            [ours.state()[f"{part}.{kind}"] for part in ("query", "key", "value")]
        )
        for kind in ("weight", "bias")
    }
    state |= {"out_proj.weight": ours.output.weight, "out_proj.bias": ours.output.bias}
    theirs, mask = (
        give(torch.nn.MultiheadAttention(4, 2, batch_first=True), state),
        np.tri(2, 5, 2, bool),
    )
    wanted = theirs(*map(torch.tensor, (x, memory, memory, ~mask)))[0].detach()
    np.testing.assert_allclose(ours(x, memory, mask=mask), wanted, atol=1e-12)


EDGES = np.array([[0, 1, 2, 3, 1], [1, 0, 3, 2, 2]])
GRAPH = (normal(4, 3), EDGES, normal(5, 2))
OPERATORS = [
    "fixed_exponentials",
    "learned_exponentials",
    "cosine_filter",
    "orthogonal_basis",
    "gated_basis",
]
#: The other layers, with their inputs and the shape of their result.
OTHERS = [
    (lambda: nn.Embedding(4, 3), (EDGES,), (2, 5, 3)),
    (lambda: nn.KAN(3, 2), GRAPH[:1], (4, 2)),
    (lambda: nn.GaussianKAN(3, 2), GRAPH[:1], (4, 2)),
    (lambda: nn.InstanceNorm(2, affine=True), (normal(2, 2, 5),), (2, 2, 5)),
    (lambda: nn.FourierLayer(2, 3, (2, 2)), (normal(2, 2, 6, 5),), (2, 3, 6, 5)),
    (lambda: nn.FNO(2, 1, (3,), width=4, depth=2), (normal(2, 2, 8),), (2, 1, 8)),
    (
        lambda: nn.DeepONet(3, 2, 1, [4], [4, 5]),
        (normal(4, 3), normal(4, 6, 2)),
        (4, 6, 1),
    ),
    (lambda: nn.GridOperator("mean", 3, 2), GRAPH[:1], (4, 2)),
    *(
        (lambda kind=kind: nn.GridOperator(kind, 3, 2, 2), GRAPH[:1], (4, 2))
        for kind in OPERATORS
    ),
    (lambda: nn.GraphConv(3, 2, self_loops=True), GRAPH[:2], (4, 2)),
    (lambda: nn.GraphAttention(3, 2, 3, edge_features=2), GRAPH, (4, 6)),
    (lambda: nn.GraphOperator(3, 5, 2), GRAPH, (4, 5)),
    (lambda: nn.Duvenaud(3, 6, [4, 4], 2, edge_features=2), GRAPH, (1, 6)),
    (lambda: nn.GraphPool("mean"), GRAPH[:2], (1, 3)),
    (
        lambda: nn.Sequential(
            *(
                nn.Pad([(1, 2)], "circular"),
                nn.Permute(0, 2, 1),
                nn.ChannelDropout(),
                nn.DropBlock(0.1, 1),
            ),
            *(
                nn.Reshape(-1),
                nn.Swish(2),
                nn.Sine(3),
                nn.Piecewise(),
                nn.Gaussian(),
                nn.Scale(2),
            ),
        ),
        (normal(2, 2, 3),),
        (2, 12),
    ),
]


@pytest.mark.parametrize(("make", "inputs", "shape"), OTHERS)
def test_other_layers_differentiate_pickle_and_save(make, inputs, shape, tmp_path):
    layer = make().set_dtype(np.float64).eval()
    y = layer(*inputs)
    assert y.shape == shape
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(layer))(*inputs), y)
    layer.save(tmp_path / "model.safetensors", *inputs, free=[[]] * len(inputs))
    np.testing.assert_allclose(
        tt.load(tmp_path / "model.safetensors")(*inputs), y, atol=1e-12
    )
    if layer.parameters():
        along = tt.tree_map(lambda p: tt.random.normal(size=p.shape), layer)
        ends = [
            tt.tree_map(lambda p, v, h=h: p + h * v, layer, along)(*inputs)
            for h in (1e-6, -1e-6)
        ]
        slope = tt.jvp(lambda layer: layer(*inputs), (layer,), (along,))[1]
        np.testing.assert_allclose(
            slope, (ends[0] - ends[1]) / 2e-6, rtol=1e-5, atol=1e-7
        )


def test_segments():
    values, ids = np.array([1.0, 2.0, 4.0]), np.array([2, 0, 2])
    assert nn.segment_sum(values, ids, 3).tolist() == [2, 0, 5]
    assert nn.segment_mean(values, ids, 3).tolist() == [2, 0, 2.5]
    assert nn.segment_max(values, ids, 3).tolist() == [2, 0, 4]
    np.testing.assert_allclose(
        nn.segment_softmax(np.log(values), ids, 3), [0.2, 1, 0.8]
    )


def test_losses_agree_with_pytorch():
    a, b, labels = normal(6, 3), normal(6, 3, seed=1), np.array([0, 2, 1, 1, 0, 2])
    p, q, n, weights = *map(torch.tensor, (a, b, labels)), [1.0, 2.0, 3.0]
    pairs = [
        (losses.mse(a, b), functional.mse_loss(p, q)),
        (
            losses.mae(a, b, reduction="none"),
            functional.l1_loss(p, q, reduction="none"),
        ),
        (losses.huber(a, b, 0.5), functional.huber_loss(p, q, delta=0.5)),
        (losses.relative_l2(a, b), ((p - q).norm(dim=1) / q.norm(dim=1)).mean()),
        (
            losses.mse(a, np.where(b > 0, b, np.nan), skip_missing=True),
            ((p - q)[q > 0] ** 2).mean(),
        ),
        (losses.mse(a, b, weights=labels > 0), functional.mse_loss(p[n > 0], q[n > 0])),
        (
            losses.cross_entropy(a, labels, class_weights=weights, label_smoothing=0.1),
            functional.cross_entropy(
                p, n, torch.tensor(weights).double(), label_smoothing=0.1
            ),
        ),
        (
            losses.binary_cross_entropy(a, b > 0),
            functional.binary_cross_entropy_with_logits(p, (q > 0).double()),
        ),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
    with pytest.raises(ValueError, match="mse"):
        losses.mse(a, b[:, :1])
    with pytest.raises((ValueError, IndexError)):
        tt.jit(losses.cross_entropy)(a, labels + 1)


def network(lib=nn):
    return lib.Sequential(
        lib.Linear(3, 5), lib.BatchNorm1d(5), lib.Tanh(), lib.Linear(5, 1)
    )


def error(model, x, y):
    return ((model(x) - y) ** 2).mean()


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        ("Adam", {"betas": (0.8, 0.9), "eps": 1e-3}),
        ("AdamW", {"eps": 1e-3}),
        ("RMSprop", {"momentum": 0.5, "eps": 1e-3}),
        ("Adagrad", {"eps": 1e-3}),
    ],
)
def test_optimisers_agree_with_pytorch(name, options, by_hand):
    ours = network().set_dtype(np.float64).freeze("3.bias")
    theirs = give(network(torch.nn), ours.state())
    theirs[3].bias.requires_grad_(False)
    own, other = (
        getattr(optim, name)(0.05, **options),
        getattr(torch.optim, name)(theirs.parameters(), 0.05, **options),
    )
    evaluate = tt.jit(tt.value_and_grad(error))
    for step in range(5):
        x, y = normal(4 + step, 3, seed=step), normal(4 + step, 1)
        if by_hand:
            value, slopes = evaluate(ours, x, y)
            own.update(ours, slopes)
        else:
            value = own.step(ours, error, x, y)
        other.zero_grad()
        (wanted := error(theirs, torch.tensor(x), torch.tensor(y))).backward()
        other.step()
        assert float(value) == pytest.approx(wanted.item(), rel=1e-9)
    for path, value in ours.state().items():
        np.testing.assert_allclose(value, theirs.state_dict()[path], atol=1e-9)
    assert own.steps == 5 and (evaluate if by_hand else own._evaluate).traces == 1


@pytest.mark.parametrize("kind", [optim.LBFGS, optim.BFGS, optim.Broyden])
def test_line_searches_follow_a_changing_problem(kind):
    def rosenbrock(point, a):
        return (a[0] - point["x"]) ** 2 + 100 * (
            point["y"] - point["x"] ** 2
        ) ** 2, point["x"]

    point, search, a = {"x": -1.2, "y": 1.0}, kind(), np.ones(1)
    for a[0] in (1.0, 2.0):
        for _ in range(80):
            value, x = search.step(point, rosenbrock, a)
            assert (
                value == pytest.approx(float(rosenbrock(point, a)[0]), abs=1e-12)
                and x == point["x"]
            )
        assert (float(point["x"]), float(point["y"])) == pytest.approx(
            (a[0], a[0] ** 2)
        )
    assert search.stall


def test_a_line_search_updates_buffers_once_in_a_step():
    model, x = network().set_dtype(np.float64), normal(8, 3)
    optim.LBFGS().step(model, error, x, normal(8, 1))
    np.testing.assert_allclose(model[1].running_mean, 0.1 * model[0](x).mean(axis=0))


def test_a_new_lambda_in_each_step_is_not_traced_again():
    model, adam = (
        nn.Linear(3, 1),
        optim.Adam(0.1, schedule={"kind": "cosine", "length": 100}),
    )
    for step in range(100):
        x = tt.asarray(normal(16, 3, seed=step))
        value = adam.step(model, lambda _: error(model, x, x[:, :1]))  # noqa: B023
    assert value < 1e-3 and adam._evaluate.traces == 1 and adam.learning_rate == 0


@pytest.mark.parametrize("optimiser", [optim.Adam, optim.LBFGS])
def test_a_failed_step_changes_nothing(optimiser):
    model, own = network(), optimiser()
    before = model.state()
    with pytest.raises(FloatingPointError, match="step 1"):
        own.step(model, error, normal(4, 3), np.full((4, 1), np.nan))
    assert (
        all(value is before[path] for path, value in model.state().items())
        and own.steps == 0
    )


@pytest.mark.parametrize("how", ["file", "pickle"])
def test_a_resumed_run_has_the_same_bits(how, tmp_path):
    def start():
        return nn.Sequential(network(), nn.Dropout(0.3)), optim.Adam(0.01)

    def run(model, adam):
        return [adam.step(model, error, normal(8, 3), normal(8, 1)) for _ in range(3)]

    model, adam = start()
    run(model, adam)
    if how == "file":
        adam.save(tmp_path / "checkpoint", model)
        other = start()
        other[1].restore(tmp_path / "checkpoint", other[0])
    else:
        other = pickle.loads(pickle.dumps((model, adam)))
    assert run(*other) == run(model, adam)


def test_a_seed_decides_weights_and_masks():
    def run(seed):
        tt.random.seed(seed)
        model = nn.Sequential(nn.Linear(2, 50), nn.Dropout())
        return [
            f(np.ones((1, 2))).tolist() for f in (model, tt.jit(model))
        ], tt.random.uniform().item()

    assert run(1) == run(1) != run(2)
    assert run(1)[0][0] != run(1)[0][1]


def test_draws_have_their_distributions():
    tt.random.seed(0)
    x, u = (
        tt.random.normal(1, 2, 100_000),
        tt.random.uniform([0, -2], [1, 4], (100_000, 2), np.float32),
    )
    assert (float(x.mean()), float(x.std())) == pytest.approx((1, 2), abs=0.03)
    assert u.dtype == np.float32 and u.mean(axis=0).tolist() == pytest.approx(
        [0.5, 1], abs=0.03
    )
    assert set(tt.random.integers(-1, 3, 100).tolist()) == {-1, 0, 1, 2}
    assert (
        sorted(order := tt.random.permutation(20).tolist()) == list(range(20)) != order
    )
    assert (
        len(
            set(
                tt.scan(lambda u, _: (u, tt.random.normal()), 0.0, length=5)[1].tolist()
            )
        )
        == 5
    )


class Mine(nn.Module):
    """With a shared layer, a constant, a buffer of its own and a branch on the mode."""

    def __init__(self):
        self.first = nn.Linear(3, 3)
        self.blocks = {"again": self.first, "rest": (network(), nn.Dropout(0.5))}
        self.gain = tt.ones(1, np.float32)
        self.offset = np.arange(3, dtype=np.float32)
        self.register_buffer("calls", np.float32(0))

    def __call__(self, x):
        if self.training:
            self.calls = self.calls + 1
        h = self.blocks["again"](tt.tanh(self.first(x - self.offset)))
        return (
            self.gain * self.blocks["rest"][1](self.blocks["rest"][0](h))
            + self.training
        )


def test_paths_and_roles():
    model = Mine().freeze("blocks.rest.0.0")
    assert list(model.parameters())[:3] == [
        "first.weight",
        "first.bias",
        "blocks.rest.0.1.weight",
    ]
    assert list(model.buffers())[1:] == ["blocks.rest.0.1.running_var", "calls"]
    assert model.unfreeze().parameter_count() == 12 + 20 + 10 + 6 + 1
    twin = copy.deepcopy(model).update({"gain": [2]})
    assert twin.first is twin.blocks["again"] and (
        float(twin.gain[0]),
        float(model.gain[0]),
    ) == (2, 1)
    with pytest.raises(ValueError, match="shape"):
        model.update({"gain": [1, 2]})
    with pytest.raises(ValueError, match="the paths are first.weight"):
        model.freeze("firs")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: f,
        tt.jit,
        tt.checkpoint,
        lambda f: tt.grad(lambda x: f(x).sum()),
        lambda f: tt.jit(tt.grad(lambda x: tt.checkpoint(f)(x).sum())),
        lambda f: lambda x: tt.vjp(f, x),
        lambda f: lambda x: tt.rollout(lambda u, _: (u, f(u)), x, 7),
    ],
)
def test_buffers_follow_each_call(wrap):
    model, x = Mine(), tt.asarray(normal(6, 3), np.float32)
    plain, f = copy.deepcopy(model), wrap(model)
    for _ in range(3):
        f(x), plain(x)
    assert float(model.calls) == 3
    for path, value in plain.buffers().items():
        np.testing.assert_allclose(model.buffers()[path], value, rtol=1e-5)
    model.eval()
    f(x)
    assert float(model.calls) == 3


def test_a_change_that_cannot_leave_a_loop_is_an_error():
    model, x = Mine(), tt.ones((2, 6, 3), np.float32)
    with pytest.raises(ValueError, match="`calls` of a Mine changes inside `vmap`"):
        tt.vmap(model)(x)
    assert float(model.calls) == 0 and tt.vmap(model.eval())(x).shape == (2, 6, 1)


def test_a_saved_module_keeps_both_modes_and_trains_further(tmp_path):
    model, x = Mine().freeze("gain"), normal(9, 3).astype(np.float32)
    for name in ("model.safetensors", "model.onnx"):
        model.save(tmp_path / name, x[:1], inputs=["x"], outputs=["y"])
    assert float(model.calls) == 0
    wanted, program = model.eval()(x), tt.load(tmp_path / "model.safetensors")
    assert program.inputs == [("x", np.float32, ("batch", 3))] and program.outputs == [
        "y"
    ]
    assert list(program.parameters()) == list(model.parameters())
    np.testing.assert_allclose(program(x=x), wanted, rtol=1e-6)
    runtime = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    np.testing.assert_allclose(runtime.run(["y"], {"x": x})[0], wanted, atol=1e-6)
    assert (
        1 in np.asarray(program.train()(x)) and float(program.buffers()["calls"]) == 1
    )
    adam = optim.Adam(0.1)
    adam.step(program, error, x, x[:, :1])
    program.metadata["unit"] = "K"
    program.set_dtype(np.float64).save(tmp_path / "further.safetensors")
    further = pickle.loads(pickle.dumps(tt.load(tmp_path / "further.safetensors")))
    assert further.metadata == {"unit": "K"} and float(further.buffers()["calls"]) == 2
    np.testing.assert_array_equal(further(x), program.eval()(x))
    assert further(x).dtype == np.float64 and not np.allclose(further(x), wanted)
    fresh = network()
    network().save(tmp_path / "weights.safetensors", x)
    np.testing.assert_array_equal(
        fresh.load_weights(tmp_path / "weights.safetensors").eval()(x),
        tt.load(tmp_path / "weights.safetensors")(x),
    )


def test_a_derivative_is_saved_with_free_axes(tmp_path):
    def forces(x):
        return {"forces": -tt.grad(lambda x: (x**3).sum())(x)}

    program = tt.Program.trace(forces, np.ones((2, 3)), free=[{0: "atoms", -1: "axes"}])
    assert program.outputs == ["forces"] and program.inputs[0].shape == (
        "atoms",
        "axes",
    )
    np.testing.assert_allclose(program(x := normal(5, 2)), -3 * x**2)
    with pytest.raises(ValueError, match=r"works only if it is 2.*`len\(x\)`"):
        tt.Program.trace(lambda x: x / len(x), np.ones((2, 3)))


def test_mistakes_name_their_cause(tmp_path):
    with pytest.raises(ValueError, match="Linear: needs 3 features"):
        nn.Linear(3, 2)(np.ones((2, 4)))
    with pytest.raises(ValueError, match="Conv2d: needs a batch"):
        nn.Conv2d(3, 2, 3)(np.ones((3, 8, 8)))
    with pytest.raises(ValueError, match="Conv1d.*padding_mode"):
        nn.Conv1d(3, 2, 3, padding=1, padding_mode="wrap")
    with pytest.raises(ValueError, match="above 0"):
        nn.Linear(-1, 2)
    with pytest.raises(MemoryError):
        nn.Linear(10**7, 10**7)
    with pytest.raises(IndexError):
        nn.Embedding(3, 2)([3])
    with pytest.raises(TypeError, match="learning rate"):
        optim.Adam(nn.Linear(1, 1).parameters())
    with pytest.raises(ValueError, match="Adam.*learning_rate"):
        optim.Adam(-1.0)
    with pytest.raises(FileNotFoundError, match="nothing.onnx"):
        tt.load(tmp_path / "nothing.onnx")
    with pytest.raises(FileNotFoundError):
        optim.Adam().restore(tmp_path / "nothing", network())


@pytest.mark.parametrize("test", [lambda n: n > 5, lambda n: n == 1, lambda n: n % 2])
def test_a_branch_on_a_free_length_is_not_saved(test):
    def checked(x, y):
        assert x.shape[0] and x.shape[0] > 0 and x.shape[0] == y.shape[0]
        return x + y

    x = np.ones((4, 3))
    assert tt.Program.trace(checked, x, x)(x[:1], x[:1]).shape == (1, 3)
    with pytest.raises(ValueError, match="comparing that length"):
        tt.Program.trace(lambda x: x if test(x.shape[0]) else -x, x)


@pytest.mark.parametrize("optimiser", [optim.SGD, optim.LBFGS])
def test_arrays_that_a_step_stores_are_buffers(optimiser):
    class Storing(nn.Module):
        def __init__(self):
            self.linear, self.grid = nn.Linear(3, 1), None

        def forward(self, x):
            if self.grid is None:
                self.grid = tt.ones(3, np.float32)
            self.last = self.linear(x * self.grid)
            return self.last

    model, own, x = Storing(), optimiser(), normal(4, 3)
    for _ in range(3):
        value, extra = own.step(model, lambda it: (error(it, x, 0), tt.asarray(55.0)))
        assert isinstance(value, float) and extra == 55
    assert list(model.parameters()) == ["linear.weight", "linear.bias"]
    assert model.grid.tolist() == [1, 1, 1] and model.last.shape == (4, 1)


def test_a_parameter_that_the_loss_reaches_another_way_is_an_error():
    layer = nn.Linear(3, 1)
    both = {"layer": layer, "nu": tt.asarray(1.0)}
    with pytest.raises(ValueError, match="reads `nu` other than"):
        optim.SGD().step(both, lambda _: layer(normal(2, 3)).sum() + both["nu"])
    with pytest.raises(ValueError, match="reads `weight` other than"):
        optim.SGD().step(layer.parameters(), lambda _: layer(normal(2, 3)).sum())


def test_one_module_as_two_arguments_is_two():
    layer = nn.Linear(1, 1, bias=False).update({"weight": [[3]]})

    def product(a, b):
        return (a([[1.0]]) * b([[1.0]]) ** 2).sum()

    assert tt.grad(product)(layer, layer).weight.item() == 9
    slopes = tt.jit(tt.grad(product, (0, 1)))(layer, layer)
    assert [it.weight.item() for it in slopes] == [9, 18]


def test_options_are_read_but_never_set_in_vain():
    dropout = copy.deepcopy(pickle.loads(pickle.dumps(nn.Dropout(0.25))))
    assert (dropout.p, repr(dropout)) == (0.25, "Dropout(p=0.25)")
    assert nn.Linear(3, 2, False).bias is None and nn.Conv2d(1, 2, 3).stride == 1
    for owner, name in ((dropout, "p"), (optim.Adam(), "lr"), (optim.LBFGS(), "lr")):
        with pytest.raises(AttributeError, match=name):
            setattr(owner, name, 0.0)
    with pytest.raises(ValueError, match="did you mean `learning_rate`"):
        optim.Adam(lr=0.1)


def test_an_exported_slice_from_the_end_takes_a_short_input(tmp_path):
    tt.Program.trace(lambda x: x[-3:], np.arange(4.0)).save(tmp_path / "last.onnx")
    runtime = onnxruntime.InferenceSession(tmp_path / "last.onnx")
    assert runtime.run(None, {"input": np.arange(2.0)})[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    "change",
    [
        lambda it: it.update({"0.bias": np.ones(2)}),
        lambda it: it.freeze("0"),
        lambda it: it.append(nn.Linear(1, 1).update({"weight": [[2]], "bias": [0]})),
        lambda it: it.__setitem__(1, tt.tree_map(lambda p: p, it[1])),
        lambda it: it.set_dtype(np.float64),
    ],
)
def test_a_change_between_two_steps_is_seen(change):
    model, x, sgd = (
        nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 1)),
        normal(4, 3),
        optim.SGD(0.1),
    )
    for _ in range(3):
        sgd.step(model, error, x, 1)
    change(model)
    for _ in range(2):
        wanted = tt.tree_map(
            lambda p, g: p - 0.1 * g, model, tt.grad(error)(model, x, 1)
        )
        sgd.step(model, error, x, 1)
        for path, value in wanted.state().items():
            np.testing.assert_allclose(model.state()[path], value, atol=1e-6)

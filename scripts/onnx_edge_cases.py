"""ONNX nodes on the inputs where a composition of simpler operations goes wrong."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import TensorProto

INF, NAN = np.inf, np.nan
I64 = np.iinfo(np.int64)
INTEGERS = np.array(
    [0, 1, -1, 2, 7, -7, 255, 2**31, -(2**31) - 1, 2**53 + 1, I64.max, I64.min]
)


@dataclass
class Case:
    """One node. Its first input is fed to the model, and the others are stored in it."""

    operator: str
    inputs: list[np.ndarray | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    opset: int = 22
    # The right results, where ONNX Runtime has no kernel or departs from the specification.
    right: list[np.ndarray] | None = None
    # Differences below this are rounding.
    floor: float = 0.0


def f32(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def matrix(rows: list[Any]) -> np.ndarray:
    return np.array(rows, np.float32)


def i64(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def extremes(dtype: type[np.floating]) -> np.ndarray:
    limits = np.finfo(dtype)
    small = [0, limits.tiny, 1e-30, 1e-8, 0.1, 0.3, 0.5, 1 - limits.epsneg]
    middle = [1, 1 + limits.eps, 1.5, 2.5, 3, 20, 88, 89, 104]
    large = [8388609, 1e9, 2e9, 2e19, 1e30, limits.max, INF]
    sizes = np.array([*small, *middle, *large], dtype)
    return np.array([*sizes, *-sizes, NAN], dtype)


def pairs(values: np.ndarray) -> list[np.ndarray | None]:
    return [np.repeat(values, len(values)), np.tile(values, len(values))]


def exactly(operator: str, f: Callable[..., Any], *inputs: Any, **options: Any) -> Case:
    """A case whose result NumPy gives, from inputs in f64."""
    right = f(*(x.astype(np.float64) for x in inputs)).astype(inputs[0].dtype)
    return Case(operator, list(inputs), options, right=[right])


def functions() -> Iterator[Case]:
    x = extremes(np.float32)
    plain = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cosh Erf Exp Floor IsInf IsNaN"
    plain += " Log Neg Reciprocal Relu Round Sign Sinh Softplus Softsign Sqrt"
    for operator in plain.split():
        yield Case(operator, [x])
    # ONNX Runtime approximates these, or cancels in their tails.
    for operator in [
        "Elu",
        "Gelu",
        "HardSigmoid",
        "HardSwish",
        "Mish",
        "Selu",
        "Sigmoid",
        "Tanh",
    ]:
        yield Case(operator, [x], floor=3e-7)
    yield Case("Gelu", [x], {"approximate": "tanh"}, floor=3e-7)
    for operator, alpha in itertools.product(
        ["Elu", "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu"], [0.5, -2.0, 0.0]
    ):
        yield Case(operator, [x], {"alpha": alpha}, floor=3e-7)
    for alpha in (0.5, -2.0):
        wide = x.astype(np.float64)
        right = np.where(x > 0, x, alpha * np.expm1(wide / alpha)).astype(np.float32)
        yield Case("Celu", [x], {"alpha": alpha}, right=[right])
    yield Case("Swish", [x], {"alpha": 0.5}, opset=24, floor=3e-7)
    for bounds in ([0, None], [None, 6], [-1, 1], [2, 1], [-INF, INF]):
        given = [None if at is None else f32(at).reshape(()) for at in bounds]
        yield Case("Clip", [x, *given])
    # It has few kernels for f64.
    inverses: dict[str, Any] = {
        "Acos": np.arccos,
        "Acosh": np.arccosh,
        "Asin": np.arcsin,
    }
    inverses |= {"Asinh": np.arcsinh, "Atanh": np.arctanh}
    for operator, f in inverses.items():
        yield exactly(operator, f, extremes(np.float64))
    for operator, f in {"Cos": np.cos, "Sin": np.sin, "Tan": np.tan}.items():
        yield exactly(operator, f, x)
    for operator, f in {"Expm1": np.expm1, "Log1p": np.log1p}.items():
        case = exactly(operator, f, x)
        case.opset = 29
        yield case


def arithmetic(rng: np.random.Generator) -> Iterator[Case]:
    x = extremes(np.float32)
    for operator in [
        "Div",
        "Greater",
        "LessOrEqual",
        "Max",
        "Mean",
        "Min",
        "Pow",
        "Sum",
    ]:
        yield Case(operator, pairs(x))
    yield Case("PRelu", pairs(x[np.isfinite(x)]))
    for power in (0, 0.5, -0.5, 2, -2, 3, -3, 16, 17, 1 / 3):
        yield Case("Pow", [x, f32(power).reshape(())])
    yield Case("Pow", [f32(-1, -1, 2, -2), i64(2**24 + 1, 2**24, -3, 3)])
    yield Case("Pow", [i64(2, -2, 3, 10), f32(0.5, 3, 2, 15)])
    yield Case("Mod", pairs(x), {"fmod": 1})
    for dtype, decades in ((np.float32, 37), (np.float64, 45)):
        sizes = 10 ** rng.uniform(-decades, decades, (2, 4000))
        a, b = (sizes * rng.choice([-1, 1], sizes.shape)).astype(dtype)
        yield Case("Mod", [a, b], {"fmod": 1})
        whole = (b[:400] * np.arange(400)).astype(dtype)
        yield Case("Mod", [whole, b[:400]], {"fmod": 1})
    divisors = np.array([1, 2, -2, 7, -7, 2**40])[:, None]
    yield Case("Div", [INTEGERS, divisors])
    yield Case("Mod", [INTEGERS, divisors])
    # ONNX Runtime takes this remainder in f64.
    yield Case(
        "Mod", [INTEGERS, divisors], {"fmod": 1}, right=[np.fmod(INTEGERS, divisors)]
    )
    for operator in [
        "BitwiseAnd",
        "BitwiseOr",
        "BitwiseXor",
        "Equal",
        "Less",
        "Max",
        "Min",
    ]:
        yield Case(operator, pairs(INTEGERS))
    for operator in ("Abs", "Neg", "Sign"):
        yield Case(operator, [INTEGERS])
    for name in [
        "BOOL",
        "DOUBLE",
        "FLOAT",
        "INT8",
        "INT16",
        "INT32",
        "UINT8",
        "UINT16",
        "UINT32",
    ]:
        yield Case("Cast", [INTEGERS], {"to": getattr(TensorProto, name)})
    yield Case("Cast", [x], {"to": TensorProto.BOOL})
    yield Case("Cast", [f32(-2.5, -0.5, 0.5, 1.5, 2e9)], {"to": TensorProto.INT32})
    yield Case("Cast", [extremes(np.float64)], {"to": TensorProto.FLOAT})


def reductions() -> Iterator[Case]:
    ties = [[1, 3, 3, 1], [0, 0, 0, 0], [-2, -2, -5, -5], [1e4, 1e4, -1e4, 0]]
    x = matrix([*ties, [1e-10, 2e-10, 0, 0], [1e15, 1e15, 1, -1e15]])
    infinite = matrix([[-INF, 1, 2, -INF], [-INF, -INF, -INF, 0]])
    names = "L1 L2 LogSumExp Max Mean Min Prod Sum SumSquare"
    for operator in (f"Reduce{name}" for name in names.split()):
        yield Case(operator, [x[:5], i64(-1)], {"keepdims": 0})
        yield Case(operator, [infinite, i64(1)])
        yield Case(operator, [x[:3], i64()])
        yield Case(operator, [x[:3], i64(-1, 0)])
        yield Case(operator, [x[:3], i64()], {"noop_with_empty_axes": 1})
        if operator != "ReduceMean":
            yield Case(operator, [x[:, :0], i64(1)])
    yield Case("ReduceL2", [x, i64(1)])
    yield Case("ReduceLogSum", [x[:5], i64(1)])
    yield Case("ReduceLogSumExp", [f32(-INF, -INF)], right=[f32(-INF)])
    yield Case("ReduceLogSumExp", [f32(INF, 1)], right=[f32(INF)])
    yield Case("ReduceMean", [i64(-7, 2, 1)])
    large = np.stack([INTEGERS, np.roll(INTEGERS, 5), INTEGERS // 2 * 2])
    for data, axis in itertools.product([x, infinite, large], [0, -1]):
        for operator, last in itertools.product(["ArgMax", "ArgMin"], [0, 1]):
            yield Case(operator, [data], {"axis": axis, "select_last_index": last})
        for largest, k in itertools.product([0, 1], [1, data.shape[axis]]):
            yield Case("TopK", [data, i64(k)], {"axis": axis, "largest": largest}, 2)
    for operator, data in itertools.product(["Softmax", "LogSoftmax"], [x, infinite]):
        yield Case(operator, [data], floor=1e-7)
    for exclusive, reverse in itertools.product([0, 1], [0, 1]):
        options = {"exclusive": exclusive, "reverse": reverse}
        yield Case("CumSum", [infinite, i64(-1).reshape(())], options)
    for order in (1, 2):
        yield Case("LpNormalization", [x], {"p": order})
    ones, zeros = np.ones(4, np.float32), np.zeros(4, np.float32)
    yield Case("LayerNormalization", [x, ones, zeros], outputs=3, floor=1e-6)
    yield Case("RMSNormalization", [x, ones], opset=23)
    yield Case("InstanceNormalization", [x[None, :4], ones, zeros], floor=1e-6)


def arrangements() -> Iterator[Case]:
    x = np.arange(12, dtype=np.float32).reshape(1, 3, 1, 4)
    yield Case("Squeeze", [x])
    for axes in (i64(), i64(-2), i64(2, -4)):
        yield Case("Squeeze", [x, axes])
    for axes in (i64(), i64(-1, 0), i64(5, -3)):
        yield Case("Unsqueeze", [x, axes])
    ends = [I64.min, -5, -1, 0, 2, 4, I64.max]
    for start, end, step in itertools.product(ends, ends, [1, -2]):
        # ONNX Runtime reads the largest end as "to the front" if the step is negative.
        right = [x[..., :0]] if step < 0 and end == I64.max else None
        yield Case("Slice", [x, i64(start), i64(end), i64(-1), i64(step)], right=right)
    for mode in ("constant", "edge", "reflect", "wrap"):
        for pads in ((2, 1), (-1, 2), (1, -2), (0, 0)):
            fill = f32(-INF).reshape(())
            yield Case("Pad", [x, i64(*pads), fill, i64(-1)], {"mode": mode})
    yield Case("Pad", [INTEGERS, i64(1, 1), i64(2**53 + 1).reshape(())])
    for upper, k in itertools.product([0, 1], [-9, -1, 0, 3, 2**62]):
        yield Case("Trilu", [x[0, :, 0] - INF, i64(k).reshape(())], {"upper": upper})
    yield Case("Tile", [x, i64(2, 1, 0, 1)])
    yield Case("Expand", [x, i64(2, 1, 1, 0, 1)])
    yield Case("Reshape", [x, i64(0, -1, 0)])
    yield Case(
        "Split", [x], {"axis": -1, "num_outputs": 3}, 3, right=np.split(x, [2, 4], -1)
    )
    for axis in (-4, -1, 0, 4):
        yield Case("Flatten", [x], {"axis": axis})
    yield Case("Shape", [x], {"start": -9, "end": -1})
    yield Case("OneHot", [i64(-4, -3, -1, 0, 2, 3), i64(3), f32(-INF, 1)], {"axis": 0})
    yield Case("Gather", [x, i64(-1, -4, 3)], {"axis": -1})
    yield Case("GatherElements", [x, i64(-4, 3, -1).reshape(1, 3, 1, 1)], {"axis": -1})
    yield Case("GatherND", [x, i64(-1, -3, 0, 2).reshape(2, 2)])
    for mode in ("DCR", "CRD"):
        yield Case(
            "DepthToSpace", [x.reshape(1, 12, 1, 1)], {"blocksize": 2, "mode": mode}
        )
    yield Case("SpaceToDepth", [x.reshape(1, 3, 2, 2)], {"blocksize": 2})
    for k in (-9, -1, 3):
        yield Case("EyeLike", [x[0, :, 0]], {"k": k})
    for reduction in ("add", "max", "min", "mul"):
        at, options = i64(0, -1, 0, 11), {"reduction": reduction}
        yield Case("ScatterElements", [INTEGERS, at, i64(I64.min, 3, 1, 0)], options)
        updates = f32(INF, 0, 2, -INF)
        yield Case("ScatterND", [x.ravel() + 1, at[:, None], updates], options)
    yield Case("Einsum", [matrix([[1, INF], [NAN, 2]])], {"equation": "ii->i"})
    yield Case("Gemm", [x[0, :, 0], x[0, :, 0], f32(NAN)], {"transB": 1, "beta": 0.0})


def windows(rng: np.random.Generator) -> Iterator[Case]:
    x = f32(1, 1, 0, 2, 2, -3, -3).reshape(1, 1, -1)
    for taps, stride, pad, ceil in itertools.product([2, 3], [1, 3], [0, 1], [0, 1]):
        options: dict[str, Any] = {"kernel_shape": [taps], "strides": [stride]}
        options |= {"pads": [pad, pad], "ceil_mode": ceil}
        yield Case("MaxPool", [x], options, 2)
        for counted in (0, 1):
            yield Case("AveragePool", [x], options | {"count_include_pad": counted})
    for length, taps, pad, extra in itertools.product(
        [1, 3], [1, 2], [0, 1], [0, 1, 2]
    ):
        if (length - 1) * 3 + taps - 2 * pad + extra > 0:
            weight = rng.normal(size=(1, 2, taps)).astype(np.float32)
            options = {"strides": [3], "pads": [pad, pad], "output_padding": [extra]}
            yield Case("ConvTranspose", [x[..., :length], weight, f32(1, 2)], options)


def resizing() -> Iterator[Case]:
    def ramp(length: int) -> np.ndarray:
        return (np.arange(length, dtype=np.float32) ** 2 / length).reshape(1, -1)

    scales = (1 / 3, 0.2, 0.6, 0.7, 1 / 7, 2 / 3, 1.2, 4 / 3, 2.4, 10 / 3)
    places = ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"]
    places += ["half_pixel_symmetric", "tf_crop_and_resize"]
    roundings = ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
    ways: list[dict[str, Any]] = [{"nearest_mode": way} for way in roundings]
    ways += [{"mode": "linear"}, {"mode": "cubic"}, {"mode": "linear", "antialias": 1}]
    for place, way in itertools.product(places, ways):
        options = way | {"coordinate_transformation_mode": place}
        region = f32(0, 0.1, 1, 1) if place == "tf_crop_and_resize" else None
        for scale in scales:
            yield Case("Resize", [ramp(30), region, f32(1, scale)], options, floor=3e-5)
        for size in (1, 5, 20):
            yield Case(
                "Resize", [ramp(10), region, None, i64(1, size)], options, floor=3e-5
            )
    for scale in scales:
        yield Case("Resize", [ramp(30), f32(1, scale)], opset=10)
    for scale in scales[-4:]:
        yield Case("Upsample", [ramp(30), f32(1, scale)], opset=9)
    for policy in ("not_larger", "not_smaller"):
        options = {"keep_aspect_ratio_policy": policy, "mode": "linear"}
        image = ramp(54).reshape(6, 9)
        yield Case("Resize", [image, None, None, i64(5, 12)], options, floor=3e-5)
    # ONNX Runtime rounds the ratio of the sizes, and copies an input whose shape stays.
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    x = ramp(14)
    yield Case("Resize", [x, None, None, i64(1, 2)], options, right=[x[:, [0, 7]]])
    x = ramp(5)
    yield Case("Resize", [x, None, f32(1, 1.1)], options, right=[x[:, [0, 0, 1, 2, 3]]])


def layers(rng: np.random.Generator) -> Iterator[Case]:
    def normal(*shape: int) -> np.ndarray:
        return rng.normal(size=shape).astype(np.float32)

    scale, shift, variance = f32(1, -2), f32(0, 3), f32(0, 1e30)
    for size in (0, 1e-20, 1, 1e15):
        x = normal(2, 2, 4) * np.float32(size)
        inputs: list[np.ndarray | None] = [x, scale, shift, shift, variance]
        yield Case("BatchNormalization", inputs, floor=1e-4)
        groups = {"num_groups": 1}
        yield Case("GroupNormalization", [x, scale, shift], groups, floor=1e-6)
        yield Case("GlobalMaxPool", [x])
        yield Case("GlobalAveragePool", [x], floor=1e-7 * size)
        for way in ("SAME_UPPER", "SAME_LOWER"):
            options: dict[str, Any] = {"auto_pad": way, "strides": [2]}
            for operator in ("Conv", "ConvTranspose"):
                yield Case(operator, [x, normal(2, 2, 3)], options, floor=1e-6 * size)
        for half in (0, 1):
            signal = x.reshape(1, -1, 1)[:, :15]
            yield Case("DFT", [signal], {"onesided": half}, floor=3e-5 * size)
        # Gates that saturate, and a sequence that is shorter than the other.
        for (operator, gates), clip in itertools.product(
            [("RNN", 1), ("GRU", 3), ("LSTM", 4)], [{}, {"clip": 0.5}]
        ):
            weights = [normal(2, 3 * gates, 4), normal(2, 3 * gates, 3)]
            inputs = [x, *weights, normal(2, 6 * gates), np.array([1, 2], np.int32)]
            options = {"hidden_size": 3, "direction": "bidirectional", **clip}
            yield Case(operator, inputs, options, 2, floor=1e-6)
        keys, mask = normal(2, 3, 4), matrix([[0, -INF, -1e30], [-1e4, 0, 0]])
        for causal in (0, 1):
            options = {"q_num_heads": 2, "kv_num_heads": 2, "is_causal": causal}
            yield Case("Attention", [x, keys, keys, mask], options, 1, 23, floor=1e-6)


def ranges() -> Iterator[Case]:
    def case(*bounds: float, dtype: type[np.number] = np.float32) -> Case:
        return Case("Range", [np.array(at, dtype) for at in bounds], floor=1e-6)

    yield from (case(0, 1, 0.1), case(1, -1, -0.25), case(1, 1, 0.1), case(0, 1, -1))
    yield case(5, -6, -4, dtype=np.int64)
    # The specification divides in f32. ONNX Runtime does so in f64, and gains a step.
    yield replace(case(0, 0.3, 0.1), right=[f32(0, 0.1, 0.2)])


def features() -> Iterator[Case]:
    x = matrix([[0, 0, 0], [-1, -2, -4], [1e15, 0.1, -3], [0.1, 7, 1e-10]])
    gaps = matrix([[NAN, INF, 1], [-1, NAN, 0.1]])
    for norm in ("L1", "L2", "MAX"):
        yield Case("ml.Normalizer", [x], {"norm": norm})
    yield Case("ml.Binarizer", [x], {"threshold": 0.1})
    yield Case("ml.Scaler", [gaps], {"offset": [1.0], "scale": [0.5]})
    yield Case("ml.Scaler", [i64(1, 2)], {"offset": [1.0, 0.5], "scale": [2.0, 3.0]})
    for missing in (NAN, INF, 0.1):
        options: dict[str, Any] = {"imputed_value_floats": [5.0, 6.0, 7.0]}
        yield Case("ml.Imputer", [gaps], options | {"replaced_value_float": missing})
    options = {"imputed_value_int64s": [9], "replaced_value_int64": I64.min}
    yield Case("ml.Imputer", [INTEGERS[None]], options)
    options = {"keys_floats": [0.1, NAN, -1.0], "values_int64s": [4, 5, 2**60]}
    # The specification lets NaN match, and ONNX Runtime does not.
    labels = i64(5, -1, -1, 2**60, 5, 4).reshape(2, 3)
    yield Case("ml.LabelEncoder", [gaps], options, right=[labels])
    options = {"keys_int64s": [2**53, 7], "values_floats": [1.5, 2.5]}
    yield Case("ml.LabelEncoder", [INTEGERS], options | {"default_float": NAN})
    yield Case("ml.OneHotEncoder", [x[:2]], {"cats_int64s": [-2, 0, 5]})
    yield Case("ml.ArrayFeatureExtractor", [x[1], i64(2, 0, 0, 1).reshape(2, 2)])
    yield Case("ml.FeatureVectorizer", [gaps, gaps], {"inputdimensions": [2, 4]})
    tree: dict[str, Any] = {"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2]}
    tree |= {"nodes_featureids": [0] * 3, "nodes_values": [0.1, 0.0, 0.0]}
    tree |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]}
    tree |= {"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0]}
    tree |= {"target_weights": [1.0, 2.0], "n_targets": 1}
    for test, tracks in itertools.product(
        ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"], [0, 1]
    ):
        options = {"nodes_modes": [f"BRANCH_{test}", "LEAF", "LEAF"]}
        options |= {"nodes_missing_value_tracks_true": [tracks, 0, 0]}
        yield Case("ml.TreeEnsembleRegressor", [gaps.reshape(-1, 1)], tree | options)


def cases() -> list[Case]:
    rng = np.random.default_rng(0)
    groups = [
        functions(),
        arithmetic(rng),
        reductions(),
        arrangements(),
        layers(rng),
        ranges(),
    ]
    with np.errstate(all="ignore"):
        return list(itertools.chain(*groups, windows(rng), resizing(), features()))

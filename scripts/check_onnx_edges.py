"""Compares imported operators with ONNX Runtime at extreme values, at ties and at awkward scales.

Usage: check_onnx_edges.py PATH_TO_TRITONIA [PART_OF_AN_OPERATOR]

The functions of one element are also exported again and run in ONNX Runtime, which checks what the
export composes. Zeros of either sign count as equal.
"""

import itertools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from command import Refused, Tritonia
from onnx import helper, numpy_helper
from onnx_edge_cases import Case, cases

CASES_PER_MODEL = 100
# In units of the type's precision.
TOLERANCE = 16
EXPORTED = {"Acos", "Acosh", "Asin", "Asinh", "Atanh", "Celu", "Elu", "Expm1", "Gelu"}
EXPORTED |= {"Log1p", "Mish", "Mod", "Relu", "Selu", "Softplus", "Softsign"}


def fed(case: Case) -> np.ndarray:
    assert case.inputs[0] is not None
    return case.inputs[0]


def model_of(group: Sequence[Case]) -> onnx.ModelProto:
    """The nodes side by side. They share one opset."""
    graph = onnx.GraphProto(name="edges")
    for i, case in enumerate(group):
        names = ["" if x is None else f"x{i}_{j}" for j, x in enumerate(case.inputs)]
        element = helper.np_dtype_to_tensor_dtype(fed(case).dtype)
        graph.input.append(
            helper.make_tensor_value_info(names[0], element, fed(case).shape)
        )
        for name, x in zip(names[1:], case.inputs[1:], strict=True):
            if x is not None:
                graph.initializer.append(numpy_helper.from_array(x, name))
        results = [f"y{i}_{j}" for j in range(case.outputs)]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
        domain, _, operator = case.operator.rpartition(".")
        domain = f"ai.onnx.{domain}" if domain else ""
        graph.node.append(
            helper.make_node(operator, names, results, domain=domain, **case.attributes)
        )
    opsets = [
        helper.make_opsetid("", group[0].opset),
        helper.make_opsetid("ai.onnx.ml", 3),
    ]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def run_in_runtime(model: bytes, group: Sequence[Case]) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    session = onnxruntime.InferenceSession(model, options)
    feeds = {f"x{i}_0": fed(case) for i, case in enumerate(group)}
    results: list[np.ndarray] = session.run(None, feeds)
    return results


def difference(case: Case, found: np.ndarray, right: np.ndarray) -> str | None:
    right = right.astype(np.int64) if right.dtype.kind in "iu" else right
    if (found.shape, found.dtype) != (right.shape, right.dtype):
        return f"gives {found.dtype}{found.shape}, not {right.dtype}{right.shape}"
    agrees = found == right
    if right.dtype.kind == "f" and case.operator == "Mod":
        agrees |= np.isnan(found) & np.isnan(right)
    elif right.dtype.kind == "f":
        limits = np.finfo(right.dtype)
        floor = max(case.floor, 2 * float(limits.tiny))
        with np.errstate(all="ignore"):
            agrees = np.isclose(found, right, TOLERANCE * limits.eps, floor, True)
    if agrees.all():
        return None
    wrong = np.flatnonzero(~agrees)[:5]
    alike = [x for x in case.inputs if x is not None and x.shape == right.shape]
    place = [x.ravel()[wrong].tolist() for x in alike] or wrong
    return f"gives {found.ravel()[wrong]} at {place}, not {right.ravel()[wrong]}"


def describe(case: Case) -> str:
    small = [x.tolist() for x in case.inputs[1:] if x is not None and x.size <= 4]
    return f"{case.operator} {fed(case).dtype} {small} {case.attributes}"


def problems(tritonia: Tritonia, group: Sequence[Case], again: bool) -> Iterator[str]:
    """`again` runs our export of the model, in place of the model itself."""
    path, exported = tritonia.folder / "model.onnx", tritonia.folder / "again.onnx"
    onnx.save(model_of(group), path)
    try:
        if again:
            tritonia.run("convert", path, exported)
            results = run_in_runtime(exported.read_bytes(), group)
        else:
            count = sum(case.outputs for case in group)
            results = tritonia.predict(path, [fed(case) for case in group], count)
    except Refused as refusal:
        if len(group) == 1:
            yield f"{describe(group[0])}: {refusal}"
            return
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            yield from problems(tritonia, half, again)
        return
    found = iter(results)
    for case in group:
        model = model_of([case]).SerializeToString()
        for right in case.right or run_in_runtime(model, [case]):
            if problem := difference(case, next(found), right):
                yield f"{'exported ' * again}{describe(case)}: {problem}"


def main() -> int:
    onnxruntime.set_default_logger_severity(3)
    chosen = [c for c in cases() if all(part in c.operator for part in sys.argv[2:])]
    exported = [c for c in chosen if c.operator in EXPORTED and fed(c).dtype == "f4"]
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        tritonia = Tritonia(Path(sys.argv[1]), Path(folder))
        for again, listed in ((False, chosen), (True, exported)):
            for opset in sorted({case.opset for case in listed}):
                alike = (case for case in listed if case.opset == opset)
                for group in itertools.batched(alike, CASES_PER_MODEL):
                    for problem in problems(tritonia, group, again):
                        print(problem)
                        failures += 1
    print(f"{len(chosen)} cases, {len(exported)} also exported: {failures} differ")
    return 1 if failures or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())

"""Checks our ONNX exports and model files with other people's readers.

Each folder that the export tests write holds one model and some runs of it. The export must pass
ONNX's checker and give the stored outputs in ONNX Runtime, and `safetensors` must open the model
file. Needs numpy, onnx, onnxruntime and safetensors.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from safetensors import safe_open

OPSET = 20
# Relative to an output's largest value, since f32 sums are taken in another order.
TOLERANCE = 1e-4
# Cases that must come out as the nodes that runtimes have fast kernels for.
PLAIN = {"plain": ["Conv", "Relu", "MaxPool", "ConvTranspose", "AveragePool", "Gemm"]}


def write_cases(folder: Path) -> None:
    subprocess.run(
        ["cargo", "test", "--workspace", "--test", "program", "export"],
        cwd=Path(__file__).parent.parent,
        env={**os.environ, "TRITONIA_EXPORTS": str(folder)},
        check=True,
    )


def check_names(case: Path, model: onnx.ModelProto) -> None:
    """The export keeps the model file's parameters and free axes."""
    with safe_open(case / "model.safetensors", "numpy") as file:
        document = json.loads(file.metadata()["tritonia.program"])
        exported = {tensor.name: tensor for tensor in model.graph.initializer}
        for state in document["state"]:
            stored = file.get_tensor(state["name"])
            if state["role"] == "trainable":
                found = onnx.numpy_helper.to_array(exported[state["name"]])
                np.testing.assert_array_equal(found, stored, strict=True)
    for declared, given in zip(document["inputs"], model.graph.input, strict=True):
        axes = [a if isinstance(a, int) else a["free"] for a in declared["shape"]]
        dims = [d.dim_param or d.dim_value for d in given.type.tensor_type.shape.dim]
        assert (given.name, dims) == (declared["name"], axes)


def check_values(case: Path) -> None:
    session = onnxruntime.InferenceSession(case / "model.onnx")
    runs = sorted({path.name.split("_")[0] for path in case.glob("*.npy")})
    assert runs, "no runs are stored"
    for run in runs:
        feeds = {
            given.name: np.load(case / f"{run}_input_{number}.npy")
            for number, given in enumerate(session.get_inputs())
        }
        for number, found in enumerate(session.run(None, feeds)):
            place = f"run {run}, output {number}"
            expected = np.load(case / f"{run}_output_{number}.npy")
            if expected.dtype.kind != "f":
                np.testing.assert_array_equal(found, expected, place, strict=True)
                continue
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0.01)
            np.testing.assert_allclose(
                found, expected, 0, TOLERANCE * scale, err_msg=place, strict=True
            )


def check(case: Path) -> None:
    model = onnx.load(case / "model.onnx")
    assert [(o.domain, o.version) for o in model.opset_import] == [("", OPSET)]
    onnx.checker.check_model(model, full_check=True)
    onnx.checker.check_model(case / "double.onnx", full_check=True)
    if case.name in PLAIN:
        moving = {"Constant", "Identity", "Reshape"}
        operators = [n.op_type for n in model.graph.node if n.op_type not in moving]
        assert operators == PLAIN[case.name], operators
    check_names(case, model)
    check_values(case)


def check_all(folder: Path) -> None:
    cases = sorted(folder.iterdir())
    assert PLAIN.keys() <= {case.name for case in cases}, "cases are missing"
    for case in cases:
        try:
            check(case)
        except Exception:
            print(f"the case {case.name} fails", file=sys.stderr)
            raise
    print(f"all {len(cases)} exports pass")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="cases written earlier")
    folder = parser.parse_args().folder
    onnxruntime.set_default_logger_severity(3)
    with tempfile.TemporaryDirectory() as scratch:
        if not folder:
            write_cases(Path(scratch))
        check_all(folder or Path(scratch))


if __name__ == "__main__":
    main()

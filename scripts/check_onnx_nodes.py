"""Runs ONNX's own node tests through `tritonia predict`.

Usage: check_onnx_nodes.py PATH_TO_TRITONIA [PART_OF_A_NAME]

It runs every test whose operators docs/onnx.md lists and whose types are f32, f64, i32, i64 or
bool. A test must pass unless that page lists it as failing, and then it must fail.
"""

import copy
import fnmatch
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from command import Refused, Tritonia
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

PAGE = Path(__file__).parent.parent / "docs" / "onnx.md"
TYPES = {
    TensorProto.FLOAT,
    TensorProto.DOUBLE,
    TensorProto.INT32,
    TensorProto.INT64,
    TensorProto.BOOL,
}


def table(heading: str, column: int) -> set[str]:
    """What one column of the first table under a heading has in backticks."""
    section = PAGE.read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    cells = [
        line.split("|")[column] for line in section.splitlines() if line.startswith("|")
    ]
    return set(re.findall(r"`([^`]+)`", " ".join(cells)))


def operators(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators(attribute.g)


def applies(model: onnx.ModelProto, supported: set[str]) -> bool:
    values = [*model.graph.input, *model.graph.output]
    types = {value.type.tensor_type.elem_type for value in values}
    return types <= TYPES and set(operators(model.graph)) <= supported


def array(value: object) -> np.ndarray:
    return (
        numpy_helper.to_array(value)
        if isinstance(value, TensorProto)
        else np.asarray(value)
    )


def with_stored_inputs(
    model: onnx.ModelProto, inputs: list[np.ndarray]
) -> onnx.ModelProto:
    """The same test as an exporter would write it: all inputs but the first are initialisers."""
    stored = copy.deepcopy(model)
    for declared, value in zip(model.graph.input[1:], inputs[1:], strict=True):
        stored.graph.initializer.append(numpy_helper.from_array(value, declared.name))
    return stored


def check(tritonia: Tritonia, case: TestCase) -> None:
    assert case.model and case.data_sets
    for given, wanted in case.data_sets:
        inputs = [array(value) for value in given]
        forms = [(case.model, inputs)]
        if len(inputs) > 1:
            forms.append((with_stored_inputs(case.model, inputs), inputs[:1]))
        for model, arguments in forms:
            path = tritonia.folder / "model.onnx"
            onnx.save(model, path)
            results = tritonia.predict(path, arguments, len(wanted))
            for found, expected in zip(results, map(array, wanted), strict=True):
                expected = (
                    expected.astype(np.int64)
                    if expected.dtype == np.int32
                    else expected
                )
                np.testing.assert_allclose(
                    found, expected, case.rtol, case.atol, strict=True
                )


def matches(name: str, pattern: str) -> bool:
    """An expanded test spells its operator out in others, so it needs a pattern of its own."""
    alike = ("_expanded" in name) == ("_expanded" in pattern)
    return alike and fnmatch.fnmatch(name, pattern)


def main() -> int:
    supported, excused = table("Operators", 2), table("Node tests", 1)
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    cases = [case for case in cases if case.model and applies(case.model, supported)]
    cases = [case for case in cases if all(part in case.name for part in sys.argv[2:])]
    passed = surprises = 0
    with tempfile.TemporaryDirectory() as folder:
        tritonia = Tritonia(Path(sys.argv[1]), Path(folder))
        for case in cases:
            name, problem = case.name.removeprefix("test_"), None
            try:
                check(tritonia, case)
                passed += 1
            except (AssertionError, Refused) as error:
                problem = " ".join(str(error).split())[:300]
            if bool(problem) != any(matches(name, pattern) for pattern in excused):
                print(f"{name}: {problem or 'passes, but is listed as failing'}")
                surprises += 1
    print(
        f"{passed} of {len(cases)} node tests pass; {surprises} differ from {PAGE.name}"
    )
    return 1 if surprises or not cases else 0


if __name__ == "__main__":
    sys.exit(main())

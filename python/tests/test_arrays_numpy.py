"""Seeded random calls give NumPy's values, types and errors."""

import warnings

import numpy as np
import pytest
from array_cases import CASES, Draw, assert_same, ours

import tritonia as tt

pytestmark = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.3.0",
    reason="the rules are those of NumPy 2.3",
)


def compare(call, operands):
    """Whether NumPy gave a result, and not an error. Either way, ours must be the same."""
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = call(np, *operands)
    except (TypeError, ValueError, IndexError) as error:
        kinds = tuple(
            it for it in (TypeError, ValueError, IndexError) if isinstance(error, it)
        )
        with pytest.raises(kinds):
            call(tt, *ours(operands))
        return False
    assert_same(call(tt, *ours(operands)), expected)
    return True


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_numpy(name):
    results = 0
    for seed in range(
        600 if name == "index" else 150 if name.startswith("at.") else 60
    ):
        call, operands = CASES[name](Draw(seed))
        try:
            results += compare(call, operands)
        except BaseException as error:
            error.add_note(f"seed {seed}, operands {operands}")
            raise
    assert results >= 5

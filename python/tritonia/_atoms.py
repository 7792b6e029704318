"""ASE's `Atoms` as the frames that an extended XYZ file of them would hold, and back."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from . import _native

if TYPE_CHECKING:
    from ase import Atoms

# A frame holds the atoms and the cell itself. Its other names are single words.
_FREE_NAME = re.compile(
    r"(?!(lattice|properties|pbc|species|pos)$)[^\s:]+", re.IGNORECASE
)
GEOMETRY = ("positions", "numbers", "cell", "pbc")
#: The rows and columns of xx, yy, zz, yz, xz and xy.
VOIGT = (..., [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1])


def is_atoms(value: object) -> TypeGuard[Atoms]:
    """Whoever has an `Atoms` has imported ASE, so this need not."""
    ase = sys.modules.get("ase")
    return ase is not None and isinstance(value, ase.Atoms)


def frame_of(atoms: Atoms, labelled: bool = True) -> _native.Frame:
    """The atoms and their cell, and if `labelled` their `info`, `arrays` and results."""
    if atoms.pbc.any() and not atoms.cell.array.any():
        raise ValueError("the atoms are periodic, but have no cell")
    keys, columns = _labels(atoms) if labelled else ({}, {})
    return _native.Frame(
        list(atoms.symbols),
        atoms.positions,
        atoms.cell.array.tolist() if atoms.cell.array.any() else None,
        atoms.pbc.tolist(),
        [(name, _text(value)) for name, value in keys.items() if _is_kept(name, value)],
        [
            (name, values.reshape(len(atoms), -1))
            for name, values in columns.items()
            if _is_kept(name, values) and values.dtype.kind in "fiub" and values.size
        ],
    )


def with_results(atoms: Atoms, frame: _native.Frame) -> Atoms:
    """A copy of `atoms` whose calculator holds what a potential has given for its `frame`."""
    from ase.calculators.singlepoint import SinglePointCalculator

    results: dict[str, Any] = {
        name: np.array(frame.column(name)) for name in ("forces", "energies")
    }
    (results["energy"],) = frame.numbers("energy")
    if stress := frame.numbers("stress"):
        results["stress"] = np.reshape(stress, (3, 3))[VOIGT]
    copy: Atoms = atoms.copy()
    if frame.numbers("uncertainty"):
        copy.arrays["uncertainties"] = np.array(frame.column("uncertainties"))
    copy.calc = SinglePointCalculator(copy, free_energy=results["energy"], **results)
    return copy


def _labels(atoms: Atoms) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values of the whole frame, and those of each atom."""
    from ase.io.extxyz import per_atom_properties, per_config_properties

    keys = dict(atoms.info)
    columns = {
        name: np.asarray(it)
        for name, it in atoms.arrays.items()
        if name not in GEOMETRY
    }
    for name, value in _results(atoms).items():
        if name in per_config_properties or name in per_atom_properties:
            place, own = (
                ("info", keys) if name in per_config_properties else ("arrays", columns)
            )
            if not np.array_equal(
                own.setdefault(name, np.asarray(value)), value, equal_nan=True
            ):
                raise ValueError(
                    f"the calculator and `atoms.{place}` disagree on `{name}`"
                )
    return keys, columns


def _results(atoms: Atoms) -> dict[str, Any]:
    """What the calculator has found. It is never asked to calculate, which may take hours."""
    results: dict[str, Any] = getattr(atoms.calc, "results", {})
    if results and getattr(atoms.calc, "atoms", None) is not None:
        changed = sorted(set(GEOMETRY).intersection(atoms.calc.check_state(atoms)))
        if changed:
            raise ValueError(
                f"the calculator's results are for atoms with other {' and '.join(changed)}: give "
                "each frame a calculator of its own, and call `get_forces` after the last change. "
                "If the results still hold, as after `wrap`, set `atoms.calc.atoms = atoms.copy()`"
            )
    return results


def _is_kept(name: object, value: object) -> bool:
    return (
        value is not None and isinstance(name, str) and bool(_FREE_NAME.fullmatch(name))
    )


def _text(value: object) -> str:
    """As ASE writes a key, but with numbers that read back exactly."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return " ".join(map(_text, value))
    return "FT"[value] if isinstance(value, bool) else str(value)

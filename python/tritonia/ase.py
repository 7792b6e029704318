"""A trained potential as a calculator for ASE."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._atoms import GEOMETRY, VOIGT
from ._program import Program, load

try:
    from ase import Atoms
    from ase.calculators import calculator
    from ase.data import chemical_symbols
except ModuleNotFoundError as error:
    message = "tritonia.ase needs ASE: pip install 'tritonia[ase]'"
    raise ModuleNotFoundError(message, name=error.name) from error

__all__ = ["Calculator"]


class Calculator(calculator.Calculator):
    """Energy, forces and stress from a potential, in the units of its training data.

    `model` is the path of a model file, or a program such as `run.model`, whose present
    weights are taken. Neighbours are listed up to `skin` beyond the cut-off, which
    saves searches and does not change the results. The first structure that is far
    outside the training data gives a `RuntimeWarning`.
    """

    implemented_properties = [  # noqa: RUF012 (ASE declares it as a list)
        "energy",
        "free_energy",
        "energies",
        "forces",
        "stress",
        "stresses",
        "uncertainties",
    ]

    def __init__(
        self,
        model: str | os.PathLike[str] | Program,
        *,
        skin: float = 0.5,
        atoms: Atoms | None = None,
    ) -> None:
        if isinstance(model, str | os.PathLike):
            model = load(model)
        if not isinstance(model, Program):
            raise TypeError(
                "a calculator takes the path of a potential, or a program such as "
                f"`run.model`, not {type(model).__name__}"
            )
        self._model = Program(model._current())
        self._has_warned = False
        super().__init__(atoms=atoms, skin=skin)  # type: ignore[no-untyped-call]

    @property
    def cutoff(self) -> float:
        """The distance within which atoms are neighbours."""
        return self._potential.cutoff

    @property
    def elements(self) -> list[str]:
        """The symbols of the elements that the potential was trained on."""
        return [chemical_symbols[number] for number in self._potential.elements]

    @property
    def uncertainty_limit(self) -> float | None:
        """The uncertainty beyond which an atom is far outside the training data."""
        return self._potential.uncertainty_limit

    def get_uncertainties(self, atoms: Atoms | None = None) -> NDArray[np.float64]:
        """For each atom, the size that the error of its force is likely to have."""
        return np.asarray(self.get_property("uncertainties", atoms))  # type: ignore[no-untyped-call]

    @property
    def searches(self) -> int:
        """How often the neighbour list has been built."""
        return self._potential.searches

    def set(self, **parameters: Any) -> dict[str, Any]:
        """Changes `skin`, which is the only parameter."""
        if unknown := parameters.keys() - {"skin"}:
            raise TypeError(f"the only parameter is `skin`, not `{min(unknown)}`")
        if "skin" in parameters:
            self._use_skin(parameters["skin"])
        changed: dict[str, Any] = super().set(**parameters)  # type: ignore[no-untyped-call]
        return changed

    def check_state(self, atoms: Atoms, tol: float = 0.0) -> list[str]:
        """What differs at all from the last atoms. ASE's check costs a small step's time."""
        return [
            name
            for name in GEOMETRY
            if self.atoms is None
            or not np.array_equal(getattr(self.atoms, name), getattr(atoms, name))
        ]

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] | None = None,
        system_changes: Sequence[str] = calculator.all_changes,
    ) -> None:
        """Fills `results`. The atoms' stresses are worked out only if asked for."""
        self.results = {}
        super().calculate(atoms, properties, system_changes)  # type: ignore[no-untyped-call]
        if (atoms := self.atoms) is None:
            raise ValueError("the calculator has no atoms yet")
        wanted = properties or ()
        energies, forces, stress, stresses, uncertainties, warning = (
            self._potential.evaluate(
                atoms.numbers,
                atoms.positions,
                atoms.cell.array.tolist(),
                atoms.pbc.tolist(),
                "stresses" in wanted,
            )
        )
        results = self.results
        results["energies"], results["forces"] = np.array(energies), np.array(forces)
        results["energy"] = results["free_energy"] = float(results["energies"].sum())
        for name, tensor in [("stress", stress), ("stresses", stresses)]:
            if tensor is not None:
                results[name] = np.asarray(tensor)[VOIGT]
        if uncertainties is not None:
            results["uncertainties"] = np.array(uncertainties)
        if warning is not None and not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{warning}. This is said once", RuntimeWarning, stacklevel=2)

    def _use_skin(self, skin: float) -> None:
        self._potential = _native.Potential(self._model._current(), skin)

    def _get_name(self) -> str:
        return "tritonia"

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_potential"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._use_skin(self.parameters["skin"])

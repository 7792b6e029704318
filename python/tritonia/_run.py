"""The results of a job, and how they are shown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._program import Program

if TYPE_CHECKING:
    from pathlib import Path

    from numpy.typing import NDArray


class Picture(bytes):
    """The bytes of a PNG file, which a notebook shows."""

    def _repr_png_(self) -> bytes:
        return bytes(self)

    def __repr__(self) -> str:
        return f"<PNG picture of {len(self)} bytes>"


class Run:
    """The results of a job, however it has ended. Look at `usable` before trusting them."""

    def __init__(self, report: _native.Report) -> None:
        self.ending: str = report.ending()
        """Why the run ended: `completed`, `stopped_early`, `stalled`, `interrupted`, `diverged`
        or `unconverged`."""
        self.usable: bool = report.is_usable()
        """Whether the ending is one of the first three."""
        self.model: Program = Program(report.model())
        """The trained model, with its scalings. That of an inverse design is the job's own."""
        self.metrics: dict[str, Any] = dict(report.metrics())
        """The final figures, as in `metrics.json`."""
        self.history: dict[str, NDArray[np.float64]] = {
            name: np.array(column) for name, column in report.history()
        }
        """Each column of `history.csv`."""
        self.design: NDArray[Any] | None = _copied(report.design())
        """For an inverse design, the input with the lowest loss."""
        self.prediction: NDArray[Any] | None = _copied(report.prediction())
        """For an inverse design, the model's first output there."""
        self.notes: list[str] = report.notes()
        """The other lines that the command prints, such as what a potential's frames hold."""
        self.folder: Path | None = report.folder()
        """Where the results have been written, if anywhere."""
        # Drawing takes longer than many a run, so it waits until someone looks.
        self._pictures: _native.Report | dict[str, Picture] = report

    @property
    def pictures(self) -> dict[str, Picture]:
        """By their names in a run's folder, such as `history.png`."""
        if isinstance(self._pictures, _native.Report):
            self._pictures = {
                name: Picture(png) for name, png in self._pictures.pictures()
            }
        return self._pictures

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pictures": self.pictures}

    def __repr__(self) -> str:
        width = max(map(len, self.metrics))
        lines = [
            f"{name:{width}}  {_shown(value)}" for name, value in self.metrics.items()
        ]
        return "\n".join(lines + self.notes)

    def _repr_html_(self) -> str:
        from base64 import b64encode
        from html import escape

        cell = '<td style="text-align: left">{}</td>'.format
        rows = "".join(
            f"<tr>{cell(escape(name))}{cell(escape(_shown(value)))}</tr>"
            for name, value in self.metrics.items()
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        pictures = "".join(
            f'<img alt="{escape(name)}" style="width: 32em; max-width: 100%" '
            f'src="data:image/png;base64,{b64encode(png).decode()}">'
            for name, png in self.pictures.items()
        )
        layout = "display: flex; flex-wrap: wrap; gap: 1em; align-items: flex-start"
        return f'<div style="{layout}"><table style="margin: 0">{rows}</table>{pictures}</div>{notes}'


def _copied(array: _native.Array | None) -> NDArray[Any] | None:
    return None if array is None else np.array(array)


def _shown(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)

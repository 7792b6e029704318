"""What a callback sees of a run, and the progress bar of a notebook."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from . import _native
from ._program import Program

Hook = Callable[[dict[str, Any], _native.Controls], None]

_MOMENTS = ("after_step", "after_epoch")


class Progress:
    """A run, as a callback sees it. Its figures can be kept, but it acts only during the call."""

    # So that setting `lr`, say, is an error.
    __slots__ = (
        "_controls",
        "_rate",
        "epoch",
        "fraction",
        "loss",
        "row",
        "stage",
        "step",
        "time_left",
    )

    def __init__(self, position: dict[str, Any], controls: _native.Controls) -> None:
        self.step: int = position["step"]
        """The steps of all stages so far."""
        self.epoch: int = position["epoch"]
        """The epoch of the last step, from 1. Each step of a PDE or a design is an epoch."""
        self.stage: int = position["stage"]
        """The optimiser's stage, from 1."""
        self.loss: float = position["loss"]
        """The training loss of the step or the epoch that has just ended."""
        self.row: dict[str, float] = dict(position["row"])
        """The latest row of the history, which is empty until there is one."""
        self.fraction: float = position["fraction"]
        """How much of the run is done, from 0 to 1."""
        self.time_left: float | None = position["time_left"]
        """In seconds, once it is known."""
        self._rate: float = position["learning_rate"]
        self._controls = controls

    @property
    def learning_rate(self) -> float:
        """The rate of the next step. Setting it changes the rate that schedules start from."""
        return self._rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        if not 0 <= rate < math.inf:
            raise ValueError(
                f"the learning rate must be a finite number from 0 up, not {rate}"
            )
        self._rate = self._controls.set_learning_rate(rate)

    @property
    def model(self) -> Program:
        """A copy of the model as it is now, with its scalings."""
        return Program(self._controls.model())

    def stop(self) -> None:
        """Ends the run before its next step."""
        self._controls.stop()

    def __repr__(self) -> str:
        return f"Progress(epoch={self.epoch}, step={self.step}, loss={self.loss:.4g})"


def hooks(callback: object) -> tuple[Hook | None, Hook | None]:
    """What to call after each step and after each row, for one callback or several."""
    is_one = callable(callback) or not isinstance(callback, Iterable)
    given = [] if callback is None else [callback] if is_one else list(callback)  # type: ignore[call-overload]
    functions: dict[str, list[Callable[[Progress], object]]] = {
        name: [] for name in _MOMENTS
    }
    for each in given:
        methods = {
            name: getattr(each, name) for name in _MOMENTS if hasattr(each, name)
        }
        if isinstance(each, type) or not (methods or callable(each)):
            raise TypeError(
                "a callback is a function, or an object with `after_step` or `after_epoch`, "
                f"not {each!r}"
            )
        for name, function in (methods or {"after_epoch": each}).items():
            functions[name].append(function)
    return _hook(functions["after_step"]), _hook(functions["after_epoch"])


def _hook(functions: list[Callable[[Progress], object]]) -> Hook | None:
    def call(position: dict[str, Any], controls: _native.Controls) -> None:
        progress = Progress(position, controls)
        for function in functions:
            function(progress)

    return call if functions else None


def in_notebook() -> bool:
    """Whether this is the kernel of a notebook, and not IPython in a terminal."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def notebook_bar() -> Iterator[Hook]:
    """Draws in one place of the cell's output, and clears it at the end."""
    from IPython.display import DisplayHandle

    handle: Any = DisplayHandle()
    is_shown = False

    def draw(position: dict[str, Any], controls: _native.Controls) -> None:
        nonlocal is_shown
        at = Progress(position, controls)
        left = "" if at.time_left is None else f", {_duration(at.time_left)} left"
        words = f"{at.fraction:.0%}, step {at.step}, loss {at.loss:.3e}{left}"
        html = f'<progress value="{at.fraction:.3f}"></progress> {words}'
        show = handle.update if is_shown else handle.display
        show({"text/plain": words, "text/html": html}, raw=True)
        is_shown = True

    try:
        yield draw
    finally:
        if is_shown:
            handle.update({"text/plain": "", "text/html": ""}, raw=True)


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"

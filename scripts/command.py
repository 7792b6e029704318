"""Drives the `tritonia` command for the checks against other libraries."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np


class Refused(Exception):
    """The command failed, with this message."""


class Tritonia:
    """The command, working in a folder of its own."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary.resolve()
        self.folder = folder

    def run(self, *arguments: str | Path) -> None:
        done = subprocess.run(
            [self.binary, *arguments], check=False, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise Refused(done.stderr.strip())

    def save(self, name: str, array: np.ndarray) -> Path:
        path = self.folder / f"{name}.npy"
        np.save(path, array)
        return path

    def predict(
        self, model: Path, inputs: Sequence[np.ndarray], outputs: int = 1
    ) -> list[np.ndarray]:
        given = [self.save(f"input{i}", x) for i, x in enumerate(inputs)]
        results = [self.folder / f"output{i}.npy" for i in range(outputs)]
        self.run("predict", model, *given, *(f"--out={path}" for path in results))
        return [np.load(path) for path in results]

    def grad(
        self,
        model: Path,
        x: np.ndarray,
        upstream: np.ndarray,
        along: Sequence[np.ndarray],
    ) -> np.ndarray:
        result = self.folder / "gradient.npy"
        flags = [f"--along={self.save(f'along{i}', v)}" for i, v in enumerate(along)]
        flags.append(f"--upstream={self.save('upstream', upstream)}")
        self.run("grad", model, self.save("x", x), *flags, "-o", result)
        gradient: np.ndarray = np.load(result)
        return gradient

"""Builds and runs the benchmarks, finds the peers' versions, and prints tables."""

import importlib
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

NAMES = [
    *("mlp", "cnn2d", "cnn3d", "pinn", "pinn64", "pinn_wide", "rollout"),
    *("forces", "fno", "pad3d", "avgpool3d", "latency"),
]


def shared_folder() -> Path:
    """Holds the peers' versions of the workloads in `bench`, and public data in `data`."""
    shared = os.environ.get("TRITONIA_SHARED")
    if not shared:
        raise SystemExit("set TRITONIA_SHARED to the folder with `bench` and `data`")
    return Path(shared).resolve()


def peer_module(name: str) -> Any:
    """Imports one of the peers' scripts, and writes nothing beside it."""
    if (folder := str(shared_folder() / "bench")) not in sys.path:
        sys.path.append(folder)
    sys.dont_write_bytecode = True
    return importlib.import_module(name)


def row(*cells: str | float | None) -> None:
    shown = (f"{x:.3g}" if isinstance(x, float) else x or "-" for x in cells)
    print("|", " | ".join(map(str, shown)), "|", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


class Benchmark:
    """A benchmark's executable, built with these options of Cargo."""

    def __init__(self, *options: str, name: str = "workloads") -> None:
        command = ["cargo", "build", "--bench", name, *options]
        messages = subprocess.check_output(
            [*command, "--message-format=json-render-diagnostics"],
            cwd=Path(__file__).parent.parent,
        )
        self.path: str = next(
            message["executable"]
            for message in map(json.loads, messages.splitlines())
            if message.get("target", {}).get("name") == name
        )

    def output(self, *arguments: str, variables: Mapping[str, str] = {}) -> str:
        return subprocess.check_output(
            [self.path, *arguments], env={**os.environ, **variables}, text=True
        )

    def measure(
        self, *arguments: str, variables: Mapping[str, str] = {}
    ) -> dict[str, float]:
        line = self.output(*arguments, variables=variables)
        figures: dict[str, float] = json.loads(line)
        return figures

    def dump(self, name: str, folder: Path) -> None:
        subprocess.run([self.path, name, f"--dump={folder}"], check=True)

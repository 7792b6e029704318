"""Builds and runs the `workloads` benchmark."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

NAMES = [
    *("mlp", "cnn2d", "cnn3d", "pinn", "pinn64", "forces", "fno"),
    *("pad3d", "avgpool3d", "latency"),
]


def shared_folder() -> Path:
    """Holds the peers' versions of the workloads in `bench`, and public data in `data`."""
    shared = os.environ.get("TRITONIA_SHARED")
    if not shared:
        raise SystemExit("set TRITONIA_SHARED to the folder with `bench` and `data`")
    return Path(shared).resolve()


class Benchmark:
    """The benchmark's executable, built with these options of Cargo."""

    def __init__(self, *options: str) -> None:
        command = ["cargo", "build", "--bench", "workloads", *options]
        messages = subprocess.check_output(
            [*command, "--message-format=json-render-diagnostics"],
            cwd=Path(__file__).parent.parent,
        )
        self.path: str = next(
            message["executable"]
            for message in map(json.loads, messages.splitlines())
            if message.get("target", {}).get("name") == "workloads"
        )

    def measure(
        self, *arguments: str, variables: Mapping[str, str] = {}
    ) -> dict[str, float]:
        line = subprocess.check_output(
            [self.path, *arguments], env={**os.environ, **variables}
        )
        figures: dict[str, float] = json.loads(line)
        return figures

    def dump(self, name: str, folder: Path) -> None:
        subprocess.run([self.path, name, f"--dump={folder}"], check=True)

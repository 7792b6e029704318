"""Models as data."""

import os

from . import _native


class Program:
    """A model as data."""

    def __init__(self, graph: _native.Graph) -> None:
        self._graph = graph

    def _current(self) -> _native.Graph:
        """The graph with the present weights."""
        return self._graph

    def __call__(self, *inputs: object) -> _native.Array | tuple[_native.Array, ...]:
        outputs = self._graph.run(inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def save(self, path: str | os.PathLike[str]) -> None:
        self._graph.save(path)


def load(path: str | os.PathLike[str]) -> Program:
    """Reads a model file, an ONNX model or one of athena's."""
    return Program(_native.Graph.load(path))

"""Programs: models as data, which need none of their code to run."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _export, _files, _native, _tree
from ._module import Module
from ._tracing import Unchanging


class Input(NamedTuple):
    """One input of a program."""

    name: str
    dtype: np.dtype[Any]
    #: Each axis's length, or its name if it is free.
    shape: tuple[int | str, ...]


class _Recording(Unchanging):
    """A graph that can be pickled."""

    def __init__(self, graph: _native.Graph) -> None:
        self.graph = graph
        self.paths = [path for path, _, _ in graph.state()]

    def __getstate__(self) -> bytes:
        return _files.content(self.graph.save)

    def __setstate__(self, content: bytes) -> None:
        _Recording.__init__(self, _files.read(content, _native.Graph.load))


class Program(Module):
    """A model as data: a signature, named parameters and a recording of what it computes.

    `load`, `Program.trace` and a run's `model` give one. It is a module like any other, so it can be
    differentiated, trained further or made part of another. It starts in `eval` mode.
    """

    _unnamed = ("_weights", "_running")
    _training = False

    def __init__(self, graph: _native.Graph) -> None:
        state = graph.state()
        self._recording = _Recording(graph)
        self._weights = {path: it for path, it, role in state if role != "buffer"}
        # Apart, since a call assigns these while the weights are being differentiated.
        self._running = {path: it for path, it, role in state if role == "buffer"}
        self._roles = {path: role for path, _, role in state if role != "trainable"}
        #: Text by key, which is saved with the model.
        self.metadata: dict[str, str] = graph.metadata()

    @staticmethod
    def trace(
        model: Callable[..., Any],
        *examples: object,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        free: _export.Free | None = None,
    ) -> "Program":
        """Records a module, a method of one or a function, on arrays like `examples`, in both modes.

        A module's arrays keep their paths and roles, and any others become constants. `inputs` and
        `outputs` are names. The first axis of each input takes any length, unless `free` lists such axes
        for each input: `[[0, 2, 3]]`, or with names `[{0: "atoms"}, {1: "edges"}]`.
        """
        owner = getattr(model, "__self__", model)
        flag = owner._training if isinstance(owner, Module) else True
        return Program(
            _export.graph_of(
                model, flag, examples, inputs=inputs, outputs=outputs, free=free
            )
        )

    @property
    def inputs(self) -> list[Input]:
        """What it takes. Each input is cast to its type."""
        return [
            Input(
                name, dtype, tuple(it or n for n, it in zip(shape, free, strict=True))
            )
            for name, dtype, shape, free in self._recording.graph.inputs()
        ]

    @property
    def outputs(self) -> list[str]:
        """The names of what it gives."""
        return self._recording.graph.outputs()

    def forward(self, *inputs: object, **named: object) -> Any:
        """The output for a batch of each input, or a tuple if there are several."""
        if named:
            rest = [input.name for input in self.inputs[len(inputs) :]]
            if set(named) != set(rest):
                raise TypeError(
                    f"the inputs left to name are {rest}, not {list(named)}"
                )
            inputs += tuple(named[name] for name in rest)
        if any(hasattr(it, "columns") or hasattr(it, "get_positions") for it in inputs):
            # A table is read by the names of its columns, and atoms need their neighbours.
            from ._predict import predict

            found = predict(self, *inputs)
            return (
                _tree.tree_map(_native.Array, found) if _tree.leaves(found) else found
            )
        weights, mode = (
            self._weights | self._running,
            _export.layer_mode(self._training),
        )
        values = [weights[path] for path in self._recording.paths]
        outputs, updates = self._recording.graph.call(values, inputs, mode)
        if updates and mode is not False:
            self._running = self._running | dict(updates)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _current(self) -> _native.Graph:
        """The graph with the present weights."""
        leaves = {leaf.name: leaf for leaf in _tree.leaves(self)}
        listing = _export.listing([leaves[path] for path in self._recording.paths])
        return self._recording.graph.revised(listing, self.outputs, self.metadata)

    def _prepare_for(self, dtype: np.dtype[Any]) -> None:
        self._recording = _Recording(self._current().cast(dtype))

    def save(
        self, path: str | os.PathLike[str], *examples: object, **options: Any
    ) -> None:
        """Writes a model file, or ONNX under a name that ends in `.onnx`. It needs no examples."""
        if examples and options:
            super().save(path, *examples, **options)
        elif options:
            raise TypeError(
                "to change the signature, give an example of each input too"
            )
        else:
            _export.check_name(path)
            self._current().save(path)

    def __repr__(self) -> str:
        inputs = ", ".join(
            f"{name}: {dtype}{list(shape)}" for name, dtype, shape in self.inputs
        )
        signature = f"({inputs}) -> {', '.join(self.outputs)}".replace("'", "")
        return f"Program{signature}, {self.parameter_count()} trainable parameters"


def load(path: str | os.PathLike[str]) -> Program:
    """Reads a model file, an ONNX model or one of athena's. No code in the file is run."""
    return Program(_native.Graph.load(path))

"""Traces a module into the graph of a program, which holds both of its modes."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native, _overlay, _tree
from ._native import Array, apply
from ._overlay import Holder
from ._tracing import as_array
from ._tree import Leaf

#: For each input, the axes that take any length, with or without names.
Free = Sequence[Sequence[int] | Mapping[int, str]]


@dataclass
class _Export:
    #: Modules with this flag follow the program's mode. Others have been set apart, and keep theirs.
    flag: bool
    #: What `Module.training` says in this pass, and whether a user's code has asked.
    training: bool = False
    was_asked: bool = False


class _Thread(threading.local):
    export: _Export | None = None


_thread = _Thread()


def is_training(flag: bool) -> bool:
    """What a module with this flag tells a user's code."""
    export = _thread.export
    if export is None or flag != export.flag:
        return flag
    export.was_asked = True
    return export.training


def layer_mode(flag: bool) -> bool | None:
    """The mode of a layer of ours with this flag. `None` is the mode of the program."""
    export = _thread.export
    return None if export is not None and flag == export.flag else flag


def listing(leaves: Sequence[Leaf]) -> list[tuple[str, object, str]]:
    """Leaves as the compiled part takes them."""
    return [(leaf.name, leaf.value, leaf.role or "trainable") for leaf in leaves]


def check_name(path: str | os.PathLike[str]) -> None:
    """Refuses a name that promises another library's file."""
    if os.fspath(path).lower().endswith((".pt", ".pth", ".pkl", ".npz", ".h5")):
        raise ValueError(f"{path}: a model is saved as `.safetensors` or `.onnx`")


def _outputs(result: object) -> dict[str, Array]:
    if isinstance(result, dict):
        named = result
    elif isinstance(result, (tuple, list)):
        names = getattr(result, "_fields", (f"output_{n}" for n in range(len(result))))
        named = dict(zip(names, result, strict=True))
    else:
        named = {"output": result}
    if not named or not all(map(_tree.is_array, named.values())):
        raise TypeError(
            "a program must return an array, or a tuple or a dict of arrays"
        )
    return {str(name): as_array(value) for name, value in named.items()}


def _signature(
    examples: Sequence[object], names: Sequence[str] | None, free: Free | None
) -> list[tuple[str, Array, dict[int, str]]]:
    if not examples:
        raise TypeError(
            "give an example of each input, whose type and shape the model is traced for"
        )
    arrays = [as_array(example) for example in examples]
    numbered = (
        ["input"] if len(arrays) == 1 else [f"input_{n}" for n in range(len(arrays))]
    )
    # Inputs whose first axes are as long share that axis.
    lengths = list(dict.fromkeys(x.shape[0] for x in arrays if x.ndim))
    batches = {
        n: f"batch_{place}" if place else "batch" for place, n in enumerate(lengths)
    }
    for what, given in (("inputs", names), ("free", free)):
        if given is not None and len(given) != len(arrays):
            raise ValueError(
                f"`{what}` has {len(given)} entries for {len(arrays)} examples"
            )
    signature = []
    for n, (name, x) in enumerate(zip(names or numbered, arrays, strict=True)):
        axes = [0][: x.ndim] if free is None else free[n]
        if not all(-x.ndim <= axis < x.ndim for axis in axes):
            raise ValueError(
                f"`free` names the axes {list(axes)}, but `{name}` has {x.ndim}"
            )
        labels = axes if isinstance(axes, Mapping) else {}
        usual = {
            axis: f"{name}_{axis}" if axis else batches[x.shape[0]]
            for axis in range(x.ndim)
        }
        signature.append(
            (name, x, {k % x.ndim: labels.get(k, usual[k % x.ndim]) for k in axes})
        )
    return signature


def graph_of(
    model: Callable[..., Any],
    flag: bool,
    examples: Sequence[object],
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    free: Free | None = None,
) -> _native.Graph:
    """See `Program.trace`. `flag` is the model's own `training`."""
    root = model if isinstance(model, Holder) else getattr(model, "__self__", None)
    root = root if isinstance(root, Holder) else None
    leaves, names = _tree.leaves(root), list[str]()

    def one_pass(
        values: list[Array], given: list[Array]
    ) -> tuple[list[Array], list[Array]]:
        """The outputs, and the values with any new buffers."""
        with _overlay.fresh() as overlay:
            for write in _tree.covers(root, leaves, values)[1]:
                overlay.write(write)
            result = _outputs(model(*given))
            after = {leaf.path: leaf.value for leaf in _tree.leaves(root)}
        names[:] = result
        return list(result.values()), [
            after.get(it.path, old) for it, old in zip(leaves, values, strict=True)
        ]

    def record(
        values: list[Array], given: list[Array]
    ) -> tuple[list[Array], dict[int, Array]]:
        outer, export = _thread.export, _Export(flag)
        _thread.export = export
        try:
            results, new = one_pass(values, given)
            if export.was_asked:
                export.training = True
                in_training, new = one_pass(values, given)
                pairs = zip(in_training, results, strict=True)
                results = [apply("where", _native.mode(), *pair) for pair in pairs]
        finally:
            _thread.export = outer
        changed = [n for n, value in enumerate(new) if value is not values[n]]
        for leaf in (leaves[n] for n in changed if leaves[n].role != "buffer"):
            raise TypeError(
                f"the model assigns `{leaf.name}`: declare state with `register_buffer`"
            )
        return results, {n: new[n] for n in changed}

    try:
        graph = _native.Graph.trace(
            record, listing(leaves), _signature(examples, inputs, free)
        )
    except ValueError as error:
        words, is_about_an_axis, _ = str(error).partition(
            ": declare it so, or use `dim`"
        )
        if is_about_an_axis:
            advice = (
                "leave it out of `free`, or keep the model from comparing that length or "
                "reading it, as `len(x)` does. Arithmetic on `x.shape[0]` stays free"
            )
            raise ValueError(f"{words}: {advice}") from None
        raise
    return graph.revised(graph.state(), outputs or names, {})

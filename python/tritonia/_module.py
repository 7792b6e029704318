"""Modules: plain classes that hold parameters."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike

from . import _export, _native, _tree
from ._functions import astype
from ._native import Array
from ._overlay import Holder, stored
from ._tracing import as_array
from ._tree import Leaf

#: How many paths a message lists.
_MOST_SHOWN = 20


class Module(Holder):
    """The base of all models. Set attributes in `__init__`, and write `forward` or `__call__`.

    Attributes may be arrays, modules, and lists, tuples and dicts of them. Each floating-point
    `tritonia.Array` among them is a parameter, known by a path such as `blocks.0.weight`, unless it is
    a buffer. NumPy arrays and numbers are settings, which never train.
    """

    _training = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Calls `forward`."""
        return self.forward(*args, **kwargs)

    if TYPE_CHECKING:
        forward: Any
    else:

        def forward(self, *args: Any, **kwargs: Any) -> Any:
            """What the module computes."""
            raise NotImplementedError(f"{type(self).__name__} has no `forward`")

    def parameters(self) -> dict[str, Array]:
        """The arrays that train, by path."""
        return {
            it.name: it.value for it in _tree.leaves(self) if it.role == "trainable"
        }

    def buffers(self) -> dict[str, Array]:
        """The arrays that never train, by path: running statistics, constants and indices."""
        return {
            it.name: it.value
            for it in _tree.leaves(self)
            if it.role in ("buffer", "constant")
        }

    def state(self) -> dict[str, Array]:
        """All arrays by path: parameters, frozen ones too, and buffers."""
        return {leaf.name: leaf.value for leaf in _tree.leaves(self)}

    def parameter_count(self) -> int:
        """The number of elements that train."""
        return sum(int(value.size) for value in self.parameters().values())

    def register_buffer(self, name: str, value: object) -> None:
        """Sets an attribute to an array that is saved but never trained. `forward` may assign it."""
        self._roles = {**self._roles, name: "buffer"}
        setattr(self, name, as_array(value))

    def update(self, values: Mapping[str, object]) -> Self:
        """Replaces arrays by path. Each is cast to the type that it replaces, and keeps its shape."""
        leaves = {leaf.name: leaf for leaf in _tree.leaves(self)}
        new = []
        for path, value in values.items():
            if path not in leaves:
                raise _unknown(KeyError, path, list(leaves.values()))
            old, given = leaves[path].value, as_array(value)
            if given.shape != old.shape:
                raise ValueError(
                    f"`{path}` has the shape {old.shape}, not {given.shape}"
                )
            new.append(astype(given, old.dtype))
        _tree.assign(self, [leaves[path] for path in values], new)
        return self

    def load_weights(self, path: str | os.PathLike[str]) -> Self:
        """Takes all arrays from a model file or a safetensors file with the same paths."""
        leaves = _tree.leaves(self)
        _tree.assign(self, leaves, _native.load_weights(_export.listing(leaves), path))
        return self

    def freeze(self, path: str = "") -> Self:
        """Stops training the parameters at or under `path`. Running statistics still follow the data."""
        return self._change_roles(path, "trainable", "frozen")

    def unfreeze(self, path: str = "") -> Self:
        """Undoes `freeze` at or under `path`."""
        return self._change_roles(path, "frozen", "trainable")

    def _change_roles(self, path: str, old: str, new: str) -> Self:
        leaves = _tree.leaves(self)
        chosen = [
            it for it in leaves if not path or f"{it.name}.".startswith(f"{path}.")
        ]
        if path and not chosen:
            raise _unknown(ValueError, path, leaves)
        for leaf in chosen:
            if leaf.role == old and leaf.owner:
                module, start = leaf.owner
                stored(module)["_roles"] = {**module._roles, leaf.name[start:]: new}
        return self

    @property
    def training(self) -> bool:
        """Whether dropout is on, and batch norm follows each batch. A new module is training."""
        return _export.is_training(self._training)

    def train(self, mode: bool = True) -> Self:
        """Sets `training` for this module and all within it."""
        if not isinstance(mode, bool):
            raise TypeError(
                "`train` only sets the mode, and takes a bool: `tritonia.fit` trains"
            )
        for module in _tree.holders(self):
            if isinstance(module, Module):
                stored(module)["_training"] = mode
        return self

    def eval(self) -> Self:
        """Sets the module, and all within it, to predict."""
        return self.train(False)

    def set_dtype(self, dtype: DTypeLike) -> Self:
        """Converts all floating-point arrays to float32 or float64."""
        dtype = np.dtype(dtype)
        if dtype not in (np.float32, np.float64):
            raise ValueError(f"parameters are float32 or float64, not {dtype}")
        for module in _tree.holders(self):
            if isinstance(module, Module):
                module._prepare_for(dtype)
        leaves = [leaf for leaf in _tree.leaves(self) if leaf.value.dtype.kind == "f"]
        _tree.assign(self, leaves, [astype(leaf.value, dtype) for leaf in leaves])
        return self

    def _prepare_for(self, dtype: np.dtype[Any]) -> None:
        """Converts whatever else depends on the type."""

    def save(
        self, path: str | os.PathLike[str], *examples: object, **options: Any
    ) -> None:
        """Writes a model file, or ONNX under a name that ends in `.onnx`, that needs no Python to run.

        `examples` has an array for each input. `options` are those of `Program.trace`.
        """
        _export.check_name(path)
        _export.graph_of(self, self._training, examples, **options).save(path)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__}("]
        for leaf in _tree.leaves(self):
            role = "" if leaf.role == "trainable" else f", {leaf.role}"
            lines.append(
                f"    {leaf.name}: {leaf.value.dtype}{list(leaf.value.shape)}{role}"
            )
        return "\n".join(lines) + ("\n)" if len(lines) > 1 else ")")


def _unknown(kind: type[Exception], path: str, leaves: Sequence[Leaf]) -> Exception:
    paths = ", ".join(leaf.name for leaf in leaves[:_MOST_SHOWN])
    more = " and more" if len(leaves) > _MOST_SHOWN else ""
    return kind(f"no parameter at `{path}`: the paths are {paths}{more}")

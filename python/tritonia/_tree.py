"""Trees: arrays nested in tuples, lists, dicts, dataclasses and modules."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ._native import Array, is_tracing
from ._overlay import Holder, Write, stored

Tree = TypeVar("Tree")
Path = tuple[Any, ...]

#: Python's numbers, which are leaves only where a caller says so.
NUMBERS = (bool, int, float)
_DEEPEST = 200
_SCALARS = frozenset([*NUMBERS, str, type(None)])


class Leaf(NamedTuple):
    """An array, and where it lies."""

    path: Path
    #: The path as users write it, such as `blocks.0.weight`.
    name: str
    value: Any
    #: `trainable`, `frozen`, `buffer` or `constant` in a module, and empty elsewhere.
    role: str
    #: The node that holds it, under the last key of its path.
    parent: Any
    #: The nearest module above it, and where its path within that starts in `name`.
    owner: tuple[Holder, int] | None

    @property
    def container(self) -> Any:
        """What to assign to, under the last key of its path."""
        return stored(self.parent) if isinstance(self.parent, Holder) else self.parent


def is_array(value: object) -> bool:
    """Whether it is an array of real numbers: ours, NumPy's or another library's."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind in "fiub"
    return isinstance(value, Array) or hasattr(type(value), "__dlpack__")


def children(node: Any) -> Iterable[tuple[Any, Any]] | None:
    """Each key with its value, or `None` for what is no container."""
    if isinstance(node, Holder):
        return node.__dict__.items()
    if isinstance(node, (list, tuple)):
        return enumerate(node)
    if isinstance(node, dict):
        return node.items()
    if hasattr(type(node), "__dataclass_fields__"):
        import dataclasses

        return [
            (field.name, getattr(node, field.name))
            for field in dataclasses.fields(node)
        ]
    return None


def leaves(tree: object, *, numbers: bool = False, modules: bool = True) -> list[Leaf]:
    """All arrays, with Python's `numbers` too, and not those of `modules` unless asked.

    In a module only our own arrays count. A module that is held twice counts once.
    """
    found: list[Leaf] = []
    seen: set[int] = set()
    pending: list[tuple[Any, Path, str, Any, Any]] = [(tree, (), "", None, None)]
    while pending:
        node, path, name, parent, owner = pending.pop()
        if isinstance(node, Array) and owner:
            roles, local = owner[0]._roles, name[owner[1] :]
            role = roles and (roles.get(local) or roles.get(local.partition(".")[0]))
            role = role or ("trainable" if node.dtype.kind == "f" else "constant")
            found.append(Leaf(path, name, node, role, parent, owner))
        elif not owner and (is_array(node) or numbers and isinstance(node, NUMBERS)):
            found.append(Leaf(path, name, node, "", parent, None))
        elif (parts := children(node)) is not None:
            prefix, unnamed = name and name + ".", Holder._unnamed
            if isinstance(node, Holder):
                if not modules or id(node) in seen:
                    continue
                seen.add(id(node))
                owner, unnamed = (node, len(prefix)), type(node)._unnamed
            if len(path) > _DEEPEST:
                raise ValueError(
                    f"the tree nests over {_DEEPEST} deep: it may hold itself"
                )
            for key, child in reversed(list(parts)):
                if type(child) not in _SCALARS or numbers and not owner:
                    below = name if key in unnamed else f"{prefix}{key}"
                    pending.append((child, (*path, key), below, node, owner))
    return found


def variables(tree: object) -> list[Leaf]:
    """The leaves that transforms act on: all but the arrays that a module does not train."""
    return [
        leaf for leaf in leaves(tree, numbers=True) if leaf.role in ("", "trainable")
    ]


def holders(tree: object) -> list[Holder]:
    """Each module, once."""
    return [node for node in containers(tree) if isinstance(node, Holder)]


def containers(tree: object) -> list[Any]:
    """Each node that has children, once."""
    seen: dict[int, Any] = {}
    pending = [tree]
    while pending:
        if (
            id(node := pending.pop()) not in seen
            and (parts := children(node)) is not None
        ):
            seen[id(node)] = node
            pending.extend(child for _, child in parts)
    return list(seen.values())


def aligned(own: Sequence[Leaf], other: Sequence[Leaf], what: str) -> list[Any]:
    """The values of `other` in the order of `own`, which must have the same paths."""
    values = {leaf.path: leaf.value for leaf in other}
    if len(values) != len(own) or any(leaf.path not in values for leaf in own):
        wanted, given = (
            [leaf.name or "the root" for leaf in it] for it in (own, other)
        )
        raise ValueError(f"{what} must have its arrays at {wanted}, not at {given}")
    return [values[leaf.path] for leaf in own]


def _with_children(node: Any, changed: Mapping[Any, Any]) -> Any:
    """A copy of a container, with other values at some keys."""
    if isinstance(node, tuple):
        items = [changed.get(key, item) for key, item in enumerate(node)]
        return node._make(items) if hasattr(node, "_make") else type(node)(items)
    new = copy.copy(node)
    for key, value in changed.items():
        if isinstance(node, (list, dict)):
            new[key] = value
        else:
            object.__setattr__(new, key, value)
    return new


class _Replacement:
    """Rebuilds the containers that change. A module becomes what `enter` gives, through `change`."""

    def __init__(
        self,
        at: Sequence[Leaf],
        values: Iterable[Any],
        enter: Callable[[Holder], Holder] | None,
        change: Callable[[Write], None],
    ) -> None:
        self.new = {leaf.path: value for leaf, value in zip(at, values, strict=True)}
        self.enter, self.change = enter, change
        self.entered: dict[int, Holder] = {}

    def of(self, node: Any, path: Path = ()) -> Any:
        if path in self.new:
            return self.new[path]
        if id(node) in self.entered:
            return self.entered[id(node)]
        if (parts := children(node)) is None:
            return node
        if isinstance(node, Holder):
            if self.enter is None:
                return node
            self.entered[id(node)] = self.enter(node)
        pairs = ((key, old, self.of(old, (*path, key))) for key, old in list(parts))
        changed = {key: new for key, old, new in pairs if new is not old}
        if not isinstance(node, Holder):
            # A copy's lists and dicts are its own, since `assign` changes those in place.
            is_copied = self.enter is _shallow_copy and isinstance(node, (list, dict))
            return _with_children(node, changed) if changed or is_copied else node
        for name, value in changed.items():
            self.change(Write(self.entered[id(node)], name, value))
        return self.entered[id(node)]


def _shallow_copy(module: Holder) -> Holder:
    new = object.__new__(type(module))
    stored(new).update(module.__dict__)
    return new


def store(write: Write) -> None:
    """Carries out an assignment on the module itself."""
    stored(write.module)[write.name] = write.value


def replaced(
    tree: Tree, at: Sequence[Leaf], values: Iterable[Any], *, modules: bool = True
) -> Tree:
    """A copy of `tree` with these values. Its modules are copies too, if it looks into `modules`."""
    new: Tree = _Replacement(at, values, _shallow_copy if modules else None, store).of(
        tree
    )
    return new


def covers(
    tree: Tree, at: Sequence[Leaf], values: Iterable[Any]
) -> tuple[Tree, list[Write]]:
    """The same, but its modules stay, and the attributes that they would change are listed."""
    writes: list[Write] = []
    return _Replacement(at, values, lambda module: module, writes.append).of(
        tree
    ), writes


def assign(tree: object, at: Sequence[Leaf], values: Iterable[Any]) -> None:
    """Changes `tree` itself."""
    pairs = zip(at, values, strict=True)
    if not is_tracing() and all(
        isinstance(leaf.parent, (Holder, list, dict)) for leaf in at
    ):
        for leaf, value in pairs:
            leaf.container[leaf.path[-1]] = value
        return
    new, writes = covers(tree, at, values)
    if new is not tree:
        if not isinstance(tree, (list, dict)):
            raise TypeError(
                "parameters change in place: hold them in a module, a dict or a list"
            )
        for key, value in children(new) or ():
            tree[key] = value
    for write in writes:
        setattr(*write)


def tree_leaves(tree: object) -> list[Any]:
    """The arrays and numbers of a tree. Those of a module are its trainable parameters."""
    return [leaf.value for leaf in variables(tree)]


def tree_map(f: Callable[..., Any], tree: Tree, *rest: object) -> Tree:
    """A copy of `tree` with `f` of each of `tree_leaves`, and of the leaves of `rest` at that place."""
    own = variables(tree)
    others = [aligned(own, variables(other), "each tree") for other in rest]
    return replaced(tree, own, map(f, (leaf.value for leaf in own), *others))

"""Finds all that a function can reach, and makes the patterns under which its trace holds.

The walk starts at the arguments and the function, and goes through closures, defaults, the globals that
code loads, containers and attributes. It follows an attribute if any code on the way names it. Our
arrays become inputs of the trace, so they may be replaced by others. For all else the pattern demands
what was there, and the function is traced again if that changes.
"""

import collections
import functools
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .. import _tree
from .._native import Array, Dispatcher
from .._overlay import Holder, stored
from .._tracing import Unchanging
from .._wrappers import Transformed, Wrapper
from . import libraries
from .code import mentions
from .libraries import is_library_class, is_library_module, package
from .patterns import VALUES, Pattern, Test, same_elements, same_items, same_pickle

#: Packages whose objects are mere records of attributes, and those that add nothing as a base.
_RECORDS = ("tritonia", "types", "argparse")
_EMPTY_BASES = (*_RECORDS, "abc", "typing")
#: Code that uses one of these may read any attribute, or any global.
_ANY_ATTRIBUTE = {"getattr", "vars", "__dict__", "asdict", "astuple", "eval"}
_ANY_GLOBAL = {"globals", "eval", "exec"}
#: Methods that run without being named, but not on an object that is merely used.
_IDLE = {"__init__", "__post_init__", "__repr__", "__getstate__", "__del__"}
#: The attributes through which each kind of wrapper reaches what it wraps.
_WRAPPERS: list[tuple[Any, tuple[str, ...]]] = [
    ((Dispatcher, staticmethod, classmethod), ("__wrapped__",)),
    (Transformed, ("evaluate",)),
    (types.MethodType, ("__func__", "__self__")),
    (functools.partial, ("func", "args", "keywords")),
    (property, ("fget",)),
    (functools.cached_property, ("func",)),
    (slice, ("start", "stop", "step")),
]
_FIXED = (Unchanging, types.CodeType, types.EllipsisType, np.ufunc)
_CONTAINERS = (list, tuple, dict, set, collections.deque)
_CODE = (types.FunctionType, types.ModuleType, type)
#: A longer list of plain values is compared as a whole.
_LONG = 64

MISSING = object()
#: A container's identity, with a key of it or `None` for all of it.
Place = tuple[int, Any]


def look_up(container: Any, key: Any) -> Any:
    """What a mapping or a closure's cell holds, or `MISSING`."""
    if not isinstance(container, types.CellType):
        return container.get(key, MISSING)
    try:
        return container.cell_contents
    except ValueError:
        return MISSING


def _is_inert(value: object) -> bool:
    """Whether a module's own methods have no use for it: it holds no parameter or function."""
    if isinstance(value, Array) or callable(value):
        return False
    return all(_is_inert(child) for _, child in _tree.children(value) or ())


def _entries(keys: Iterable[Any], values: list[Pattern]) -> Pattern:
    pairs = zip((Pattern("equal", key) for key in keys), values, strict=True)
    return Pattern("entries", None, (pattern for pair in pairs for pattern in pair))


def _passes(test: Test) -> Pattern:
    return Pattern("derived", test, [Pattern("is", True)])


class Reach:
    """One walk. It is `thorough` if it follows attributes and globals that no code names.

    A walk after the trace is given the `earlier` one, whose inputs and saved states it keeps, and
    the places that the function itself has changed, of which it demands nothing.
    """

    def __init__(
        self,
        roots: tuple[tuple[Any, ...], dict[str, Any] | None, Callable[..., Any]],
        thorough: bool,
        earlier: "Reach | None" = None,
        volatile: Iterable[Place] = (),
    ) -> None:
        self.names = {"forward", "__wrapped__"}
        if thorough:
            self.names |= _ANY_ATTRIBUTE | _ANY_GLOBAL
        self._volatile = set(volatile)
        self._positions: dict[int, int] | None = None
        if earlier:
            self._positions = {id(it): n for n, (it, _) in enumerate(earlier.followed)}
        #: Each object that can change in place, with the test of whether it has not.
        self.saved: dict[int, tuple[Any, Test]] = earlier.saved if earlier else {}
        known = 0
        while known < len(self.names):
            known = len(self.names)
            self._walk(*roots)

    def _walk(self, args: Any, named: Any, function: Any) -> None:
        #: The arrays that become inputs, with whether each is a module's, and their patterns.
        self.followed: list[tuple[Array, bool]] = []
        self.followers: dict[int, Pattern] = {}
        self.kept: list[Any] = []
        #: What was in each place of a mapping or cell, and the items or keys of each container.
        self.places: list[tuple[Any, Any, Any]] = []
        self.wholes: list[tuple[Any, list[Any]]] = []
        #: The names of cells and containers by their identity, and the code that was met.
        self.labels: dict[int, Any] = {}
        self.code: set[types.CodeType] = set()
        self._seen: dict[int, tuple[Any, Pattern]] = {}
        self._classes: set[tuple[type, bool]] = set()
        self._in_module = False
        self.patterns = [*map(self._argument, (args, named)), self._value(function)]

    def keep(self, value: object) -> int | None:
        """The position among the kept objects of what takes the place of `value`, if it was met."""
        if id(value) not in self._seen:
            return None
        pattern = self._seen[id(value)][1]
        if pattern.keep is None:
            pattern.keep = len(self.kept)
            self.kept.append(value)
        return pattern.keep

    def _argument(self, value: Any) -> Pattern:
        """In the order of `_tree.leaves`, since the arrays here are the trace's arguments."""
        if _tree.is_array(value):
            return Pattern("argument", type(value))
        if isinstance(value, Holder) or (children := _tree.children(value)) is None:
            return self._value(value)
        parts = dict(children)
        inner = [self._argument(it) for it in parts.values()]
        if isinstance(value, dict):
            test = _entries(parts, inner)
        elif isinstance(value, (list, tuple)):
            test = Pattern("items", None, inner)
        else:
            test = Pattern("attributes", list(parts), inner)
        return Pattern("typed", type(value), [test, *self._class(type(value))])

    def _value(self, value: Any) -> Pattern:
        if isinstance(value, VALUES):
            if isinstance(value, str):
                self.names.add(value)  # As for `attrgetter`.
            return Pattern("equal", value)
        if isinstance(value, Array) and value.is_traced:
            return Pattern("any")
        if (position := self.keep(value)) is not None:
            return Pattern("alias", position)
        pattern = Pattern("typed", type(value))
        if not isinstance(value, tuple):
            self._seen[id(value)] = (value, pattern)
        pattern.children = self._tests(value)
        if [it.kind for it in pattern.children] in (["is"], ["followed"]):
            # Such a test implies the type, and an identity needs no alias.
            only = pattern.children.pop()
            pattern.kind, pattern.value = only.kind, only.value
            if only.kind == "followed":
                self.followers[only.value[0]] = pattern
            else:
                del self._seen[id(value)]
        return pattern

    def _tests(self, value: Any) -> list[Pattern]:
        """What an object of the same type must pass to stand for `value`."""
        itself = Pattern("is", value)
        if isinstance(value, Array):
            return [self._array(value)]
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            return [self._derived(np.ndarray.tolist, value)]
        if libraries.is_buffer(value):
            return [_passes(self._save(value, same_elements))]
        if isinstance(value, bytearray) or libraries.is_generator(value):
            return [_passes(self._save(value, same_pickle))]
        if isinstance(value, _CONTAINERS):
            return [*self._container(value), *self._class(type(value))]
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.CellType):
            return [
                Pattern("attributes", ["cell_contents"], [self._place(value, None)])
            ]
        if isinstance(value, types.ModuleType):
            is_own = not is_library_module(value.__name__)
            return [itself, self._namespace(vars(value))] if is_own else [itself]
        if isinstance(value, type):
            return [itself, *self._class(value, is_called=True)]
        if isinstance(value, types.BuiltinMethodType):
            is_bound = not isinstance(value.__self__, (*_CODE, *VALUES))
            return [
                self._attributes(value, ["__name__", "__self__"])
                if is_bound
                else itself
            ]
        for kinds, names in _WRAPPERS:
            if isinstance(value, kinds):
                return [self._attributes(value, names)]
        if hasattr(type(value), "__next__") and "next" in self.names:
            # Each call would take another item, so no trace holds for the next.
            return [Pattern("absent")]
        return [itself] if isinstance(value, _FIXED) else self._instance(value)

    def _array(self, array: Array) -> Pattern:
        if self._positions is None:
            position = len(self.followed)
        elif (position := self._positions.get(id(array), -1)) < 0:
            return Pattern("is", array)
        self.followed.append((array, self._in_module))
        return Pattern("followed", (position, array))

    def _save(self, value: Any, save: Callable[[Any], Test]) -> Test:
        if id(value) not in self.saved:
            self.saved[id(value)] = (value, save(value))
        return self.saved[id(value)][1]

    def _derived(self, f: Callable[[Any], Any], value: Any) -> Pattern:
        return Pattern("derived", f, [self._value(f(value))])

    def _attributes(self, value: Any, names: Iterable[str]) -> Pattern:
        found = {name: getattr(value, name, MISSING) for name in names}
        return Pattern("attributes", list(found), map(self._present, found.values()))

    def _present(self, value: Any) -> Pattern:
        return Pattern("absent") if value is MISSING else self._value(value)

    def _place(self, container: Any, key: Any) -> Pattern:
        if (id(container), key) in self._volatile:
            return Pattern("any")
        value = look_up(container, key)
        self.places.append((container, key, value))
        if isinstance(value, _CONTAINERS):
            self.labels[id(value)] = (
                self.labels.get(id(container)) if key is None else key
            )
        return self._present(value)

    def _lookup(self, mapping: Mapping[str, Any], keys: Iterable[str]) -> Pattern:
        keys = list(dict.fromkeys(keys))
        return Pattern("lookup", keys, [self._place(mapping, key) for key in keys])

    def _container(self, value: Any) -> list[Pattern]:
        if (id(value), None) in self._volatile:
            return []
        self.wholes.append((value, items := list(value)))
        if isinstance(value, dict):
            return [_entries(items, [self._place(value, key) for key in items])]
        if len(items) > _LONG and all(isinstance(it, VALUES) for it in items):
            return [_passes(lambda now: list(now) == items)]
        each = Pattern("items", None, map(self._value, items))
        return [
            each
            if isinstance(value, (list, tuple))
            else Pattern("derived", list, [each])
        ]

    def _function(self, f: types.FunctionType) -> list[Pattern]:
        holders = ("__closure__", "__defaults__", "__kwdefaults__")
        held = ["__code__", *(name for name in holders if getattr(f, name))]
        if is_library_module(f.__globals__.get("__name__")):
            # A wrapper, such as `grad` makes, has the user's function in its closure.
            return [self._attributes(f, held) if f.__closure__ else Pattern("is", f)]
        names, loads, imports, _ = mentions(f.__code__)
        self.names |= names
        self.code.add(f.__code__)
        self.labels.update(
            zip(map(id, f.__closure__ or ()), f.__code__.co_freevars, strict=True)
        )
        if self.names & _ANY_GLOBAL:
            loads = loads + [
                name
                for name, it in list(f.__globals__.items())
                if isinstance(it, (int, float, np.number))
                or libraries.arrays_within(it)
            ]
        tests = [
            self._attributes(f, [*held, *sorted(self.names.intersection(vars(f)))])
        ]
        if loads:
            tests.append(
                Pattern(
                    "attributes", ["__globals__"], [self._lookup(f.__globals__, loads)]
                )
            )
        if own := [name for name in imports if not is_library_module(name)]:
            tests.append(
                Pattern("beside", sys.modules, [self._lookup(sys.modules, own)])
            )
        return tests

    def _is_named(self, name: object, value: object) -> bool:
        if name in self.names:
            return True
        is_data = not str(name).startswith("__") and not isinstance(value, _CODE)
        return is_data and not self.names.isdisjoint(_ANY_ATTRIBUTE)

    def _namespace(self, space: Mapping[str, Any], also: Iterable[str] = ()) -> Pattern:
        named = [key for key, it in list(space.items()) if self._is_named(key, it)]
        return Pattern("beside", space, [self._lookup(space, [*named, *also])])

    def _class(self, cls: type, is_called: bool = False) -> list[Pattern]:
        """The methods and attributes that a user's class has, the first time that it is met."""
        tests = []
        for base in cls.__mro__:
            if not is_library_class(base) and (base, is_called) not in self._classes:
                self._classes.add((base, is_called))
                self.names.update(vars(base).get("__match_args__", ()))
                special = [
                    name
                    for name, it in vars(base).items()
                    if name.startswith("__")
                    and isinstance(it, (types.FunctionType, Wrapper))
                ]
                used = [name for name in special if is_called or name not in _IDLE]
                tests.append(self._namespace(vars(base), used))
        return [test for test in tests if test.children[0].children]

    def _instance(self, value: Any) -> list[Pattern]:
        cls, tests = type(value), []
        if not is_library_class(cls) or package(cls.__module__) in _RECORDS:
            slots = [name for name in sorted(self.names) if _is_slot(cls, name)]
            tests = [self._attributes(value, slots)] if slots else []
            if cls.__dictoffset__:
                tests.append(self._vars(value))
        bases = (
            package(it.__module__) for it in cls.__mro__[:-1] if is_library_class(it)
        )
        if not tests or not set(bases).issubset(_EMPTY_BASES):
            # Its code is not walked, so all that it holds counts. A call that changes that, as a
            # sampler's does, leaves no trace behind.
            tests.insert(0, Pattern("is", value))
            self._save(value, same_items(libraries.contents))
            tests.append(self._derived(libraries.contents, value))
        return [*tests, *self._class(cls)]

    def _vars(self, value: Any) -> Pattern:
        is_module, was_in_module = isinstance(value, Holder), self._in_module
        own, inner = stored(value) if is_module else vars(value), []
        self.wholes.append((own, list(own)))
        self._in_module |= is_module
        for name, it in list(own.items()):
            is_ours = is_module and (name.startswith("_") or not _is_inert(it))
            if is_ours or self._is_named(name, it):
                inner.append(self._place(own, name))
            else:
                # What a module holds may turn into a parameter.
                inner.append(
                    Pattern("typed", type(it)) if is_module else Pattern("any")
                )
        self._in_module = was_in_module
        return Pattern("vars", None, [_entries(own, inner)])


def _is_slot(cls: type, name: str) -> bool:
    return isinstance(getattr(cls, name, None), types.MemberDescriptorType)

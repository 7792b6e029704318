"""Finds all that a function can reach, and makes the patterns under which its trace holds.

The walk starts at the arguments and the function, and goes through closures, defaults, the globals that
code loads, containers and attributes. It follows an attribute if any code on the way names it. Our
arrays become inputs of the trace, so they may be replaced by others. For all else the pattern demands
what was there, and the function is traced again if that changes.
"""

import collections
import dis
import functools
import gc
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from . import _tree
from ._native import Array, Dispatcher
from ._overlay import Holder, stored
from ._patterns import VALUES, Pattern, Unchanging, same_elements, same_pickle

#: Packages whose code holds none of a user's state, and would take long to walk.
_LIBRARIES = sys.stdlib_module_names | {
    *(
        "tritonia",
        "numpy",
        "scipy",
        "torch",
        "jax",
        "jaxlib",
        "ase",
        "pandas",
        "xarray",
        "h5py",
    ),
    *(
        "matplotlib",
        "sklearn",
        "sympy",
        "IPython",
        "ipykernel",
        "tqdm",
        "pytest",
        "_pytest",
    ),
}
#: Those of them whose objects are mere records of attributes.
_RECORDS = ("tritonia", "types", "argparse")
#: Code that uses one of these may read any attribute, or for the last ones any global.
_ANY_ATTRIBUTE = {
    "getattr",
    "vars",
    "__dict__",
    "attrgetter",
    "asdict",
    "astuple",
    "eval",
}
_ANY_GLOBAL = {"globals", "eval", "exec"}
#: Methods that run without being named, but not on an object that is merely used.
_IDLE = {
    "__init__",
    "__post_init__",
    "__repr__",
    "__getstate__",
    "__setstate__",
    "__del__",
}
#: The attributes through which each kind of wrapper reaches what it wraps.
_WRAPPERS: list[tuple[Any, tuple[str, ...]]] = [
    ((Dispatcher, staticmethod, classmethod), ("__wrapped__",)),
    (types.MethodType, ("__func__", "__self__")),
    (functools.partial, ("func", "args", "keywords")),
    (property, ("fget",)),
    (functools.cached_property, ("func",)),
    (slice, ("start", "stop", "step")),
]
_CODE = (types.FunctionType, types.ModuleType, type)
#: How many objects are searched for arrays inside one of a library's.
_MOST_SEARCHED = 10_000
#: A longer list of plain values is compared as a whole.
_LONG = 64

MISSING = object()
#: A container's identity, with a key of it or `None` for all of it.
Place = tuple[int, Any]


def _package(name: object) -> str:
    return name.partition(".")[0] if isinstance(name, str) else ""


def _is_library(cls: type) -> bool:
    # A class that `exec` has made may claim to be built in.
    is_misnamed = cls.__module__ == "builtins" and "__module__" in vars(cls)
    return _package(cls.__module__) in _LIBRARIES and not is_misnamed


@functools.lru_cache(4096)
def _mentions(
    code: types.CodeType,
) -> tuple[frozenset[str], tuple[str, ...], tuple[str, ...]]:
    """The names and strings in some code, the globals that it loads, and the modules that it imports."""
    names = {*code.co_names, *(it for it in code.co_consts if isinstance(it, str))}
    steps = list(dis.get_instructions(code))
    loads = [it.argval for it in steps if it.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    imports = [it.argval for it in steps if it.opname == "IMPORT_NAME"]
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            more = _mentions(inner)
            names, loads, imports = (
                names | more[0],
                loads + [*more[1]],
                imports + [*more[2]],
            )
    return frozenset(names), tuple(dict.fromkeys(loads)), tuple(imports)


def _is_array(value: object) -> bool:
    return not isinstance(value, np.generic) and _tree.is_array(value)


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float, np.number))


def arrays_within(value: object) -> list[Any]:
    """The arrays that any object holds, however deep."""
    found, seen, pending = [], {id(value)}, collections.deque([value])
    while pending and len(seen) < _MOST_SEARCHED:
        item = pending.popleft()
        if _is_array(item):
            found.append(item)
        elif not isinstance(item, (*VALUES, *_CODE, types.FrameType, Dispatcher)):
            inner = {
                id(it): it
                for it in gc.get_referents(item)
                if not isinstance(it, VALUES)
            }
            pending.extend(it for key, it in inner.items() if key not in seen)
            seen.update(inner)
    return found


def _is_inert(value: object) -> bool:
    """Whether a module's own methods have no use for it: it holds no module, parameter or function."""
    if isinstance(value, Array) or callable(value):
        return False
    return all(_is_inert(child) for _, child in _tree.children(value) or ())


def _is_generator(value: object) -> bool:
    names = {(_package(cls.__module__), cls.__name__) for cls in type(value).__mro__}
    return bool(
        names & {("numpy", "Generator"), ("numpy", "RandomState"), ("random", "Random")}
    )


def look_up(container: Any, key: Any) -> Any:
    """What a mapping or a closure's cell holds, or `MISSING`."""
    if not isinstance(container, types.CellType):
        return container.get(key, MISSING)
    try:
        return container.cell_contents
    except ValueError:
        return MISSING


class Reach:
    """One walk. It is `thorough` if it follows attributes and globals that no code names.

    A walk after the trace is given the `earlier` one, whose inputs and saved elements it keeps, and
    the places that the function itself has changed, of which it demands nothing.
    """

    def __init__(
        self,
        roots: tuple[tuple[Any, ...], dict[str, Any] | None, Callable[..., Any]],
        thorough: bool,
        earlier: "Reach | None" = None,
        volatile: Iterable[Place] = (),
    ) -> None:
        self.names = {"forward", "__wrapped__"} | (
            _ANY_ATTRIBUTE | _ANY_GLOBAL if thorough else set()
        )
        self._earlier, self._volatile = earlier, set(volatile)
        #: Each object that can change in place, with the test of whether it has not.
        self.saved: dict[int, tuple[Any, Callable[[Any], bool]]] = (
            earlier.saved if earlier else {}
        )
        known = 0
        while known < len(self.names):
            known = len(self.names)
            self._walk(*roots)

    def _walk(self, args: Any, named: Any, function: Any) -> None:
        #: The arrays that become inputs, with whether each is a module's, and their patterns.
        self.followed: list[tuple[Array, bool]] = []
        self.followers: dict[int, Pattern] = {}
        self.kept: list[Any] = []
        #: What was in each place of a mapping or cell, and in each whole list or set.
        self.places: list[tuple[Any, Any, Any]] = []
        self.wholes: list[tuple[Any, list[Any]]] = []
        self._seen: dict[int, tuple[Any, Pattern]] = {}
        self._classes: set[tuple[type, bool]] = set()
        self._in_module = False
        self.patterns = [
            self._argument(args),
            self._argument(named),
            self._value(function),
        ]

    def keep(self, value: object) -> int | None:
        """The position among the kept objects of whatever takes the place of `value`, if it was met."""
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
        if isinstance(value, Holder) or (parts := _tree.children(value)) is None:
            return self._value(value)
        keys, inner = (
            [key for key, _ in parts],
            [self._argument(it) for _, it in _tree.children(value) or ()],
        )
        if isinstance(value, dict):
            test = _entries(keys, inner)
        else:
            test = (
                Pattern("items", None, inner)
                if isinstance(value, (list, tuple))
                else Pattern("attributes", keys, inner)
            )
        return Pattern("typed", type(value), [test, *self._class(type(value))])

    def _value(self, value: Any) -> Pattern:
        if isinstance(value, VALUES):
            return Pattern("equal", value)
        if isinstance(value, Array) and value.is_traced:
            return Pattern("any")
        if (position := self.keep(value)) is not None:
            return Pattern("alias", position)
        pattern = Pattern("typed", type(value))
        if not isinstance(value, tuple):
            self._seen[id(value)] = (value, pattern)
        pattern.children = self._tests(value)
        if isinstance(value, Array) or [it.kind for it in pattern.children] == ["is"]:
            # Such a test implies the type, and an identity needs no alias.
            (only,) = pattern.children
            pattern.kind, pattern.value, pattern.children = only.kind, only.value, []
            if only.kind == "followed":
                self.followers[only.value[0]] = pattern
            else:
                del self._seen[id(value)]
        return pattern

    def _tests(self, value: Any) -> list[Pattern]:
        """What an object of the same type must pass to stand for `value`."""
        if isinstance(value, Array):
            return [self._array(value)]
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            return [self._derived(np.ndarray.tolist, value)]
        if (
            _is_array(value)
            or isinstance(value, np.ndarray)
            or _package(type(value).__module__) == "array"
        ):
            return [self._unchanged(value, same_elements)]
        if isinstance(
            value, (list, tuple, dict, set, collections.deque, types.MappingProxyType)
        ):
            return [*self._container(value), *self._class(type(value))]
        if isinstance(value, (collections.ChainMap, collections.UserDict)):
            return [self._derived(dict, value), *self._class(type(value))]
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.CellType):
            return [
                Pattern("attributes", ["cell_contents"], [self._place(value, None)])
            ]
        if isinstance(value, types.ModuleType):
            is_library = _package(value.__name__) in _LIBRARIES
            return [
                Pattern("is", value),
                *([] if is_library else [self._namespace(vars(value))]),
            ]
        if isinstance(value, type):
            return [Pattern("is", value), *self._class(value, is_called=True)]
        if isinstance(value, types.BuiltinMethodType) and not isinstance(
            value.__self__, (*_CODE, *VALUES)
        ):
            return [self._attributes(value, ["__name__", "__self__"])]
        for kinds, names in _WRAPPERS:
            if isinstance(value, kinds):
                return [self._attributes(value, names)]
        if isinstance(value, bytearray) or _is_generator(value):
            return [self._unchanged(value, same_pickle)]
        return (
            [Pattern("is", value)]
            if isinstance(value, Unchanging)
            else self._instance(value)
        )

    def _array(self, array: Array) -> Pattern:
        position = len(self.followed)
        if self._earlier:
            positions = [
                n for n, (it, _) in enumerate(self._earlier.followed) if it is array
            ]
            if not positions:
                return Pattern("is", array)
            (position,) = positions
        self.followed.append((array, self._in_module))
        return Pattern("followed", (position, array))

    def _unchanged(
        self, value: Any, save: Callable[[Any], Callable[[Any], bool]]
    ) -> Pattern:
        if id(value) not in self.saved:
            self.saved[id(value)] = (value, save(value))
        return Pattern("derived", self.saved[id(value)][1], [Pattern("is", True)])

    def _derived(self, f: Callable[[Any], Any], value: Any) -> Pattern:
        return Pattern("derived", f, [self._value(f(value))])

    def _attributes(self, value: Any, names: Iterable[str]) -> Pattern:
        found = [(name, getattr(value, name, MISSING)) for name in names]
        inner = [
            Pattern("absent") if it is MISSING else self._value(it) for _, it in found
        ]
        return Pattern("attributes", [name for name, _ in found], inner)

    def _place(self, container: Any, key: Any) -> Pattern:
        if (id(container), key) in self._volatile:
            return Pattern("any")
        value = look_up(container, key)
        self.places.append((container, key, value))
        return Pattern("absent") if value is MISSING else self._value(value)

    def _lookup(self, mapping: Mapping[str, Any], keys: Iterable[str]) -> Pattern:
        keys = [key for key in keys if key in mapping]
        return Pattern("lookup", keys, [self._place(mapping, key) for key in keys])

    def _container(self, value: Any) -> list[Pattern]:
        if (id(value), None) in self._volatile:
            return []
        if isinstance(value, types.MappingProxyType):
            return [self._derived(dict, value)]
        self.wholes.append((value, list(value)))
        if isinstance(value, dict):
            return [
                _entries(list(value), [self._place(value, key) for key in list(value)])
            ]
        if len(value) > _LONG and all(isinstance(it, VALUES) for it in value):
            then = list(value)
            return [
                Pattern("derived", lambda now: list(now) == then, [Pattern("is", True)])
            ]
        items = Pattern("items", None, map(self._value, list(value)))
        return [
            items
            if isinstance(value, (list, tuple))
            else Pattern("derived", list, [items])
        ]

    def _function(self, f: types.FunctionType) -> list[Pattern]:
        held = [
            name
            for name in ("__closure__", "__defaults__", "__kwdefaults__")
            if getattr(f, name)
        ]
        if _package(f.__globals__.get("__name__")) in _LIBRARIES:
            # A wrapper, such as `grad` makes, has the user's function in its closure.
            return (
                [self._attributes(f, ["__code__", *held])]
                if f.__closure__
                else [Pattern("is", f)]
            )
        names, loads, imports = _mentions(f.__code__)
        self.names |= names
        tests = [self._attributes(f, ["__code__", *held])]
        if self.names & _ANY_GLOBAL:
            others = [
                (k, it) for k, it in list(f.__globals__.items()) if k not in loads
            ]
            loads += tuple(k for k, it in others if _is_number(it) or arrays_within(it))
        if (used := self._lookup(f.__globals__, loads)).children:
            tests.append(Pattern("attributes", ["__globals__"], [used]))
        if own := [name for name in imports if _package(name) not in _LIBRARIES]:
            tests.append(
                Pattern("beside", sys.modules, [self._lookup(sys.modules, own)])
            )
        if named := self.names.intersection(vars(f)):
            tests.append(self._attributes(f, sorted(named)))
        return tests

    def _is_named(self, name: object, value: object) -> bool:
        if name in self.names:
            return True
        is_special = isinstance(name, str) and name.startswith("__")
        return (
            bool(self.names & _ANY_ATTRIBUTE)
            and not is_special
            and not isinstance(value, _CODE)
        )

    def _namespace(self, space: Mapping[str, Any], also: Iterable[str] = ()) -> Pattern:
        keys = [
            key
            for key, it in list(space.items())
            if key in also or self._is_named(key, it)
        ]
        return Pattern("beside", space, [self._lookup(space, keys)])

    def _class(self, cls: type, is_called: bool = False) -> list[Pattern]:
        """The methods and attributes that a user's class has, the first time that it is met."""
        tests = []
        for base in cls.__mro__:
            if not _is_library(base) and (base, is_called) not in self._classes:
                self._classes.add((base, is_called))
                methods = [
                    name
                    for name, it in vars(base).items()
                    if isinstance(it, types.FunctionType)
                ]
                special = {name for name in methods if name.startswith("__")}
                tests.append(
                    self._namespace(
                        vars(base), special if is_called else special - _IDLE
                    )
                )
        return [test for test in tests if test.children[0].children]

    def _instance(self, value: Any) -> list[Pattern]:
        cls = type(value)
        is_record = not _is_library(cls) or _package(cls.__module__) in _RECORDS
        slots = [
            n
            for n in sorted(self.names)
            if isinstance(getattr(cls, n, None), types.MemberDescriptorType)
        ]
        tests = [self._attributes(value, slots)] if slots and is_record else []
        if isinstance(value, Holder):
            return [*tests, self._module(value), *self._class(cls)]
        if is_record and cls.__dictoffset__:
            own = vars(value)
            inner = [
                self._place(own, k) if self._is_named(k, it) else Pattern("any")
                for k, it in list(own.items())
            ]
            tests.append(Pattern("vars", None, [_entries(list(own), inner)]))
        elif (
            cls.__dictoffset__
            and (named := self._lookup(vars(value), sorted(self.names))).children
        ):
            tests.append(Pattern("vars", None, [named]))
        # An object that is partly compiled may hold more than its attributes show.
        bases = [base for base in cls.__mro__[:-1] if _is_library(base)]
        if not tests or any(
            _package(base.__module__) not in (*_RECORDS, "abc", "typing")
            for base in bases
        ):
            tests.insert(0, Pattern("is", value))
            if arrays_within(value):
                tests.append(self._derived(arrays_within, value))
        return [*tests, *self._class(cls)]

    def _module(self, module: Holder) -> Pattern:
        own, inner = stored(module), []
        was_in_module, self._in_module = self._in_module, True
        for name, value in list(own.items()):
            is_used = (
                name.startswith("_")
                or self._is_named(name, value)
                or not _is_inert(value)
            )
            inner.append(
                self._place(own, name) if is_used else Pattern("typed", type(value))
            )
        self._in_module = was_in_module
        return Pattern("vars", None, [_entries(list(own), inner)])


def _entries(keys: list[Any], values: list[Pattern]) -> Pattern:
    pairs = zip((Pattern("equal", key) for key in keys), values, strict=True)
    return Pattern("entries", None, (pattern for pair in pairs for pattern in pair))

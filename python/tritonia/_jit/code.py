"""What a function's bytecode tells of the names that it uses."""

import collections
import dis
import functools
import types
from typing import NamedTuple

_OUTER = ("GLOBAL", "NAME", "DEREF", "ATTR")


class Mentions(NamedTuple):
    """Of some code, and of the functions that it defines."""

    #: Attributes, globals and strings.
    names: set[str]
    globals: list[str]
    imports: list[str]
    #: How much more often each variable or attribute is read than written.
    reads: collections.Counter[str]


@functools.lru_cache(4096)
def mentions(code: types.CodeType) -> Mentions:
    """The result is shared, and must not be changed."""
    strings = (it for it in code.co_consts if isinstance(it, str))
    own = Mentions({*code.co_names, *strings}, [], [], collections.Counter())
    for step in dis.get_instructions(code):
        action, _, place = step.opname.partition("_")
        if action in ("LOAD", "STORE") and place in _OUTER:
            own.reads[step.argval] += 1 if action == "LOAD" else -1
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            own.globals.append(step.argval)
        elif step.opname == "IMPORT_NAME":
            own.imports.append(step.argval)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            more = mentions(inner)
            own.names.update(more.names)
            own.globals.extend(more.globals)
            own.imports.extend(more.imports)
            own.reads.update(more.reads)
    return own

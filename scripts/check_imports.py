"""Fails if an import circle crosses folders, or if a crate above the CPU's names its kernels.

Cargo keeps crates from importing each other in a circle. Within a crate, each folder is taken
as one unit among its neighbours, and a name counts where it is defined, not where it is exported.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Derivative rules are written in tensor operations, which record and run through those rules.
ALLOWED = {"crates/core/src": {"compile", "lower", "tensor", "tensors", "trace"}}

Module = tuple[str, ...]
USE = re.compile(r"(?m)^ *(?:pub\S* )?use ([\w:{},*\s]+);")


def code(path: Path) -> str:
    """A file without its comments and unit tests."""
    text = re.split(r"(?m)^#\[cfg\(test\)\]\nmod \w+ \{", path.read_text())[0]
    return re.sub(r"//.*", "", text)


def flattened(tree: str) -> Iterator[tuple[Module, str]]:
    """Each path of a `use`, with the name that it gets."""
    prefixes: list[Module] = [()]
    for path, alias, mark in re.findall(r"([\w:*]*)(?: as (\w+))?\s*([{},]|$)", tree):
        parts = prefixes[-1] + tuple(
            p for p in path.split("::") if p not in ("", "self")
        )
        if mark == "{":
            prefixes.append(parts)
        elif path:
            yield parts, alias or parts[-1]
        if mark == "}":
            prefixes.pop()


class Crate:
    """The modules under one `src`, and what each imports."""

    def __init__(self, source: Path) -> None:
        self.texts: dict[Module, str] = {}
        for path in source.rglob("*.rs"):
            parts = path.relative_to(source).with_suffix("").parts
            if parts[-1] not in ("main", "tests"):
                is_head = parts[-1] in ("lib", "mod")
                self.texts[parts[:-1] if is_head else parts] = code(path)
        self.uses = {
            module: [use for tree in USE.findall(text) for use in flattened(tree)]
            for module, text in self.texts.items()
        }

    def home(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` means in `module`, if it is in this crate."""
        if not path:
            return module
        name, rest = path[0], path[1:]
        if name in ("crate", "super"):
            return self.home(module[:-1] if name == "super" else (), rest)
        origins = {own: origin for origin, own in self.uses[module]}
        if (*module, name) in self.texts and (rest or name not in origins):
            return self.home((*module, name), rest)
        if name in origins:
            is_foreign = origins[name][0] == name and (*module, name) not in self.texts
            return None if is_foreign else self.home(module, origins[name] + rest)
        # Defined here, or below a child whose names are all exported.
        globbed = [
            (*module, origin[0]) for origin, own in self.uses[module] if own == "*"
        ]
        places = [
            m for m in self.texts if m == module or m[: len(module) + 1] in globbed
        ]
        defined = rf"\b(fn|struct|enum|trait|type|const|static|macro_rules!) {name}\b"
        return next((m for m in places if re.search(defined, self.texts[m])), None)

    def imports(self, module: Module) -> set[Module]:
        """The modules whose items the code of `module` uses."""
        body = USE.sub("", self.texts[module])
        words = set(re.findall(r"\w+", re.sub(r"\bmod \w+;", "", body)))
        paths = [path for path, name in self.uses[module] if name in words]
        paths += [
            tuple(p.split("::")) for p in re.findall(r"\b[a-z_]+(?:::\w+)+", body)
        ]
        return {home for path in paths if (home := self.home(module, path)) is not None}

    def circles(self) -> Iterator[tuple[Module, set[str]]]:
        """Each folder whose entries, a folder among them, import each other in a circle."""
        edges = [(a, b) for a in self.texts for b in self.imports(a)]
        folders = {module[:-1] for module in self.texts if module}
        for folder in sorted(folders):
            depth = len(folder)
            reach: dict[str, set[str]] = defaultdict(set)
            for a, b in edges:
                if a[:depth] == b[:depth] == folder:
                    reach[(*a, "mod")[depth]].add((*b, "mod")[depth])
            for via in list(reach):
                for targets in reach.values():
                    targets |= reach[via] if via in targets else set()
            groups = {
                frozenset(b for b in reach[a] if a in reach.get(b, ()))
                for a in list(reach)
            }
            for group in groups:
                if len(group) > 1 and any((*folder, name) in folders for name in group):
                    yield folder, set(group)


def faults() -> Iterator[str]:
    for library in [ROOT / "src/lib.rs", *sorted(ROOT.glob("crates/**/src/lib.rs"))]:
        source = library.parent.relative_to(ROOT)
        for folder, group in Crate(library.parent).circles():
            place = source.joinpath(*folder).as_posix()
            if not group <= ALLOWED.get(place, set()):
                yield f"{place}: {', '.join(sorted(group))} import each other"
        manifest = (library.parent.parent / "Cargo.toml").read_text()
        own = manifest.split("[workspace]")[0]
        if "tritonia-kernels" in own and not source.is_relative_to("crates/cpu"):
            yield f"{source.parent} depends on the CPU's kernels"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)

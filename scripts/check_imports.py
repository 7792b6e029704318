"""Fails if the top-level modules of src/ import each other in a cycle."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"


def code(path: Path) -> str:
    """A file without its comments, since a link in the documentation is no import."""
    return re.sub(r"//.*", "", path.read_text())


def owners() -> dict[str, str]:
    """The module behind each name that can follow `crate::`."""
    root = code(SOURCE / "lib.rs")
    modules = {name: name for name in re.findall(r"\bmod (\w+);", root)}
    for module, names in re.findall(r"pub use (\w+)::([^;]+);", root):
        if module in modules:
            modules.update(dict.fromkeys(re.findall(r"\w+", names), module))
    return modules


def names_at_root(text: str, depth: int) -> list[str]:
    """The first names of the paths that start at the root, in a file this deep below it."""
    root = rf"\b(?:crate::|(?:super::){{{depth}}})"
    names: list[str] = re.findall(rf"{root}(\w+)", text)
    for group in re.findall(rf"{root}\{{([^;]*)\}};", text):
        while "{" in group:
            group = re.sub(r"\{[^{}]*\}", "", group)
        names += [item.strip().split("::")[0] for item in group.split(",")]
    return names


def main() -> None:
    modules = owners()
    imports: dict[str, set[str]] = {}
    for path in SOURCE.rglob("*.rs"):
        parts = [
            part
            for part in path.relative_to(SOURCE).with_suffix("").parts
            if part != "mod"
        ]
        names = names_at_root(code(path), len(parts))
        used = {modules[name] for name in names if name in modules}
        imports.setdefault(parts[0], set()).update(used - {parts[0]})
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        sys.exit("import cycle: " + " -> ".join(reversed(error.args[1])))


if __name__ == "__main__":
    main()

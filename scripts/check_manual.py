"""Runs the README and each page on Python, as one program in an empty folder.

With --only-numpy, a page ends before its first block that imports another package.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
IMPORT = re.compile(r"^ *(?:import|from) (tritonia\.ase|\w+)", re.MULTILINE)
ALWAYS_THERE = {"numpy", "tritonia", *sys.stdlib_module_names}


def program(page: str, only_numpy: bool) -> str:
    """The blocks of a page, each on the lines that it has there."""
    code = ""
    for block in BLOCK.finditer(page):
        if only_numpy and not ALWAYS_THERE.issuperset(IMPORT.findall(block[1])):
            break
        code += (
            "\n" * (page.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
        )
    return code


def passes(page: Path, code: str) -> bool:
    print(page.relative_to(ROOT), flush=True)
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as empty:
        # A file, which a process that `multiprocessing` spawns can import.
        script = Path(home, f"{page.name}.py")
        script.write_text(code)
        run = subprocess.run(
            [sys.executable, script], cwd=empty, stdout=subprocess.DEVNULL, check=False
        )
    return run.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only-numpy", action="store_true")
    parser.add_argument("pages", nargs="*", type=Path, help="by default, all")
    arguments = parser.parse_args()
    pages = arguments.pages or [
        ROOT / "README.md",
        *sorted(ROOT.glob("docs/python*.md")),
    ]
    programs = {
        page.resolve(): program(page.read_text(), arguments.only_numpy)
        for page in pages
    }
    programs = {page: code for page, code in programs.items() if code}
    if not programs:
        sys.exit("no page has any Python")
    failed = [page.name for page, code in programs.items() if not passes(page, code)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main()

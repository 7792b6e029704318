"""Lists the public API, a line for each promise: list_api.py RUSTDOC_FOLDER COMMAND.

It reads rustdoc's pages. Unlike rustdoc's JSON they need no unstable compiler, and they show what
`tritonia` exports from `tritonia-core` under its public name.
"""

import html
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# The other automatic traits are not promised.
AUTOMATIC = re.compile(r" (Send|Sync) for ")
HIDDEN = r'<summary.*?</summary>|<span class="item-spacer"></span>|ⓘ'


def plain(markup: str) -> str:
    """Code on one line, however rustdoc has wrapped it."""
    markup = re.sub(HIDDEN, "", markup).replace("<div", " <div")
    text = " ".join(
        html.unescape(re.sub(r"<[^>]*>", "", markup.replace("</div>", " "))).split()
    )
    return re.sub(r"(?<=\() |,? (?=\))|,(?=;| \{|$)", "", text).removesuffix(" {")


def declaration(page: str) -> Iterator[str]:
    """The item itself, and each of its fields, variants or trait methods."""
    found = re.search(r'<pre class="rust item-decl">(.*?)</pre>', page, re.DOTALL)
    assert found, "rustdoc has changed the form of its pages"
    code = re.sub(r"</?div[^>]*>", " ", re.sub(HIDDEN, "\n", found[1]))
    code = re.sub(r"<[^>]*>", "", code)
    head, *body = re.sub(r"(?m)^ *// .*$", "", code).split("{\n", 1)
    yield plain(head)
    for members in body:
        parts = re.split(r"\n {4}(?=[\w#/])", members.rstrip().removesuffix("}"))
        yield from filter(None, map(plain, parts))


def implementations(page: str) -> Iterator[str]:
    """The inherent methods, and the traits with their associated types."""
    section = ""
    for heading, level, code in re.findall(
        r'<h2 id="([\w-]+)"|<h([34]) class="code-header">(.*?)</h[34]>', page, re.DOTALL
    ):
        section, text = heading or section, plain(code)
        if section == "implementations":
            is_wanted = level == "4" or text.startswith("impl<")
        elif section == "synthetic-implementations":
            is_wanted = bool(AUTOMATIC.search(text))
        elif section in ("trait-implementations", "foreign-impls"):
            is_wanted = level == "3" or text.startswith("type ")
        else:
            # A trait's other implementors list it on their own pages.
            is_wanted = section == "implementors" and bool(
                re.search(r"^impl<(\w+).* for \1\b", text)
            )
        if is_wanted and "StructuralPartialEq" not in text:
            yield text


def rust(folder: Path) -> Iterator[str]:
    for link, name in re.findall(
        r'<li><a href="([^"#]*)">(.*?)</a>', (folder / "all.html").read_text()
    ):
        page = (folder / link).read_text()
        yield from (
            f"{name}: {line}" for line in [*declaration(page), *implementations(page)]
        )
    for index in folder.rglob("index.html"):
        module = "::".join(index.relative_to(folder.parent).parent.parts)
        for code in re.findall(r"<code>(pub use .*?)</code>", index.read_text()):
            yield f"{module}: {plain(code)}"


def flags(*command: str) -> Iterator[str]:
    """The arguments and flags of a command, and those of its subcommands."""
    text = subprocess.run(
        [*command, "--help"], check=True, capture_output=True, text=True
    ).stdout
    name = " ".join(["$ tritonia", *command[1:]])
    for entry in re.findall(r"(?m)^ {2,6}([-<\[]\S*(?: \S+)*)", text) + re.findall(
        r"Usage: .*", text
    ):
        yield f"{name}: {entry}"
    for subcommand in re.findall(r"(?m)^  (?!help|tritonia)([a-z]+)  ", text):
        yield from flags(*command, subcommand)


if __name__ == "__main__":
    print("\n".join(sorted({*rust(Path(sys.argv[1])), *flags(sys.argv[2])})))

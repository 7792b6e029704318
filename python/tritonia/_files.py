"""Pickles what the compiled part writes only to files."""

import os
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def content(save: Callable[[str], object]) -> bytes:
    """What `save` writes to the path that it is given."""
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        save(path := os.path.join(folder, "file"))
        with open(path, "rb") as file:
            return file.read()


def read(content: bytes, load: Callable[[str], T]) -> T:
    """What `load` makes of a file with this content."""
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        with open(path := os.path.join(folder, "file"), "wb") as file:
            file.write(content)
        return load(path)

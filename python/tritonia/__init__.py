"""Neural networks for the physical sciences: fast on CPUs, with derivatives of any order."""

from ._native import Array, Length
from ._program import Program, load

__all__ = ["Array", "Length", "Program", "load"]

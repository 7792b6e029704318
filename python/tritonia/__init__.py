"""Neural networks for the physical sciences: fast on CPUs, with derivatives of any order."""

from . import _functions, _methods, fft, linalg  # noqa: F401
from ._functions import *
from ._native import Array, Length
from ._program import Program, load

__all__ = ["Array", "Length", "Program", "fft", "linalg", "load"]
__all__ += _functions.__all__

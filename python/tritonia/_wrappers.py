"""The functions that transforms give, which bind as methods and can be pickled."""

import functools
import sys
import types
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

Function = Callable[..., Any]
Options = ParamSpec("Options")


class Wrapper:
    """A callable object that stands for a user's function."""

    def _stand_for(self, f: Function, maker: Function) -> None:
        """`maker(f)` makes it again."""
        for name in functools.WRAPPER_ASSIGNMENTS:
            if hasattr(f, name):
                setattr(self, name, getattr(f, name))
        self._recipe = (maker, (f,))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        assert callable(self)
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # As a decorator it has taken the function's name, under which that cannot be found.
        name = getattr(self, "__qualname__", "")
        found: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else self._recipe

    def __repr__(self) -> str:
        maker, (f,) = self._recipe
        return f"{getattr(maker, 'func', maker).__name__}({f!r})"


class Transformed(Wrapper):
    """What a transform has made of a function."""

    def __init__(self, evaluate: Function, f: Function, maker: Function) -> None:
        self._stand_for(f, maker)
        self.evaluate, self.__wrapped__ = evaluate, f

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.evaluate(*args, **kwargs)


def transform(
    make: Callable[Concatenate[Function, Options], Function],
) -> Callable[Concatenate[Function, Options], Function]:
    """For a transform that gives a closure, which by itself could not be pickled."""
    names = make.__code__.co_varnames[1:]

    @functools.wraps(make)
    def wrapping(
        f: Function, /, *args: Options.args, **kwargs: Options.kwargs
    ) -> Function:
        if not callable(f):
            raise TypeError(
                f"`{make.__name__}` takes a function, not a {type(f).__name__}"
            )
        again: Function = wrapping
        maker = functools.partial(
            again, **dict(zip(names, args, strict=False)), **kwargs
        )
        return Transformed(make(f, *args, **kwargs), f, maker)

    return wrapping

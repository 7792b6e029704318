"""What a module's code sees differently while it is traced."""

from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from . import recurrent
from .rewrites import arange


@contextmanager
def traceable(module: nn.Module) -> Iterator[None]:
    """Lets common idioms through that PyTorch's export would refuse, or trace badly."""
    with ExitStack() as stack:
        for part in module.modules():
            names = getattr(type(part).forward, "__globals__", {})
            if "len" not in names and not type(part).__module__.startswith("torch."):
                names["len"] = _free_len
                stack.callback(names.pop, "len")
        # A transformer reads its mask to choose a faster kernel for the same result.
        stack.enter_context(
            patch.object(
                nn.modules.transformer,
                "_detect_is_causal_mask",
                _is_causal,
                create=True,
            )
        )
        stack.enter_context(_Interception())
        yield


def _free_len(items: Sized) -> int:
    """Python's own `len` would turn a free length into a number."""
    return items.shape[0] if isinstance(items, Tensor) else len(items)


def _is_causal(
    mask: object, is_causal: bool | None = None, size: object = None
) -> bool:
    return is_causal is True


def _linspace(
    start: float,
    end: float,
    steps: int,
    *,
    dtype: torch.dtype | None = None,
    **_: object,
) -> Tensor:
    """PyTorch's own would fix the number of steps."""
    places = arange(steps, dtype=torch.float64)
    fractions = places / places.new_full((), steps - 1).clamp(min=1)
    points = start * (1 - fractions) + end * fractions
    return points.to(dtype or torch.get_default_dtype())


class _Interception(TorchFunctionMode):
    """Takes over the calls that cannot be rewritten once they are traced."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is torch.autograd.grad:
            raise NotImplementedError(
                "`forward` takes a derivative: import the network alone, and use `tt.grad`"
            )
        if func is torch.linspace:
            func = _linspace
        if getattr(func, "__self__", None) is Tensor.data and len(args) == 1:
            return args[0].detach()
        return recurrent.as_nodes(func, args) or func(*args, **(kwargs or {}))

"""Losses, with PyTorch's definitions. Each takes a prediction and a target, which never broadcast.

`weights` has one for each sample or each element. A term whose weight is 0 or false is left out of the
mean, so its target may be NaN. With `reduction="none"` a loss gives all its terms.
"""

from collections.abc import Sequence
from typing import Literal, TypedDict, Unpack

from . import _native
from ._native import Array
from .nn._layer import plain

__all__ = [
    "binary_cross_entropy",
    "cross_entropy",
    "gaussian",
    "huber",
    "mae",
    "mse",
    "relative_l2",
]


class Options(TypedDict, total=False):
    """What every loss takes."""

    weights: object
    #: One for each position of axis 1.
    output_weights: Sequence[float]
    #: Whether to leave out targets that are NaN, and negative labels.
    skip_missing: bool
    reduction: Literal["mean", "none"]


def _loss(
    kind: str,
    prediction: object,
    target: object,
    weights: object = None,
    reduction: str = "mean",
    **options: object,
) -> Array:
    if reduction not in ("mean", "none"):
        raise ValueError(f'`reduction` is "mean" or "none", not {reduction!r}')
    if "weight" in options:
        raise TypeError(f"{kind}: there is no option `weight`, but `weights`")
    table = plain({"kind": kind, **options})
    return _native.loss(kind, table, prediction, target, weights, reduction == "mean")


def mse(prediction: object, target: object, **options: Unpack[Options]) -> Array:
    """The mean squared error."""
    return _loss("mse", prediction, target, **options)


def mae(prediction: object, target: object, **options: Unpack[Options]) -> Array:
    """The mean absolute error."""
    return _loss("mae", prediction, target, **options)


def huber(
    prediction: object, target: object, delta: float = 1.0, **options: Unpack[Options]
) -> Array:
    """Half the squared error up to `delta`, and linear beyond."""
    return _loss("huber", prediction, target, delta=delta, **options)


def gaussian(prediction: object, target: object, **options: Unpack[Options]) -> Array:
    """A normal distribution's negative log-likelihood, from means and then log-variances on axis 1."""
    return _loss("gaussian", prediction, target, **options)


def relative_l2(
    prediction: object, target: object, **options: Unpack[Options]
) -> Array:
    """The mean over samples of the error's norm, divided by the target's."""
    return _loss("relative_l2", prediction, target, **options)


def cross_entropy(
    prediction: object,
    target: object,
    *,
    of: Literal["scores", "probabilities", "log_probabilities"] = "scores",
    class_weights: Sequence[float] | None = None,
    label_smoothing: float = 0.0,
    **options: Unpack[Options],
) -> Array:
    """Of `[samples, classes, ...]`, against labels `[samples, ...]` or probabilities."""
    own = {"of": of, "class_weights": class_weights, "label_smoothing": label_smoothing}
    return _loss("cross_entropy", prediction, target, **own, **options)


def binary_cross_entropy(
    prediction: object,
    target: object,
    *,
    of: Literal["scores", "probabilities"] = "scores",
    **options: Unpack[Options],
) -> Array:
    """Of scores before their sigmoid, unless `of` says otherwise, against targets from 0 to 1."""
    return _loss("binary_cross_entropy", prediction, target, of=of, **options)

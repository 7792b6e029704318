"""Activations as modules. Any function of an array serves in a `Sequential` too."""

import numpy as np
from numpy.typing import DTypeLike

from .._native import Array
from ._layer import Unary


class Identity(Unary):
    """`x`."""

    def __init__(self) -> None:
        self._build("identity")


class ReLU(Unary):
    """`max(x, 0)`."""

    def __init__(self) -> None:
        self._build("relu")


class ReLU6(Unary):
    """`x`, limited to between 0 and 6."""

    def __init__(self) -> None:
        self._build("relu6")


class SELU(Unary):
    """The scaled exponential linear unit."""

    def __init__(self) -> None:
        self._build("selu")


class SiLU(Unary):
    """`x * sigmoid(x)`."""

    def __init__(self) -> None:
        self._build("silu")


class Mish(Unary):
    """`x * tanh(softplus(x))`."""

    def __init__(self) -> None:
        self._build("mish")


class Softplus(Unary):
    """`log(1 + exp(x))`."""

    def __init__(self) -> None:
        self._build("softplus")


class Softsign(Unary):
    """`x / (1 + abs(x))`."""

    def __init__(self) -> None:
        self._build("softsign")


class Sigmoid(Unary):
    """`1 / (1 + exp(-x))`."""

    def __init__(self) -> None:
        self._build("sigmoid")


class LogSigmoid(Unary):
    """`log(sigmoid(x))`."""

    def __init__(self) -> None:
        self._build("log_sigmoid")


class Tanh(Unary):
    """The hyperbolic tangent."""

    def __init__(self) -> None:
        self._build("tanh")


class LeakyReLU(Unary):
    """`x`, times `negative_slope` below 0."""

    def __init__(self, negative_slope: float = 0.01) -> None:
        self._build("leaky_relu", slope=negative_slope)


class ELU(Unary):
    """`x`, or below 0 `alpha * (exp(x) - 1)`."""

    def __init__(self, alpha: float = 1.0) -> None:
        self._build("elu", alpha=alpha)


class Swish(Unary):
    """`x * sigmoid(beta * x)`."""

    def __init__(self, beta: float = 1.0) -> None:
        self._build("swish", beta=beta)


class Hardtanh(Unary):
    """`x`, limited to a range."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0) -> None:
        self._build("hard_tanh", range=(min_val, max_val))


class Sine(Unary):
    """`sin(frequency * x)`."""

    def __init__(self, frequency: float = 1.0) -> None:
        self._build("sine", frequency=frequency)


class Piecewise(Unary):
    """`x` between `-limit` and `limit`, and this `slope` beyond."""

    def __init__(self, limit: float = 1.0, slope: float = 0.1) -> None:
        self._build("piecewise", limit=limit, slope=slope)


class Gaussian(Unary):
    """The density of a normal distribution."""

    def __init__(self, mean: float = 0.0, deviation: float = 1.5) -> None:
        self._build("gaussian", mean=mean, deviation=deviation)


class Scale(Unary):
    """`factor * x`."""

    def __init__(self, factor: float) -> None:
        self._build("scale", factor=factor)


class Softmax(Unary):
    """`exp(x)`, scaled to sum to 1 along an axis."""

    def __init__(self, axis: int = 1) -> None:
        self._build("softmax", axis=axis)


class LogSoftmax(Unary):
    """The logarithm of the softmax along an axis."""

    def __init__(self, axis: int = 1) -> None:
        self._build("log_softmax", axis=axis)


class GELU(Unary):
    """`x` times the normal distribution function, or with `"tanh"` its usual approximation."""

    def __init__(self, approximate: str = "none") -> None:
        if approximate not in ("none", "tanh"):
            raise ValueError(
                f'GELU: `approximate` is "none" or "tanh", not {approximate!r}'
            )
        self._build("gelu" if approximate == "none" else "gelu_tanh")


class PReLU(Unary):
    """A leaky ReLU with a learned slope for each channel."""

    weight: Array

    def __init__(self, channels: int, dtype: DTypeLike = np.float32) -> None:
        self._build("prelu", [[1, channels]], dtype)

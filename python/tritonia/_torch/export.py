"""Traces a module as a function of its inputs and its state, and writes that as ONNX.

With the state as arguments, the exporter has no weights to fold, merge or transpose.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from onnxscript import ir
from torch import Tensor, nn
from torch.export import Dim

from .rewrites import DOMAIN, RANDOM_OPERATORS, TRANSLATIONS, rewrite
from .signature import Input
from .state import as_real, borrowed
from .tracing import traceable

_OPSET = 20
# Bounds beyond this come from the limits of PyTorch's kernels, and not from the module.
_LARGEST_BATCH = 2**16 - 1


class Functional(nn.Module):
    """Takes inputs and state, and gives the outputs and then the new buffers."""

    module: nn.Module

    def __init__(
        self, module: nn.Module, state: Mapping[str, Tensor], training: bool
    ) -> None:
        super().__init__()
        # As a child, it would bring its own parameters into the export.
        vars(self)["module"] = module
        self.state, self.mode = state, training
        self.buffer_names = [name for name, _ in module.named_buffers()]

    def run(self, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
        """The outputs, computed by PyTorch."""
        state = {name: tensor.clone() for name, tensor in self.state.items()}
        for name, parameter in self.module.named_parameters():
            if parameter.requires_grad:
                state[name] = state[name].requires_grad_().clone()
        with borrowed(self.module, self.mode):
            return self._call(inputs, state)

    def forward(self, inputs: list[Tensor], values: list[Tensor]) -> list[Tensor]:
        state = {
            name: torch.view_as_complex(value) if own.is_complex() else value
            for (name, own), value in zip(self.state.items(), values, strict=True)
        }
        state |= {name: state[name].clone() for name in self.buffer_names}
        with traceable(self.module):
            outputs = self._call(inputs, state)
        buffers = [state[name] for name in self.buffer_names]
        return [as_real(it) for it in (*outputs.values(), *buffers)]

    def _call(
        self, inputs: Sequence[Tensor], state: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        copies = tuple(tensor.clone() for tensor in inputs)
        return dict(_leaves(torch.func.functional_call(self.module, state, copies), ""))


def _leaves(result: object, path: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(result, Tensor):
        yield path, result
    elif isinstance(result, Mapping | tuple | list):
        for key, item in (
            result.items() if isinstance(result, Mapping) else enumerate(result)
        ):
            yield from _leaves(item, f"{path}.{key}" if path else str(key))
    elif result is not None:
        raise TypeError(f"the module must give tensors, not {type(result).__name__}")


@dataclass
class Encoded:
    """ONNX models that read the state by its names."""

    without_updates: bytes
    with_updates: bytes
    # The position in the state of each buffer that changes.
    updated: list[int]


class Trace:
    """What a module computes in one mode."""

    def __init__(self, function: Functional, inputs: list[Input]) -> None:
        self._function, self._inputs = function, inputs
        values = [as_real(tensor) for tensor in function.state.values()]
        arguments = ([one.example for one in inputs], values)
        free = [dict.fromkeys(one.axes, Dim.AUTO) for one in inputs]
        with self._explained(), borrowed(function.module, function.mode):
            self._program = torch.export.export(
                function,
                arguments,
                dynamic_shapes=(free, [None] * len(values)),
                strict=False,
            )
        self._check_constants()
        rewrite(self._program.graph_module)
        self._code = [
            getattr(it, "code", "") for it in self._program.graph_module.modules()
        ]
        self.axis_names()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trace) or self._code != other._code:
            return False
        constants = (trace._program.constants.values() for trace in (self, other))
        return all(map(torch.equal, *constants))

    def axis_names(self) -> list[list[str | None]]:
        """For each axis of each input. Lengths that the module ties share a name."""
        by_length: dict[str, str] = {}
        names: list[list[str | None]] = []
        for one, shape in zip(self._inputs, self._shapes(), strict=False):
            names.append([None] * one.example.ndim)
            for axis, name in one.axes.items():
                length = str(shape[axis])
                if not length.isdigit():
                    tied = by_length.setdefault(length, name or f"{one.name}_rows")
                    names[-1][axis] = name or tied
                elif name is not None:
                    raise ValueError(
                        f"axis {axis} of `{one.name}` cannot be free: the module works only "
                        f"if it is {length}. Say which axes are free with `free_axes`, or "
                        "write `x.shape[0]` where the module has a number"
                    )
        return names

    def branches_on_batch(self) -> bool:
        """Whether PyTorch has found the trace to hold only for some sizes of the batch."""
        for one, shape in zip(self._inputs, self._shapes(), strict=False):
            for axis in (axis for axis, name in one.axes.items() if name == "batch"):
                for length, bounds in self._program.range_constraints.items():
                    is_bounded = bounds.lower > 2 or bounds.upper < _LARGEST_BATCH
                    if is_bounded and str(length) == str(shape[axis]):
                        return True
        return False

    def _shapes(self) -> list[torch.Size]:
        nodes = self._program.graph.find_nodes(op="placeholder")
        arguments = self._program.graph_signature.user_inputs
        return [node.meta["val"].shape for node in nodes if node.name in arguments]

    def to_onnx(self, outputs: list[str]) -> Encoded:
        with self._explained():
            exported = torch.onnx.export(
                self._program,
                dynamo=True,
                opset_version=_OPSET,
                custom_translation_table=TRANSLATIONS,
                optimize=False,
                verbose=False,
            )
        assert exported is not None
        model, paths = exported.model, list(self._function.state)
        graph, count = model.graph, len(self._inputs)
        state = dict(zip(paths, graph.inputs[count:], strict=True))
        buffers = zip(
            self._function.buffer_names, graph.outputs[len(outputs) :], strict=True
        )
        updates = {
            name: new for name, new in buffers if _origin(new) is not state[name]
        }
        # An output may be an input or another output, and each needs a name of its own.
        results = [*graph.outputs[: len(outputs)], *updates.values()]
        copies = [ir.node("Identity", [result]) for result in results]
        graph.extend(copies)
        graph.outputs[:] = [copy.outputs[0] for copy in copies]
        _rename(graph, [one.name for one in self._inputs] + paths, outputs)
        for node in graph.all_nodes():
            if node.op_type in RANDOM_OPERATORS:
                node.domain, model.opset_imports[DOMAIN] = DOMAIN, 1

        proto = ir.to_proto(model)
        del proto.graph.input[count:]
        with_updates = proto.SerializeToString()
        del proto.graph.output[len(outputs) :]
        return Encoded(
            proto.SerializeToString(), with_updates, list(map(paths.index, updates))
        )

    def _check_constants(self) -> None:
        """A parameter that is reached by another way than its name would never train."""
        constants = self._program.constants.values()
        places = {
            it.data_ptr() for it in constants if isinstance(it, Tensor) and it.numel()
        }
        for name, parameter in self._function.module.named_parameters():
            if parameter.data_ptr() in places:
                raise ValueError(
                    f"the module reads `{name}` through a plain list or variable: keep it "
                    "as an attribute, or in an `nn.ParameterList`"
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """PyTorch's errors run to pages, and the cause is in the innermost."""
        try:
            yield
        except Exception as error:
            cause: BaseException = error
            while cause.__cause__ is not None:
                cause = cause.__cause__
            name = type(self._function.module).__name__
            mode = " in training mode" if self._function.mode else ""
            summary = str(cause).strip().partition("\n")[0] or type(cause).__name__
            if "data-dependent" in summary:
                summary = "its control flow or a shape depends on a tensor's values"
            raise ValueError(
                f"PyTorch cannot export {name}{mode}: {summary}"
            ) from error


def _origin(value: ir.Value) -> ir.Value:
    while (node := value.producer()) and node.op_type == "Identity" and node.inputs[0]:
        value = node.inputs[0]
    return value


def _rename(graph: ir.Graph, inputs: list[str], outputs: list[str]) -> None:
    """Gives these names, and marks all others so that none is the same as one of them."""
    inner = [value for node in graph.all_nodes() for value in node.outputs]
    for value in [*inner, *graph.initializers.values()]:
        if value.name:
            value.name = f"/{value.name}"
    for value, name in zip(
        [*graph.inputs, *graph.outputs], inputs + outputs, strict=False
    ):
        value.name = name

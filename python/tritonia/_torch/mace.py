"""Converts a model of `mace-torch` to a potential of ours.

Our network is the same function, with other scales and bases for its weights. Each weight is
changed to suit, and the two models are then compared on a small cluster.
"""

import copy
import json
import math
import os
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .. import _native
from .._program import Program

Values = NDArray[np.float64]

SILU_GAIN = 1.679
#: Whether each is residual, and whether it divides by a density.
INTERACTIONS = {
    "RealAgnosticInteractionBlock": (False, False),
    "RealAgnosticResidualInteractionBlock": (True, False),
    "RealAgnosticDensityInteractionBlock": (False, True),
    "RealAgnosticDensityResidualInteractionBlock": (True, True),
}


def convert(source: Any, head: str | None, dtype: np.dtype[Any] | None) -> Program:
    if isinstance(source, str | os.PathLike):
        source = torch.load(source, map_location="cpu", weights_only=False)
    _expect(source, "MACE", "ScaleShiftMACE")
    is_single = next(source.parameters()).dtype == torch.float32
    model = copy.deepcopy(source).cpu().double()
    converter = _Converter(model, _head_number(model, head))
    with torch.no_grad():
        design = converter.design()
    arguments = json.dumps(design), converter.offsets(), converter.weights
    graph = _native.import_mace(*arguments, False)
    _compare(model, converter.head, graph)
    if is_single if dtype is None else dtype == np.float32:
        graph = _native.import_mace(*arguments, True)
    return Program(graph)


def _expect(part: object, *kinds: str) -> None:
    if (kind := type(part).__name__) not in kinds:
        raise ValueError(f"cannot convert {kind}: it must be {' or '.join(kinds)}")


def _head_number(model: Any, head: str | None) -> int:
    heads = list(getattr(model, "heads", ["Default"]))
    if head is None and len(heads) == 1:
        return 0
    if head not in heads:
        raise ValueError(f"choose `head` from {heads}")
    return heads.index(head)


def _array(tensor: Any) -> Values:
    return np.asarray(torch.as_tensor(tensor).detach(), dtype=np.float64)


def _blocks(module: Any) -> list[tuple[Any, Values]]:
    """Each instruction of one of e3nn's modules, with its weights times their scale."""
    flat, blocks = _array(module.weight), []
    for instruction in module.instructions:
        own, flat = np.split(flat, [math.prod(instruction.path_shape)])
        blocks.append(
            (instruction, own.reshape(instruction.path_shape) * instruction.path_weight)
        )
    return blocks


def _matrix(linear: Any, degree: int) -> Values:
    """What an equivariant linear layer multiplies all its inputs of one degree by."""
    blocks = sorted(_blocks(linear), key=lambda block: block[0].i_in)
    return np.concatenate(
        [own for it, own in blocks if linear.irreps_in[it.i_in].ir.l == degree]
    )


def _ours(matrix: Values, gain: float = 1.0) -> Values:
    """Our layers divide by the root of their inputs, and multiply by `gain`."""
    return matrix * (math.sqrt(matrix.shape[-2]) / gain)


def _gain(activation: Any, width: int = 1) -> float:
    """The factor that makes SiLU this activation."""
    points = torch.tensor([[1.0], [-2.0]], dtype=torch.float64).expand(2, width)
    first, second = (activation(points) / torch.nn.functional.silu(points))[:, 0]
    if not torch.isclose(first, second):
        raise ValueError("cannot convert an activation other than SiLU")
    return float(first)


def _highest_degree(irreps: Any, channels: int) -> int:
    found = [(count, own.l, own.p) for count, own in irreps]
    if found != [(channels, it, (-1) ** it) for it in range(len(found))]:
        raise ValueError(
            f"cannot convert features {irreps}: they must be {channels}x0e, "
            f"{channels}x1o, {channels}x2e and so on"
        )
    return len(found) - 1


def _coupling(product: Any, instruction: Any) -> Values:
    """The coefficients of one path of a tensor product, by trying every pair of components."""
    first, second = product.irreps_in1, product.irreps_in2
    sizes = first[instruction.i_in1].ir.dim, second[instruction.i_in2].ir.dim
    places = np.indices(sizes).reshape(2, -1)
    x, y = (
        torch.nn.functional.one_hot(
            torch.as_tensor(own + irreps.slices()[at].start), irreps.dim
        ).double()
        for own, irreps, at in zip(
            places, (first, second), (instruction.i_in1, instruction.i_in2), strict=True
        )
    )
    results = product(x, y, x.new_ones(len(x), product.weight_numel))
    start = product.irreps_out.slices()[instruction.i_out].start
    size = product.irreps_out[instruction.i_out].ir.dim
    return _array(results[:, start : start + size]).reshape(*sizes, size)


def _change_of_basis(couplings: Values, degree: int, order: int, result: int) -> Values:
    """`[ours, theirs]`, for their couplings `[result, first, second, ..., path]`."""
    couplings = couplings[None] if result == 0 else couplings
    basis = _native.symmetric_basis(degree, order, result)
    rows: dict[tuple[int, ...], Values] = {}

    def row(own: int, places: Any) -> Values:
        empty = np.zeros(len(basis) + couplings.shape[-1])
        return rows.setdefault((own, *sorted(places)), empty)

    for number, polynomial in enumerate(basis):
        for value, own, places in polynomial:
            row(own, places)[number] += value / len(basis)
    for own, *places, path in np.argwhere(couplings).tolist():
        row(own, places)[len(basis) + path] += couplings[(own, *places, path)]
    ours, theirs = np.split(np.array(list(rows.values())), [len(basis)], axis=1)
    return np.asarray(np.linalg.lstsq(ours, theirs, rcond=None)[0], dtype=np.float64)


class _Converter:
    """Gathers `weights` by our paths, with the elements in rising order."""

    def __init__(self, model: Any, head: int) -> None:
        self.model, self.head = model, head
        self.order = np.argsort(model.atomic_numbers.tolist())
        self.numbers = np.array(model.atomic_numbers.tolist())[self.order]
        self.weights: dict[str, Values] = {}
        self.scale, self.shift = 1.0, 0.0
        if hasattr(model, "scale_shift"):
            self.scale, self.shift = (
                float(
                    np.broadcast_to(
                        _array(own), head + 1 if own.numel() == 1 else own.shape
                    )[head]
                )
                for own in (model.scale_shift.scale, model.scale_shift.shift)
            )
        embedding = _matrix(model.node_embedding.linear, 0)
        self.weights["embedding"] = embedding[self.order]
        self.channels = embedding.shape[1]
        self.degree = model.spherical_harmonics.irreps_out.lmax
        self.cutoff = float(model.r_max)

    def offsets(self) -> dict[int, float]:
        energies = np.atleast_2d(_array(self.model.atomic_energies_fn.atomic_energies))
        own = energies[self.head, self.order] + self.shift
        return dict(zip(self.numbers.tolist(), own.tolist(), strict=True))

    def design(self) -> dict[str, Any]:
        model, radial = self.model, self.model.radial_embedding
        if hasattr(model, "joint_embedding"):
            raise ValueError("cannot convert a model that embeds more than the element")
        _expect(radial.bessel_fn, "BesselBasis")
        self.weights["radial.frequencies"] = _array(radial.bessel_fn.bessel_weights)
        # It differs from ours only by rounding.
        self.basis_gain = float(radial.bessel_fn.prefactor) / math.sqrt(2 / self.cutoff)
        count = len(model.interactions)
        readouts = [None] * (count - len(model.readouts)) + list(model.readouts)
        return {
            "cutoff": self.cutoff,
            "basis_size": len(radial.bessel_fn.bessel_weights),
            "envelope_power": int(radial.cutoff_fn.p),
            "fades_basis": bool(getattr(radial, "apply_cutoff", True)),
            "features": self.channels,
            "degree": self.degree,
            "layers": [self.layer(at, readouts[at]) for at in range(count)],
            "radial_widths": list(model.interactions[0].conv_tp_weights.hs[1:-1]),
            "agnesi": self.agnesi(getattr(radial, "distance_transform", None)),
            "zbl": self.zbl(getattr(model, "pair_repulsion_fn", None)),
        }

    def add_elements(self, part: Any) -> None:
        radii = _array(part.covalent_radii)[self.numbers]
        self.weights["radial.elements"] = np.stack([radii, self.numbers], axis=1)

    def agnesi(self, transform: Any) -> dict[str, float] | None:
        if transform is None:
            return None
        _expect(transform, "AgnesiTransform")
        self.add_elements(transform)
        return {name: float(getattr(transform, name)) for name in "aqp"}

    def zbl(self, repulsion: Any) -> dict[str, Any] | None:
        if repulsion is None:
            return None
        self.add_elements(repulsion)
        return {
            "weights": repulsion.c.tolist(),
            "length": float(repulsion.a_prefactor) * 0.529,
            "exponent": float(repulsion.a_exp),
            "envelope_power": int(repulsion.p),
            "scale": self.scale,
        }

    def layer(self, number: int, readout: Any) -> dict[str, Any]:
        block, products = self.model.interactions[number], self.model.products[number]
        _expect(block, *INTERACTIONS)
        is_residual, has_density = INTERACTIONS[type(block).__name__]
        path, weights = f"layers.{number}", self.weights
        _highest_degree(block.target_irreps, self.channels)
        for degree in range(
            _highest_degree(block.linear_up.irreps_out, self.channels) + 1
        ):
            weights[f"{path}.up.{degree}"] = _ours(_matrix(block.linear_up, degree))
        *hidden, last = self.perceptron(block.conv_tp_weights)
        weights |= {f"{path}.radial.{at}": own for at, own in enumerate(hidden)}
        if has_density:
            (weights[f"{path}.density"],) = self.perceptron(block.density_fn)
        self.messages(path, block, last)
        for instruction, own in _blocks(block.skip_tp):
            degree = block.skip_tp.irreps_in1[instruction.i_in1].ir.l
            own = own.transpose(1, 0, 2)[self.order] / math.sqrt(2 * degree + 1)
            weights[f"{path}.skip.{degree}"] = _ours(own)
        return {
            "result_degree": _highest_degree(products.linear.irreps_out, self.channels),
            "correlation": self.products(path, products),
            "is_residual": is_residual,
            "divisor": None if has_density else float(block.avg_num_neighbors),
            "readout": self.readout(f"readouts.{number}", readout),
        }

    def perceptron(self, network: Any) -> list[Values]:
        """The matrices of a function of the radial basis."""
        matrices, gain = [], self.basis_gain
        for layer in network:
            matrices.append(_array(layer.weight) * (gain / math.sqrt(layer.var_in)))
            if layer.act is None:
                matrices[-1] *= math.sqrt(layer.var_out)
            else:
                gain = _gain(layer.act) * math.sqrt(layer.var_out) / SILU_GAIN
        return matrices

    def messages(self, path: str, block: Any, radial: Values) -> None:
        product = block.conv_tp
        columns = np.split(radial, len(product.instructions), axis=1)
        for result in range(self.degree + 1):
            paths = [
                (it, own)
                for it, own in zip(product.instructions, columns, strict=True)
                if product.irreps_out[it.i_out].ir.l == result
            ]
            paths.sort(key=lambda own: own[0].i_out)
            rows = np.split(_matrix(block.linear, result), len(paths))
            found = {}
            for (it, own), linear in zip(paths, rows, strict=True):
                degrees = (
                    product.irreps_in1[it.i_in1].ir.l,
                    product.irreps_in2[it.i_in2].ir.l,
                )
                theirs, ours = (
                    _coupling(product, it),
                    _native.clebsch_gordan(*degrees, result),
                )
                overlap = sum(value * theirs[tuple(places)] for value, places in ours)
                found[degrees] = own * (overlap / (2 * result + 1)), linear
            radials, linears = zip(*(found[own] for own in sorted(found)), strict=True)
            self.weights[f"{path}.messages.{result}.radial"] = np.hstack(radials)
            self.weights[f"{path}.messages.{result}.linear"] = _ours(np.vstack(linears))

    def products(self, path: str, block: Any) -> int:
        """Gives the correlation."""
        _expect(block.symmetric_contractions, "SymmetricContraction")
        for result, own in enumerate(block.symmetric_contractions.contractions):
            prefix = f"{path}.products.{result}"
            self.weights[f"{prefix}.linear"] = _ours(_matrix(block.linear, result))
            by_order = [*reversed(own.weights), own.weights_max]
            for order, weights in enumerate(map(_array, by_order), 1):
                couplings = _array(getattr(own, f"U_matrix_{order}"))
                change = _change_of_basis(couplings, self.degree, order, result)
                rows = self.order if len(weights) > 1 else 0 * self.order
                self.weights[f"{prefix}.orders.{order - 1}.weights"] = (
                    change @ weights[rows]
                )
        return len(by_order)

    def readout(self, path: str, block: Any) -> int | None:
        """Gives the number of hidden features."""
        if block is None:
            return None
        _expect(block, "LinearReadoutBlock", "NonLinearReadoutBlock")
        own = slice(self.head, self.head + 1)
        if hasattr(block, "linear"):
            self.weights[f"{path}.0"] = _ours(
                _matrix(block.linear, 0)[:, own] * self.scale
            )
            return 0
        first, second = _matrix(block.linear_1, 0), _matrix(block.linear_2, 0)
        hidden = np.split(np.arange(len(second)), second.shape[1])[self.head]
        gain = _gain(block.non_linearity, len(second)) * self.scale
        self.weights[f"{path}.0"] = _ours(first[:, hidden])
        self.weights[f"{path}.1"] = _ours(second[hidden, own] * gain, SILU_GAIN)
        return len(hidden)


def _compare(model: Any, head: int, graph: _native.Graph) -> None:
    """Refuses a conversion that has missed something of a model of an unusual kind."""
    random = np.random.default_rng(0)
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    positions = (corners + random.uniform(-0.1, 0.1, (8, 3))) * 0.4 * float(model.r_max)
    species = np.linspace(0, len(model.atomic_numbers) - 1, 8).round().astype(np.int64)
    edges = np.stack(np.nonzero(~np.eye(8, dtype=bool)))
    inputs = {
        "positions": positions.copy(),
        "node_attrs": np.eye(len(model.atomic_numbers))[species],
        "edge_index": edges,
        "shifts": np.zeros((edges.shape[1], 3)),
        "unit_shifts": np.zeros((edges.shape[1], 3)),
        "cell": np.zeros((3, 3)),
        "pbc": np.zeros((1, 3), dtype=bool),
        "batch": np.zeros(8, dtype=np.int64),
        "ptr": np.array([0, 8]),
        "head": np.array([head]),
    }
    with torch.enable_grad():
        theirs = model({name: torch.as_tensor(own) for name, own in inputs.items()})
    numbers = np.array(model.atomic_numbers.tolist())[species]
    energies, forces, *_ = _native.Potential(graph, 0.0).evaluate(
        numbers, positions, np.zeros((3, 3)).tolist(), [False] * 3, False
    )
    for name, found in [("energy", np.sum(np.asarray(energies))), ("forces", forces)]:
        wanted = _array(theirs[name])
        error = np.abs(np.asarray(found) - wanted).max()
        if not error <= 1e-4 * np.abs(wanted).max():
            raise ValueError(
                f"cannot convert this kind of MACE: its {name} would differ by {error:.1e}"
            )

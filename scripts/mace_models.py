"""Models of `mace-torch` with random weights, in the shapes of the published ones."""

import os
from typing import Any

# e3nn 0.4, which mace-torch asks for, loads a pickle of constants as it is imported.
os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"

import numpy as np
import torch
from e3nn import o3  # type: ignore[import-untyped]
from mace import modules


def build(
    numbers: list[int],
    features: str,
    first: str = "RealAgnosticInteractionBlock",
    later: str = "RealAgnosticResidualInteractionBlock",
    **options: Any,
) -> Any:
    torch.manual_seed(0)
    heads = len(options.get("heads", [0]))
    settings = {
        "r_max": 5.0,
        "num_bessel": 8,
        "num_polynomial_cutoff": 5,
        "max_ell": 3,
        "interaction_cls_first": modules.interaction_classes[first],
        "interaction_cls": modules.interaction_classes[later],
        "num_interactions": 2,
        "num_elements": len(numbers),
        "hidden_irreps": o3.Irreps(features),
        "MLP_irreps": o3.Irreps("16x0e"),
        "atomic_energies": -np.outer(np.arange(1, heads + 1), numbers).squeeze() / 7,
        "avg_num_neighbors": 28.0,
        "atomic_numbers": numbers,
        "correlation": 3,
        "gate": torch.nn.functional.silu,
        "use_reduced_cg": False,
        "atomic_inter_scale": [0.8, 1.3][:heads],
        "atomic_inter_shift": [0.1, -0.2][:heads],
    }
    return modules.ScaleShiftMACE(**settings | options)

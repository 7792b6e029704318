"""Writes crates/learn/tests/train/cases/pytorch.json: PyTorch's losses, optimisers and schedules in f64."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.nn import functional as F
from torch.optim import lr_scheduler

CASES = Path(__file__).parents[1] / "crates/learn/tests/train/cases/pytorch.json"
STEPS = 12
RATE = 0.05


def stored(tensor: Tensor) -> dict[str, Any]:
    return {
        "shape": list(tensor.shape),
        "values": tensor.flatten().tolist(),
        "dtype": "f64" if tensor.is_floating_point() else "i64",
    }


def losses() -> dict[str, Any]:
    x, y = 2 * torch.randn(4, 3), torch.randn(4, 3)
    grid, grid_labels = torch.randn(2, 3, 2), torch.tensor([[0, 2], [1, 1]])
    labels, fractions = torch.tensor([2, 0, 1, 2]), torch.rand(4, 3)
    per_sample, per_class = torch.tensor([0.5, 1, 2, 3]), torch.tensor([1, 2, 0.5])

    def weighted_mse(weights: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
        return lambda p, t: (weights * F.mse_loss(p, t, reduction="none")).mean()

    cases: dict[str, tuple[Callable[[Tensor, Tensor], Tensor], Tensor, Tensor]] = {
        "mse": (F.mse_loss, x, y),
        "mae": (F.l1_loss, x, y),
        "huber": (partial(F.huber_loss, delta=1.5), x, y),
        "relative_l2": (
            lambda p, t: ((p - t).norm(dim=1) / t.norm(dim=1)).mean(),
            x,
            y,
        ),
        "per_sample": (weighted_mse(per_sample[:, None]), x, y),
        "per_output": (weighted_mse(per_class), x, y),
        "labels": (F.cross_entropy, 30 * x, labels),
        "grid_labels": (F.cross_entropy, grid, grid_labels),
        "soft_labels": (F.cross_entropy, x, y.softmax(1)),
        "class_weights_and_smoothing": (
            partial(F.cross_entropy, weight=per_class, label_smoothing=0.1),
            x,
            labels,
        ),
        "soft_class_weights_and_smoothing": (
            partial(F.cross_entropy, weight=per_class, label_smoothing=0.1),
            x,
            y.softmax(1),
        ),
        "ignored_labels": (F.cross_entropy, x, torch.tensor([2, -100, 1, -100])),
        "nll": (F.nll_loss, x.log_softmax(1), labels),
        "probabilities": (lambda p, t: F.nll_loss(p.log(), t), x.softmax(1), labels),
        "binary_scores": (F.binary_cross_entropy_with_logits, 20 * x, fractions),
        "binary_probabilities": (F.binary_cross_entropy, x.sigmoid(), fractions),
    }
    results = {}
    for name, (loss, prediction, target) in cases.items():
        prediction = prediction.clone().requires_grad_()
        value = loss(prediction, target)
        results[name] = {
            "prediction": stored(prediction),
            "target": stored(target),
            "value": stored(value),
            "gradient": stored(torch.autograd.grad(value, prediction)[0]),
        }
    return results


def optimisers() -> dict[str, Any]:
    x, y = torch.randn(6, 3), torch.randn(6, 2)
    start = torch.randn(8)
    makers: dict[str, Callable[..., optim.Optimizer]] = {
        "sgd": optim.SGD,
        "momentum": partial(optim.SGD, momentum=0.9),
        "nesterov_l2": partial(
            optim.SGD, momentum=0.8, nesterov=True, weight_decay=0.1
        ),
        "adam": optim.Adam,
        "adam_settings": partial(
            optim.Adam, betas=(0.7, 0.9), eps=1e-3, weight_decay=0.1
        ),
        "adamw": optim.AdamW,
        "rmsprop": optim.RMSprop,
        "rmsprop_settings": partial(optim.RMSprop, alpha=0.9, eps=1e-3, momentum=0.5),
        "adagrad": optim.Adagrad,
        "l1_on_weight": optim.SGD,
        "clip_value": optim.SGD,
        "clip_norm_l2": partial(optim.SGD, weight_decay=0.1),
        "late_bias": optim.Adam,
    }
    ends = {}
    for name, make in makers.items():
        model = nn.Linear(3, 2)
        nn.utils.vector_to_parameters(start.clone(), model.parameters())
        optimiser = make(model.parameters(), lr=RATE)
        for step in range(STEPS):
            model.bias.requires_grad_(name != "late_bias" or step >= STEPS // 2)
            optimiser.zero_grad()
            loss = F.mse_loss(model(x).tanh(), y)
            if name == "l1_on_weight":
                loss = loss + 0.1 * model.weight.abs().sum()
            torch.autograd.backward(loss)
            if name == "clip_value":
                nn.utils.clip_grad_value_(model.parameters(), 0.05)
            if name == "clip_norm_l2":
                nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimiser.step()
        ends[name] = stored(nn.utils.parameters_to_vector(model.parameters()))
    return {"x": stored(x), "y": stored(y), "start": stored(start), "ends": ends}


def schedules() -> dict[str, Any]:
    seen = [5.0, 4.0, 4.0, 3.9999, 4.5, 3.0, 3.1, 3.2, 3.3, 3.4, 3.5, 3.6]
    makers: dict[str, Callable[[optim.Optimizer], Any]] = {
        "exponential": partial(lr_scheduler.ExponentialLR, gamma=0.9),
        "step": partial(lr_scheduler.StepLR, step_size=5, gamma=0.5),
        "inverse": partial(
            lr_scheduler.LambdaLR, lr_lambda=lambda t: (1 + 0.1 * t) ** -0.5
        ),
        "cosine": partial(lr_scheduler.CosineAnnealingLR, T_max=STEPS, eta_min=0.001),
        "warm_up": partial(lr_scheduler.LinearLR, start_factor=0.25, total_iters=3),
        "plateau": partial(
            lr_scheduler.ReduceLROnPlateau, factor=0.5, patience=1, min_lr=0.01
        ),
    }
    rates: dict[str, list[float]] = {}
    for name, make in makers.items():
        optimiser = optim.SGD([torch.zeros(1)], lr=RATE)
        schedule, rates[name] = make(optimiser), []
        for loss in seen:
            rates[name].append(optimiser.param_groups[0]["lr"])
            optimiser.step()
            schedule.step(*([loss] if name == "plateau" else []))
    return {"losses": seen, "rates": rates}


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    cases = {"losses": losses(), "optimisers": optimisers(), "schedules": schedules()}
    CASES.write_text(json.dumps(cases) + "\n")

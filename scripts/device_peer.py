"""A peer's step on a device, kept warm: `device_peer.py PEER WORKLOAD DEVICE SCALE SECONDS`.

It prints the median milliseconds at the start, and again for each line that it reads.
"""

import inspect
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from workloads import peer_module

Step = Callable[[], object]

# The peers' losses for these take a batch of any length. JAX maps the others over copies.
ANY_BATCH = ["mlp", "pinn", "pinn64", "pinn_wide", "rollout"]
TORCH_BATCHES = ["x", "y", "points", "start", "target"]


def jax_step(name: str, device: str, scale: int) -> Step:
    import jax
    from jax._src import xla_bridge

    if device == "xla":
        plugin = os.environ["TRITONIA_PJRT_PLUGIN"]
        xla_bridge.register_plugin(device, library_path=plugin)
    jax.config.update("jax_platforms", device)
    jax.config.update("jax_default_matmul_precision", "highest")
    peer = peer_module("peers_jax")
    trainer = peer.trainer

    def larger(parameters: Any, loss: Any, *batch: Any) -> Any:
        if name in ANY_BATCH:
            joined = (jax.numpy.concatenate([x] * scale) for x in batch)
            return trainer(parameters, loss, *joined)

        def mean(parameters: Any, *batch: Any) -> Any:
            return jax.vmap(partial(loss, parameters))(*batch).mean()

        return trainer(parameters, mean, *(jax.numpy.stack([x] * scale) for x in batch))

    if scale > 1:
        peer.trainer = larger
    step: Step = getattr(peer, name)()
    if name == "latency":
        # Ours goes from the host's memory to the host's, as a simulation's call does.
        held = inspect.getclosurevars(step).nonlocals
        run, x = held["run"], np.asarray(held["x"])
        return lambda: np.asarray(run(x))
    return step


def torch_step(name: str, device: str, scale: int, compiled: bool) -> Step:
    import torch

    if scale > 1 and name == "forces":
        raise SystemExit("PyTorch's version of it has a fixed number of molecules")
    torch.set_default_device("cuda" if device == "cuda" else "cpu")
    torch.backends.cudnn.allow_tf32 = False
    peer = peer_module("peers_torch")
    trainer = peer.trainer

    def larger(model: Any, loss: Any, compiled: bool) -> Any:
        for label, x in inspect.getclosurevars(loss).nonlocals.items():
            if label in TORCH_BATCHES:
                x.data = torch.cat([x.data] * scale)
        return trainer(model, loss, compiled)

    peer.trainer = larger
    step = getattr(peer, name)(compiled)
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    return lambda: (step(), wait())


def main() -> None:
    peer, name, device, scale, seconds = sys.argv[1:]
    if peer == "jax":
        step = jax_step(name, device, int(scale))
    else:
        step = torch_step(name, device, int(scale), peer == "torch-compile")
    median_ms = peer_module("peers").median_ms
    print(median_ms(step, float(seconds)), flush=True)
    for _ in sys.stdin:
        print(median_ms(step, float(seconds)), flush=True)


if __name__ == "__main__":
    main()

"""The choice of a device, work on the one that TRITONIA_TEST_DEVICE names, and StableHLO."""

import os
import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.extend.backend import get_backend

import tritonia as tt

DEVICE = os.environ.get("TRITONIA_TEST_DEVICE")
on_a_device = pytest.mark.skipif(not DEVICE, reason="TRITONIA_TEST_DEVICE is not set")


def network():
    return tt.nn.Sequential(tt.nn.Linear(2, 8), tt.tanh, tt.nn.Linear(8, 1))


def points(count):
    return np.random.default_rng(count).normal(size=(count, 2)).astype(np.float32)


def test_a_wrong_name_changes_nothing():
    with pytest.raises(ValueError, match="cpu, cuda or xla, not `gpu`"):
        tt.set_device("gpu")
    assert tt.device() == "cpu"


@on_a_device
def test_training_on_derivatives_ends_as_on_the_cpu():
    start = pickle.dumps(network())

    def loss(net, x):
        u = tt.derivatives(net, x)
        return tt.mean((u.partial(0, 0) + u.partial(1) - 1) ** 2)

    def trained():
        net, optimiser = pickle.loads(start), tt.optim.Adam(0.01)
        step = tt.jit(lambda x: loss(net, x))
        for count in [30, 30, 17, 41]:
            optimiser.step(net, loss, tt.asarray(points(count)))
        return tt.device(), tt.block_until_ready([net(points(5)), step(points(9))])

    (name, found), (_, expected) = tt.with_device(DEVICE, trained), trained()
    assert (name, tt.device()) == (DEVICE, "cpu")
    for own, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-4, atol=1e-6)


@on_a_device
def test_an_index_out_of_range_is_an_error():
    pick = tt.jit(lambda x, at: tt.exp(x)[at])
    x = tt.arange(4.0)
    assert tt.with_device(DEVICE, pick, x, tt.asarray([0, 0])).tolist() == [1, 1]
    with pytest.raises(IndexError, match="7"):
        tt.with_device(DEVICE, pick, x, tt.asarray([0, 7]))


def test_jax_runs_a_model_that_is_converted_to_stablehlo(tmp_path):
    net, x = network(), points(6)
    net.save(tmp_path / "net.safetensors", points(3))
    line = "-m tritonia convert net.safetensors net.mlir --length batch=6"
    subprocess.run([sys.executable, *line.split()], cwd=tmp_path, check=True)
    backend, text = get_backend("cpu"), (tmp_path / "net.mlir").read_text()
    program = backend.compile_and_load(text, backend.devices()[:1])
    (found,) = program.execute([jax.numpy.asarray(x)])
    np.testing.assert_allclose(found, net(x), rtol=1e-5, atol=1e-6)

"""A module that is trained in Python runs from Fortran, where that library is installed."""

import shutil
import subprocess

import numpy as np
import pytest

import tritonia as tt
from tritonia import nn

SOLVER = """
program solver
  use, intrinsic :: iso_fortran_env, only: real64
  use tritonia
  implicit none
  type(network_type) :: net
  character(100) :: path
  real(real64) :: x(2, 3), y(1, 3), slopes(1, 2, 3)

  call get_command_argument(1, path)
  read *, x
  call net%load(trim(path))
  call net%predict(x, y)
  call net%jacobian(x, slopes)
  print *, y, slopes
end program solver
"""


def pkg_config(option):
    asked = subprocess.run(
        ["pkg-config", option, "tritonia"], capture_output=True, text=True, check=False
    )
    return asked.stdout.split()


class Snake(nn.Module):
    def __init__(self):
        self.inner, self.outer = nn.Linear(2, 8), nn.Linear(8, 1)
        self.frequency = tt.ones(8)

    def forward(self, x):
        h = self.inner(x)
        return self.outer(h + tt.sin(self.frequency * h) ** 2 / self.frequency)


@pytest.mark.skipif(
    not (shutil.which("pkg-config") and pkg_config("--libs")), reason="needs install.sh"
)
def test_values_and_slopes_are_pythons(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "solver.f90").write_text(SOLVER)
    subprocess.check_call(
        [
            "gfortran",
            *pkg_config("--variable=fortran_source"),
            "solver.f90",
            *pkg_config("--libs"),
        ]
    )
    model, x = (
        Snake().set_dtype(np.float64),
        np.random.default_rng(0).normal(size=(40, 2)),
    )
    tt.fit(model, x, x[:, :1] * x[:, 1:], epochs=5)
    x = x[:3]
    wanted = np.append(model(x), tt.grad(lambda x: model(x).sum())(x))
    for name in ("snake.safetensors", "snake.onnx"):
        model.save(name, x)
        printed = subprocess.check_output(
            ["./a.out", name], input=" ".join(map(str, x.flat)), text=True
        )
        np.testing.assert_allclose(np.array(printed.split(), float), wanted, rtol=1e-12)

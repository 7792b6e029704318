"""Simulates wind over a shallow channel with a coast and an island, and writes `ocean.nc`.

It stands for the output of any ocean model: packed, compressed, and with land as fill values.
Each snapshot also holds noise, for the eddies that a finer model has between its outputs' cells.
"""

import netCDF4
import numpy as np

NY, NX, OUTPUTS = 16, 24, 800
SUBSTEPS, DT = 8, 0.1
CORIOLIS, DRAG, EDDIES = 0.1, 0.03, 0.015

y, x = np.mgrid[:NY, :NX]
coast = 1.5 + np.cos(2 * np.pi * x / NX)
sea = (y > coast) & (y < NY - 1) & (np.hypot(x - 9, y - 9) > 2.3)
depth = 0.4 + 0.6 * y / NY
# The velocities lie on the eastern and northern faces of the cells.
open_east, open_north = sea & np.roll(sea, -1, 1), sea & np.roll(sea, -1, 0)


def around(field: np.ndarray, dy: int, dx: int) -> np.ndarray:
    """The mean of the four faces of the other kind that surround each face."""
    pair = field + np.roll(field, dy, 0)
    return np.asarray((pair + np.roll(pair, dx, 1)) / 4)


def simulate() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    patterns = [
        np.cos(np.pi * n * y / NY + 2 * np.pi * m * x / NX + n)
        for n in range(3)
        for m in range(3)
    ]
    gusts = np.zeros(len(patterns))
    height, u, v = np.zeros((3, NY, NX))
    outputs = []
    for _ in range(100 + OUTPUTS):
        gusts = 0.9 * gusts + 0.002 * rng.normal(size=len(patterns))
        wind = np.tensordot(gusts, patterns, 1)
        seen = np.array([height, u, v]) + EDDIES * rng.normal(size=(3, NY, NX))
        outputs.append(np.array([*seen, wind]))
        for _ in range(SUBSTEPS):
            east, north = depth * u, (depth + np.roll(depth, -1, 0)) / 2 * v
            height = height - DT * (
                east - np.roll(east, 1, 1) + north - np.roll(north, 1, 0)
            )
            push = (
                CORIOLIS * around(v, 1, -1)
                + height
                - np.roll(height, -1, 1)
                + wind / depth
            )
            u = (u + DT * (push - DRAG * u)) * open_east
            push = -CORIOLIS * around(u, -1, 1) + height - np.roll(height, -1, 0)
            v = (v + DT * (push - DRAG * v)) * open_north
    return dict(
        zip(["height", "u", "v", "wind"], np.swapaxes(outputs[100:], 0, 1), strict=True)
    )


with netCDF4.Dataset("ocean.nc", "w") as file:
    for axis, length, unit in [
        ("time", OUTPUTS, "hours"),
        ("y", NY, "km"),
        ("x", NX, "km"),
    ]:
        file.createDimension(axis, None if axis == "time" else length)
        file.createVariable(axis, "f8", [axis])[:] = np.arange(length)
        file[axis].units = unit
    file.createVariable("depth", "f4", ["y", "x"])[:] = np.ma.masked_array(depth, ~sea)
    for (name, values), unit in zip(
        simulate().items(), ["m", "m/s", "m/s", "Pa"], strict=True
    ):
        field = file.createVariable(
            name, "i2", ["time", "y", "x"], zlib=True, fill_value=-32768
        )
        field.units, field.scale_factor = unit, np.float32(np.abs(values).max() / 32000)
        field[:] = np.ma.masked_array(values, np.broadcast_to(~sea, values.shape))

"""Checks that NetCDF, HDF5 and MATLAB files read as netCDF4, h5py and SciPy read them.

    python scripts/check_simulation_files.py target/debug/tritonia
    python scripts/check_simulation_files.py --samples crates/io/tests/data/variables

The second form writes the small files that the Rust tests read.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py  # type: ignore[import-untyped]
import hdf5storage
import netCDF4
import numpy as np
import scipy.io  # type: ignore[import-untyped]
from command import Refused, Tritonia

RNG = np.random.default_rng(0)
SIGNED = ["i1", "i2", "i4", "f4", "f8"]
ALL_TYPES = [*SIGNED, "i8", "u1", "u2", "u4", "u8"]

# A file, and for each of its variables what its own package reads.
Case = tuple[Path, dict[str, np.ndarray]]


def drawn(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    kind = np.dtype(dtype).kind
    values = RNG.uniform(0 if kind == "u" else -100, 100, shape)
    if kind == "c":
        return np.asarray(values + 1j * RNG.normal(size=shape)).astype(dtype)
    return np.asarray(values > 0 if kind == "b" else values).astype(dtype)


def any_shape() -> tuple[int, ...]:
    return tuple(int(length) for length in RNG.integers(1, 12, RNG.integers(1, 5)))


def chunks_of(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(int(RNG.integers(1, length + 1)) for length in shape)


def netcdf_case(path: Path, form: Any) -> Case:
    is_hdf5 = form.startswith("NETCDF4")
    types = ALL_TYPES if form in ["NETCDF4", "NETCDF3_64BIT_DATA"] else SIGNED
    with netCDF4.Dataset(path, "w", format=form) as file:
        for axis, length in [("time", None), ("y", 5), ("x", 7)]:
            file.createDimension(axis, length)
        file.createVariable("time", "f8", ["time"])[:] = np.arange(9.0)

        def add(name: str, dtype: str, axes: list[str], **options: Any) -> Any:
            shape = tuple(len(file.dimensions[axis]) for axis in axes)
            if is_hdf5 and axes:
                options |= {
                    "chunksizes": chunks_of(shape),
                    "shuffle": RNG.random() < 0.5,
                }
                options |= {"compression": "zlib", "fletcher32": RNG.random() < 0.5}
                if RNG.random() < 0.5:
                    dtype, options["endian"] = ">" + dtype, "big"
            return file.createVariable(name, dtype, axes, **options)

        for dtype, axes in itertools.product(types, [["time", "y", "x"], ["x"], []]):
            variable = add(f"{dtype}_{len(axes)}", dtype, axes)
            variable[...] = drawn(variable.shape, dtype)
        field = ["time", "y", "x"]
        holed = np.ma.masked_less(RNG.normal(size=(9, 5, 7)), -1)
        for real in [np.float32, np.float64]:
            packed = add(f"packed_{real.__name__}", "i2", field, fill_value=-32000)
            packed.scale_factor, packed.add_offset = real(1e-3), real(0.5)
            packed[:] = holed
        add("filled", "f4", field, fill_value=1e20)[:] = holed
        add("default_fill", "f4", field)[:] = holed
        add("short_of_steps", "f8", field)[:4] = holed[:4]
        marked = add("marked", "i4", field)
        marked.missing_value = np.array([3, 4], "i4")
        marked[:] = RNG.integers(0, 9, (9, 5, 7))
        bounded = add("bounded", "f4", field)
        bounded.valid_range = np.array([-1, 1], "f4")
        bounded[:] = holed.data
        unsigned = add("unsigned", "i1", field, fill_value=-1)
        unsigned[:] = RNG.integers(-128, 128, (9, 5, 7))
        unsigned._Unsigned = "true"
        if form == "NETCDF4":
            add("run/inner/u", "f4", field)[:] = holed
            # NetCDF renames a variable that has an axis' name and other axes.
            add("y", "f4", ["time", "x"])[:] = holed[:, 0]
    with netCDF4.Dataset(path) as file:
        names = [*file.variables, *["run/inner/u"] * (form == "NETCDF4")]
        read = {name: np.ma.asarray(file[name][...], "f8") for name in names}
    return path, {name: values.filled(np.nan) for name, values in read.items()}


def hdf5_case(path: Path, **layout: Any) -> Case:
    filters: list[dict[str, Any]] = [{}, {"compression": "lzf"}, {"shuffle": True}]
    filters.append({"compression": "gzip", "shuffle": True, "fletcher32": True})
    types = [*ALL_TYPES, "f2", "c8", "c16", "?"]
    with h5py.File(path, "w", **layout) as file:
        cases = itertools.product(types, "<>", filters)
        for number, (dtype, order, options) in enumerate(cases):
            # Few distinct values, so that LZF finds something to pack.
            shape = any_shape()
            values = RNG.choice(drawn((3,), dtype), shape).astype(order + dtype)
            if options:
                growing = [None if RNG.random() < 0.3 else own for own in shape]
                options = options | {"chunks": chunks_of(shape), "maxshape": growing}
            file.create_dataset(f"group{number % 3}/v{number}", data=values, **options)
        file["number"] = 2.5
        file["link"] = h5py.SoftLink("/number")
        file["group0/circle"] = file["/"]
        file.create_dataset("sparse", (9, 9), "f4", chunks=(2, 2), fillvalue=7)[3] = 1
        file.create_dataset("unwritten", (3, 2), "i2")
        file.create_dataset("offset", data=drawn((40, 9), "i4"), scaleoffset=0)
        file["as_stored"] = np.arange(4, dtype="i2")
        file["as_stored"].attrs.update(scale_factor=2.0, _FillValue=1)
    with h5py.File(path) as file:
        names = ["link"]
        file.visit(
            lambda own: names.append(own) if hasattr(file[own], "shape") else None
        )
        return path, {name: np.asarray(file[name][()]) for name in names}


def matlab_cases(folder: Path) -> Iterator[Case]:
    types = [*ALL_TYPES, "c8", "c16", "?"]
    arrays = {
        f"v{at}": drawn((3, *any_shape(), 2), own) for at, own in enumerate(types)
    }
    nested = {"run": {"u": arrays["v4"], "grid": {"x": arrays["v3"]}}, "note": "text"}
    for is_compressed in [False, True]:
        path = folder / f"{is_compressed}.mat"
        scipy.io.savemat(path, arrays | nested, do_compression=is_compressed)
        read = scipy.io.loadmat(path)
        fields = {"run.u": read["run"]["u"][0, 0], "run/grid/x": arrays["v3"]}
        yield path, {name: read[name] for name in arrays} | fields
    path = folder / "7.3.mat"
    hdf5storage.savemat(str(path), arrays | nested, store_python_metadata=False)
    read = hdf5storage.loadmat(str(path))
    yield path, {name: read[name] for name in arrays} | {"run.u": arrays["v4"]}


def scipy_netcdf_case(path: Path, version: int) -> Case:
    # The only variable of a record is not padded.
    with scipy.io.netcdf_file(path, "w", version=version) as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("u", "i2", ("time", "x"))[:] = drawn((5, 3), "i2")
    with scipy.io.netcdf_file(path, mmap=False) as file:
        return path, {"u": file.variables["u"][:].copy()}


def cases(folder: Path) -> Iterator[Case]:
    for form in ["3_CLASSIC", "3_64BIT_OFFSET", "3_64BIT_DATA", "4", "4_CLASSIC"]:
        yield netcdf_case(folder / f"{form}.nc", "NETCDF" + form)
    yield hdf5_case(folder / "earliest.h5")
    yield hdf5_case(folder / "latest", libver="latest", userblock_size=1024)
    yield from matlab_cases(folder)
    for version in [1, 2]:
        yield scipy_netcdf_case(folder / f"scipy{version}.nc", version)


def converted(command: Tritonia, path: Path, name: str) -> np.ndarray:
    command.run("convert", path, command.folder / "read.npy", "--array", name)
    return np.asarray(np.load(command.folder / "read.npy"))


def refuses(command: Tritonia, path: Path, name: str, words: str) -> None:
    try:
        converted(command, path, name)
    except Refused as refusal:
        assert words in str(refusal) and path.name in str(refusal), refusal
    else:
        raise AssertionError(f"{path.name} is read")


def check_values(command: Tritonia) -> None:
    count, cut = 0, command.folder / "cut"
    for path, variables in cases(command.folder):
        for name, wanted in variables.items():
            if wanted.dtype.kind == "c":
                wanted = np.stack([wanted.real, wanted.imag], -1)
            found, place = converted(command, path, name), f"{path.name}: {name}"
            # netCDF4 unpacks in single precision, and we round only at the end.
            tolerance = 3e-7 if name == "packed_float32" else 0
            assert found.shape == wanted.shape, place
            np.testing.assert_allclose(
                found * 1.0, wanted * 1.0, 0, tolerance * 4, err_msg=place
            )
            count += 1
        for share in [0.3, 0.6, 0.9]:
            cut.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
            refuses(command, cut, name, "cut short")
    print(f"{count} variables read as their packages read them")

    path = command.folder / "plug_in.h5"
    with h5py.File(path, "w") as file:
        options = {"chunks": (4,), "compression": 32015, "allow_unknown_filter": True}
        file.create_dataset("u", (4,), "f4", **options).id.write_direct_chunk(
            (0,), b"packed"
        )
    refuses(command, path, "u", "filter 32015 (Zstandard)")


def write_flow(
    path: Path, first: int, steps: int, size: int, form: Any = "NETCDF4"
) -> None:
    with netCDF4.Dataset(path, "w", format=form) as file:
        for axis, length in [("time", None), ("lat", size), ("lon", size)]:
            file.createDimension(axis, length)
            file.createVariable(axis, "f8", [axis]).units = f"of {axis}"
        file["time"][:] = 6.0 * np.arange(first, first + steps)
        file["lat"][:], file["lon"][:] = np.arange(size), -np.arange(size)
        for name in "uv":
            variable = file.createVariable(
                name, "f4", ["time", "lat", "lon"], zlib=True, complevel=1
            )
            variable.units = "m s-1"
            for step in range(steps):
                variable[step] = (
                    np.full((size, size), (first + step) % 7) + file["lat"][:]
                )


JOB = """
data.inputs = { file = "flow_*.nc", array = ["u", "v"] }
data.windows.stride = 2
data.memory_gb = 0
model.layers = { kind = "conv", outputs = 2, size = 1 }
train.batch_size = 2
"""


def peak_megabytes(command: Tritonia, *arguments: str | Path) -> float:
    # A child of this process would start with its peak.
    measure = "import resource, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    measure += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    words = [sys.executable, "-S", "-c", measure, command.binary, *arguments]
    environment = os.environ | {"TRITONIA_THREADS": "1"}
    return int(subprocess.check_output(words, env=environment).split()[-1]) / 1e3


def check_memory(command: Tritonia) -> None:
    job, path = command.folder / "job.toml", command.folder / "flow_0.nc"
    job.write_text(JOB)
    inspect: list[str | Path] = ["inspect", path]
    train: list[str | Path] = [
        "train",
        job,
        "--out",
        command.folder / "run",
        "--overwrite",
    ]
    for form in ["NETCDF4", "NETCDF3_64BIT_OFFSET"]:
        peaks = []
        for steps in [100, 1000]:
            write_flow(path, 0, steps, 128, form)
            peaks.append([peak_megabytes(command, *own) for own in [inspect, train]])
        print(
            f"{form}, MB to inspect and to train: {peaks[0]} for 13 MB, {peaks[1]} for 131 MB"
        )
        assert all(large < 1.1 * small for small, large in zip(*peaks, strict=True))


def check_predictions(command: Tritonia) -> None:
    paths = [command.folder / f"flow_{number}.nc" for number in range(2)]
    for number, path in enumerate(paths):
        write_flow(path, 10 * number, 10, 4)
    out, model = command.folder / "out.nc", command.folder / "run/model.safetensors"
    command.run("predict", model, *paths, "--steps", "15", "--start", "8", "-o", out)
    command.run(
        "predict", model, *paths, "--steps", "15", "--start", "8", "-o", f"{out}.npy"
    )
    with netCDF4.Dataset(out) as file:
        assert (
            file["v"].dimensions == ("time", "lat", "lon")
            and file["v"].units == "m s-1"
        )
        assert file["time"].units == "of time"
        np.testing.assert_array_equal(file["time"][:], 6.0 * np.arange(9, 24))
        np.testing.assert_array_equal(file["lon"][:], -np.arange(4))
        np.testing.assert_array_equal(file["v"][:], np.load(f"{out}.npy")[:, 1])
    print("a rollout is written with its coordinates")


def write_samples(folder: Path) -> None:
    """Each has `u`, which is 0 to 23 as `[4, 2, 3]`. The NetCDF files lack its element 5."""
    u = np.arange(24.0).reshape(4, 2, 3)
    forms: dict[str, Any] = {"3.nc": "NETCDF3_CLASSIC", "4.nc": "NETCDF4"}
    for name, form in forms.items():
        with netCDF4.Dataset(folder / name, "w", format=form) as file:
            for axis, length in [("time", None), ("y", 2), ("x", 3)]:
                file.createDimension(axis, length)
            file.createVariable("time", "f8", ["time"])[:] = [0, 6, 12, 18]
            packed = file.createVariable(
                "u", "i2", ["time", "y", "x"], zlib=True, fill_value=-9
            )
            packed.scale_factor, packed.add_offset, packed.units = 0.5, 3.0, "m/s"
            packed[:] = np.ma.masked_equal(u, 5)
            file.createVariable("p", "f4", ["time", "x"])[:] = -u[:, 0]
            file.createVariable("depth", "f4", ["y", "x"])[:] = u[1]
    with h5py.File(folder / "lzf.h5", "w") as file:
        file.create_dataset(
            "run/u", data=u.astype(">f8"), chunks=(3, 2, 2), compression="lzf"
        )
    scipy.io.savemat(folder / "5.mat", {"run": {"u": u, "note": "text"}})
    scipy.io.savemat(folder / "7.mat", {"u": u}, do_compression=True)
    hdf5storage.savemat(str(folder / "7.3.mat"), {"u": u}, store_python_metadata=False)


def main() -> None:
    if sys.argv[1] == "--samples":
        write_samples(Path(sys.argv[2]))
        return
    with tempfile.TemporaryDirectory() as folder:
        command = Tritonia(Path(sys.argv[1]), Path(folder))
        check_values(command)
        check_memory(command)
        check_predictions(command)


if __name__ == "__main__":
    main()

"""Opens the `.vtu` files that `cargo test --test cli pde_fields` has written, with VTK's own reader."""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

Arrays = dict[str, NDArray[np.float64]]


def read(path: Path, measure: str) -> tuple[NDArray[np.float64], Arrays, float]:
    """The points, their arrays, and the cells' total size. No cell may be inside out."""
    reader, sizes = vtkXMLUnstructuredGridReader(), vtkCellSizeFilter()
    reader.SetFileName(str(path))
    sizes.SetInputConnection(reader.GetOutputPort())
    sizes.Update()
    grid = sizes.GetOutput()
    data = grid.GetPointData()
    names = [data.GetArrayName(n) for n in range(data.GetNumberOfArrays())]
    cells = vtk_to_numpy(grid.GetCellData().GetArray(measure))
    assert (cells > 0).all(), f"{path} has inverted cells"
    arrays = {name: vtk_to_numpy(data.GetArray(name)) for name in names}
    return vtk_to_numpy(grid.GetPoints().GetData()), arrays, float(cells.sum())


def main(folder: Path) -> None:
    for name in ["block.vtu", "box.vtu"]:
        points, arrays, volume = read(folder / name, "Volume")
        x, y, z = points.T
        np.testing.assert_allclose(arrays["u"], 100 * x * y + z, atol=1e-7)
        np.testing.assert_allclose(volume, 6e-6)

    points, arrays, area = read(folder / "holed.vtu", "Area")
    inside = arrays["inside"] == 1
    assert list(arrays) == ["u", "u<2", "inside"]
    assert np.isnan(arrays["u"][~inside]).all() and (~inside).sum() == 25
    np.testing.assert_allclose(arrays["u"][inside], points[inside, 0] + 0.5, atol=1e-6)
    np.testing.assert_allclose(area, 2 - 0.36)
    print("VTK reads 3 files")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

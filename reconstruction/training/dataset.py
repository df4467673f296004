"""The cubes and spectra that a training run reads."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from ...core import Cube, InputError, StrPath
from ...core.formats import read_array
from .instruments import Array, Floats

_CUBE_SUFFIXES = {".exr", ".h5", ".hdr", ".mat", ".npy", ".tif", ".tiff"}


def cube_paths(folder: StrPath) -> list[Path]:
    """The folder's cubes, as files or as folders of bands."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder; give the folder that holds the cubes.")
    entries = sorted(path for path in Path(folder).iterdir() if path.name[0] != ".")
    if not (paths := [path for path in entries if path.is_dir() or path.suffix.lower() in _CUBE_SUFFIXES]):
        raise InputError(f"{folder} holds no cubes; give the folder that has them, or the CAVE scenes' folders.")
    return paths


def read_scene(path: Path, wavelengths_nm: Floats | None) -> Cube:
    """A cube to train or score on, in float32."""
    cube = Cube.load(path, wavelengths_nm)
    cube = cube.resampled(cube.known_wavelengths())
    if not np.isfinite(cube.data).all() or cube.data.max() <= 0:
        raise InputError(f"{path} is black, or holds NaN or infinity; remove it.")
    return cube


def read_cubes(
    folder: StrPath, wavelengths_nm: Floats | None, held_out: Collection[str]
) -> tuple[list[Array], list[Array], Floats]:
    """The training cubes, the validation cubes, and the bands of the first, to which all are resampled.

    `held_out` names the validation scenes by the start of their file names; by default they are
    every tenth.
    """
    paths = cube_paths(folder)
    for name in held_out:
        if not any(path.name.startswith(name) for path in paths):
            raise InputError(f"{folder} has no scene called {name} to validate on.")
    validation = [p for p in paths if p.name.startswith(tuple(held_out))] if held_out else paths[::-10]
    if len(validation) >= len(paths):
        raise InputError(f"{folder} must hold at least two cubes: one to train on and one to validate on.")
    bands = Cube.load(paths[0], wavelengths_nm).known_wavelengths()
    if len(bands) < 4:
        raise InputError(f"{paths[0]} has {len(bands)} bands; training needs at least 4.")
    cubes = {}
    for path in paths:
        data = read_scene(path, wavelengths_nm).resampled(bands).data
        if min(data.shape[1:]) < 64:
            raise InputError(f"{path} is under 64 pixels across; remove it.")
        cubes[path] = data / data.max()
    return [cubes[p] for p in paths if p not in validation], [cubes[p] for p in validation], bands


def read_paints(path: StrPath, bands: int) -> Array:
    """Reflectances (M, C) from a table that has the bands along either axis."""
    table = read_array(path).astype(np.float32)
    if table.ndim != 2 or bands not in table.shape:
        raise InputError(f"{path} is {table.shape}; the spectra must be a table with the cubes' {bands} bands.")
    return table if table.shape[1] == bands else np.ascontiguousarray(table.T)

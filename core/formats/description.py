"""What a file holds, from its header where that is enough."""

from pathlib import Path
from typing import Any

import numpy as np

from ..output import StrPath
from .files import find
from .stored import reading
from .table import format_of


def is_calibration(path: StrPath) -> bool:
    if format_of(Path(path)) != "hdf5":
        return False
    from . import hdf5

    with reading(Path(path)):
        return hdf5.is_calibration(Path(path))


def describe(path: StrPath, key: str | None = None, bands: int | None = None) -> dict[str, Any]:
    """The kind, shape and notes of a cube, a frame or a recording, in values that JSON can hold.

    The expected number of `bands` settles an unclear band axis.
    """
    path = Path(path)
    format = format_of(path)
    if format == "tiff":
        from .recording import open_recording
        from .tiff import holds_cube

        if not holds_cube(path):
            frames = open_recording(path)
            shape = list(frames.shape if len(frames) > 1 else frames.shape[1:])
            kind = "recording" if len(frames) > 1 else "frame"
            return _facts(kind, format, shape, frames.dtype) | {"metadata": frames.metadata}
    found = find(path, key, bands)
    shape = list(found.array.shape)
    if len(shape) == 2 and not found.record and found.wavelengths_nm is None:
        return _facts("frame", format, shape, found.array.dtype)
    facts = _facts("cube", format, [1, *shape][-3:], found.array.dtype)
    if found.wavelengths_nm is not None:
        facts["wavelengths_nm"] = sorted(found.wavelengths_nm.tolist())
    return facts | {
        "units": found.record.get("units", "unknown"),
        "metadata": found.record.get("metadata", {}),
    }


def _facts(kind: str, format: str, shape: list[int], dtype: np.dtype[Any]) -> dict[str, Any]:
    return {"kind": kind, "format": format, "shape": shape, "dtype": dtype.name}

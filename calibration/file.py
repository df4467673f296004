"""The calibration file: HDF5, with a group for each part and a dataset or attribute for each field."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..core import InputError, Region, StrPath, staged
from .calibration import Calibration
from .mask_model import MaskModel
from .measured_mask import MeasuredMask
from .placement import Dispersion, Drift
from .sensor import Sensor

FORMAT, VERSION = "ddcassi-calibration", 1
_PARTS = {part.__name__: part for part in (Calibration, Dispersion, Drift, MaskModel, MeasuredMask, Region, Sensor)}
_MAPPED_FROM_BYTES = 2**28  # a full sensor's stack is read as its windows are asked for


def write_calibration(calibration: Calibration, path: StrPath, force: bool = False) -> None:
    summary = {
        "shape": [len(calibration.wavelengths_nm), *calibration.cube_shape],
        "frame_shape": calibration.frame_shape,
        "geometry": calibration.geometry,
        "wavelengths_nm": calibration.wavelengths_nm.tolist(),
        "shift_px": calibration.shift_px.tolist(),
        "axis_deg": float(np.degrees(np.arctan2(*calibration.optics.axis))),
        "units": calibration.units,
        "fingerprint": calibration.fingerprint,
        "warnings": calibration.findings.get("warnings", []),
    }
    # Given a Python file, h5py lets a full disk surface as the OSError that it is.
    with staged(path, force) as stage, stage.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs.update(format=FORMAT, version=VERSION, summary=json.dumps(summary))
        _write(file, calibration)


def read_calibration(path: StrPath) -> Calibration:
    with _opened(path) as file:
        return _read(file)


def describe_file(path: StrPath) -> dict[str, Any]:
    """What `info` shows, without reading the arrays."""
    with _opened(path) as file:
        return json.loads(file.attrs["summary"])


@contextmanager
def _opened(path: StrPath) -> Iterator[h5py.File]:
    if not Path(path).is_file():
        raise InputError(f"There is no calibration file {path}; make one with `ddcassi calibrate`.")
    try:
        with h5py.File(path) as file:
            if file.attrs.get("format") != FORMAT:
                raise InputError(f"{path} is not a calibration; make one with `ddcassi calibrate`.")
            if file.attrs["version"] > VERSION:
                raise InputError(f"{path} is a calibration of format version {file.attrs['version']}; upgrade ddcassi.")
            yield file
    except (OSError, KeyError, TypeError, RecursionError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged or not a calibration ({error}); calibrate again.") from error


def _write(group: h5py.Group, part: Any) -> None:
    plain = {}
    for field in fields(part):
        value = getattr(part, field.name)
        if is_dataclass(value):
            _write(group.create_group(field.name), value)
        elif isinstance(value, np.ndarray):
            group[field.name] = value
        else:
            plain[field.name] = value
    group.attrs.update(part=type(part).__name__, values=json.dumps(plain))


def _read(item: h5py.Group | h5py.Dataset) -> Any:
    if isinstance(item, h5py.Group):
        members = {name: _read(member) for name, member in item.items()}
        return _PARTS[item.attrs["part"]](**json.loads(item.attrs["values"]), **members)
    if item.nbytes > item.file.id.get_filesize():
        raise OSError(f"{item.name} claims more data than the file holds")
    if item.nbytes >= _MAPPED_FROM_BYTES:
        return np.memmap(item.file.filename, item.dtype, "r", item.id.get_offset(), item.shape)
    return item[()]

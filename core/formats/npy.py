"""NumPy's .npy. Our record follows the values, where `numpy.load` does not look."""

import math
from pathlib import Path

import numpy as np

from ..cube import Cube
from ..errors import InputError
from .stored import MAX_HEADER_BYTES, Contents, Stored, decode_record, encode_record, mapped, planes


def scan(path: Path) -> Contents:
    with path.open("rb") as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = read_header(file)
        if dtype.hasobject:
            raise InputError(f"{path} holds pickled objects, which are never loaded; save a plain array.")
        values = mapped(path, shape[::-1] if fortran else shape, dtype, file.tell())
        file.seek(math.prod(shape) * dtype.itemsize, 1)
        record = decode_record(file.read(MAX_HEADER_BYTES), path)
    array = Stored(shape, dtype, lambda: values.T if fortran else values, "first" if record else None)
    wavelengths = record.get("wavelengths_nm")
    return Contents({"": array}, np.array(wavelengths, np.float64) if wavelengths else None, record)


def write(cube: Cube, path: Path) -> None:
    with path.open("wb") as file:
        header = {"descr": cube.data.dtype.str, "fortran_order": False, "shape": cube.shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(plane.data for plane in planes(cube.data, cube.data.dtype))
        file.write(encode_record(cube, wavelengths_nm=cube.wavelengths_nm).encode())

"""What every format says of a file before its values are read, and the checks that they share."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..cube import Cube
from ..errors import DdcassiError, InputError

MAX_ARRAY_BYTES = 16 * 2**30
MAX_HEADER_BYTES = 4 * 2**20
CUBE_FORMAT = "ddcassi-cube"
CUBE_VERSION = 1

_BLOCK = 64

BandAxis = Literal["first", "last"]


@dataclass(frozen=True)
class Stored:
    """One array in a file. `load` may return a map of the file, in its byte order and layout."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    load: Callable[[], NDArray[Any]]
    band_axis: BandAxis | None = None  # where the file says


@dataclass(frozen=True)
class Contents:
    """A file's arrays by name, its wavelengths in its own order, and our record if we wrote it."""

    arrays: dict[str, Stored]
    wavelengths_nm: NDArray[np.float64] | None = None
    record: dict[str, Any] = field(default_factory=dict)
    usual_axis: BandAxis = "first"  # where the format's users mostly keep the bands


def encode_record(cube: Cube, **more: Any) -> str:
    """Our record of a cube, as one line of ASCII JSON."""
    record = {"format": CUBE_FORMAT, "version": CUBE_VERSION, "units": cube.units, "metadata": cube.metadata}
    return json.dumps(record | more, default=lambda value: np.asarray(value).tolist())


def decode_record(text: str | bytes | None, path: Path) -> dict[str, Any]:
    """Our record, or nothing if the text is some other program's."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    if not text or not text.lstrip().startswith("{") or CUBE_FORMAT not in text:
        return {}
    record: dict[str, Any] = json.loads(text)
    if record.get("format") != CUBE_FORMAT:
        return {}
    if record["version"] > CUBE_VERSION:
        raise InputError(
            f"{path} is a cube of format version {record['version']}, and this ddcassi reads up to "
            f"version {CUBE_VERSION}; upgrade ddcassi."
        )
    return record


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a parser raises at a damaged file into one sentence."""
    try:
        yield
    except DdcassiError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot open {error.filename or path} ({error.strerror}); check the path.") from error
    except Exception as error:
        reason = " ".join(str(error).split()).rstrip(".")[:120] or type(error).__name__
        raise InputError(
            f"{path} is damaged or is not what its name says ({reason}); copy or export it again."
        ) from error


def check_size(path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    if math.prod(shape) * np.dtype(dtype).itemsize > MAX_ARRAY_BYTES:
        raise InputError(
            f"{path} claims {' × '.join(map(str, shape))} values, over the size limit of "
            f"{MAX_ARRAY_BYTES >> 30} GiB an array; crop or split it."
        )


def check_length(path: Path, needed_bytes: int) -> None:
    if (size := path.stat().st_size) < needed_bytes:
        raise InputError(f"{path} is truncated, with {size} of {needed_bytes} bytes; copy or export it again.")


def mapped(path: Path, shape: tuple[int, ...], dtype: DTypeLike, offset: int) -> NDArray[Any]:
    """Values that lie in the file in C order, read only as they are used."""
    check_size(path, shape, dtype)
    check_length(path, offset + math.prod(shape) * np.dtype(dtype).itemsize)
    return np.memmap(path, dtype, "r", offset, shape)


def planes(data: NDArray[Any], dtype: DTypeLike) -> Iterator[NDArray[Any]]:
    """An array one contiguous plane at a time, so that writing it never copies the whole."""
    for plane in data:
        ready = plane.flags.c_contiguous and plane.dtype == dtype
        yield plane if ready else in_c_order(plane, dtype)


def in_c_order(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A copy. Axes are exchanged in blocks that stay in the cache, which is several times faster."""
    copy = np.empty(values.shape, dtype)
    for block in _blocks(values):
        copy[block] = values[block]
    return copy


def _blocks(values: NDArray[Any]) -> list[Any]:
    if values.strides[-1] > values.strides[-2]:  # columns are contiguous
        return [np.s_[..., at : at + _BLOCK] for at in range(0, values.shape[-1], _BLOCK)]
    if values.ndim == 3 and values.strides[0] < values.strides[2]:  # spectra are contiguous
        return [np.s_[:, row] for row in range(values.shape[1])]
    return [...]


def widened(dtype: np.dtype[Any], supported: str) -> np.dtype[Any]:
    """The type itself, or else the first of a format's types that holds all its values; little-endian."""
    types = [np.dtype(f"<{name}") for name in supported.split()]
    little = dtype.newbyteorder("<")
    return little if little in types else next(wider for wider in types if np.can_cast(dtype, wider))

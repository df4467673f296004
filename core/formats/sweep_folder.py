"""What a sweep's folder holds, whichever software recorded it."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..output import StrPath
from ..tables import read_table
from ..wavelengths import in_nm, wavelength_in
from .listing import FRAME_SUFFIXES, IMAGE_SUFFIXES, files_in, visible

log = logging.getLogger(__name__)

PLAN = "sweep.json"  # what our own sweeps leave, so that an interrupted one can be resumed
_DARK = re.compile(r"(?<![a-z])dark(s|frames?|field|ref)?(?![a-z])", re.IGNORECASE)
_WAVELENGTH_COLUMN = re.compile(r"wave|lambda|λ|^\W*(nm|wl)\W*$", re.IGNORECASE)
_POWER_COLUMN = re.compile(r"power(_.?w)?\s*([(\[/].*)?", re.IGNORECASE)

Power = tuple[NDArray[np.float64], NDArray[np.float64]]


@dataclass(frozen=True)
class SweepFolder:
    """The files of each wavelength in nm, ascending; the darks; and the source's (wavelengths_nm, power)."""

    frames: dict[float, list[Path]]
    darks: list[Path]
    power: Power | None


def list_sweep(folder: StrPath) -> SweepFolder:
    """Sort a folder's files by their names. A subfolder named like a frame holds frames of that name."""
    folder = Path(folder)
    if (folder / PLAN).is_file() and b'"finished": false' in (folder / PLAN).read_bytes():
        raise InputError(f"The sweep in {folder} was interrupted; repeat its command to finish it, or delete {PLAN}.")
    frames: dict[float, list[Path]] = {}
    darks: list[Path] = []
    unused = []
    for path in visible(folder):
        if not path.is_dir() and path.suffix.lower() not in FRAME_SUFFIXES:
            continue
        name = path.name if path.is_dir() else path.stem
        wavelength_nm = wavelength_in(name)
        if _DARK.search(name) or (wavelength_nm is None and name.lower().startswith("dark")):
            darks += files_in(path) if path.is_dir() else [path]
        elif wavelength_nm is None:
            unused += [path.name] if path.suffix.lower() in IMAGE_SUFFIXES else []
        elif files := files_in(path) if path.is_dir() else [path]:
            frames.setdefault(wavelength_nm, []).extend(files)
    if not frames:
        raise InputError(f"{folder} holds no frames whose names carry a wavelength; name them like 550nm.tif.")
    if unused:
        log.warning("Left out, for want of a wavelength or 'dark' in the name: %s", ", ".join(unused[:8]))
    tables = files_in(folder, (".csv", ".tsv"))
    source = next((table for table in tables if table.stem.lower() == "source"), None)
    if tables and source is None:
        log.warning("%s is not used; if it is the source's power, name it source.csv.", tables[0].name)
    return SweepFolder(dict(sorted(frames.items())), darks, read_power(source) if source else None)


def read_power(path: Path) -> Power:
    """A table of wavelength and power, sorted, with repeated readings averaged."""
    table = read_table(path)
    width = max(len(table.header), 2)
    for line, row in table.rows.items():
        if len(row) != width:
            raise InputError(f"{path}, line {line}: expected {width} numbers; give wavelength_nm,power.")
    columns = np.array(list(table.rows.values())).T
    first = next((index for index, name in enumerate(table.header) if _WAVELENGTH_COLUMN.search(name)), 0)
    others = [index for index in range(width) if index != first]
    if width > 2:
        others = [index for index in others if _POWER_COLUMN.fullmatch(table.header[index])]
    if len(others) != 1:
        raise InputError(f"{path} has {width} columns of numbers; name one wavelength_nm and one power.")
    wavelengths, power = columns[first], columns[others[0]]
    wavelengths_nm = in_nm(wavelengths)
    if wavelengths_nm is None or not np.all(np.isfinite(columns)) or not np.all(power > 0):
        raise InputError(f"{path} must give wavelengths in nm, then powers above zero; correct it.")
    unique_nm, index = np.unique(wavelengths_nm, return_inverse=True)
    return unique_nm, np.bincount(index, power) / np.bincount(index)

"""The files in a folder, as a person would list them."""

import re
from collections.abc import Collection
from pathlib import Path

from ..errors import InputError

IMAGE_SUFFIXES = (".tif", ".tiff", ".png", ".bmp", ".pgm")
FRAME_SUFFIXES = (*IMAGE_SUFFIXES, ".npy", ".mat", ".h5", ".hdf5")


def natural_order(path: Path) -> list[str | int]:
    """The key that puts frame2 before frame10."""
    parts = re.split(r"(\d+)", str(path.with_suffix("")).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def visible(folder: Path) -> list[Path]:
    """All but hidden files, such as the `._` twins that macOS leaves."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}; check the path.")
    return sorted(sorted(path for path in folder.iterdir() if path.name[0] != "."), key=natural_order)


def files_in(folder: Path, suffixes: Collection[str] = FRAME_SUFFIXES) -> list[Path]:
    return [path for path in visible(folder) if path.suffix.lower() in suffixes and path.is_file()]

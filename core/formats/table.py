"""The formats. Each module has `scan(path) -> Contents`, and is imported only when a file needs it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from ..cube import Cube
from ..errors import InputError, OutputError
from . import envi
from .stored import Contents, reading


@dataclass(frozen=True)
class Format:
    module: str
    suffixes: tuple[str, ...]
    writer: str | None = "write"
    options: dict[str, Any] = field(default_factory=dict)


# A suffix means the first format that lists it.
FORMATS = {
    "tiff": Format("tiff", (".tif", ".tiff")),
    "npy": Format("npy", (".npy",)),
    "matlab": Format("matlab", (".mat",)),
    "matlab-7.3": Format("matlab", (".mat",), "write_v73"),
    "hdf5": Format("hdf5", (".h5", ".hdf5", ".he5")),
    "envi": Format("envi", (".hdr", *envi.DATA_SUFFIXES)),
    "envi-big-endian": Format("envi", (".hdr", *envi.DATA_SUFFIXES), options={"byte_order": ">"}),
    "exr": Format("exr", (".exr",)),
    "exr-kaist": Format("exr", (".exr",), options={"kaist": True}),
    "folder": Format("band_folder", ("",)),
    "image": Format("image", (".png", ".bmp", ".pgm"), None),
}
_USUAL = ".tif, .hdr, .h5, .mat, .npy or .exr"


def _by_suffix(path: Path) -> list[str]:
    return [name for name, format in FORMATS.items() if path.suffix.lower() in format.suffixes]


def format_of(path: Path) -> str:
    """The name of an existing file's format."""
    if not path.exists():
        raise InputError(f"There is no file {path}; check the path.")
    if path.is_dir():
        return "folder"
    if path.suffix and (names := _by_suffix(path)):
        return names[0]
    if envi.header_of(path):
        return "envi"
    raise InputError(f"{path} is of no known format; give a {_USUAL} file, a .png or a folder of bands.")


def scan(path: Path) -> Contents:
    module = import_module(f".{FORMATS[format_of(path)].module}", __package__)
    with reading(path):
        return module.scan(path)


def writer_for(path: Path, name: str | None) -> Callable[[Cube, Path], None]:
    names = [known for known in _by_suffix(path) if FORMATS[known].writer]
    if not names:
        raise OutputError(f"A cube cannot be saved as {path.suffix!r}; end the name in {_USUAL}.")
    if name is not None and name not in names:
        raise OutputError(f"The format {name!r} does not go with the name {path.name}; use {' or '.join(names)}.")
    format = FORMATS[name or names[0]]
    return partial(getattr(import_module(f".{format.module}", __package__), str(format.writer)), **format.options)

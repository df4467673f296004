"""PNG, BMP and PGM: one mono image a file, and colour pictures for people to look at."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, OutputError
from ..output import StrPath, staged
from .stored import Contents, Stored


def scan(path: Path) -> Contents:
    from PIL import Image

    # Pillow checks the claimed size and the checksums; OpenCV keeps all 16 bits of every kind of PNG.
    try:
        with Image.open(path, formats=("PNG", "BMP", "PPM")) as image:
            shape, deep = image.size[::-1], image.mode.startswith("I")
            image.verify()
    except Image.DecompressionBombError:
        raise InputError(f"{path} claims more than the size limit of 178 megapixels; crop it.") from None
    return Contents({"": Stored(shape, np.dtype(np.uint16 if deep else np.uint8), lambda: _decode(path))})


def _decode(path: Path) -> NDArray[Any]:
    import cv2

    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels do not decode")
    if pixels.ndim == 2:
        return pixels
    if np.any(pixels[..., 1:3] != pixels[..., :1]):
        raise InputError(f"{path} is a colour picture; save the camera's mono image instead.")
    return pixels[..., 0]


def encode_picture(rgb: NDArray[np.uint8], suffix: str = ".png") -> bytes:
    """A picture (H, W, 3) or (H, W) as a file's bytes. OpenCV's default PNG settings are its fastest."""
    import cv2

    if not cv2.haveImageWriter(suffix):
        raise OutputError(f"A picture cannot be saved as {suffix!r}; use .png.")
    return cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR) if rgb.ndim == 3 else rgb)[1].tobytes()


def write_picture(path: StrPath, rgb: NDArray[np.uint8], force: bool = False) -> None:
    """Save an sRGB picture (H, W, 3)."""
    with staged(path, force) as stage:
        stage.write_bytes(encode_picture(rgb, stage.suffix))

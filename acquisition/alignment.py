"""Measures for the person aligning a bench, which need no calibration."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core import Capture

Image = NDArray[np.float32]
Shift = tuple[float, float]

PLACES = {
    "top left": (0, 0),
    "top right": (0, 1),
    "centre": (0.5, 0.5),
    "bottom left": (1, 0),
    "bottom right": (1, 1),
}
_FOCUS_SIDE = 128
_MOVEMENT_SIDE = 1024
_LEAST_CORRELATION = 0.15


@dataclass(frozen=True)
class Movement:
    """How far the scene's edges and the mask's pattern moved, as (x, y) in pixels; None if not seen."""

    scene_px: Shift | None
    mask_px: Shift | None


def mask_contrast(shot: Capture, feature_px: float) -> dict[str, float]:
    """At each of `PLACES`, the fine pattern's RMS over the local mean, which is greatest in focus.

    It comes from the median deviation, so that a scene's edges and hot pixels count for little.
    """
    contrast = {}
    for place, (down, across) in PLACES.items():
        pattern = _pattern(_window(shot, _FOCUS_SIDE, down, across), feature_px)
        contrast[place] = 1.4826 * float(np.median(np.abs(pattern)))
    return contrast


def movement(first: Capture, second: Capture, feature_px: float) -> Movement:
    """The movement at the centre between frames of one scene at two wavelengths.

    In an aligned dual disperser, the mask's pattern moves and the scene stands still.
    """
    images = [_window(shot, _MOVEMENT_SIDE, 0.5, 0.5) for shot in (first, second)]
    return Movement(
        _shift(*(_edges(image, feature_px) for image in images)),
        _shift(*(_pattern(image, feature_px) for image in images)),
    )


def _window(shot: Capture, side: int, down: float, across: float) -> Image:
    top, left = (int(max(size - side, 0) * part) for size, part in zip(shot.shape, (down, across), strict=True))
    return np.nan_to_num(shot.pixels[top : top + side, left : left + side].astype(np.float32))


def _pattern(image: Image, feature_px: float) -> Image:
    local = cv2.GaussianBlur(image, (0, 0), 2 * feature_px)
    relative = np.divide(image - local, local, out=np.zeros_like(image), where=local > 0)
    return relative.clip(-1, 2)  # hot pixels never move


def _edges(image: Image, feature_px: float) -> Image:
    """Closing fills the mask's dark cells; the gradient's size ignores a change of contrast with colour."""
    side = 2 * round(2 * feature_px) + 1
    smooth = cv2.GaussianBlur(cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((side, side))), (0, 0), 1.5)
    return np.hypot(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))


def _shift(first: Image, second: Image) -> Shift | None:
    """The peak of the cross-correlation, refined by a parabola along each axis."""
    taper = np.sqrt(np.outer(*(np.hanning(size) for size in first.shape)))
    before, after = ((image - image.mean()) * taper for image in (first, second))
    scores = np.fft.irfft2(np.fft.rfft2(before).conj() * np.fft.rfft2(after), first.shape)
    if scores.max() <= _LEAST_CORRELATION * np.linalg.norm(before) * np.linalg.norm(after):
        return None

    def refined(line: NDArray[np.float64], peak: int) -> float:
        left, middle, right = line.take([peak - 1, peak, peak + 1], mode="wrap")
        half = len(line) // 2
        return float((peak + half) % len(line) - half + (left - right) / (2 * (left - 2 * middle + right)))

    row, column = map(int, np.unravel_index(scores.argmax(), scores.shape))
    return refined(scores[row], column), refined(scores[:, column], row)

"""The picture that a random chrome mask throws on the sensor."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...rigs import Rig

Image = NDArray[np.float32]

_DENSITY = 3.17  # samples a pixel: not a whole number, so that interpolation favours no shift
_TILE = 512
_MARGIN_PX = 32


class MaskPicture:
    """Renders the mask for any mixture of shifts.

    The mask is sampled finely, once, on a grid whose rows run along the dispersion. Blur and the
    spread of shifts are then one separable filter, and everything geometric is one resampling.
    """

    def __init__(
        self, rig: Rig, shape: tuple[int, int], axis: NDArray[np.float64], reach_px: tuple[float, float]
    ) -> None:
        """`axis` is the dispersion's direction (rows, columns), and `reach_px` the range of shifts."""
        self._spec = rig.bench
        self._feature_px = rig.optics.feature_px / (0.9 if rig.optics.geometry == "ss" else 1)
        self._shape = shape
        self._angle = math.atan2(*axis)
        self.rows = (np.arange(shape[0], dtype=np.float32) - (shape[0] - 1) / 2)[:, None]
        self.columns = np.arange(shape[1], dtype=np.float32) - (shape[1] - 1) / 2
        corner = max(self.rows[0, 0] ** 2 + self.columns[0] ** 2, 1)
        self.radius_squared: Image = (self.rows**2 + self.columns**2) / corner
        self.field: Image = 1 + self._spec.field_dispersion * self.radius_squared

        margin = _MARGIN_PX + math.hypot(*self._spec.drift_px) + 0.02 * max(shape)
        along, across = np.abs([axis, axis[::-1]]) @ shape / 2 + margin
        # The grid's first and last samples, counted from the sensor's centre.
        self._first = (math.floor((-along - 1.2 * reach_px[1]) * _DENSITY), math.floor(-across * _DENSITY))
        self._last = (math.ceil((along - 1.2 * reach_px[0]) * _DENSITY), math.ceil(across * _DENSITY))

    @cached_property
    def _fine(self) -> Image:
        """The share of a pixel's area that is open, for a pixel centred on each point of the grid."""
        import cv2

        side = math.ceil((math.hypot(*self._shape) + 512) / self._feature_px)
        mask = np.random.default_rng([self._spec.seed, 0]).integers(0, 2, (side, side), np.uint8)
        mask = np.where(mask, np.float32(1), np.float32(self._spec.leak))
        scale = _DENSITY * self._feature_px
        along, across = (np.arange(a, b) / scale for a, b in zip(self._first, self._last, strict=True))
        turn = self._angle - math.radians(self._spec.mask_rotation_deg)
        cos, sin = math.cos(turn), math.sin(turn)

        def sharpened(by_column: NDArray[np.float64], by_row: NDArray[np.float64]) -> Image:
            """Linear interpolation at these places averages square features over one pixel, exactly."""
            place = (by_column + side // 2).astype(np.float32) + by_row.astype(np.float32)[:, None]
            whole = np.floor(place)
            return whole + ((place - whole - 0.5) * self._feature_px + 0.5).clip(0, 1)

        fine = np.empty((len(across), len(along)), np.float32)
        for top in range(0, len(across), 32):
            strip = across[top : top + 32]
            x, y = sharpened(cos * along, -sin * strip), sharpened(sin * along, cos * strip)
            fine[top : top + 32] = cv2.remap(mask, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return fine

    def render(
        self,
        shifts_px: NDArray[np.float64],
        weights: NDArray[np.float64],
        blur_px: float,
        drift_px: tuple[float, float],
    ) -> Image:
        """Σ weight · transmission, with the mask's picture at each shift from its drifted place."""
        import cv2

        centre_px = float(np.average(shifts_px, weights=weights))
        sigma = math.sqrt(max((blur_px * _DENSITY) ** 2 - 1 / 6, 0.4))  # the resampling adds a sixth
        along = _gaussians((centre_px - shifts_px) * _DENSITY, weights, sigma)
        across = _gaussians(np.zeros(1), np.ones(1), sigma)

        turn = math.radians(self._spec.drift_rotation_deg)
        cos, sin = _DENSITY * math.cos(self._angle + turn), _DENSITY * math.sin(self._angle + turn)
        picture = np.empty(self._shape, np.float32)
        for top in range(0, self._shape[0], _TILE):
            for left in range(0, self._shape[1], _TILE):
                tile = np.s_[top : top + _TILE, left : left + _TILE]
                rows, columns = self.rows[tile[0]] - drift_px[1], self.columns[tile[1]] - drift_px[0]
                moved = self.field[tile] * (centre_px * _DENSITY)
                x = (cos * columns - self._first[0]) + sin * rows - moved * math.cos(turn)
                y = (cos * rows - self._first[1]) - sin * columns + moved * math.sin(turn)
                x0, x1 = _span(x, len(along), self._fine.shape[1])
                y0, y1 = _span(y, len(across), self._fine.shape[0])
                blurred = cv2.sepFilter2D(self._fine[y0:y1, x0:x1], -1, along, across)
                picture[tile] = cv2.remap(blurred, x - x0, y - y0, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        return picture


def _gaussians(centres: NDArray[np.float64], weights: NDArray[np.float64], sigma: float) -> Image:
    """A filter of odd length that holds a Gaussian of each weight at each centre."""
    reach = math.ceil(np.abs(centres).max() + 3.2 * sigma)
    taps = np.exp(-0.5 * ((np.arange(-reach, reach + 1) - centres[:, None]) / sigma) ** 2)
    taps = weights @ (taps / taps.sum(1, keepdims=True))
    return np.where(taps > 1e-12, taps, 0).astype(np.float32)  # denormal numbers are very slow


def _span(places: Image, taps: int, size: int) -> tuple[int, int]:
    start = min(max(int(places.min()) - taps // 2 - 1, 0), size - 1)
    return start, max(int(places.max()) + taps // 2 + 3, start + 1)

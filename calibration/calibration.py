"""Everything that reconstruction needs to know about one bench."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core import InputError, Region, StrPath
from .mask_model import MaskModel
from .measured_mask import MeasuredMask, stack_dispersion
from .placement import Drift, Floats, Image, Shape
from .sensor import Sensor

GEOMETRIES = ("dd", "sd", "ss")


@dataclass(frozen=True)
class Calibration:
    """The frame is y(p) = Σ_k code_k(p) · x_k(p − offset_k), for the bands `wavelengths_nm`.

    `findings` holds what the estimators measured, as JSON, for `info` and the report.
    """

    geometry: str
    wavelengths_nm: Floats
    optics: MaskModel | MeasuredMask
    sensor: Sensor | None = None  # a measured mask says nothing of its camera
    units: str = "frame units"
    drift: Drift = field(default_factory=Drift)
    scene_shift: Floats = field(default_factory=lambda: np.zeros(2))  # left by the second prism, per px of φ
    view: Region | None = None  # the part of the calibrated image that frames cover, if not all
    band_gains: Floats | None = None  # the light that a white reference showed
    findings: dict[str, Any] = field(default_factory=dict)

    @property
    def window(self) -> Region:
        return self.view or Region.of(self.optics.shape)

    @property
    def frame_shape(self) -> Shape:
        return self.window.height, self.window.width

    @property
    def cube_shape(self) -> Shape:
        """The frame's shape, except that a measured SD mask bounds the scene."""
        height, width = self.frame_shape
        return height, width - ceil(self.shift_px[-1]) if self.bounded else width

    @property
    def bounded(self) -> bool:
        """Whether the frame sees nothing beyond the cube."""
        return self.geometry == "sd" and isinstance(self.optics, MeasuredMask) and self.view is None

    @property
    def shift_px(self) -> Floats:
        """φ at each band: how far the mask's picture has moved since the first, at the image centre."""
        shifts = self.optics.shift_px(self.wavelengths_nm)
        return shifts - shifts[0]

    @property
    def offsets_px(self) -> Floats:
        """Where each band of the scene lands on the frame, as (C, 2) rows and columns."""
        offsets = np.outer(self.shift_px, self.optics.axis if self.geometry == "sd" else self.scene_shift)
        return offsets - offsets.min(0) if self.bounded else offsets

    def codes(self, window: Region | None = None) -> Image:
        """Each band's code (C, h, w) over a window of the frame, by default all of it."""
        window = (window or Region.of(self.frame_shape)).moved(self.window.top, self.window.left)
        codes = self.optics.codes(self.wavelengths_nm, window, self.drift)
        if self.band_gains is not None:
            codes *= self.band_gains.astype(np.float32)[:, None, None]
        return codes

    def moved(self, drift: Drift) -> "Calibration":
        return replace(self, drift=self.drift + drift)

    @cached_property
    def fingerprint(self) -> str:
        """A short name that cubes record, the same for equal calibrations."""
        parts = (self.wavelengths_nm, self.offsets_px, self.codes(Region.of(self.frame_shape).middle(16)))
        return hashlib.sha256(b"".join(np.round(part, 3).tobytes() for part in parts)).hexdigest()[:12]

    @staticmethod
    def from_mask(
        mask: NDArray[Any], wavelengths_nm: ArrayLike, geometry: str = "dd", step_px: float | None = None
    ) -> "Calibration":
        """Take one measured mask (H, W) that moves `step_px` a band, or a stack (C, H, W) of codes, as it is."""
        bands = checked_bands(wavelengths_nm)
        geometry = checked_geometry(geometry)
        if mask.ndim not in (2, 3) or mask.dtype.kind not in "buif" or mask.size == 0:
            raise InputError(f"A mask is one image or a stack of them, not {mask.dtype} of shape {mask.shape}.")
        images = np.ascontiguousarray(mask, np.float32).reshape(-1, *mask.shape[-2:])
        if not np.isfinite(images).all() or sum(4 * image.mean() - np.abs(image).mean() for image in images) <= 0:
            raise InputError("The mask is black, largely negative, or holds NaN or infinity; give its transmission.")
        if len(images) not in (1, len(bands)):
            raise InputError(f"The stack has {len(images)} images but there are {len(bands)} wavelengths.")
        if (len(images) == 1 or geometry == "sd") and not (step_px and np.isfinite(step_px)):
            raise InputError("Say how many pixels the mask's picture moves from band to band with --step.")
        step = float(step_px or 0)
        offsets = step * np.arange(len(bands))
        offsets -= offsets.min()
        span, width = ceil(offsets.max()), images.shape[2]
        if span > max(width, 2000) or (span >= width and (len(images) == 1) != (geometry == "sd")):
            raise InputError(f"A mask {width} px wide is too narrow for {len(bands)} bands {abs(step):g} px apart.")
        shifts, axis = (
            (np.abs(offsets - offsets[0]), np.array([0, np.sign(step)])) if step else stack_dispersion(images)
        )
        if len(images) > 1:
            optics = MeasuredMask(images, 0 * offsets, shifts, axis, width)
        elif geometry == "sd":
            optics = MeasuredMask(images, -offsets, shifts, axis, width + span)
        else:
            optics = MeasuredMask(images, offsets.max() - offsets, shifts, axis, width - span)
        return Calibration(geometry, bands, optics)

    @staticmethod
    def load(path: StrPath) -> "Calibration":
        from .file import read_calibration

        return read_calibration(path)

    def save(self, path: StrPath, force: bool = False) -> None:
        from .file import write_calibration

        write_calibration(self, path, force)


def checked_geometry(geometry: str) -> str:
    if geometry.lower() not in GEOMETRIES:
        raise InputError(f"There is no geometry {geometry!r}; choose from {', '.join(GEOMETRIES)}.")
    return geometry.lower()


def checked_bands(wavelengths_nm: ArrayLike) -> Floats:
    bands = np.asarray(wavelengths_nm, np.float64)
    if bands.ndim != 1 or len(bands) < 2 or not np.all(np.diff(bands, prepend=0) > 0):
        raise InputError("The bands must be two or more wavelengths in nm, ascending.")
    return bands

"""Tells an SD frame from a DD one, which flat fields cannot.

A frame that does not record its rig is judged by its cube. Under the wrong geometry every edge gets
a colour fringe on one side only, as the red bands lie a known distance from the blue. Since a
scene might look like that by chance, the frame's sharpness along the dispersion must agree: a
single disperser smears it, and two do not.
"""

import cv2
import numpy as np

from ..core import CalibrationError, Capture, Region
from .calibration import Calibration
from .mask_model import MaskModel
from .placement import Floats, Image, across

_SIDE_PX = 640
_FRINGED, _SMEARED, _SHARP = 0.25, 0.75, 0.75


def check_geometry(capture: Capture, calibration: Calibration, cube: Image | None = None) -> None:
    """Refuse a frame that records the other geometry or, if it records none, whose cube clearly shows it."""
    seen, sheared = capture.recorded_optics.get("geometry"), calibration.geometry == "sd"
    if seen is None and cube is not None and isinstance(calibration.optics, MaskModel):
        fringe, sharpness = symptoms(cube, calibration.shift_px, calibration.optics.axis, sheared)
        if fringe > _FRINGED and (sharpness > _SHARP if sheared else sharpness < _SMEARED):
            seen = "dd" if sheared else "sd"
    if seen and (seen == "sd") != sheared:
        raise CalibrationError(
            f"{capture.source or 'The frame'} has the geometry {seen} but the calibration has "
            f"{calibration.geometry}; calibrate again with --geometry {seen}."
        )


def symptoms(cube: Image, shifts_px: Floats, axis: Floats, sheared: bool) -> tuple[float, float]:
    """How one-sided the colour fringes are, and the frame's sharpness along the dispersion over that across it."""
    cube = cube[:, *Region.of(cube.shape).middle(_SIDE_PX).slices]
    light = cube[:, ::4, ::4].mean((1, 2))
    halves = shifts_px < 0.45 * shifts_px[-1], shifts_px > 0.55 * shifts_px[-1]
    if (
        shifts_px[-1] < 8
        or min(cube.shape[1:]) < 2 * shifts_px[-1] + 96
        or min(light @ h for h in halves) <= 0.1 * light.sum()
    ):
        return 0.0, 1.0
    lag_px = np.diff([np.average(shifts_px[half], weights=light[half]) for half in halves])[0]
    inner = Region.of(cube.shape).grown(*(np.abs(axis) * -shifts_px[-1] - 8).astype(int)).slices

    def slopes(image: Image, direction: Floats) -> Image:
        smooth = cv2.GaussianBlur(np.sqrt(image / light.sum()), (0, 0), max(1.5, lag_px / 5))
        return np.tensordot(direction, np.gradient(smooth), 1)[inner]

    def moved(image: Image, px: float) -> Image:
        return cv2.warpAffine(image, np.column_stack([np.eye(2), px * axis[::-1]]), image.shape[::-1])

    blue, red = (cube[half].sum(0) for half in halves)
    edges = slopes(blue, axis)
    behind, ahead = (slopes(moved(red, px), axis) for px in (lag_px, -lag_px))
    fringe = np.sum(edges * (ahead - behind)) / (np.linalg.norm(edges) * np.linalg.norm(ahead) + 1e-12)
    frame = np.sum([moved(band, px) for band, px in zip(cube, shifts_px, strict=True)] if sheared else cube, 0)
    along, sideways = (np.sum(slopes(frame, direction) ** 2) + 1e-12 for direction in (axis, across(axis)))
    return float(-fringe if sheared else fringe), float(along / sideways)

"""The dispersion that the second prism leaves, from a textured target at a few wavelengths."""

from dataclasses import replace

import cv2
import numpy as np

from ..core import CalibrationError, Progress, Region, StrPath, silent
from ..core.formats import list_sweep
from .calibration import Calibration
from .flats import read_flats
from .placement import Image, across
from .registration import match
from .update import line_picture, swept_optics

_NEGLIGIBLE_PX = 0.2


def measure_target(calibration: Calibration, folder: StrPath, progress: Progress = silent) -> Calibration:
    """Add the scene's own move with wavelength, which flat fields cannot show, to a DD calibration."""
    model = swept_optics(calibration)
    if calibration.geometry != "dd" or calibration.sensor is None:
        raise CalibrationError("Only a DD bench has a second prism; leave out --target.")
    flats = read_flats(list_sweep(folder), calibration.sensor, progress)
    window = Region.of(model.shape).middle(1024)
    shifts_px = model.shift_px(np.array([flat.wavelength_nm for flat in flats]))
    fwhm_nm = calibration.findings["line_fwhm_nm"]
    pictures = [line_picture(calibration, flat.wavelength_nm, window, fwhm_nm) for flat in flats]
    scenes = [_unmasked(flat.image[window.slices], picture) for flat, picture in zip(flats, pictures, strict=True)]
    reference = int(np.abs(shifts_px - np.median(shifts_px)).argmin())
    found = [(px, match(scene, scenes[reference], np.zeros(2))) for px, scene in zip(shifts_px, scenes, strict=True)]
    moves = [(px - shifts_px[reference], matches) for px, matches in found if matches and px != shifts_px[reference]]
    texture = np.std(scenes[reference] - cv2.blur(scenes[reference], (15, 15))) / scenes[reference].mean()
    if texture < 0.03 or np.ptp([0, *(px for px, _ in moves)]) < 0.3 * calibration.shift_px[-1]:
        raise CalibrationError(
            f"{folder} does not show one texture at wavelengths far enough apart; "
            "use a black and white print that fills the field, at both ends of the range."
        )
    design = np.concatenate([np.full(len(m.shifts), px) for px, m in moves])[:, None]
    seen, weights = (np.concatenate([m.shifts for _, m in moves]), np.concatenate([m.weights for _, m in moves]))
    trust = weights
    for _ in range(8):  # coloured edges move by themselves, and lose their weight here
        rate = (trust * design[:, 0]) @ seen / (trust @ design[:, 0] ** 2)
        squares = np.square(seen - design * rate).sum(1)
        trust = weights / (1 + squares / (np.median(squares) + 1e-6))
    left = rate * calibration.shift_px[-1]
    findings = {"residual_along_px": float(left @ model.axis), "residual_across_px": float(left @ across(model.axis))}
    rate *= np.linalg.norm(left) > _NEGLIGIBLE_PX
    return replace(calibration, scene_shift=rate, findings=calibration.findings | findings)


def _unmasked(frame: Image, picture: Image) -> Image:
    """The scene behind the mask: the smoothest image that gives the frame where the mask is open."""
    weights = np.where(np.isnan(frame), 0, picture)
    frame, scene = np.nan_to_num(frame), np.zeros_like(frame)
    for sigma in (6, 3, 2, 1.5, 1.2, 1.2):
        spread = cv2.GaussianBlur(weights * picture, (0, 0), sigma) + 0.01
        scene += cv2.GaussianBlur(weights * (frame - picture * scene), (0, 0), sigma) / spread
    return scene

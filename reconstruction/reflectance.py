"""Reflectance: a frame against a white reference."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..calibration import Calibration, Signal, fit_white, sensitivity, typical_window
from ..core import Capture, InputError, Progress, silent
from .methods.method import Method

_SAMPLED_PX = 192


class Reflectance:
    """Solves with the white's light in the codes, and divides by what the method makes of the white itself.

    That division removes the method's own leaning in bands that the lamp barely lights.
    """

    def __init__(self, solve: Method, reference: Capture, signal: Signal, calibration: Calibration) -> None:
        self._solve, self.reference, self._white = solve, reference, fit_white(signal, calibration)
        window = typical_window(signal, calibration, _SAMPLED_PX)
        part = signal.divided(self._white.field).cropped(window)
        view = window.moved(calibration.window.top, calibration.window.left)
        seen = solve(part, replace(calibration, band_gains=self._white.band_gains, view=view), silent)
        self._leaning = np.median(seen, (1, 2), keepdims=True).clip(0.7, 1.4)

    def __call__(
        self, capture: Capture, signal: Signal, calibration: Calibration, progress: Progress
    ) -> NDArray[np.float32]:
        reference = self.reference
        if reference.shape != capture.shape or len({reference.region, capture.region} - {None}) > 1:
            raise InputError(f"The white and {capture.source or 'the frame'} cover different regions; take them alike.")
        # A setting that only one of the two frames records is taken to be shared.
        unknown: dict[str, Any] = {
            name: None
            for name in ("exposure_ms", "gain_db")
            if None in (getattr(capture, name), getattr(reference, name))
        }
        ratio = sensitivity(replace(capture, **unknown)) / sensitivity(replace(reference, **unknown))
        lit = replace(calibration, band_gains=self._white.band_gains)
        cube = self._solve(signal.divided(self._white.field * np.float32(ratio)), lit, progress)
        cube /= self._leaning
        return cube

"""From a frame to a cube: dark level, checks against the calibration, the method, and units."""

import logging
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..calibration import (
    Calibration,
    Signal,
    check_geometry,
    covering,
    is_raw,
    linearise,
    measure_drift,
    sensitivity,
    without_hot_pixels,
)
from ..core import Capture, Cube, Progress, StrPath, silent
from .methods.table import make_method

log = logging.getLogger(__name__)

_NOTABLY_SATURATED = 0.005


class Reconstructor:
    """Reconstructs any number of frames, paying once for the model and the white reference.

    With `white` the cubes are reflectance. `dark` replaces the calibration's dark level. Unless
    `check` is off, a frame that does not belong to the calibration is refused, and drift across
    the dispersion is corrected. `fast` is for `unrolled`, and `schedule` for `spectral-prior`.
    """

    def __init__(
        self,
        calibration: Calibration,
        method: str | None = None,
        *,
        weights: StrPath | None = None,
        white: Capture | None = None,
        dark: Capture | None = None,
        check: bool = True,
        device: str | None = None,
        fast: bool = False,
        schedule: str | None = None,
    ) -> None:
        self.calibration, self._dark, self._check = calibration, dark, check
        self.method, self._solve = make_method(
            method, calibration, weights=weights, device=device, fast=fast, schedule=schedule
        )
        self._reflectance = None
        if white is not None:
            from .reflectance import Reflectance

            self._reflectance = Reflectance(self._solve, white, *self._prepared(white))

    def __call__(self, capture: Capture | NDArray[Any], progress: Progress = silent) -> Cube:
        capture = capture if isinstance(capture, Capture) else Capture(np.asarray(capture))
        signal, calibration = self._prepared(capture)
        left_out = 1 - np.count_nonzero(signal.valid) / signal.valid.size
        if left_out > _NOTABLY_SATURATED:
            log.warning(
                "%.1f%% of %s is saturated or missing, and is filled in from around it.", 100 * left_out, _name(capture)
            )
        if self._check:
            check_geometry(capture, signal, calibration)
        if self._reflectance is not None:
            data, units = self._reflectance(capture, signal, calibration, progress), "reflectance"
        else:
            if calibration.sensor is not None:
                signal = signal.divided(np.float32(sensitivity(capture)), in_place=True)
            data, units = self._solve(signal, calibration, progress), calibration.units
        before = asdict(self.calibration.drift)
        metadata = {
            "method": self.method,
            **self._solve.record,
            "calibration": self.calibration.fingerprint,
            "geometry": calibration.geometry,
            "source": capture.source,
            "white": self._reflectance and self._reflectance.reference.source,
            "dark": self._dark and self._dark.source,
            "exposure_ms": capture.exposure_ms,
            "drift": {name: now - before[name] for name, now in asdict(calibration.drift).items()},
            "left_out_fraction": left_out,
        }
        return Cube(data, calibration.wavelengths_nm, units, {k: v for k, v in metadata.items() if v is not None})

    def _prepared(self, capture: Capture) -> tuple[Signal, Calibration]:
        calibration = covering(capture, self.calibration)
        signal = linearise(capture, calibration.sensor, calibration.window, self._dark)
        if calibration.sensor is None and self._dark is None and is_raw(capture):
            signal = without_hot_pixels(signal)
        signal.check_usable(_name(capture))
        if self._check:
            cells = 2 if self.method == "preview" else 4  # which must keep up with a camera
            calibration = calibration.moved(measure_drift(signal, calibration, capture.source or "The frame", cells))
        return signal, calibration


def reconstruct(
    capture: Capture | NDArray[Any],
    calibration: Calibration,
    method: str | None = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Cube:
    """One frame's cube. The options are those of `Reconstructor`."""
    return Reconstructor(calibration, method, **options)(capture, progress)


def _name(capture: Capture) -> str:
    return capture.source or "the frame"

"""From a frame to a cube: dark level, checks against the calibration, the method, and units."""

import logging
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import calibration as calibrations
from ..calibration import Calibration, Signal, check_geometry, covering, linearise, measure_drift, sensitivity
from ..core import CalibrationError, Capture, Cube, InputError, Progress, StrPath, silent
from .methods.table import make_method

log = logging.getLogger(__name__)

_NOTABLY_SATURATED = 0.005


class Reconstructor:
    """Reconstructs any number of frames, paying once for the model and the white reference.

    With `white` the cubes are reflectance. `dark` replaces the calibration's dark level. Unless
    `check` is off, a frame that does not belong to the calibration is refused, and drift across
    the dispersion is corrected.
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
    ) -> None:
        self.calibration, self._dark, self._check = calibration, dark, check
        self.method, self._solve = make_method(method, calibration, weights)
        self._white = None if white is None else (white, calibrations.fit_white(*self._prepared(white)))

    def __call__(self, capture: Capture | NDArray[Any], progress: Progress = silent) -> Cube:
        capture = capture if isinstance(capture, Capture) else Capture(np.asarray(capture))
        signal, calibration = self._prepared(capture)
        left_out = 1 - np.count_nonzero(signal.valid) / signal.valid.size
        if left_out > _NOTABLY_SATURATED:
            log.warning(
                "%.1f%% of %s is saturated or missing, and is filled in from around it.", 100 * left_out, _name(capture)
            )
        if self._white is not None:
            signal, calibration = _as_reflectance(capture, signal, calibration, *self._white)
        elif calibration.sensor is not None:
            signal = signal.divided(np.float32(sensitivity(capture)))
        data = self._solve(signal, calibration, progress)
        if self._check:
            check_geometry(capture, calibration, data if self.method == "unrolled" else None)
        metadata = {
            "method": self.method,
            **self._solve.record,
            "calibration": self.calibration.fingerprint,
            "geometry": calibration.geometry,
            "source": capture.source,
            "white": self._white and self._white[0].source,
            "dark": self._dark and self._dark.source,
            "exposure_ms": capture.exposure_ms,
            "drift": {
                name: moved - asdict(self.calibration.drift)[name] for name, moved in asdict(calibration.drift).items()
            },
            "left_out_fraction": left_out,
        }
        return Cube(data, calibration.wavelengths_nm, calibration.units, {k: v for k, v in metadata.items() if v is not None})

    def _prepared(self, capture: Capture) -> tuple[Signal, Calibration]:
        calibration = covering(capture, self.calibration)
        signal = linearise(capture, calibration.sensor, calibration.window, self._dark)
        if not signal.valid.any():
            raise CalibrationError(f"Every pixel of {_name(capture)} is saturated or missing; expose it less.")
        if self._check:
            calibration = calibration.moved(measure_drift(signal, calibration, capture.source or "The frame"))
        return signal, calibration


def reconstruct(
    capture: Capture | NDArray[Any],
    calibration: Calibration,
    method: str | None = None,
    *,
    weights: StrPath | None = None,
    white: Capture | None = None,
    dark: Capture | None = None,
    check: bool = True,
    progress: Progress = silent,
) -> Cube:
    """One frame's cube; see `Reconstructor`."""
    return Reconstructor(calibration, method, weights=weights, white=white, dark=dark, check=check)(capture, progress)


def _as_reflectance(
    capture: Capture, signal: Signal, calibration: Calibration, reference: Capture, white: "calibrations.White"
) -> tuple[Signal, Calibration]:
    """A setting that only one of the two frames records is taken to be shared."""
    if reference.shape != capture.shape or len({reference.region, capture.region} - {None}) > 1:
        raise InputError(f"The white frame and {_name(capture)} cover different regions; take them alike.")
    unknown: dict[str, Any] = {
        name: None for name in ("exposure_ms", "gain_db") if None in (getattr(capture, name), getattr(reference, name))
    }
    ratio = sensitivity(replace(capture, **unknown)) / sensitivity(replace(reference, **unknown))
    lit = replace(calibration, band_gains=white.band_gains, units="reflectance")
    return signal.divided(white.field * np.float32(ratio)), lit


def _name(capture: Capture) -> str:
    return capture.source or "the frame"

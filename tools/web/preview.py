"""What a calibration adds to the live page: a colour picture, coarse spectra and the drift."""

import math
import threading
import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import NonNegativeInt

from ... import calibration as calibrations
from ...calibration import Calibration
from ...core import CalibrationError, Capture, Cube, InputError
from .feed import Feed
from .pictures import Pixel, on_screen
from .server import Body

if TYPE_CHECKING:
    from ...reconstruction import Reconstructor

_DRIFT_EVERY_S = 2.0
_WHILE_RECORDING_S = 1.0  # between previews, which leaves the processor to the recording


class Preview:
    """Computed only when a page asks, on that request's thread, and once for all pages."""

    def __init__(self, feed: Feed, calibration: Calibration) -> None:
        self._feed, self._calibration = feed, calibration
        self._lock = threading.Lock()
        self._number = 0
        self._cube: Cube | None = None
        self._drift = ""
        self._drift_due = 0.0

    @cached_property
    def _reconstructor(self) -> "Reconstructor":
        """Made late, so that the page opens before torch has loaded."""
        from ...reconstruction import Reconstructor

        return Reconstructor(self._calibration, "preview", check=False)

    def newest(self, after: NonNegativeInt, cursor: Pixel) -> dict[str, Any]:
        if self._feed.recorded is not None:
            time.sleep(_WHILE_RECORDING_S)
        self._feed.newest(after)
        with self._lock:
            number, shot = self._feed.number, self._feed.shot()
            if self._cube is None or number > self._number:
                if time.monotonic() > self._drift_due:
                    self._drift = self._follow_drift(shot)
                    self._drift_due = time.monotonic() + _DRIFT_EVERY_S
                self._number, self._cube = number, self._reconstructor(shot)
            cube = self._cube
        block, (_, height, width) = cube.metadata["binning"], cube.shape
        row, column = min(cursor[1] // block, height - 1), min(cursor[0] // block, width - 1)
        return {
            "number": number,
            "size": [width * block, height * block],
            "axis": cube.known_wavelengths().tolist(),
            "spectrum": cube.data[:, row, column].tolist(),
            "drift": self._drift,
        }

    def picture(self) -> Body:
        if self._cube is None:
            raise InputError("There is no preview yet; wait for one.")
        return on_screen(self._cube.to_srgb())

    def _follow_drift(self, shot: Capture) -> str:
        calibration = calibrations.covering(shot, self._calibration)
        signal = calibrations.linearise(shot, calibration.sensor, calibration.window)
        try:
            drift = calibrations.measure_drift(signal, calibration)
        except CalibrationError as error:
            return str(error)
        self._reconstructor.calibration = self._calibration.moved(drift)
        size_px, turn_deg = math.hypot(drift.down_px, drift.right_px), math.degrees(drift.turn_rad)
        if not size_px and not turn_deg:
            return "No drift seen across the dispersion"
        return f"Drift: {size_px:.2f} px across the dispersion" + (f", turned {turn_deg:+.3f}°" if turn_deg else "")

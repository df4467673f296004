"""Tells an SD frame from a DD one, which flat fields cannot."""

from ..calibration import Calibration, Signal
from ..core import CalibrationError, Capture


def check_geometry(capture: Capture, signal: Signal, calibration: Calibration) -> None:
    recorded = capture.recorded_optics.get("geometry")
    if recorded and (recorded == "sd") != (calibration.geometry == "sd"):
        raise CalibrationError(
            f"{capture.source or 'The frame'} is from an {recorded} bench but the calibration is "
            f"{calibration.geometry}; calibrate again with --geometry {recorded}."
        )

"""A white reference: the light's spectrum and its fall over the field, which turn radiance into reflectance.

The spectrum goes into the codes, so the method solves for reflectance directly and a grey
surface comes out flat whatever the lamp.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import nnls

from ..core import CalibrationError, Capture, Region
from .calibration import Calibration
from .pattern import typical_window
from .placement import Floats, Image
from .sensor import Signal, linearise
from .staleness import covering, measure_drift
from .update import swept_optics

_SAMPLED_PX = 384
_FIELD_PX = 12  # the light is taken to be smooth on this scale


@dataclass(frozen=True)
class White:
    band_gains: Floats  # the light's spectrum, at most 1
    field: Image  # its strength at each pixel of the frame


def fit_white(signal: Signal, calibration: Calibration) -> White:
    _check_exposure(signal)
    spectrum = _spectrum(signal, calibration)
    lit = replace(calibration, band_gains=spectrum / spectrum.max())
    predicted = np.empty_like(signal.values)
    for tile in Region.of(predicted.shape).split(512, 512):
        predicted[tile.slices] = lit.codes(tile).sum(0)
    field = _ratio(signal.values, predicted * signal.valid)
    return White(spectrum / spectrum.max(), np.maximum(field, 0.02 * field.max()))


def measure_leak(calibration: Calibration, white: Capture) -> Calibration:
    """Record the share of a white frame's signal that comes from beyond the last band.

    Infrared moves the mask's picture further than any band does, so it shows where φ is extrapolated.
    """
    view = covering(white, calibration)
    signal = linearise(white, view.sensor, view.window)
    _check_exposure(signal)
    model, bands = swept_optics(calibration), calibration.wavelengths_nm
    wider = np.append(bands, np.arange(bands[-1] + 20, model.dispersion.table_nm[-1] - 30, 20))
    extended = replace(view.moved(measure_drift(signal, view)), wavelengths_nm=wider)
    light = _spectrum(signal, extended) * extended.codes(typical_window(signal, view, 64)).mean((1, 2))
    share = float(light[wider > bands[-1] + 30].sum() / light.sum())
    return replace(calibration, findings=calibration.findings | {"infrared_share": share})


def _check_exposure(signal: Signal) -> None:
    if signal.valid.mean() < 0.9 or signal.values.mean() <= (0 if signal.noise is None else 5 * signal.noise.mean()):
        raise CalibrationError("The white frame is saturated or dark; take it again with --exposure auto.")


def _spectrum(signal: Signal, calibration: Calibration) -> Floats:
    """The non-negative spectrum that explains a typical part of the frame; smooth where the codes cannot tell."""
    window = typical_window(signal, calibration, _SAMPLED_PX)
    values, valid = signal.values[window.slices], signal.valid[window.slices]
    values, codes = values / np.abs(values).max(), calibration.codes(window) * valid
    spectrum = np.ones(len(codes))
    bend = np.diff(np.eye(len(codes)), 2, axis=0)
    for _ in range(3):
        field = _ratio(values, np.tensordot(spectrum.astype(np.float32), codes, 1))
        design = (codes * field).reshape(len(codes), -1).astype(np.float64)
        normal = design @ design.T
        normal += normal.diagonal().mean() * (1e-4 * bend.T @ bend + 1e-9 * np.eye(len(codes)))
        lower = np.linalg.cholesky(normal)
        spectrum = nnls(lower.T, np.linalg.solve(lower, design @ values.ravel()))[0]
    return spectrum


def _ratio(values: Image, predicted: Image) -> Image:
    """The smooth factor between two images."""
    size = (-(-values.shape[1] // 4), -(-values.shape[0] // 4))
    seen, expected = (
        cv2.GaussianBlur(cv2.resize(image, size, interpolation=cv2.INTER_AREA), (0, 0), _FIELD_PX / 4)
        for image in (values, predicted)
    )
    return cv2.resize(seen / (expected + np.float32(1e-4) * expected.max()), (values.shape[1], values.shape[0]))

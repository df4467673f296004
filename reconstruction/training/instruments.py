"""Random instruments, so that a network never meets the same mask twice."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]  # float32
Floats = NDArray[Any]  # float64
_FINE = 4  # samples per pixel at which a physical mask is drawn


def random_bands(rng: Generator, wavelengths_nm: Floats) -> Floats:
    """Another band set inside the given one, spaced evenly in wavelength or as a prism would."""
    first, last = wavelengths_nm[[0, -1]]
    low, high = np.array([first, last]) + (last - first) * rng.uniform(0, 0.24, 2) * (1, -1)
    count = round(len(wavelengths_nm) * rng.uniform(0.55, 1.15))
    power = rng.uniform(-1, 3.5)
    return np.linspace(low**-power, high**-power, count) ** (-1 / power)


def prism_curve(wavelengths_nm: Floats, power: float) -> Floats:
    """λ^−power scaled to run from 0 to 1: a grating at −1, and glass from 2 to 3."""
    curve = wavelengths_nm**-power
    return (curve - curve[0]) / (curve[-1] - curve[0])


def ideal_codes(
    rng: Generator, shifts_px: Floats, shape: tuple[int, int], stretch: float = 1, openness: float = 0.5
) -> Array:
    """A binary mask of one-pixel features, moved by whole pixels. A stretch below 1 is SS coding."""
    columns = np.rint(stretch * (np.arange(shape[1]) + rng.integers(10)) - shifts_px[:, None]).astype(int)
    columns -= columns.min()
    mask = (rng.random((shape[0], columns.max() + 1)) < openness).astype(np.float32)
    return mask[:, columns].transpose(1, 0, 2)


def physical_codes(
    rng: Generator, shifts_px: Floats, shape: tuple[int, int], feature_px: float, blur_px: float
) -> Array:
    """A turned, blurred, leaking mask as the pixels integrate it. `shifts_px` is (C, samples, 2)."""
    starts = np.rint(_FINE * (shifts_px.max((0, 1)) - shifts_px)).astype(int)
    height, width = starts.max((0, 1)) + _FINE * np.array(shape)
    cells = int(max(height, width) / _FINE / feature_px) + 8
    bits = (rng.random((cells, cells)) < rng.uniform(0.42, 0.58)).astype(np.float32)
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-1.5, 1.5), _FINE * feature_px)
    mask: Array = cv2.warpAffine(bits, turn, (width, height), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_WRAP)
    mask = cv2.blur(cv2.GaussianBlur(mask, (0, 0), _FINE * blur_px), (_FINE, _FINE))
    leak = float(rng.uniform(0, 0.04))
    mask = leak + (1 - leak) * mask
    phases = np.lib.stride_tricks.sliding_window_view(mask, _FINE * np.array(shape))[..., ::_FINE, ::_FINE]
    return phases[starts[..., 0], starts[..., 1]].mean(1)


def random_response(rng: Generator, wavelengths_nm: Floats) -> Array:
    """A sensor's spectral response, times the lamp's spectrum where a calibration leaves that in."""
    axis = np.interp(wavelengths_nm, wavelengths_nm[[0, -1]], (-1, 1))
    response = np.exp(-rng.uniform(0, 0.9) * (axis - rng.uniform(-0.5, 0.5)) ** 2)
    return (response / response.max()).astype(np.float32)


def spiky_lamp(rng: Generator, wavelengths_nm: Floats) -> Array:
    """Lines and narrow humps over a continuum, from a fluorescent tube to a laser, with a mean of 1."""
    bands, count = np.arange(len(wavelengths_nm)), rng.integers(1, 6)
    centres, widths = rng.uniform(0, bands[-1], count), np.exp(rng.uniform(np.log(0.3), np.log(1.6), count))
    lines = np.exp(-0.5 * ((bands[:, None] - centres) / widths) ** 2) @ rng.uniform(0.2, 1, count)
    lamp = lines / lines.max() + 10 ** rng.uniform(-2.3, -0.3)
    return (lamp / lamp.mean()).astype(np.float32)

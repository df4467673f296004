"""From spectra to sRGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The CIE 1931 observer as Gaussian lobes (Wyman, Sloan and Shirley 2013): height, centre, and the
# widths below and above it. Importing colour-science for its table would cost a second a run.
_LOBES = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
_XYZ_TO_RGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
_LEVELS = np.linspace(0, 1, 4096)
_GAMMA = np.where(_LEVELS <= 0.0031308, 12.92 * _LEVELS, 1.055 * _LEVELS ** (1 / 2.4) - 0.055)


def colour_matching(wavelengths_nm: NDArray[np.float64]) -> NDArray[np.float64]:
    """x̄, ȳ and z̄ as (3, C)."""

    def lobe(height: float, centre: float, below: float, above: float) -> NDArray[np.float64]:
        offset = wavelengths_nm - centre
        return height * np.exp(-0.5 * (offset / np.where(offset < 0, below, above)) ** 2)

    return np.array([sum(lobe(*numbers) for numbers in lobes) for lobes in _LOBES])


def rgb_weights(bands: int, wavelengths_nm: NDArray[np.float64] | None) -> NDArray[np.float32]:
    """The matrix (3, C) from a spectrum to linear sRGB, under which a flat spectrum is grey.

    Bands that are unknown, or that miss most of the visible range, get false colour: their
    range is stretched over the visible one.
    """
    if bands < 3:
        return np.full((3, bands), 1 / bands, np.float32)
    if wavelengths_nm is None:
        wavelengths_nm = np.linspace(420, 680, bands)
    elif wavelengths_nm[0] > 480 or wavelengths_nm[-1] < 600:
        wavelengths_nm = np.interp(wavelengths_nm, wavelengths_nm[[0, -1]], (420, 680))
    fine_nm = np.arange(380.0, 781.0)
    spectra = np.stack([np.interp(fine_nm, wavelengths_nm, band) for band in np.eye(bands)], 1)
    weights = _XYZ_TO_RGB @ colour_matching(fine_nm) @ spectra
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def encode_srgb(linear: NDArray[np.float32], white: float | None = None) -> NDArray[np.uint8]:
    """Linear values as 8-bit sRGB. By default, white is what all but the brightest 0.5% stay below."""
    linear = np.nan_to_num(linear, posinf=0, neginf=0)
    if white is None:
        white = float(np.quantile(linear.ravel()[:: 1 + 3 * (linear.size // 300_000)], 0.995))
    linear *= (len(_LEVELS) - 1) / (white if white > 0 else 1)
    return np.rint(255 * _GAMMA).astype(np.uint8)[linear.clip(0, len(_LEVELS) - 1).astype(np.uint16)]


def to_srgb(
    data: NDArray[Any], wavelengths_nm: NDArray[np.float64] | None, white: float | None = None
) -> NDArray[np.uint8]:
    """A picture (H, W, 3) of a cube (C, H, W)."""
    spectra = data.reshape(len(data), -1).astype(np.float32, copy=False)
    return encode_srgb(spectra.T @ rgb_weights(len(data), wavelengths_nm).T, white).reshape(*data.shape[1:], 3)

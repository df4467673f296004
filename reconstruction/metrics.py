"""How close a cube is to the truth."""

import logging
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import Cube, InputError, Region

log = logging.getLogger(__name__)

Array = NDArray[Any]
_WINDOW, _SIGMA = 11, 1.5
_CACHED_PX = (200, 300)
_OVERSAMPLING = 4


@dataclass(frozen=True)
class Scores:
    psnr_db: float
    ssim: float
    sam_rad: float


def evaluate(cube: Cube, truth: Cube, peak: float = 1.0, fit_gain: bool = False) -> Scores:
    """Score `cube`, after scaling it by the one best factor if `fit_gain`."""
    if cube.shape != truth.shape:
        raise InputError(f"The cube is {cube.shape} but the truth is {truth.shape}; they must match.")
    ours, theirs = cube.wavelengths_nm, truth.wavelengths_nm
    if ours is not None and theirs is not None and not np.allclose(ours, theirs, rtol=0, atol=0.5):
        raise InputError("The cube and the truth have different wavelengths, so their bands do not compare.")
    if min(cube.shape[1:]) < _WINDOW:
        raise InputError(f"SSIM needs images of at least {_WINDOW} × {_WINDOW} pixels.")
    x, t = np.asarray(cube.data, np.float32), np.asarray(truth.data, np.float32)
    for name, values in (("cube", x), ("truth", t)):
        if not all(np.isfinite(band).all() for band in values):
            raise InputError(f"The {name} holds NaN or infinite values, which cannot be scored.")
    if not peak > 0:
        raise InputError(f"The peak must be above zero, not {peak:g}.")
    if t.max() > 2 * peak:
        log.warning("The truth reaches %g but the scores are at a peak of %g; set --peak.", t.max(), peak)
    if fit_gain:
        x = x * np.float32(best_gain(x, t))
    return Scores(psnr(x, t, peak), ssim(x, t, peak), sam(x, t))


def best_gain(cube: Array, truth: Array) -> float:
    """The factor g that minimises ‖g · cube − truth‖."""
    energy = np.einsum("khw,khw->", cube, cube, dtype=np.float64)
    return float(np.einsum("khw,khw->", cube, truth, dtype=np.float64) / energy) if energy else 1.0


def psnr(cube: Array, truth: Array, peak: float = 1.0) -> float:
    """The mean over bands of each band's PSNR in dB. A band counts for at most 200 dB."""
    errors = np.array([np.square(x - t).mean(dtype=np.float64) for x, t in zip(cube, truth, strict=True)])
    return float(-10 * np.log10(np.maximum(errors / peak**2, 1e-20)).mean())


def ssim(cube: Array, truth: Array, peak: float = 1.0) -> float:
    """The mean over bands of SSIM (Wang et al. 2004), with its 11-pixel Gaussian window."""
    import cv2

    edge = _WINDOW // 2

    def mean(image: Array) -> Array:
        return cv2.GaussianBlur(image, (_WINDOW, _WINDOW), _SIGMA)[edge:-edge, edge:-edge]

    def total(x: Array, t: Array) -> float:
        x, t = x / np.float32(peak), t / np.float32(peak)
        if max(np.abs(x).max(), np.abs(t).max()) > 2:  # float32 is far quicker, but would lose such values' variance
            x, t = x.astype(np.float64), t.astype(np.float64)
        mean_x, mean_t = mean(x), mean(t)
        product, squares = mean_x * mean_t, mean_x**2 + mean_t**2
        luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
        structure = (2 * (mean(x * t) - product) + 0.03**2) / (mean(x * x + t * t) - squares + 0.03**2)
        return float((luminance * structure).sum(dtype=np.float64))

    inner = Region.of(cube.shape).grown(-edge, -edge)
    tiles = [(band, *tile.grown(edge, edge).slices) for band in range(len(cube)) for tile in inner.split(*_CACHED_PX)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return sum(pool.map(lambda at: total(cube[at], truth[at]), tiles)) / (len(cube) * inner.width * inner.height)


def sam(cube: Array, truth: Array) -> float:
    """The mean angle in radians between spectra, over the pixels where the truth is not black.

    A black estimate of such a pixel counts as a right angle.
    """
    total, count = 0.0, 0
    for rows in Region.of(cube.shape).split(8, 1024):  # these stay in the cache
        x, t = (each[:, *rows.slices].astype(np.float64) for each in (cube, truth))
        dot, own, true = (np.einsum("khw,khw->hw", a, b) for a, b in ((x, t), (x, x), (t, t)))
        cosines = (dot / np.maximum(np.sqrt(own * true), np.finfo(float).tiny))[true > 0]
        total, count = total + float(np.arccos(cosines.clip(-1, 1)).sum()), count + cosines.size
    return total / max(count, 1)


def patch_rmse(cube: Array, truth: Array, patches: Iterable[tuple[slice, slice]]) -> float:
    """The mean over patches, such as a ColorChecker's 24, of the RMSE of each one's mean spectrum."""
    errors = [(cube[:, *patch] - truth[:, *patch]).mean((1, 2)) for patch in patches]
    return float(np.sqrt(np.square(errors).mean(1)).mean())


def mtf50(image: Array) -> float:
    """The frequency, in cycles a pixel, at which a slanted edge's response falls to half, as in ISO 12233.

    The image holds one straight edge, 2 to 20 degrees from either axis. The result is at most 1.
    """
    if np.abs(image[-1] - image[0]).mean() > np.abs(image[:, -1] - image[:, 0]).mean():
        image = image.T
    slopes = np.diff(image.astype(np.float64))
    rows, columns = np.arange(len(image)), np.arange(slopes.shape[1]) + 0.5
    places = np.full(len(rows), columns.mean())
    with np.errstate(all="ignore"):
        for _ in range(2):
            weighted = slopes * _hamming((columns - places[:, None]) / len(columns))
            slant, start = np.polyfit(rows, np.nan_to_num(weighted @ columns / weighted.sum(1)), 1)
            places = start + slant * rows
    reach = int(min(places.min(), image.shape[1] - 1 - places.max()))
    if not 2 <= np.degrees(np.arctan(abs(slant))) <= 20 or abs(slant) * len(rows) < 1 or reach < 4:
        raise InputError("MTF50 needs one edge, slanted by 2 to 20 degrees, with at least 4 pixels on each side.")
    # Every pixel is placed by its distance from the edge, which samples the edge finer than the pixels do.
    distances = np.arange(image.shape[1]) - places[:, None]
    bins = np.rint(_OVERSAMPLING * (distances - distances.min())).astype(int).ravel()
    counts, sums, centres = (np.bincount(bins, each) for each in (None, image.ravel(), distances.ravel()))
    filled, grid = counts > 0, np.arange(-reach, reach + 1e-9, 1 / _OVERSAMPLING)
    edge = np.interp(grid, centres[filled] / counts[filled], sums[filled] / counts[filled])
    line = np.gradient(edge) * _hamming(grid / (2 * reach))
    frequencies = np.linspace(0, 1, 501)
    response = np.abs(np.exp(2j * np.pi * np.outer(frequencies, grid)) @ line)
    response /= response[0] * np.sinc(2 * frequencies / _OVERSAMPLING) * np.sinc(frequencies / _OVERSAMPLING)
    below = np.flatnonzero(response < 0.5)
    return float(min(frequencies[below[0]] * np.hypot(1, slant), 1)) if below.size else 1.0


def _hamming(places: Array) -> Array:
    """The window, for places from −½ to ½."""
    return 0.54 + 0.46 * np.cos(2 * np.pi * places.clip(-0.5, 0.5))

"""Finds a frame's noise from the frame, where no sweep measured the sensor.

Where a DD or SS scene is plain, a block of its frame is one blend of the codes under smooth
shading, and what that leaves is noise. Texture only adds to it, so the quietest blocks count.
"""

from dataclasses import replace

import numpy as np

from ..core import Region
from .calibration import Calibration
from .pattern import blended
from .placement import Floats, Image
from .sensor import Signal

_SIDE_PX, _WINDOW_PX, _CELLS = 12, 24, 6
_BLENDS, _DEGREE = 31, 4
_QUIET, _QUIET_SIGMAS = 0.15, 1.04  # a quantile, and how far it lies under a normal distribution's mean
_LEVELS, _FEWEST_BLOCKS = 6, 4
_ALIKE = 0.15**2  # fits whose mean squared relative errors differ by less are as good as each other


def with_estimated_noise(signal: Signal, calibration: Calibration) -> Signal:
    """The signal with a model of its shot and read noise, or as it was if it has too few blocks to tell."""
    whole = Region.of(tuple(side // _SIDE_PX * _SIDE_PX for side in signal.values.shape))
    if min(whole.height, whole.width) < _WINDOW_PX:
        return signal
    height, width = (max(_WINDOW_PX, -(-side // _CELLS)) for side in (whole.height, whole.width))
    windows = [each.middle(_WINDOW_PX) for each in whole.split(height, width, _SIDE_PX)]
    values, valid = (_blocks([image[None, *w.slices] for w in windows]) for image in (signal.values, signal.valid))
    places = np.arange(len(calibration.wavelengths_nm), dtype=float)
    codes = _blocks([blended(calibration.codes(window), places, _BLENDS) for window in windows])
    usable = (valid.mean((1, 2)) > 0.8) & values.any((1, 2))
    if usable.sum() < _LEVELS * _FEWEST_BLOCKS:
        return signal
    peak = np.abs(values).max()
    levels, variances = _left_over(values[usable] / peak, (codes * valid)[usable], valid[usable].sum((1, 2)))
    groups = np.array_split(np.argsort(levels), _LEVELS)
    read, shot = _noise_terms(
        np.array([np.median(levels[group]).clip(0) for group in groups]),
        np.array([np.quantile(variances[group], _QUIET) for group in groups]),
    )
    return replace(signal, noise_model=(np.float32(max(shot, 1e-9) * peak), np.float32(read**0.5 * peak)))


def _blocks(stacks: list[Image]) -> Image:
    """Stacks (K, h, w) as one array (blocks, K, pixels)."""
    views = (np.lib.stride_tricks.sliding_window_view(stack, (_SIDE_PX, _SIDE_PX), (1, 2)) for stack in stacks)
    return np.concatenate([v[:, ::_SIDE_PX, ::_SIDE_PX].reshape(len(v), -1, _SIDE_PX**2) for v in views], 1).swapaxes(
        0, 1
    )


def _left_over(values: Image, codes: Image, counts: Floats) -> tuple[Floats, Floats]:
    """Each block's mean, and its variance about the fit, raised so that the `_QUIET` quantile is unbiased."""
    y, x = np.indices((_SIDE_PX, _SIDE_PX)).reshape(2, -1) * 2 / (_SIDE_PX - 1) - 1
    orders = np.add.outer(range(_DEGREE + 1), range(_DEGREE + 1)).ravel()
    shadings = np.polynomial.legendre.legvander2d(y, x, (_DEGREE, _DEGREE)).T[(orders > 0) & (orders <= _DEGREE)]
    pattern = _fitted(values, codes)
    pattern /= np.abs(pattern).max(2, keepdims=True) + 1e-30
    design = np.concatenate([codes, pattern * shadings], 1)
    freedom = counts - design.shape[1]
    variances = np.square(values - _fitted(values, design)).sum((1, 2)) / freedom
    return values.sum((1, 2)) / counts, variances / (1 - _QUIET_SIGMAS * np.sqrt(2 / freedom))


def _fitted(values: Image, design: Floats) -> Floats:
    design = design.astype(np.float64, copy=False)
    normal = design @ design.mT + 1e-9 * np.eye(design.shape[1])
    return np.linalg.solve(normal, design @ values.mT).mT @ design


def _noise_terms(levels: Floats, variances: Floats) -> tuple[float, float]:
    """b and a of variance = b + a · level + c · level², none negative. The last is the scene's finest texture."""
    design = levels[:, None] ** np.arange(3) / (variances[:, None] + 1e-14)
    fits = []
    for terms in ([2], [0], [1], [0, 1], [0, 2], [1, 2], [0, 1, 2]):  # SciPy's nnls takes too long to import
        fits.append(np.zeros(3))
        fits[-1][terms] = np.linalg.lstsq(design[:, terms], np.ones(len(levels)))[0].clip(0)
    misfits = np.square(np.array(fits) @ design.T - 1).mean(1)
    # The first that is good enough. An evenly bright scene suits them all, and texture must not be smoothed away.
    read, shot, _ = fits[np.argmax(misfits < misfits.min() + _ALIKE)]
    return float(read), float(shot)

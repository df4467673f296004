"""Vignetting: the smooth fall of light over the sensor, which stays put while the mask's picture moves."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core import Region
from .motion import fit_with_offsets
from .placement import DEGREE, Floats, Image, Shape, axes, monomials, powers, up_to
from .registration import Matches

_BLOCKS = 24


def rough_lighting(images: list[Image]) -> Image:
    """A polynomial through the lit parts of the mean flat field. The mask's own unevenness biases it a little."""
    shape = images[0].shape[0], images[0].shape[1]
    step = 1 + min(shape) // 700
    size = (min(_BLOCKS, shape[1] // 8 + 1), min(_BLOCKS, shape[0] // 8 + 1))
    blocks = np.array(
        [cv2.resize(np.nan_to_num(image[::step, ::step]), size, interpolation=cv2.INTER_AREA) for image in images]
    )
    blocks = blocks / (np.quantile(blocks, 0.9, axis=(1, 2), keepdims=True) + 1e-30)
    lit = cv2.erode((blocks.min(0) > 0.25).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    if not lit.any():
        return np.ones(shape, np.float32)
    points = (np.argwhere(lit) + 0.5) * shape / lit.shape - 0.5
    values = np.log(blocks.mean(0)[lit])[:, None]
    design = monomials(points, shape)[:, up_to(2)]
    coefficients, _ = fit_with_offsets(design, values, np.zeros(len(points), int), np.ones(len(points)), 1e-2)
    return _surface(coefficients, up_to(2), shape)


def finer_lighting(matches: list[Matches], shape: Shape) -> tuple[Image, Floats]:
    """What is left, from how one part of the mask dims as it moves; and each picture's factor against the median's.

    A slope along the dispersion would look like a change of the source's power, so none is fitted.
    """
    used = up_to(DEGREE) & ~up_to(1)
    frame = np.repeat(np.arange(len(matches)), [len(m.points) for m in matches])
    design = np.concatenate([monomials(m.points, shape) - monomials(m.points - m.shifts, shape) for m in matches])
    gains = np.concatenate([m.log_gains - np.median(m.log_gains) for m in matches])
    weights = 1 / (1 + (gains / (3 * np.median(np.abs(gains)) + 1e-3)) ** 2)
    coefficients, offsets = fit_with_offsets(design[:, used], gains[:, None], frame, weights, ridge=0.05)
    return _surface(coefficients, used, shape), np.exp(offsets[:, 0])


def _surface(coefficients: Floats, used: NDArray[np.bool_], shape: Shape) -> Image:
    grid = np.zeros((DEGREE + 1, DEGREE + 1))
    grid[used] = coefficients[:, 0]
    rows, columns = (powers(values, size) for values, size in zip(axes(Region.of(shape)), shape, strict=True))
    return np.exp(((rows @ grid).astype(np.float32) @ columns.T.astype(np.float32)).clip(-2, 1))

"""Poses a tile to the network as the problem that suits its geometry."""

from dataclasses import replace

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ..operators import ShearedCode, separable
from ..tile import STRIDE, Tile, turned
from .filtered import FilteredProblem
from .network import Unrolled
from .problems import OffsetProblem, PixelProblem, ShearedProblem

_LOBES = 4


def solve_unrolled(model: Unrolled, basis: Tensor, tile: Tile) -> Tensor:
    """The tile's cube, in the bands of `basis` (C, R)."""
    if model.architecture.geometry == "sd":
        kind = FilteredProblem if model.architecture.filtered else ShearedProblem
        return turned(lambda upright: model(kind(upright, basis)), tile)
    operator, (height, width) = tile.operator, tile.frame.shape[2:]
    padding = (0, -width % STRIDE, 0, -height % STRIDE)
    frame, noise, codes = (
        F.pad(images, padding, "replicate") if any(padding) else images
        for images in (tile.frame, tile.noise, operator.codes)
    )
    padded = Tile(frame, noise, replace(operator, codes=codes), tile.sample)
    if not isinstance(operator, ShearedCode):
        return model(PixelProblem(padded, basis))[..., :height, :width]
    # The estimate is laid where most of the light lands, so that no band is far from its code.
    middle = np.average(operator.offsets_px, 0, tile.sample.mean((0, 2, 3)).cpu().numpy() + 1e-12)
    border = int(np.abs(operator.offsets_px - middle).max()) + 3
    bordered = (frame.shape[2] + 2 * border, frame.shape[3] + 2 * border)
    centred = ShearedCode(codes, operator.offsets_px - middle - border, bordered)
    cube = model(OffsetProblem(replace(padded, operator=centred), basis, border))
    return _resampled(cube, middle, operator.cube_shape)


def _resampled(cube: Tensor, corner: NDArray[np.float64], shape: tuple[int, int]) -> Tensor:
    """The window of that shape at a fractional corner, by Lanczos interpolation, with the edges continued."""
    taps, axes = np.arange(1 - _LOBES, _LOBES + 1), []
    for start, size, limit in zip(corner, shape, cube.shape[2:], strict=True):
        indices = (int(np.floor(start)) + np.arange(taps[0], size + taps[-1])).clip(0, limit - 1)
        axes.append((indices, np.sinc(taps - start % 1) * np.sinc((taps - start % 1) / _LOBES)))
    return separable(cube, axes)

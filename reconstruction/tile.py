"""What a solver is given: a piece of a frame, with its operator."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..core import Region
from .operators import PixelCode, ShearedCode

STRIDE = 8  # tiles start on the grid of the coarsest network
_DIMMEST = 0.1  # of the sample; weaker codes are mostly stray light
_BY_CHANCE = 0.15  # how far a coarse mask's own pattern moves its local mean


@dataclass(frozen=True)
class Tile:
    """Part of a frame, scaled so that the cube's bright parts are about ½. Training stacks N of them."""

    frame: Tensor  # (N, 1, H, W)
    noise: Tensor  # the frame's standard deviation; zero if unknown
    operator: PixelCode | ShearedCode  # blind to the pixels that are not valid
    sample: Tensor  # codes that stand for the whole instrument, the same for every tile

    def to(self, device: torch.device) -> "Tile":
        operator = replace(self.operator, codes=self.operator.codes.to(device))
        return Tile(self.frame.to(device), self.noise.to(device), operator, self.sample.to(device))


def evenly_lit(tile: Tile) -> Tile:
    """The same DD problem with vignetting divided out, so that the codes are everywhere as strong as the sample's."""
    totals, typical = (codes.sum(1, keepdim=True) for codes in (tile.operator.codes, tile.sample))
    sums = F.avg_pool2d(torch.cat([totals, totals != 0], 1), 16, ceil_mode=True)
    light, share = F.avg_pool2d(sums, 3, 1, 1).split(1, 1)
    strength = light / (share + 1e-6) * (typical != 0).float().mean() / typical.mean()
    dimming = F.softshrink(strength.clamp(min=_DIMMEST).log(), _BY_CHANCE)
    if not dimming.any():
        return tile
    gain = F.interpolate(dimming.neg().exp(), scale_factor=16, mode="bilinear")[..., *Region.of(totals.shape).slices]
    return Tile(
        tile.frame * gain, tile.noise * gain, replace(tile.operator, codes=tile.operator.codes * gain), tile.sample
    )


def turned(solve: Callable[[Tile], Tensor], tile: Tile) -> Tensor:
    """Solve an SD tile as networks learn it: sheared to the right, with sides that are multiples of STRIDE."""
    assert isinstance(tile.operator, ShearedCode)
    frame, noise, codes, offsets = tile.frame, tile.noise, tile.operator.codes, tile.operator.offsets_px.copy()
    rows, columns = tile.operator.cube_shape
    if transposed := np.ptp(offsets[:, 0]) > np.ptp(offsets[:, 1]):
        frame, noise, codes, offsets, rows, columns = frame.mT, noise.mT, codes.mT, offsets[:, ::-1], columns, rows
    shape = (rows + -rows % STRIDE, columns + -columns % STRIDE)
    if mirrored := offsets[-1, 1] < offsets[0, 1]:
        frame, noise, codes = frame.flip(3), noise.flip(3), codes.flip(3)
        offsets[:, 1] = frame.shape[3] - shape[1] - offsets[:, 1]
    cube = solve(Tile(frame, noise, ShearedCode(codes.contiguous(), offsets, shape), tile.sample))
    cube = (cube.flip(3) if mirrored else cube)[..., :rows, :columns]
    return cube.mT if transposed else cube

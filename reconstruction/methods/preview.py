"""`preview`: a small cube of coarse spectra, fast enough to follow a camera.

Each block of pixels has its own grey level, and shares a smooth colour with its neighbours; least
squares gives both. All that depends only on the calibration is computed once.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ...calibration import Calibration, Signal
from ...core import Progress, Region

_TERMS = 5  # cosines over the bands
_LONGEST_PX = 256  # of the cube
_RIDGE = 4e-4


class Preview:
    def __init__(self) -> None:
        self.record: dict[str, Any] = {}
        self._prepared: tuple[tuple[Region, str], Tensor, Tensor, Tensor] | None = None

    def __call__(self, signal: Signal, calibration: Calibration, progress: Progress) -> NDArray[np.float32]:
        block = min(max(6, -(-max(calibration.frame_shape) // _LONGEST_PX)), *calibration.cube_shape)
        bands = len(calibration.wavelengths_nm)
        orders = torch.arange(min(_TERMS, bands))
        basis = torch.cos(torch.pi * torch.linspace(0, 1, bands)[:, None] * orders) / (1 + orders)
        # A drift of under a quarter of a pixel is not worth preparing again for.
        drift = calibration.drift
        corner = drift.turn_rad * max(calibration.frame_shape) / 2
        key = (calibration.window, str(np.rint(2 * np.array([drift.down_px, drift.right_px, corner])).astype(int)))
        if self._prepared is None or self._prepared[0] != key:
            self._prepared = (key, *_prepare(calibration, basis, block))
        _, codes, inverse, normal = self._prepared
        pixels = _blocks(torch.from_numpy(signal.values)[None], block)
        moments = torch.bmm(pixels.flatten(0, 1), codes.flatten(0, 1).mT).view(codes.shape[:3])
        grey = moments[..., :1] / (normal[..., :1] + 1e-30)
        coloured = (moments - grey * normal)[..., 1:, None]
        colour = (inverse @ _with_neighbours(coloured))[..., 0]
        colour *= (grey / (_with_neighbours(grey.abs()) + 1e-30)).clamp(0, 1.5)
        grey -= (colour * normal[..., 1:]).sum(-1, keepdim=True) / (normal[..., :1] + 1e-30)
        terms = torch.cat([grey, colour], -1)
        cube = (basis @ terms.flatten(0, 1).T).clamp_(min=0).view(bands, *terms.shape[:2])
        self.record = {"binning": block}
        rows, columns = (torch.arange(side // block) for side in calibration.cube_shape)
        offsets = torch.from_numpy(np.rint(calibration.offsets_px / block).astype(int))
        if offsets.any():
            down = (rows + offsets[:, :1]).clamp(0, cube.shape[1] - 1)[:, :, None]
            right = (columns + offsets[:, 1:]).clamp(0, cube.shape[2] - 1)[:, None]
            cube = cube[torch.arange(bands)[:, None, None], down, right]
        return cube.numpy()


def _prepare(calibration: Calibration, basis: Tensor, block: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each block: the terms' codes, the inverse normal matrix of its colour, and each code's product with grey."""
    whole = Region.of(tuple(side // block * block for side in calibration.frame_shape))
    codes = torch.empty(whole.height // block, whole.width // block, basis.shape[1], block**2)
    for tile in whole.split(32 * block, 32 * block, block):
        folded = torch.tensordot(basis.T, torch.from_numpy(calibration.codes(tile)), 1)
        place = Region(*(value // block for value in (tile.left, tile.top, tile.width, tile.height)))
        codes[place.slices] = _blocks(folded, block)
    normal = codes @ codes.mT
    with_grey = normal[..., 0]
    beyond_grey = normal - with_grey[..., None] * with_grey[..., None, :] / (normal[..., :1, :1] + 1e-30)
    pooled = _with_neighbours(beyond_grey[..., 1:, 1:])
    ridge = torch.eye(basis.shape[1] - 1) * _RIDGE * with_grey[..., 0].mean()
    return codes, torch.linalg.inv(pooled + ridge), with_grey


def _blocks(images: Tensor, block: int) -> Tensor:
    """(R, H, W) to (H / block, W / block, R, block²)."""
    return images.unfold(1, block, block).unfold(2, block, block).permute(1, 2, 0, 3, 4).flatten(3)


def _with_neighbours(values: Tensor) -> Tensor:
    """Each entry of (h, w, ...) averaged with the eight around it."""
    planes = values.flatten(2).permute(2, 0, 1)[None]
    return F.avg_pool2d(planes, 3, 1, 1)[0].permute(1, 2, 0).reshape(values.shape)

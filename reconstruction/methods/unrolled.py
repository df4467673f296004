"""`unrolled`, the default method: the network of `..unrolled`, run on tiles."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ...calibration import Calibration, Signal
from ...core import InputError, Progress, StrPath
from ..operators import ShearedCode
from ..processor import keep_freed_memory, native_bfloat16
from ..tiling import Tile, solve_in_tiles
from ..unrolled.network import STRIDE
from ..unrolled.problems import OffsetProblem, PixelProblem, ShearedProblem
from ..unrolled.weights import load_model, shipped_weights

_LOBES = 4
_REACH_NM = 30  # how far beyond its training the basis is continued


class UncoveredBandsError(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; use --method gap-tv, or `ddcassi train` weights for these bands.")
        self.cause = cause


class UnrolledMethod:
    side_px, margin_px = 384, 16

    def __init__(self, calibration: Calibration, weights: StrPath | None = None) -> None:
        geometry = "sd" if calibration.geometry == "sd" else "dd"
        path = Path(weights or shipped_weights(geometry))
        self.model = load_model(path)[0].requires_grad_(False)
        trained, bands = self.model.architecture, calibration.wavelengths_nm
        if trained.geometry != geometry:
            raise InputError(f"{path} is for {trained.geometry} but the calibration is {calibration.geometry}.")
        first, last = trained.wavelengths_nm[0], trained.wavelengths_nm[-1]
        if bands[0] < first - _REACH_NM or bands[-1] > last + _REACH_NM:
            raise UncoveredBandsError(
                f"The bands run from {bands[0]:g} to {bands[-1]:g} nm but unrolled knows {first:g} to {last:g} nm"
            )
        self.basis = self.model.basis_at(bands)
        self.bfloat16 = native_bfloat16()
        self.record = {"weights": f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"}
        keep_freed_memory()

    def __call__(self, signal: Signal, calibration: Calibration, progress: Progress) -> NDArray[np.float32]:
        solve = self._sheared if calibration.geometry == "sd" else self._pixelwise
        return solve_in_tiles(solve, signal, calibration, progress, self.side_px, self.margin_px)

    def _pixelwise(self, tile: Tile) -> Tensor:
        operator, (height, width) = tile.operator, tile.frame.shape[2:]
        padding = (0, -width % STRIDE, 0, -height % STRIDE)
        frame, noise, codes = (
            F.pad(images, padding, "replicate") if any(padding) else images
            for images in (tile.frame, tile.noise, operator.codes)
        )
        if not isinstance(operator, ShearedCode):
            problem = PixelProblem(frame, noise, replace(operator, codes=codes), self.basis, tile.sample)
            return self.model(problem, self.bfloat16)[..., :height, :width]
        # The estimate is laid where most of the light lands, so that no band is far from its code.
        middle = np.average(operator.offsets_px, 0, tile.sample.mean((0, 2, 3)).numpy() + 1e-12)
        border = int(np.abs(operator.offsets_px - middle).max()) + 3
        bordered = (frame.shape[2] + 2 * border, frame.shape[3] + 2 * border)
        centred = ShearedCode(codes, operator.offsets_px - middle - border, bordered)
        cube = self.model(OffsetProblem(frame, noise, centred, self.basis, tile.sample, border), self.bfloat16)
        return _resampled(cube, middle, operator.cube_shape)

    def _sheared(self, tile: Tile) -> Tensor:
        """The network was trained on a shear to the right, so the tile is turned to that."""
        assert isinstance(tile.operator, ShearedCode)
        frame, noise, codes, offsets = (tile.frame, tile.noise, tile.operator.codes, tile.operator.offsets_px.copy())
        rows, columns = tile.operator.cube_shape
        if transposed := np.ptp(offsets[:, 0]) > np.ptp(offsets[:, 1]):
            frame, noise, codes, offsets, rows, columns = (
                frame.mT,
                noise.mT,
                codes.mT,
                offsets[:, ::-1],
                columns,
                rows,
            )
        shape = (rows + -rows % STRIDE, columns + -columns % STRIDE)
        if mirrored := offsets[-1, 1] < offsets[0, 1]:
            frame, noise, codes = frame.flip(3), noise.flip(3), codes.flip(3)
            offsets[:, 1] = frame.shape[3] - shape[1] - offsets[:, 1]
        operator = ShearedCode(codes.contiguous(), offsets, shape)
        cube = self.model(ShearedProblem(frame, noise, operator, self.basis, tile.sample), self.bfloat16)
        cube = (cube.flip(3) if mirrored else cube)[..., :rows, :columns]
        return cube.mT if transposed else cube


def _resampled(cube: Tensor, corner: NDArray[np.float64], shape: tuple[int, int]) -> Tensor:
    """The window of that shape at a fractional corner, by Lanczos interpolation, with the edges continued."""
    taps = np.arange(1 - _LOBES, _LOBES + 1)
    for start, size in zip(corner, shape, strict=True):
        weights = np.sinc(taps - start % 1) * np.sinc((taps - start % 1) / _LOBES)
        rows = (int(np.floor(start)) + torch.arange(taps[0], size + taps[-1])).clamp(0, cube.shape[2] - 1)
        kernel = cube.new_tensor(weights / weights.sum()).view(1, 1, -1, 1).expand(cube.shape[1], -1, -1, -1)
        cube = F.conv2d(cube[:, :, rows], kernel, groups=cube.shape[1]).mT
    return cube

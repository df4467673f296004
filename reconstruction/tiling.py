"""Cuts a frame into overlapping tiles, so that memory stays bounded and each core has its own work."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import ceil

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from torch import Tensor

from ..calibration import Calibration, Signal, typical_window
from ..core import InputError, Progress, Region
from .operators import PixelCode, ShearedCode
from .processor import keep_freed_memory
from .tile import STRIDE, Tile

_MOST_WORKERS = {"cpu": 8, "cuda": 8, "mps": 1}  # each holds a tile; torch's MPS is not safe across threads
_LONGEST_STRIP_PX = 4096
_HALVED_FROM_PX = 192  # two cores finish two tiles sooner than they share one
_SAMPLE_PX = 160
_TAPS_PX = 2  # the reach of the operator's interpolation


def operator_for(calibration: Calibration) -> PixelCode | ShearedCode:
    """Φ for the whole frame."""
    return window_operator(calibration, Region.of(calibration.frame_shape), Region.of(calibration.cube_shape))


def window_operator(calibration: Calibration, frame: Region, cube: Region) -> PixelCode | ShearedCode:
    codes = torch.from_numpy(calibration.codes(frame))[None]
    if not calibration.offsets_px.any():
        return PixelCode(codes)
    corner = np.array([cube.top - frame.top, cube.left - frame.left])
    return ShearedCode(codes, calibration.offsets_px + corner, (cube.height, cube.width))


@dataclass(frozen=True)
class Tiling:
    """Tiles of about `side_px` that each see `margin_px` more on every side. `strips` span the whole shear."""

    side_px: int
    margin_px: int
    device: torch.device
    strips: bool = False

    def solve(
        self, solve: Callable[[Tile], Tensor], signal: Signal, calibration: Calibration, progress: Progress
    ) -> NDArray[np.float32]:
        """The cube of a coded frame."""
        sample = torch.from_numpy(calibration.codes(typical_window(signal, calibration, _SAMPLE_PX)))[None]
        scale = 2 * brightness(signal.values) / (float(sample.sum(1).mean()) or 1)

        def solved(core: Region) -> tuple[Tensor, Region]:
            on_frame, on_cube = windows(core, calibration, self.margin_px)
            operator = window_operator(calibration, on_frame, on_cube)
            part = signal.cropped(on_frame).divided(np.float32(scale))
            rows, columns = np.nonzero(~part.valid)
            operator.codes[:, :, rows, columns] = 0
            frame = torch.from_numpy(part.values)[None, None]
            noise = 0 * frame if part.noise is None else torch.from_numpy(part.noise)[None, None]
            return solve(Tile(frame, noise, operator, sample).to(self.device)), on_cube

        shape = (len(calibration.wavelengths_nm), *calibration.cube_shape)
        return self.fill(shape, solved, scale, progress, np.ptp(calibration.offsets_px, axis=0))

    def fill(
        self,
        shape: tuple[int, int, int],
        solved: Callable[[Region], tuple[Tensor, Region]],
        scale: float,
        progress: Progress,
        shear_px: Iterable[float] = (0, 0),
    ) -> NDArray[np.float32]:
        """The cube, given for each core a cube (1, C, h, w) over a window around it, in units of `scale`."""
        if scale == 0:
            return np.zeros(shape, np.float32)
        cube = np.empty(shape, np.float32)

        @torch.no_grad()  # not inference mode, which spectral-prior could not leave
        def fill(core: Region) -> None:
            part, window = solved(core)
            part = part[0, :, *core.relative_to(window).slices].cpu()
            if not part.sum().isfinite():
                raise InputError("The method gave values that are not finite; check the frame, or try another method.")
            torch.mul(part.clamp_(min=0), scale, out=torch.from_numpy(cube)[:, *core.slices])

        keep_freed_memory()
        cores, threads = self._cores(Region.of(shape), *shear_px), torch.get_num_threads()
        workers = min(threads, len(cores), _MOST_WORKERS[self.device.type])
        pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
        try:
            with threadpool_limits(1, "blas"):  # NumPy's own threads would spin in the way of the tiles
                for done, _ in enumerate(pool.map(fill, cores), 1):
                    progress("Reconstructing", done, len(cores))
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)
        return cube

    def _cores(self, whole: Region, down_px: float, right_px: float) -> list[Region]:
        """Light crosses a tile's edge along the shear, so tiles are long that way and short across it."""
        side = self.side_px * (1 if self.device.type == "cpu" else 2)
        stretch = float(np.clip(np.sqrt((right_px + self.margin_px) / (down_px + self.margin_px)), 0.5, 2))
        height = ceil(whole.height / ceil(whole.height * stretch / side))  # as the rows will be shared out
        width = side**2 // height
        if self.strips and right_px >= down_px:
            height, width = max(side**2 // whole.width, side // 4), _LONGEST_STRIP_PX
        elif self.strips:
            height, width = _LONGEST_STRIP_PX, max(side**2 // whole.height, side // 4)
        cores = whole.split(height, width, STRIDE)
        if len(cores) > 1 or self.device.type != "cpu" or min(whole.height, whole.width) < _HALVED_FROM_PX:
            return cores
        halved = (ceil(whole.height / 2), width) if right_px >= down_px else (height, ceil(whole.width / 2))
        return whole.split(*halved, STRIDE)


def brightness(values: NDArray[np.float32]) -> float:
    """The level of an image's bright parts; zero only if it is black."""
    step = 1 + 2 * (values.size // 500_000)
    return abs(float(np.quantile(values[..., ::step, ::step], 0.995)) or float(values.max()))


def windows(core: Region, calibration: Calibration, margin_px: int) -> tuple[Region, Region]:
    """The part of the frame that a core lights, with a margin; and all of the scene that lights that."""
    whole = Region.of(calibration.frame_shape)
    if not calibration.offsets_px.any():
        return (core.grown(margin_px, margin_px).within(whole),) * 2
    frame = _swept(core.grown(margin_px, margin_px), calibration.offsets_px).within(whole)
    cube = _swept(frame, -calibration.offsets_px)
    return frame, cube.within(Region.of(calibration.cube_shape)) if calibration.bounded else cube


def scene_behind(frame: Region, calibration: Calibration) -> Region:
    """All of the scene that lights a part of the frame."""
    if not calibration.offsets_px.any():
        return frame
    return _swept(frame.grown(_TAPS_PX, _TAPS_PX), -calibration.offsets_px).within(Region.of(calibration.cube_shape))


def _swept(region: Region, offsets_px: NDArray[np.float64]) -> Region:
    """All that a region covers as it moves to each offset, widened to the network's grid."""
    low, high = np.floor(offsets_px.min(0)), np.ceil(offsets_px.max(0))
    top, left = (low + np.array([region.top, region.left])) // STRIDE * STRIDE
    bottom, right = -(-(high + np.array([region.top + region.height, region.left + region.width])) // STRIDE) * STRIDE
    return Region(int(left), int(top), int(right - left), int(bottom - top))

"""Cuts a frame into overlapping tiles, so that memory stays bounded and each core has its own work."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from torch import Tensor

from ..calibration import Calibration, Signal
from ..core import Progress, Region
from .operators import PixelCode, ShearedCode
from .unrolled.network import STRIDE

_MOST_WORKERS = 8  # each holds a tile of about 300 MB


@dataclass(frozen=True)
class Tile:
    """Part of a frame, scaled so that the cube's bright parts are about 1."""

    frame: Tensor  # (1, 1, H, W)
    noise: Tensor  # likewise; zero if unknown
    operator: PixelCode | ShearedCode  # blind to the pixels that are not valid
    sample: Tensor  # codes from the middle of the frame, the same for every tile


def operator_for(calibration: Calibration) -> PixelCode | ShearedCode:
    """Φ for the whole frame."""
    return window_operator(calibration, Region.of(calibration.frame_shape), Region.of(calibration.cube_shape))


def window_operator(calibration: Calibration, frame: Region, cube: Region) -> PixelCode | ShearedCode:
    codes = torch.from_numpy(calibration.codes(frame))[None]
    if not calibration.offsets_px.any():
        return PixelCode(codes)
    corner = np.array([cube.top - frame.top, cube.left - frame.left])
    return ShearedCode(codes, calibration.offsets_px + corner, (cube.height, cube.width))


def solve_in_tiles(
    solve: Callable[[Tile], Tensor],
    signal: Signal,
    calibration: Calibration,
    progress: Progress,
    side_px: int,
    margin_px: int,
) -> NDArray[np.float32]:
    """The cube, from tiles of about `side_px` that each see `margin_px` more of the frame on every side."""
    sample = torch.from_numpy(calibration.codes(Region.of(calibration.frame_shape).middle(160)))[None]
    step = 1 + 2 * (signal.values.size // 500_000)
    bright = float(np.quantile(signal.values[::step, ::step], 0.995)) or float(signal.values.max())
    scale = 2 * abs(bright) / (float(sample.sum(1).mean()) or 1)
    cube = np.zeros((len(calibration.wavelengths_nm), *calibration.cube_shape), np.float32)
    if scale == 0:
        return cube

    @torch.inference_mode()
    def fill(core: Region) -> None:
        on_frame, on_cube = _windows(core, calibration, margin_px)
        operator = window_operator(calibration, on_frame, on_cube)
        rows, columns = np.nonzero(~signal.valid[on_frame.slices])
        operator.codes[:, :, rows, columns] = 0
        frame = torch.from_numpy(signal.values[on_frame.slices] / scale)[None, None]
        noise = (
            0 * frame if signal.noise is None else torch.from_numpy(signal.noise[on_frame.slices] / scale)[None, None]
        )
        solved = solve(Tile(frame, noise, operator, sample))[0, :, *core.relative_to(on_cube).slices]
        torch.mul(solved.clamp_(min=0), scale, out=torch.from_numpy(cube)[:, *core.slices])

    # Light crosses a tile's edge along the shear, so tiles are long that way and short across it.
    spans = np.ptp(calibration.offsets_px, axis=0) + margin_px
    stretch = float(np.clip(np.sqrt(spans[1] / spans[0]), 0.5, 2))
    cores = Region.of(cube.shape).split(round(side_px / stretch), round(side_px * stretch), STRIDE)
    threads = torch.get_num_threads()
    workers = min(threads, len(cores), _MOST_WORKERS)
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        with threadpool_limits(1, "blas"):  # NumPy's own threads would spin in the way of the tiles
            for done, _ in enumerate(pool.map(fill, cores), 1):
                progress("Reconstructing", done, len(cores))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
    return cube


def _windows(core: Region, calibration: Calibration, margin_px: int) -> tuple[Region, Region]:
    """The part of the frame that a core lights, with a margin; and all of the scene that lights that."""
    whole = Region.of(calibration.frame_shape)
    if not calibration.offsets_px.any():
        return (core.grown(margin_px, margin_px).within(whole),) * 2
    low, high = np.floor(calibration.offsets_px.min(0)), np.ceil(calibration.offsets_px.max(0))
    frame = _swept(core.grown(margin_px, margin_px), low, high).within(whole)
    cube = _swept(frame, -high, -low)
    return frame, cube.within(Region.of(calibration.cube_shape)) if calibration.bounded else cube


def _swept(region: Region, low: NDArray[np.float64], high: NDArray[np.float64]) -> Region:
    """All that a region covers as it moves from `low` to `high`, widened to the network's grid."""
    top, left = (low + np.array([region.top, region.left])) // STRIDE * STRIDE
    bottom, right = -(-(high + np.array([region.top + region.height, region.left + region.width])) // STRIDE) * STRIDE
    return Region(int(left), int(top), int(right - left), int(bottom - top))

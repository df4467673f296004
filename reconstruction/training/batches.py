"""Training examples: a patch, an instrument, and the frame that the one gives through the other."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ...calibration import Calibration
from ...core import Region
from ..operators import PixelCode, ShearedCode
from ..spectra import resampling
from ..tile import STRIDE, Tile
from ..tiling import window_operator, windows
from .instruments import (
    Array,
    Floats,
    ideal_codes,
    physical_codes,
    prism_curve,
    random_bands,
    random_response,
    spiky_lamp,
)
from .scenes import Scenes


@dataclass(frozen=True)
class Batch:
    truth: Tensor  # (N, C, h, w)
    wavelengths_nm: Floats
    tile: Tile  # its operator is as a calibration would give it, so with small errors
    importance: Tensor  # (N, C, 1, 1): bands that a lamp barely lights count for less

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.truth.to(device), self.wavelengths_nm, self.tile.to(device), self.importance.to(device))


def dd_batch(rng: Generator, scenes: Scenes, wavelengths_nm: Floats, count: int = 6, size: int = 64) -> Batch:
    """Ideal DD and SS coding, and benches of 8 to 100 px of dispersion at any angle."""
    bands = random_bands(rng, wavelengths_nm) if rng.random() < 0.12 else wavelengths_nm
    truth = _patches(rng, scenes, wavelengths_nm, bands, (count, size, size))
    # A spiky lamp is part of the codes, whether a white reference or the frame itself showed it.
    lamps = np.stack([spiky_lamp(rng, bands) if rng.random() < 0.08 else np.ones(len(bands), "f4") for _ in truth])
    lamps = lamps[..., None, None]
    examples = (_dd_example(rng, patch, bands, lamp) for patch, lamp in zip(truth, lamps, strict=True))
    codes, frames, noises = zip(*examples, strict=True)
    operator = PixelCode(torch.from_numpy(np.stack(codes)))
    return replace(_batch(truth, bands, operator, frames, noises), importance=torch.from_numpy(lamps))


def sd_batch(rng: Generator, scenes: Scenes, wavelengths_nm: Floats, count: int = 4) -> Batch:
    """SD coding at 1 to 2.5 px a band towards the right, over many band sets and grey masks."""
    bands = random_bands(rng, wavelengths_nm) if rng.random() < 0.7 else wavelengths_nm
    step_px = rng.choice([2, 1, rng.uniform(0.4, 2.5)], p=[0.65, 0.2, 0.15])
    shifts = np.rint(step_px * np.arange(len(bands)))
    height, width = (32, 160) if step_px > 1.2 else (40, 128)
    truth = _patches(rng, scenes, wavelengths_nm, bands, (count, height, width))
    # A sensor that is narrower than the sheared scene sees only some bands of its edge.
    lost = np.minimum(rng.integers(2 * shifts[-1] + 1, size=2), int(shifts[-1])) * (rng.random(2) < 0.12)
    shape = (height, width + int(shifts[-1] - lost.sum()))
    offsets = np.stack([0 * shifts, shifts - lost[0]], 1)
    faulty = rng.random(count) < 0.55
    codes = np.stack([_sd_codes(rng, offsets, shape) for _ in range(count)])
    operator = ShearedCode(torch.from_numpy(codes), offsets, (height, width))
    severities = faulty * rng.uniform(0, 4, count)  # real captures fit their masks as badly as the worst of these
    real = np.stack([_misaligned(rng, *pair) for pair in zip(codes, severities, strict=True)])
    clean = replace(operator, codes=torch.from_numpy(real)).forward(torch.from_numpy(truth)).numpy()[:, 0]
    frames, noises = np.array(clean), np.zeros_like(clean)
    for i in np.flatnonzero(faulty):
        frames[i], noise = _noisy(rng, clean[i], np.exp(rng.uniform(np.log(200), np.log(10000))))
        frames[i] += np.float32(rng.uniform(0, 0.015) * (rng.random() < 0.5)) * clean[i].max()  # stray light
        noises[i] = noise * (rng.random() < 0.3)
    kept = np.stack([_kept(rng, frame) for frame in frames])
    operator.codes.mul_(_images(kept))
    return _batch(truth, bands, operator, frames * kept, noises * kept)


def ideal_batch(rng: Generator, cubes: Array, wavelengths_nm: Floats, geometry: str, step_px: int) -> Batch:
    """The cubes' centres, up to 512 px, through binary masks with no noise."""
    middle = Region.of(cubes.shape).middle(512)
    truth = cubes[..., *middle.slices][
        ..., : middle.height // STRIDE * STRIDE, : middle.width // STRIDE * STRIDE
    ].copy()
    height, width = truth.shape[2:]
    shifts = np.arange(len(wavelengths_nm)) * float(step_px)
    shape = (height, width + int(shifts[-1]) * (geometry == "sd"))
    codes = torch.from_numpy(np.stack([ideal_codes(rng, shifts, shape) for _ in truth]))
    operator = ShearedCode(codes, np.outer(shifts, (0, 1)), (height, width)) if geometry == "sd" else PixelCode(codes)
    frames = operator.forward(torch.from_numpy(truth)).numpy()[:, 0]
    return _batch(truth, wavelengths_nm, operator, frames, 0 * frames)


def calibration_batch(
    rng: Generator, scenes: Scenes, wavelengths_nm: Floats, calibration: Calibration, count: int = 4
) -> Batch:
    """Patches through one window of a bench, with noise and small errors of the mask."""
    whole = Region.of(calibration.cube_shape)
    top, left = rng.integers(np.maximum(np.array(calibration.cube_shape) - 63, 1))
    operator = window_operator(calibration, *windows(Region(int(left), int(top), 64, 64).within(whole), calibration, 0))
    shape = operator.cube_shape if isinstance(operator, ShearedCode) else operator.codes.shape[2:]
    truth = _patches(rng, scenes, wavelengths_nm, calibration.wavelengths_nm, (count, shape[0], shape[1]))
    codes = operator.codes[0].numpy() / (2 * operator.codes.mean().item() + 1e-20)
    real = np.stack([_misaligned(rng, codes, 0.3 * rng.random() * (rng.random() < 0.5)) for _ in truth])
    clean = replace(operator, codes=torch.from_numpy(real)).forward(torch.from_numpy(truth)).numpy()[:, 0]
    frames, noises = np.stack([_noisy(rng, frame, 10 ** rng.uniform(2.7, 5)) for frame in clean], 1)
    operator = replace(operator, codes=torch.from_numpy(codes).expand(count, -1, -1, -1))
    return _batch(truth, calibration.wavelengths_nm, operator, frames, noises * (calibration.sensor is not None))


def _dd_example(rng: Generator, patch: Array, bands: Floats, lamp: Array) -> tuple[Array, Array, Array]:
    shape = (patch.shape[1], patch.shape[2])
    kind, index = rng.random(), np.arange(len(bands)) * rng.choice([1, -1])
    if ideal := kind < 0.42:
        step_px, stretch = (0.1, 0.9) if kind < 0.14 else (rng.choice([1, 2], p=[0.85, 0.15]), 1)
        codes = ideal_codes(rng, step_px * index, shape, stretch)
        frame = np.einsum("khw,khw->hw", codes, patch * lamp)
    else:
        codes, frame = _bench(rng, patch * lamp, bands)
    noise = np.zeros_like(frame)
    if rng.random() < (0.12 if ideal else 0.9):
        electrons = np.exp(rng.uniform(*np.log((2000, 10000) if rng.random() < 0.75 else (60, 2000))))
        frame, noise = _noisy(rng, frame, electrons)
        noise *= rng.random() > 0.1
    kept = _kept(rng, frame)
    return codes * lamp * kept, frame * kept, noise * kept


def _kept(rng: Generator, frame: Array) -> NDArray[np.bool_]:
    """Now and then, pixels are missing or saturated."""
    if rng.random() > 0.15:
        return np.ones(frame.shape, bool)
    return (rng.random(frame.shape) > 10 ** rng.uniform(-3.5, -1)) & (frame < np.quantile(frame, rng.uniform(0.97, 1)))


def _bench(rng: Generator, patch: Array, bands: Floats) -> tuple[Array, Array]:
    if rng.random() < 0.45:  # near the prototype
        span_px, feature_px, angle = rng.uniform((11, 1.8, -0.03), (16, 2.2, 0.03))
        angle += np.pi * rng.integers(2)
    else:
        span_px, feature_px, angle = rng.uniform((np.log(8), 1, 0), (np.log(100), 4.2, 2 * np.pi))
        span_px = np.exp(span_px)
    curve = prism_curve(bands, rng.uniform(1.5, 3) if rng.random() < 0.85 else -1)
    within = curve[:, None] + np.gradient(curve)[:, None] * np.array([-1, 0, 1]) / 3
    shifts = span_px * within[..., None] * (np.sin(angle), np.cos(angle))
    blur_px, relay_share = rng.uniform(0.3, 0.9), rng.choice([0.01, rng.uniform(0.5, 0.95)])
    sharp = physical_codes(
        rng, shifts, (patch.shape[1], patch.shape[2]), feature_px, blur_px * (1 - relay_share) ** 0.5
    )
    if rng.random() < 0.8:
        sharp *= random_response(rng, bands)[:, None, None]
    # The relay behind the mask blurs scene and mask together; the operator only has the blurred mask.
    planes = [np.einsum("khw,khw->hw", sharp, patch), *sharp]
    blurred = np.stack([cv2.GaussianBlur(plane, (5, 5), blur_px * relay_share**0.5) for plane in planes])
    return _misaligned(rng, blurred[1:], 0.1 * rng.random()), blurred[0]


def _sd_codes(rng: Generator, offsets_px: Floats, shape: tuple[int, int]) -> Array:
    if (kind := rng.random()) < 0.3:
        return ideal_codes(rng, offsets_px[:, 1], shape, openness=0.5 if kind < 0.22 else rng.uniform(0.08, 0.7))
    feature_px = rng.uniform(1.8, 2.3) if rng.random() < 0.6 else rng.uniform(1, 3.5)
    codes = physical_codes(rng, offsets_px[:, None], shape, feature_px, rng.uniform(0.05, 0.55))
    if rng.random() < 0.2:
        codes *= random_response(rng, offsets_px[:, 1])[:, None, None]
    return codes


def _misaligned(rng: Generator, codes: Array, severity: float) -> Array:
    """Codes moved and softened a little, as between a calibration and the bench."""
    taps = []
    for move, soften in zip(rng.normal(0, 0.12, 2), rng.uniform(0, 0.12, 2), strict=True):
        moved = (1 - np.abs(np.arange(-1, 2) - np.clip(severity * move, -1, 1))).clip(0)
        side = min(severity * soften, 1 / 3)
        taps.append(np.convolve(moved, [side, 1 - 2 * side, side]))
    return np.stack([cv2.sepFilter2D(code, -1, taps[0], taps[1]) for code in codes])


def _noisy(rng: Generator, frame: Array, peak_electrons: float) -> tuple[Array, Array]:
    """The frame with shot and read noise, and the deviation that one would estimate from it."""
    electron, read = float(frame.max() + 1e-6) / float(peak_electrons), rng.uniform(2, 12)

    def deviation(signal: Array) -> Array:
        return np.sqrt(signal.clip(0) * electron + (read * electron) ** 2)

    noisy = frame + deviation(frame) * rng.standard_normal(frame.shape, dtype=np.float32)
    return noisy, deviation(noisy)


def _patches(rng: Generator, scenes: Scenes, source_nm: Floats, bands: Floats, shape: tuple[int, int, int]) -> Array:
    patches = np.stack([scenes.draw(rng, *shape[1:]) for _ in range(shape[0])])
    if bands is source_nm:
        return patches
    return (resampling(source_nm, bands) @ patches.reshape(shape[0], len(source_nm), -1)).reshape(
        shape[0], -1, *shape[1:]
    )


def _batch(
    truth: Array, bands: Floats, operator: PixelCode | ShearedCode, frames: ArrayLike, noises: ArrayLike
) -> Batch:
    tile = Tile(_images(frames), _images(noises), operator, operator.codes)
    return Batch(torch.from_numpy(truth), bands, tile, torch.ones(1, 1, 1, 1))


def _images(planes: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(planes, np.float32))[:, None]

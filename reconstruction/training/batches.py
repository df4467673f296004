"""Training examples: a patch, an instrument, and the frame that the one gives through the other."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ...core import Region
from ..operators import PixelCode, ShearedCode
from ..unrolled.basis import resampling
from ..unrolled.network import STRIDE
from .instruments import Array, Floats, ideal_codes, physical_codes, prism_curve, random_bands, random_response
from .scenes import Scenes


@dataclass(frozen=True)
class Batch:
    truth: Tensor  # (N, C, h, w)
    wavelengths_nm: Floats
    operator: PixelCode | ShearedCode  # as a calibration would give it, so with small errors
    frame: Tensor  # (N, 1, H, W)
    noise: Tensor  # the frame's standard deviation, or zero where the network is not told


def dd_batch(rng: Generator, scenes: Scenes, wavelengths_nm: Floats, count: int = 6, size: int = 64) -> Batch:
    """Ideal DD and SS coding, and benches of 8 to 100 px of dispersion at any angle."""
    bands = random_bands(rng, wavelengths_nm) if rng.random() < 0.12 else wavelengths_nm
    truth = _patches(rng, scenes, wavelengths_nm, bands, (count, size, size))
    codes, frames, noises = zip(*(_dd_example(rng, patch, bands) for patch in truth), strict=True)
    operator = PixelCode(torch.from_numpy(np.stack(codes)))
    return Batch(torch.from_numpy(truth), bands, operator, _images(frames), _images(noises))


def sd_batch(rng: Generator, scenes: Scenes, wavelengths_nm: Floats, count: int = 4) -> Batch:
    """SD coding at 1 to 2.5 px a band towards the right, over many band sets and grey masks."""
    bands = random_bands(rng, wavelengths_nm) if rng.random() < 0.7 else wavelengths_nm
    step_px = rng.choice([2, 1, rng.uniform(0.4, 2.5)], p=[0.65, 0.2, 0.15])
    shifts = np.rint(step_px * np.arange(len(bands)))
    height, width = (40, 128) if step_px > 1.2 else (56, 88)
    truth = _patches(rng, scenes, wavelengths_nm, bands, (count, height, width))
    # A sensor that is narrower than the sheared scene sees only some bands of its edge.
    lost = rng.integers(shifts[-1] + 1, size=2) * (rng.random(2) < 0.1)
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
    kept = _images([_kept(rng, frame) for frame in frames])
    operator.codes.mul_(kept)
    return Batch(torch.from_numpy(truth), bands, operator, _images(frames) * kept, _images(noises) * kept)


def validation_batch(geometry: str, cube: Array, wavelengths_nm: Floats, size: int = 512) -> Batch:
    """A cube's centre through a fixed ideal mask: 1 px a band for DD, and 2 px for SD."""
    middle = Region.of(cube.shape).middle(size)
    cube = cube[:, *middle.slices][:, : middle.height // STRIDE * STRIDE, : middle.width // STRIDE * STRIDE]
    truth, (bands, height, width) = torch.tensor(cube)[None], cube.shape
    shifts = np.arange(bands) * (2.0 if geometry == "sd" else 1.0)
    shape = (height, width + int(shifts[-1]) * (geometry == "sd"))
    codes = torch.from_numpy(ideal_codes(np.random.default_rng(0), shifts, shape).copy())[None]
    operator = ShearedCode(codes, np.outer(shifts, (0, 1)), (height, width)) if geometry == "sd" else PixelCode(codes)
    frame = operator.forward(truth)
    return Batch(truth, wavelengths_nm, operator, frame, torch.zeros_like(frame))


def _dd_example(rng: Generator, patch: Array, bands: Floats) -> tuple[Array, Array, Array]:
    shape = (patch.shape[1], patch.shape[2])
    kind, index = rng.random(), np.arange(len(bands)) * rng.choice([1, -1])
    if ideal := kind < 0.42:
        step_px, stretch = (0.1, 0.9) if kind < 0.14 else (rng.choice([1, 2], p=[0.85, 0.15]), 1)
        codes = ideal_codes(rng, step_px * index, shape, stretch)
        frame = np.einsum("khw,khw->hw", codes, patch)
    else:
        codes, frame = _bench(rng, patch, bands)
    noise = np.zeros_like(frame)
    if rng.random() < (0.12 if ideal else 0.9):
        electrons = np.exp(rng.uniform(*np.log((2000, 10000) if rng.random() < 0.75 else (60, 2000))))
        frame, noise = _noisy(rng, frame, electrons)
        noise *= rng.random() > 0.1
    kept = _kept(rng, frame)
    return codes * kept, frame * kept, noise * kept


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
    if rng.random() < 0.25:
        return ideal_codes(rng, offsets_px[:, 1], shape)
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


def _images(planes: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(planes, np.float32))[:, None]

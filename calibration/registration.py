"""Measures how one picture of the mask is displaced and blurred against another, patch by patch.

Only low frequencies are used: they are free of aliasing, which would pull every shift towards
whole pixels, and they hold signal enough for a thousandth of a pixel.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ..core import Region
from .placement import Floats, Image

_GRID = 9  # patches along each side, at most
_BAND = (0.025, 0.2)  # cycles per pixel
_COARSE_PX = 768
SMALLEST_OVERLAP_PX = 36


@dataclass(frozen=True)
class Matches:
    """n patches of a picture: picture(p) ≈ gain · reference(p − shift) near each point."""

    points: Floats  # (n, 2)
    shifts: Floats  # (n, 2)
    weights: Floats  # (n,) inverse variances of the shifts, up to a factor
    log_gains: Floats  # (n,)
    frequency2: float  # the mean squared angular frequency along the shift at which it was measured
    blur: Floats  # (2, 2) covariance in px² of the picture's blur, less the reference's
    power: Floats  # the picture's mean power spectrum, in the order of `fft2`


def displacement(picture: Image, reference: Image) -> Matches | None:
    """Match two pictures that may lie far apart; None if they do not show the same thing."""
    start, significance = coarse_shift(picture, reference)
    return match(picture, reference, start) if significance > 8 else None


def coarse_shift(picture: Image, reference: Image) -> tuple[Floats, float]:
    """The whole-pixel displacement at the centre, and how many deviations its peak stands above the rest."""
    middle = Region.of(picture.shape).middle(_COARSE_PX)
    size = [fft.next_fast_len(side * 7 // 4, real=True) for side in (middle.height, middle.width)]
    one, other = (fft.rfft2(_details(image[middle.slices]), size) for image in (picture, reference))
    scores = fft.irfft2(one * other.conj(), size)
    peak = np.array(np.unravel_index(scores.argmax(), scores.shape))
    shift = (peak + np.array(size) // 2) % size - np.array(size) // 2
    return shift.astype(float), float(scores.max() / (scores.std() + 1e-30))


def match(picture: Image, reference: Image, start: Floats) -> Matches | None:
    """Refine a displacement that is right to a few pixels. None if the pictures are unalike or barely overlap."""
    overlap = np.array(picture.shape) - np.abs(start)
    if overlap.min() < SMALLEST_OVERLAP_PX:
        return None
    side = 64 if overlap.min() >= 128 else 32
    corners = _corners(overlap, start, side)
    every = 2 * np.pi * np.stack(np.meshgrid(fft.fftfreq(side), fft.fftfreq(side), indexing="ij"), -1)
    radius = np.linalg.norm(every, axis=-1) / (2 * np.pi)
    band = (radius > _BAND[0]) & (radius < _BAND[1])
    frequencies, shifts = every[band], np.tile(start, (len(corners), 1))
    spectra, levels = _spectra(picture, corners, side)
    references = _spectra(reference, corners - shifts, side)[0]

    # A flat-topped line's smear inverts the frequencies beyond its first null, so stay well short of that.
    own, theirs = np.abs(spectra[:, band]) ** 2, np.abs(references[:, band]) ** 2
    trust = np.exp(-np.square(radius / 0.07))
    for _ in range(2):
        blur = gaussian_blur(np.sqrt(own.sum(0) / (theirs.sum(0) + 1e-30)), theirs.sum(0) * trust[band], frequencies)
        trust = np.exp(-np.square(_attenuation(blur, every) / 0.6)) * (radius > _BAND[0])
    peaks = fft.ifft2(spectra * references.conj() * trust.astype(np.float32)).real.reshape(len(corners), -1).argmax(1)
    shifts += (np.stack(np.unravel_index(peaks, (side, side)), 1) + side // 2) % side - side // 2
    trust = trust[band]
    for _ in range(4):
        references, reference_levels = _spectra(reference, corners - shifts, side)
        cross = spectra[:, band] * references[:, band].conj() * trust
        normal = np.einsum("nf,fi,fj->nij", np.abs(cross), frequencies, frequencies) + 1e-20 * np.eye(2)
        slopes = (np.abs(cross) * np.angle(cross)) @ frequencies
        shifts -= np.linalg.solve(normal, slopes[..., None])[..., 0].clip(-2, 2)

    own, theirs = own * trust, np.abs(references[:, band]) ** 2 * trust
    blur = gaussian_blur(cross.real.sum(0) / (theirs.sum(0) + 1e-30), theirs.sum(0), frequencies)
    # Whichever picture is the sharper is blurred to match the other.
    soften_own, soften_theirs = np.exp(np.outer((1, -1), _attenuation(blur, frequencies)).clip(-3, 0))
    energies = (own @ soften_own**2) * (theirs @ soften_theirs**2)
    coherences = cross.real @ (soften_own * soften_theirs) / np.sqrt(energies + 1e-30)
    usable = (levels > 0.2 * levels.max()) & (reference_levels > 0) & (energies > 1e-3 * np.quantile(energies, 0.9))
    usable &= np.all((corners - shifts > -1) & (corners - shifts < np.array(picture.shape) - side + 1), 1)
    good = usable & (coherences > 0.65)
    if good.sum() <= 0.3 * usable.sum():
        return None
    heading = np.median(shifts[good], 0)
    along = frequencies @ heading / (np.linalg.norm(heading) + 1e-12)
    return Matches(
        points=corners[good] + (side - 1) / 2,
        shifts=shifts[good],
        weights=1 / (1.02 - coherences[good] ** 2),
        log_gains=np.log(levels[good] / reference_levels[good]),
        frequency2=float(np.average(along**2, weights=np.abs(cross[good]).sum(0) * along**2 + 1e-30)),
        blur=blur,
        power=np.mean(np.abs(spectra[good]) ** 2, 0),
    )


def _corners(overlap: Floats, shift: Floats, side: int) -> Floats:
    """A grid of patches over the part of a picture that its reference shows too."""
    slack = np.minimum((overlap - side) // 4, 2 + 0.06 * np.abs(shift))
    lines = [
        max(moved, 0) + np.linspace(edge, room - side - edge, min(int(2 * room / side), _GRID))
        for moved, room, edge in zip(shift, overlap, slack, strict=True)
    ]
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, 2).round()


def _attenuation(blur: Floats, frequencies: Floats) -> Floats:
    """Minus the logarithm of a Gaussian blur's gain."""
    return np.einsum("...i,ij,...j->...", frequencies, blur, frequencies) / 2


def gaussian_blur(gain: Floats, power: Floats, frequencies: Floats) -> Floats:
    """The covariance Σ for which gain ∝ exp(−ωᵀΣω / 2), at angular frequencies (n, 2) of that power."""
    rows, columns = frequencies.T
    design = np.stack([np.ones_like(rows), rows**2, 2 * rows * columns, columns**2], 1) * -0.5
    floor = 0.1 * np.quantile(gain, 0.95)
    weights = np.sqrt(power) * np.minimum(gain, 10 * floor) * (gain > floor)
    _, a, b, c = np.linalg.lstsq(design * weights[:, None], weights * np.log(np.maximum(gain, 1e-9)))[0]
    return np.array([[a, b], [b, c]])


def _spectra(image: Image, corners: Floats, side: int) -> tuple[NDArray[np.complex64], Floats]:
    """Spectra of Hann-windowed patches at fractional corners, with no interpolation; and their means."""
    whole = corners.round().astype(int).clip(0, np.array(image.shape) - side)
    patches = np.lib.stride_tricks.sliding_window_view(image, (side, side))[whole[:, 0], whole[:, 1]]
    fractions = (corners - whole)[..., None]
    tapers = (np.sin(np.pi * (np.arange(side) + 0.5 - fractions) / side) ** 2).astype(np.float32)
    ramps = np.exp(2j * np.pi * fft.fftfreq(side) * fractions).astype(np.complex64)
    windows = tapers[:, 0, :, None] * tapers[:, 1, None] * np.isfinite(patches)
    patches = np.nan_to_num(patches, copy=False)
    levels = (patches * windows).sum((1, 2)) / (windows.sum((1, 2)) + 1e-12)
    spectra = fft.fft2((patches - levels[:, None, None]) * windows)
    return spectra * ramps[:, 0, :, None] * ramps[:, 1, None], levels.astype(np.float64)


def _details(image: Image) -> Image:
    """The mask's pattern without the lighting, and with a field stop's edge held down."""
    image = np.nan_to_num(image)
    details = image - cv2.blur(image, (13, 13))
    return details.clip(-2 * details.std(), 2 * details.std())

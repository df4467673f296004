"""Finds the mask's pattern in a frame of any scene.

Over a small patch, a frame's fine detail is about its local brightness times a blend of the
codes' fine detail. How much of it the best blend explains says whether the mask is the right one,
and the blend's slope across the dispersion says how far the mask has moved.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..core import Region, interpolation_weights
from .calibration import Calibration
from .placement import Floats, Image, across
from .sensor import Signal

SEARCH_PX = 3
_SIDE_PX, _BLENDS = 48, 10
_SLOPE = np.array([1, -8, 0, 8, -1], np.float32) / 12


@dataclass(frozen=True)
class Patch:
    window: Region
    detail: Image  # the frame less its local mean, weighted; flattened
    weight: Image  # what the codes' detail is multiplied by to compare with it


@dataclass(frozen=True)
class Fit:
    explained: float  # the share of the patch's detail that the codes explain
    chance: float  # the share that unrelated codes do
    expected: float  # the share that the right codes should, at the least; zero if no pattern shows
    sideways_px: float  # how far the pattern lies across the dispersion from where it should
    variance_px2: float


def bright_patches(signal: Signal, dimmest: float = 0.12, cells: int = 4) -> list[Patch]:
    """From each cell of a grid over the frame, the patch with most light, if that is `dimmest` of the most."""
    side = min(_SIDE_PX, min(signal.values.shape) - 2 * SEARCH_PX)
    if side < 24:
        return []
    usable = Region.of(signal.values.shape).grown(-SEARCH_PX, -SEARCH_PX)
    rows, columns = usable.height // side, usable.width // side
    step = 1 + min(rows, columns) // 16
    blocks = signal.values[Region(SEARCH_PX, SEARCH_PX, columns * side, rows * side).slices][::step, ::step]
    levels = cv2.resize(np.sqrt(blocks.clip(0)), (columns, rows), interpolation=cv2.INTER_AREA)
    patches = []
    for cell in Region.of(levels.shape).split(-(-rows // cells), -(-columns // cells)):
        row, column = np.unravel_index(levels[cell.slices].argmax(), (cell.height, cell.width))
        if levels[cell.slices].max() > dimmest**0.5 * levels.max():
            window = Region(
                usable.left + (cell.left + int(column)) * side, usable.top + (cell.top + int(row)) * side, side, side
            )
            patches.append(_patch(signal, window))
    return patches


def typical_window(signal: Signal, calibration: Calibration, side_px: int) -> Region:
    """A window whose codes stand for the instrument: the middle or, if the mask is shut there, where the light is."""
    whole = Region.of(signal.values.shape)
    middle, step = whole.middle(side_px), 1 + 2 * (max(whole.height, whole.width) // 600)
    box = (-(-middle.width // step), -(-middle.height // step))
    light = cv2.blur(np.sqrt(signal.values[::step, ::step].clip(0)), box, borderType=cv2.BORDER_CONSTANT)
    row, column = np.array(np.unravel_index(light.argmax(), light.shape)) * step
    brightest = replace(
        middle,
        left=int(np.clip(column - middle.width // 2, 0, whole.width - middle.width)),
        top=int(np.clip(row - middle.height // 2, 0, whole.height - middle.height)),
    )
    return middle if calibration.codes(middle).mean() >= 0.6 * calibration.codes(brightest).mean() else brightest


def fit_patch(patch: Patch, calibration: Calibration, search: bool = True) -> Fit:
    """With `search`, whole-pixel offsets across the dispersion are tried before the fine fit."""
    wanted = patch.window.grown(SEARCH_PX, SEARCH_PX)
    codes = calibration.codes(wanted)
    details = np.stack([detail_of(blend) for blend in blended(codes, np.arange(len(codes)), _BLENDS)])
    sideways = across(calibration.optics.axis)

    def design(images: Image, steps: int) -> Image:
        down, right = np.rint(-steps * sideways).astype(int)
        window = patch.window.relative_to(wanted).moved(down, right)
        return (images[:, *window.slices] * patch.weight).reshape(len(images), -1)

    tried = range(-SEARCH_PX, SEARCH_PX + 1) if search else range(1)
    steps = max(tried, key=lambda n: regress(design(details, n), patch.detail)[0])
    explained, blend, _ = regress(design(details, steps), patch.detail)
    chance = max(regress(design(details[:, ::-1, ::-1], n), patch.detail)[0] for n in tried)

    picture = np.tensordot(blend.astype(np.float32), details, 1)
    slopes = [cv2.filter2D(picture, -1, taps) for taps in (_SLOPE[:, None], _SLOPE[None])]
    slope = np.tensordot(sideways.astype(np.float32), slopes, 1)
    _, fine, variances = regress(design(np.concatenate([details, -slope[None]]), steps), patch.detail)
    offset = float(np.rint(steps * sideways) @ sideways + np.clip(fine[-1], -1, 1))
    grey = float(np.square(design(details.sum(0, keepdims=True), 0)).sum())
    return Fit(explained, chance, _expected(patch, grey), offset, float(variances[-1]))


def blended(codes: Image, places: Floats, count: int) -> Image:
    """A few overlapping sums of the codes, evenly spaced in `places` (from 0), that add up to about 1."""
    count = min(count, len(codes))
    tents = interpolation_weights(places, np.linspace(0, places[-1], count)).T
    return np.tensordot(tents, codes, 1) / (codes.mean() * len(codes) + np.float32(1e-30))


def detail_of(image: Image) -> Image:
    return image - _smooth(image)


def _patch(signal: Signal, window: Region) -> Patch:
    values, valid = signal.values[window.slices], signal.valid[window.slices].astype(np.float32)
    values = values / (np.abs(values).max() + np.float32(1e-30))
    brightness = _smooth(values) / (_smooth(valid) + 1e-6)
    detail = (values - brightness) * valid
    # The scene's own edges are the main disturbance, so busy places count for less.
    energy = cv2.blur(detail**2, (9, 9)).clip(0)
    trust = valid / np.sqrt(energy + 0.5 * np.median(energy) + 1e-8)
    return Patch(window, (detail * trust).ravel(), brightness * trust)


def _expected(patch: Patch, grey_energy: float) -> float:
    """The detail that a grey scene would show, as far as the frame has that much which is not white noise."""
    detail = patch.detail.reshape(patch.weight.shape)
    energy = float(patch.detail @ patch.detail) + 1e-12
    if energy < 0.2 * grey_energy:  # nothing is modulated, as in a dark frame with a black level
        return 0.0
    neighbours = max(float(np.sum(detail[1:] * detail[:-1])), float(np.sum(detail[:, 1:] * detail[:, :-1])))
    return max(min(grey_energy, 2 * neighbours, energy) / energy, 0.0)


def regress(design: Image, values: Image) -> tuple[float, Floats, Floats]:
    """The share of `values` that the rows of `design` explain, their factors, and those factors' variances."""
    normal, moments = (design @ design.T).astype(np.float64), design @ values
    inverse = np.linalg.inv(normal + np.diag(1e-4 * normal.diagonal() + 1e-12))
    factors, energy = inverse @ moments, float(values @ values) + 1e-12
    explained = min(float(factors @ moments) / energy, 1 - 1e-6)
    return (explained, factors, inverse.diagonal() * energy * (1 - explained) * 6 / len(values))  # neighbours correlate


def _smooth(image: Image) -> Image:
    return cv2.GaussianBlur(image, (0, 0), 2.0)

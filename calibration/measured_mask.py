"""Optics given as a measured mask, or as a stack with one image a band."""

from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core import Region
from .placement import Drift, Floats, Image, Shape


@dataclass(frozen=True)
class MeasuredMask:
    """code_k[:, x] = image_k[:, x + starts_px[k]], and zero beyond the image."""

    images: Image  # (C, H, w), or (1, H, w) for one mask that every band sees
    starts_px: Floats
    shifts_px: Floats  # φ at each band; all zero if the images are not one picture moving
    axis: Floats
    width: int  # of the frame

    @property
    def shape(self) -> Shape:
        return self.images.shape[1], self.width

    def shift_px(self, wavelengths_nm: Floats) -> Floats:
        return self.shifts_px

    def codes(self, wavelengths_nm: Floats, window: Region, drift: Drift) -> Image:
        still = drift == Drift()
        if still and not np.any(self.starts_px % 1):
            return self._cut(window, self.starts_px.astype(int))
        codes = np.zeros((len(wavelengths_nm), window.height, window.width), np.float32)
        images = np.broadcast_to(self.images, (len(codes), *self.images.shape[1:]))
        rows, columns = drift.origins(window, self.shape)
        # A fractional step mixes two columns, as a pixel would; a drift must not blur the mask.
        interpolation = cv2.INTER_LINEAR if still else cv2.INTER_LANCZOS4
        for code, image, start in zip(codes, images, self.starts_px, strict=True):
            cv2.remap(image, columns + np.float32(start), rows, interpolation, code, cv2.BORDER_CONSTANT)
        return codes

    def _cut(self, window: Region, starts: NDArray[np.int_]) -> Image:
        """The codes for whole-pixel starts, from the one strip of the images that they all lie in."""
        wanted = replace(window.moved(0, starts.min()), width=window.width + int(np.ptp(starts)))
        held = wanted.within(Region.of(self.images.shape))
        strip = np.zeros((len(self.images), wanted.height, wanted.width), np.float32)
        strip[:, *held.relative_to(wanted).slices] = self.images[:, *held.slices]
        if len(strip) > 1:  # a stack's images all start together
            return strip
        return np.array([strip[0, :, start : start + window.width] for start in starts - starts.min()])


def stack_dispersion(images: Image) -> tuple[Floats, Floats]:
    """φ at each image of a stack and its axis, from how the picture moves between neighbours."""
    from .registration import displacement

    middle = images[:, *Region.of(images.shape).middle(192).slices]
    steps = [displacement(after, before) for before, after in pairwise(middle)]
    moves = [np.average(step.shifts, 0, step.weights) for step in steps if step is not None]
    whole = np.sum(moves, 0)
    if len(moves) < len(steps) or np.linalg.norm(whole) < 0.5:
        return np.zeros(len(images)), np.array([0.0, 1.0])
    axis = whole / np.linalg.norm(whole)
    return np.append(0, np.cumsum(moves @ axis)), axis

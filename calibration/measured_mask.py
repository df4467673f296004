"""Optics given as a measured mask, or as a stack with one image a band."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..core import Region
from .placement import Drift, Floats, Image, Shape


@dataclass(frozen=True)
class MeasuredMask:
    """code_k[:, x] = image_k[:, x + starts_px[k]], and zero beyond the image."""

    images: Image  # (C, H, w), or (1, H, w) for one mask that every band sees
    starts_px: Floats
    step_px: float  # how far the picture moves right from band to band; zero if unknown
    width: int  # of the frame

    @property
    def shape(self) -> Shape:
        return self.images.shape[1], self.width

    @property
    def axis(self) -> Floats:
        return np.array([0.0, -1.0 if self.step_px < 0 else 1.0])

    def shift_px(self, wavelengths_nm: Floats) -> Floats:
        return abs(self.step_px) * np.arange(len(wavelengths_nm))

    def codes(self, wavelengths_nm: Floats, window: Region, drift: Drift) -> Image:
        codes = np.zeros((len(wavelengths_nm), window.height, window.width), np.float32)
        images = np.broadcast_to(self.images, (len(codes), *self.images.shape[1:]))
        still = drift == Drift()
        if still and not np.any(self.starts_px % 1):
            for code, image, start in zip(codes, images, self.starts_px, strict=True):
                wanted = window.moved(0, int(start))
                held = wanted.within(Region.of(image.shape))
                code[held.relative_to(wanted).slices] = image[held.slices]
            return codes
        origins = drift.origins(window, self.shape)
        rows, columns = origins[..., 0].copy(), origins[..., 1].copy()
        # A fractional step mixes two columns, as a pixel would; a drift must not blur the mask.
        interpolation = cv2.INTER_LINEAR if still else cv2.INTER_LANCZOS4
        for code, image, start in zip(codes, images, self.starts_px, strict=True):
            cv2.remap(image, columns + np.float32(start), rows, interpolation, code, cv2.BORDER_CONSTANT)
        return codes

"""One frame from a camera, with what is known about how it was taken."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError


@dataclass(frozen=True)
class Region:
    """A rectangle of the sensor in the frame's own pixels, so after binning, as GenICam counts."""

    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Capture:
    """A frame (H, W): raw counts, or floats that are linear as they stand, with NaN where missing.

    Everything but the pixels is None where it is unknown, as in frames from other software.
    """

    pixels: NDArray[Any]
    exposure_ms: float | None = None
    gain_db: float | None = None
    bit_depth: int | None = None
    saturation: float | None = None  # pixels at or above this value are clipped
    region: Region | None = None
    binning: int | None = None
    frame_id: int | None = None
    timestamp_ns: int | None = None
    averaged: int = 1  # how many exposures the pixels are the mean of
    source: str | None = None  # the file, and the page if it has several: "run.tif[3]"
    metadata: dict[str, Any] = field(default_factory=dict)  # anything else that JSON can hold

    def __post_init__(self) -> None:
        if self.pixels.ndim != 2 or self.pixels.size == 0 or self.pixels.dtype.kind not in "buif":
            raise InputError(
                f"{self.source or 'A frame'} must be a mono image of real numbers, "
                f"not {self.pixels.dtype} of shape {self.pixels.shape}."
            )

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def saturated_fraction(self) -> float:
        if self.saturation is None:
            return 0.0
        return np.count_nonzero(self.pixels >= self.saturation) / self.pixels.size

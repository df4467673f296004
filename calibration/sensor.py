"""From a camera's counts to light: dark level, noise, saturation and defective pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import CalibrationError, Capture, InputError, Region, clip_level, count_step
from .placement import Image


@dataclass(frozen=True)
class Signal:
    """A frame with the dark level removed. Pixels that cannot be trusted are zero and not `valid`."""

    values: Image
    valid: NDArray[np.bool_]
    # Where the sensor is known: what one electron adds, and the read noise; as numbers or as images.
    noise_model: tuple[Image | np.float32, Image | np.float32] | None = None

    @cached_property
    def noise(self) -> Image | None:
        """The standard deviation."""
        if self.noise_model is None:
            return None
        electron, read_noise = self.noise_model
        return np.sqrt(np.maximum(self.values / electron, 0) + (read_noise / electron) ** 2) * (electron * self.valid)

    def check_usable(self, name: str) -> None:
        if not self.valid.any():
            raise CalibrationError(f"Every pixel of {name} is saturated or missing; expose it less.")

    def cropped(self, window: Region) -> "Signal":
        model = self._changed(lambda term: term[window.slices] if term.ndim else term)
        return Signal(self.values[window.slices], self.valid[window.slices], model)

    def divided(self, divisor: Image | np.float32, in_place: bool = False) -> "Signal":
        values = np.divide(self.values, divisor, out=self.values if in_place else None)
        return Signal(values, self.valid, self._changed(lambda term: term / divisor))

    def _changed(self, change: Callable[[Any], Any]) -> tuple[Any, Any] | None:
        return self.noise_model and (change(self.noise_model[0]), change(self.noise_model[1]))


@dataclass(frozen=True)
class Sensor:
    """A camera as a sweep found it. Levels are in its own counts, at the gain of the darks."""

    dark: Image  # (H, W), at no exposure if `dark_per_ms` is known
    dark_per_ms: float
    defective: NDArray[np.bool_]
    read_noise: float
    counts_per_electron: float
    count_step: int  # 16 where 12-bit counts were stored shifted up to 16 bits
    saturation: float | None = None
    bit_depth: int | None = None
    gain_db: float | None = None
    region: Region | None = None
    binning: int | None = None
    float_counts: bool = False  # the sweep stored raw counts as bare floats, so frames will too

    def count_scale(self, capture: Capture) -> float:
        """The factor from a frame's stored values to this sensor's counts."""
        if capture.bit_depth and self.bit_depth and "rig" in capture.metadata:  # a bare frame's depth is a guess
            return 2.0 ** (self.bit_depth - capture.bit_depth) / self.count_step
        if (step := count_step(capture)) > 1:
            return 1 / step
        # Low bits in use mean counts that are not shifted, unless they are too large for that.
        return 1 / self.count_step if np.nanmax(capture.pixels) >= 2**16 / self.count_step else 1.0

    def relative_gain(self, capture: Capture) -> float:
        return 1.0 if capture.gain_db is None or self.gain_db is None else 10 ** ((capture.gain_db - self.gain_db) / 20)

    def dark_current(self, capture: Capture) -> float:
        return self.dark_per_ms * (capture.exposure_ms or 0) * self.relative_gain(capture)


def linearise(
    capture: Capture, sensor: Sensor | None, window: Region | None = None, dark: Capture | None = None
) -> Signal:
    """The light in a frame that covers `window` of the sensor. `dark` replaces the sensor's dark level."""
    values, level = capture.pixels.astype(np.float32), clip_level(capture)
    valid = np.ones(values.shape, bool) if level is None else values < level
    if dark is not None and dark.shape != capture.shape:
        raise InputError(f"The dark frame is {dark.shape} but the frame is {capture.shape}; they must match.")
    slices = (window or Region.of(capture.shape)).slices
    noise = None
    if sensor is not None and (is_raw(capture) or (sensor.float_counts and not capture.metadata.get("linear"))):
        values *= sensor.count_scale(capture)
        values -= sensor.dark_current(capture)
        if dark is None:
            values -= sensor.dark[slices]
        else:
            values -= dark.pixels * np.float32(sensor.count_scale(dark)) - np.float32(sensor.dark_current(dark))
        valid &= ~sensor.defective[slices]
        gain = sensor.relative_gain(capture)
        electron = max(gain * sensor.counts_per_electron / capture.averaged, 1e-9)
        noise = np.float32(electron), np.float32(gain * sensor.read_noise / capture.averaged**0.5)
    elif dark is not None:
        values -= dark.pixels
    valid &= np.isfinite(values)
    values[~valid] = 0
    return Signal(values, valid, noise)


def is_raw(capture: Capture) -> bool:
    """Whether the pixels are a camera's counts, or their mean, rather than already linear."""
    return capture.pixels.dtype.kind != "f" or capture.bit_depth is not None


def sensitivity(capture: Capture) -> float:
    """Exposure in ms times gain; what a frame does not record counts as 1."""
    return (capture.exposure_ms or 1.0) * 10 ** ((capture.gain_db or 0.0) / 20)

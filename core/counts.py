"""What a frame's raw counts tell of the camera, and how to average frames without losing that."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .capture import Capture
from .errors import InputError


def mean_capture(captures: Iterable[Capture]) -> Capture:
    """The mean of frames taken alike. A pixel that is clipped in any of them stays clipped."""
    frames = iter(captures)
    first = last = next(frames)
    total, peak, count = first.pixels.astype(np.float32), first.pixels, 1
    for last in frames:
        if (last.shape, last.exposure_ms, last.gain_db) != (first.shape, first.exposure_ms, first.gain_db):
            raise InputError(f"{last.source} differs in size, exposure or gain from the frames to average it with.")
        total += last.pixels
        peak, count = np.maximum(peak, last.pixels), count + 1
    if count == 1:
        return first
    total /= count
    if (level := clip_level(replace(first, pixels=peak))) is not None:
        np.copyto(total, peak, where=peak >= level)
    metadata = last.metadata | ({"count_step": step} if (step := count_step(first)) > 1 else {})
    # A bit depth is what marks floats as raw counts, which still hold the dark level.
    bit_depth = first.bit_depth or (None if peak.dtype.kind == "f" else 8 * peak.itemsize)
    return replace(
        first, pixels=total, averaged=count * first.averaged, saturation=level, bit_depth=bit_depth, metadata=metadata
    )


def count_step(capture: Capture) -> int:
    """The power of two by which 16-bit counts were shifted up, if the frame has values enough to tell."""
    pixels = capture.pixels
    if pixels.dtype.kind not in "ui" or pixels.itemsize < 2:
        return capture.metadata.get("count_step", 1)
    top = pixels.max()
    below = pixels[pixels < top] if top == 2**16 - 1 else pixels  # some cameras fill the low bits when they clip
    bits = int(np.bitwise_or.reduce(below, axis=None))
    return min(bits & -bits, 256) if bits and np.unique(below.flat[:4096]).size > 3 else 1


def clip_level(capture: Capture) -> float | None:
    """The value at which a frame is clipped: as recorded, or else a top code or a pile-up at its maximum."""
    if capture.saturation is not None or capture.pixels.dtype.kind not in "ui":
        return capture.saturation
    top, step = int(capture.pixels.max()), count_step(capture)
    if top >= 255 and (1 << top.bit_length()) - top <= step:
        return top
    at_top, near_top = (np.count_nonzero(capture.pixels == top), np.count_nonzero(capture.pixels >= top - 8 * step))
    return top if top >= 200 and at_top >= 10 and 0.7 * near_top < at_top < capture.pixels.size else None

"""Finds hot pixels in a raw frame, where neither a sweep nor a dark frame has shown them."""

from dataclasses import replace

import cv2
import numpy as np

from .sensor import Signal

_CONTRAST = 2  # over every other pixel within two; no lens puts a point on one pixel so cleanly
_MOST_LIGHT = 0.25  # lone pixels that hold more of the frame's light than this are the scene, as behind pinholes


def without_hot_pixels(signal: Signal) -> Signal:
    """The signal with pixels that are far brighter than all their neighbours left out."""
    values, ring = signal.values, np.ones((5, 5), np.uint8)
    ring[2, 2] = 0
    around = cv2.dilate(np.where(signal.valid, values, np.inf), ring)  # what is saturated may be brighter still
    hot = (values - values.mean() / 10) / _CONTRAST > around
    if not 0 < values[hot].sum() < _MOST_LIGHT * values.sum():
        return signal
    return replace(signal, values=np.where(hot, 0, values), valid=signal.valid & ~hot)

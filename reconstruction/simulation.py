"""The frame that a calibration predicts for a cube."""

from dataclasses import replace

import numpy as np
import torch

from ..calibration import Calibration
from ..core import Capture, Cube, InputError, Region
from .tiling import scene_behind, window_operator

_SIDE_PX = 384


def simulate(cube: Cube, calibration: Calibration) -> Capture:
    """y = Φx as a linear float frame, with no noise and no dark level."""
    bands, own = calibration.wavelengths_nm, cube.wavelengths_nm
    if cube.shape[1:] != calibration.cube_shape:
        (height, width), (rows, columns) = cube.shape[1:], calibration.cube_shape
        raise InputError(f"The cube is {width} × {height} but the calibration is for {columns} × {rows}; crop it.")
    if own is None and len(cube.data) == len(bands):
        cube = Cube(cube.data, bands)
    elif bands[0] < cube.known_wavelengths()[0] - 20 or bands[-1] > cube.known_wavelengths()[-1] + 20:
        raise InputError(f"The cube does not cover the calibration's {bands[0]:g} to {bands[-1]:g} nm.")
    frame = np.zeros(calibration.frame_shape, np.float32)
    for window in Region.of(frame.shape).split(_SIDE_PX, _SIDE_PX):
        seen = scene_behind(window, calibration)
        if seen.width and seen.height:
            part = torch.from_numpy(replace(cube, data=cube.data[:, *seen.slices].copy()).resampled(bands).data)
            frame[window.slices] = window_operator(calibration, window, seen).forward(part[None])[0, 0].numpy()
    return Capture(frame, metadata={"linear": True, "calibration": calibration.fingerprint})

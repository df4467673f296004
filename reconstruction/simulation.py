"""The frame that a calibration predicts for a cube."""

import numpy as np
import torch

from ..calibration import Calibration
from ..core import Capture, Cube, InputError
from .tiling import operator_for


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
    data = np.require(cube.resampled(bands).data, requirements=["C", "W"])
    frame = operator_for(calibration).forward(torch.from_numpy(data)[None])
    return Capture(frame[0, 0].numpy(), metadata={"linear": True, "calibration": calibration.fingerprint})

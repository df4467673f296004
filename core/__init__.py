"""Cubes, captures, colour, errors and files."""

from .capture import Capture, Region
from .colour import encode_srgb, rgb_weights, to_srgb
from .counts import clip_level, count_step, mean_capture
from .cube import Cube
from .errors import CalibrationError, DdcassiError, DeviceError, InputError, OutputError
from .output import StrPath, check_output, staged
from .progress import Progress, silent
from .wavelengths import parse_wavelengths

__all__ = [
    "CalibrationError",
    "Capture",
    "Cube",
    "DdcassiError",
    "DeviceError",
    "InputError",
    "OutputError",
    "Progress",
    "Region",
    "StrPath",
    "check_output",
    "clip_level",
    "count_step",
    "encode_srgb",
    "mean_capture",
    "parse_wavelengths",
    "rgb_weights",
    "silent",
    "staged",
    "to_srgb",
]

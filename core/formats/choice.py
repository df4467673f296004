"""Which of a file's arrays is meant, and which of its axes holds the bands."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..wavelengths import MAX_BANDS, in_nm
from .stored import BandAxis, Contents, Stored, check_size

_WAVELENGTH_NAME = re.compile(r"wave|lambda|wvl|^(wls?|wv|w|bands?|nm)(_|$)", re.IGNORECASE)


def find_wavelengths(arrays: Mapping[str, Stored]) -> NDArray[np.float64] | None:
    """The vector named like wavelengths, in a file of named arrays."""
    for name, array in arrays.items():
        vector = array.shape and 0 < np.prod(array.shape) == max(array.shape) <= MAX_BANDS
        if vector and array.dtype.kind in "uif" and _WAVELENGTH_NAME.search(name.rpartition("/")[2]):
            fits = any(other is not array and max(array.shape) in other.shape for other in arrays.values())
            if fits and (wavelengths := in_nm(array.load())) is not None:
                return wavelengths
    return None


def choose_array(path: Path, contents: Contents, key: str | None, bands: int | None, cube: bool) -> Stored:
    """The array called `key`, or the only plausible one, with two or three axes."""
    arrays = {name: _squeezed(array) for name, array in contents.arrays.items()}
    usable = {
        name: array
        for name, array in arrays.items()
        if len(array.shape) in (2, 3) and 0 not in array.shape and array.dtype.kind in "buif"
    }
    if key is not None and "" not in arrays:  # a format of one nameless array has no use for a key
        chosen = {name: array for name, array in usable.items() if name == key.lstrip("/")}
        if not chosen:
            raise InputError(f"{path} has no image called {key!r}; it holds {_listed(arrays)}.")
    else:
        chosen = {name: array for name, array in usable.items() if min(array.shape[-2:]) > 1} or usable
        if cube:
            chosen = {name: array for name, array in chosen.items() if len(array.shape) == 3} or chosen
            chosen = {name: array for name, array in chosen.items() if bands in array.shape} or chosen
    if not chosen:
        raise InputError(f"{path} holds {_listed(arrays)}; save an image or a cube of real numbers instead.")
    if len(chosen) > 1:
        raise InputError(f"{path} holds {_listed(chosen)}; pick one with --key, as in --key {next(iter(chosen))}.")
    (array,) = chosen.values()
    check_size(path, array.shape, array.dtype)
    return array


def bands_first(
    path: Path, array: Stored, usual: BandAxis, bands: int | None, band_axis: BandAxis | None = None
) -> Stored:
    """A three-axis array as (bands, height, width)."""
    if (band_axis or array.band_axis or _band_axis(path, array.shape, usual, bands)) == "first":
        return array
    height, width, count = array.shape
    return Stored((count, height, width), array.dtype, lambda: np.moveaxis(array.load(), 2, 0), "first")


def _band_axis(path: Path, shape: tuple[int, ...], usual: BandAxis, bands: int | None) -> BandAxis:
    first, middle, last = shape
    if first != last:
        if bands in (first, last):
            return "first" if bands == first else "last"
        if middle in (first, last):  # a square picture
            return "first" if middle == last else "last"
        shorter: BandAxis = "first" if first < last else "last"
        if min(first, last) < middle and (shorter == usual or 2 * min(first, last) <= max(first, last)):
            return shorter
        if shorter == usual and 2 * min(first, last) <= max(first, last):
            return shorter
    raise InputError(
        f"The bands of {path} ({first} × {middle} × {last}) may come first or last; say which with "
        + ("--wavelengths, or with " if first != last else "")
        + "`ddcassi convert --band-axis first` or `--band-axis last`."
    )


def _squeezed(array: Stored) -> Stored:
    """Without the axes of length one that batches and MATLAB add."""
    shape = tuple(length for length in array.shape if length != 1)
    if array.band_axis or len(shape) < 2 or shape == array.shape:
        return array
    return replace(array, shape=shape, load=lambda: array.load().squeeze())


def _listed(arrays: Mapping[str, Stored]) -> str:
    names = [
        f"{name or 'an array'} ({' × '.join(map(str, array.shape)) or '1'} {array.dtype.name})"
        for name, array in arrays.items()
    ]
    return ", ".join(names[:12]) + (" and more" if len(names) > 12 else "") or "no numeric array"

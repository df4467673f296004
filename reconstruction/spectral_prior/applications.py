"""The prior's other two uses, from section 5.6: interpolating bands, and demosaicing."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ...calibration import linearise
from ...core import Capture, Cube, InputError, Progress, Region, silent
from ..operators import Blurred, Filters, Operator, PixelCode, mix
from ..tiling import brightness
from .first_guess import decorrelated_tv, likeliest_spectra
from .prior import Prior

BAYER_NM = ((450.0, 520.0), (580.0, 650.0))
_MOST_BLUR_PX = 3
_DIVISOR, _TAU2 = 4, 1e-8
Floats = NDArray[np.float64]


def interpolate(cube: Cube, *, progress: Progress = silent, **options: Any) -> Cube:
    """The cube in the model's bands, 400 to 700 nm, from a few of them. The options are those of `Prior`."""
    given = np.asarray(cube.data, np.float32)
    if not np.isfinite(given).all():
        raise InputError("The cube holds NaN or infinite values; fill them in first.")
    prior = Prior(cube.known_wavelengths(), **options)
    operator, likeliest = Filters(prior.filters), likeliest_spectra(prior.model.basis, prior.filters)

    def solve(window: Region, scale: float) -> Tensor:
        images = prior.filters.new_tensor(given[:, *window.slices] / scale)[None]
        solved = prior.solve(images, operator, lambda: mix(likeliest, images), _DIVISOR, _TAU2)
        return solved + mix(likeliest, images - operator.forward(solved))  # given bands come back as they were

    return _tiled(prior, given, solve, progress, cube.units, {"task": "interpolate"})


def demosaic(
    frame: Capture | NDArray[Any],
    mosaic_nm: ArrayLike = BAYER_NM,
    blur_px: float = 0.5,
    *,
    dark: Capture | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Cube:
    """The cube behind a frame whose pixels each see one wavelength, through a Gaussian blur of σ = `blur_px`.

    `mosaic_nm` is the pattern that repeats from the top left pixel. The options are those of `Prior`.
    """
    capture = frame if isinstance(frame, Capture) else Capture(np.asarray(frame))
    filters_nm, layout = _filters(mosaic_nm, blur_px)
    signal, prior = linearise(capture, None, dark=dark), Prior(filters_nm, **options)
    signal.check_usable(capture.source or "the frame")
    # The colours that the filters can tell apart, the commonest first.
    colours, strengths, _ = torch.linalg.svd((prior.filters @ prior.model.basis).cpu(), full_matrices=False)
    colours *= colours[:, :1].sum().sign() * (strengths / strengths[0]) ** 0.5
    spectra = likeliest_spectra(prior.model.basis, prior.filters) @ colours.to(prior.filters)

    def solve(window: Region, scale: float) -> Tensor:
        operator = _mosaic_operator(prior.filters, layout, window, blur_px, signal.valid[window.slices])
        image = prior.filters.new_tensor(signal.values[window.slices] / scale)[None, None]
        first_guess = partial(decorrelated_tv, image, operator, spectra, (0.05, 0.003), 100)
        return prior.solve(image, operator, first_guess, _DIVISOR, _TAU2)

    record = {"task": "demosaic", "mosaic_nm": filters_nm[layout].tolist(), "blur_px": blur_px}
    return _tiled(prior, signal.values, solve, progress, "frame units", record)


def simulate_mosaic(cube: Cube, mosaic_nm: ArrayLike = BAYER_NM, blur_px: float = 0.5) -> NDArray[np.float32]:
    """The frame that `demosaic` inverts."""
    filters_nm, layout = _filters(mosaic_nm, blur_px)
    images = torch.tensor(cube.resampled(filters_nm).data)[None]
    whole, valid = Region.of(cube.shape), np.ones(cube.shape[1:], bool)
    return _mosaic_operator(torch.eye(len(filters_nm)), layout, whole, blur_px, valid).forward(images)[0, 0].numpy()


def _tiled(
    prior: Prior,
    values: NDArray[np.float32],
    solve: Callable[[Region, float], Tensor],
    progress: Progress,
    units: str,
    record: dict[str, Any],
) -> Cube:
    """The whole cube, given how to `solve` a window of `values` divided by a scale."""
    whole, scale, margin = Region.of(values.shape), brightness(values) / 0.7, prior.tiling.margin_px
    bands = np.array(prior.model.architecture.wavelengths_nm)

    def solved(core: Region) -> tuple[Tensor, Region]:
        window = core.grown(margin, margin).within(whole)
        return solve(window, scale), window

    data = prior.tiling.fill((len(bands), whole.height, whole.width), solved, scale, progress)
    return Cube(data, bands, units, {"method": prior.model.method, **prior.record, **record})


def _filters(mosaic_nm: ArrayLike, blur_px: float) -> tuple[Floats, NDArray[np.intp]]:
    """The mosaic's distinct wavelengths, and which of them each place has."""
    mosaic = np.asarray(mosaic_nm, np.float64)
    if mosaic.ndim != 2 or not mosaic.size or not (np.isfinite(mosaic) & (mosaic > 0)).all():
        raise InputError("A mosaic is rows of wavelengths in nm, all of one length, such as 450,520/580,650.")
    if not 0 <= blur_px <= _MOST_BLUR_PX:
        raise InputError(f"The blur must be from 0 to {_MOST_BLUR_PX} px, not {blur_px:g}.")
    return np.unique(mosaic, return_inverse=True)


def _mosaic_operator(
    filters: Tensor, layout: NDArray[np.intp], window: Region, blur_px: float, valid: NDArray[np.bool_]
) -> Operator:
    rows = (window.top + np.arange(window.height)) % layout.shape[0]
    columns = (window.left + np.arange(window.width)) % layout.shape[1]
    codes = filters.T[:, torch.from_numpy(layout[np.ix_(rows, columns)])] * filters.new_tensor(valid)
    return Blurred(PixelCode(codes[None]), blur_px)

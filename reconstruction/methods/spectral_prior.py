"""`spectral-prior`: the solver of `..spectral_prior`, run on tiles."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ...calibration import Calibration, Signal
from ...core import Progress, StrPath
from ..operators import in_bands, mix
from ..spectral_prior.first_guess import decorrelated_tv
from ..spectral_prior.prior import Prior
from ..tile import Tile


class SpectralPriorMethod:
    def __init__(
        self,
        calibration: Calibration,
        weights: StrPath | None = None,
        device: str | None = None,
        schedule: str | None = None,
    ) -> None:
        self._prior = Prior(calibration.wavelengths_nm, weights, device, schedule)
        self.record = self._prior.record

    def __call__(self, signal: Signal, calibration: Calibration, progress: Progress) -> NDArray[np.float32]:
        return self._prior.tiling.solve(self._solve, signal, calibration, progress)

    def _solve(self, tile: Tile) -> Tensor:
        operator, basis = in_bands(tile.operator, self._prior.filters), self._prior.model.basis
        band_count = 2 * float(tile.sample.sum(1).mean())  # for a mask that is half open, and in its units
        # Nearly orthonormal, and about what the decoder can make.
        spectra = (basis * basis.norm(dim=0) ** -0.875)[:, :10]
        first_guess = partial(decorrelated_tv, tile.frame, operator, spectra, (0.1, 0.005), 200)
        return mix(self._prior.filters, self._prior.solve(tile.frame, operator, first_guess, band_count, tau2=1e-3))

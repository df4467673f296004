"""`lwhrn`: the network of `..lwhrn`, run on tiles."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...calibration import Calibration, Signal
from ...core import CalibrationError, Progress, StrPath
from ..lwhrn import Lwhrn
from ..models import open_model
from ..processor import choose_device
from ..tiling import Tiling


class LwhrnMethod:
    def __init__(self, calibration: Calibration, weights: StrPath | None = None, device: str | None = None) -> None:
        self._tiling, bands = Tiling(256, 24, choose_device(device)), calibration.wavelengths_nm
        self._model, self.record = open_model(Lwhrn, weights, calibration.geometry, bands, self._tiling.device)
        trained = self._model.architecture
        if trained.calibration not in (None, calibration.fingerprint):
            raise CalibrationError(
                f"{weights} sees only the frame, so it suits only the calibration {trained.calibration} that it was "
                f"trained for, not {calibration.fingerprint}; train again, or use the shipped weights."
            )
        self._resampling = self._model.resampling_to(bands)

    def __call__(self, signal: Signal, calibration: Calibration, progress: Progress) -> NDArray[np.float32]:
        cube = self._tiling.solve(partial(self._model, resampling=self._resampling), signal, calibration, progress)
        if self._model.architecture.calibration and calibration.band_gains is not None:
            gains = calibration.band_gains  # a white's light is in the codes, which this form does not see
            cube *= (gains.mean() / gains.clip(0.02 * gains.max())).astype(np.float32)[:, None, None]
        return cube

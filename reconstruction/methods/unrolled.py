"""`unrolled`, the default method: the network of `..unrolled`, run on tiles."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ...calibration import Calibration, Lamp, Signal, spiky_lamp, with_estimated_noise
from ...core import InputError, Progress, StrPath
from ..models import open_model, shipped_weights
from ..processor import choose_device
from ..tile import Tile, evenly_lit
from ..tiling import Tiling
from ..unrolled.layout import smooth
from ..unrolled.network import Unrolled
from ..unrolled.solve import solve_unrolled


class UnrolledMethod:
    side_px = 384

    def __init__(
        self, calibration: Calibration, weights: StrPath | None = None, device: str | None = None, fast: bool = False
    ) -> None:
        sheared, bands = calibration.geometry == "sd", calibration.wavelengths_nm
        if fast and (weights or sheared):
            raise InputError("--fast is a smaller shipped model for DD and SS; leave it out with SD or --weights.")
        self._tiling = Tiling(self.side_px, 8 if fast else 16, choose_device(device), strips=sheared)
        weights = shipped_weights("unrolled-dd-fast") if fast else weights
        self._model, self.record = open_model(Unrolled, weights, calibration.geometry, bands, self._tiling.device)
        self._basis = self._model.basis_at(bands)

    def __call__(self, signal: Signal, calibration: Calibration, progress: Progress) -> NDArray[np.float32]:
        if signal.noise_model is None and calibration.geometry != "sd":
            signal = with_estimated_noise(signal, calibration)
        lamp = spiky_lamp(signal, calibration)
        self.record["spiky_lamp"] = lamp and lamp.gains.round(3).tolist()
        return self._tiling.solve(partial(self._solve, lamp), signal, calibration, progress)

    def _solve(self, lamp: Lamp | None, tile: Tile) -> Tensor:
        if lamp is None:
            return solve_unrolled(self._model, self._basis, tile if self._tiling.strips else evenly_lit(tile))
        # With its lines in the codes, the network has only smooth spectra to find.
        gains = tile.frame.new_tensor(lamp.gains)[:, None, None]
        operator = replace(tile.operator, codes=tile.operator.codes * gains)
        lit = gains * self._solve(None, replace(tile, operator=operator, sample=tile.sample * gains))
        return lit if lamp.everywhere else _cleaner(lit, self._solve(None, tile))


def _cleaner(first: Tensor, second: Tensor) -> Tensor:
    """At each place, the cube with less fine detail: under the wrong light, the mask's pattern shows."""
    brightness = torch.cat([first.sum(1, keepdim=True), second.sum(1, keepdim=True)], 1)
    detail = brightness - F.avg_pool2d(F.pad(brightness, [1] * 4, "replicate"), 3, 1)
    return second.lerp(first, smooth(smooth(detail.abs())).add(1e-6).log().mul(-8).softmax(1)[:, :1])

"""The autoencoder and a schedule, set up to solve for what was measured at some wavelengths."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ...core import StrPath
from ..models import open_model
from ..operators import Operator
from ..processor import choose_device
from ..tiling import Tiling
from .admm import Objective
from .autoencoder import Autoencoder
from .schedules import choose_schedule


class Prior:
    tau1 = 0.1

    def __init__(
        self,
        seen_nm: NDArray[np.float64],
        weights: StrPath | None = None,
        device: str | None = None,
        schedule: str | None = None,
    ) -> None:
        self.tiling, self._schedule = Tiling(256, 16, choose_device(device)), choose_schedule(schedule)
        self.model, record = open_model(Autoencoder, weights, "dd", seen_nm, self.tiling.device)
        self.record = record | {"schedule": self._schedule.__name__}
        self.filters = self.model.resampling_to(seen_nm)

    def solve(
        self, measured: Tensor, operator: Operator, first_guess: Callable[[], Tensor], divisor: float, tau2: float
    ) -> Tensor:
        """The cube in the model's bands. See `Objective` for the arguments."""
        objective = Objective(self.model, measured, operator, divisor, self.tau1, tau2)
        return self.model.decode(self._schedule(objective, first_guess))

"""What every method is."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ...calibration import Calibration, Signal
from ...core import Progress


class Method(Protocol):
    """Made once for a calibration, then called on each frame with that calibration cropped or moved to suit."""

    record: dict[str, Any]  # what a cube should say of how it was made

    def __call__(self, signal: Signal, calibration: Calibration, progress: Progress) -> NDArray[np.float32]:
        """The cube (C, H, W), not negative, in the signal's units."""

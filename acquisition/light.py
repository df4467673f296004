"""The light-source interface."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np

from ..core import DeviceError
from ..rigs import SourceSpec

Ask = Callable[[str], None]
"""Tells the person at the bench to do something, and returns when it is done."""


class LightSource(ABC):
    """Narrow-band light for a sweep, as a context manager."""

    range_nm: tuple[float, float] = (0, float("inf"))

    def __init__(self, spec: SourceSpec) -> None:
        self.spec = spec

    @abstractmethod
    def _select(self, wavelength_nm: float) -> None:
        """Let this wavelength through, and return when the instrument says that it does."""

    @abstractmethod
    def dark(self) -> None:
        """Keep all light from the camera until the next `tune`."""

    def tune(self, wavelength_nm: float) -> None:
        """Light the target at this wavelength, and return once the light has settled."""
        self.check_range(wavelength_nm)
        self._select(wavelength_nm)
        self._settle()

    def check_range(self, wavelength_nm: float) -> None:
        low, high = self.range_nm
        if not low <= wavelength_nm <= high:
            raise DeviceError(f"The source covers {low:g} to {high:g} nm, not {wavelength_nm:g}; stay within that.")

    def power(self, wavelength_nm: float) -> float | None:
        """The relative radiant power at this setting, where the rig's table covers it."""
        known = sorted(self.spec.power)
        if not known or not known[0] <= wavelength_nm <= known[-1]:
            return None
        return float(np.interp(wavelength_nm, known, [self.spec.power[nm] for nm in known]))

    def _settle(self) -> None:
        time.sleep(self.spec.settle_s)

    def close(self) -> None:  # noqa: B027
        """Release the instrument, if there is one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class ManualFilters(LightSource):
    """Band-pass filters that a person changes."""

    def __init__(self, spec: SourceSpec, ask: Ask) -> None:
        super().__init__(spec)
        self._ask = ask
        self._capped = False

    def _select(self, wavelength_nm: float) -> None:
        self._ask(f"{'Uncap the lens and put' if self._capped else 'Put'} the {wavelength_nm:g} nm filter in")
        self._capped = False

    def dark(self) -> None:
        self._ask("Cap the lens")
        self._capped = True

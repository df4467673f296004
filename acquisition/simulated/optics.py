"""Light from the scene to the sensor: as on a real bench, or as in the papers' equations."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...core import Cube, InputError
from ...rigs import Rig
from .mask import Image, MaskPicture

Wavelengths = NDArray[np.float64]

_CUT_MARGIN_NM = 20  # the cut filter's edges lie this far outside the passband
_LINE_RADIANCE = 8  # a line of unit power is as bright as this many bands of white
_CACHE_BYTES = 2**27


class Light(ABC):
    """Noise-free images on the sensor. A scene of None is a flat white field."""

    axis: NDArray[np.float64]  # (rows, columns): where the mask's picture goes as λ grows
    scene_shape: tuple[int, int]
    drift_px: tuple[float, float] = (0.0, 0.0)

    @abstractmethod
    def codes(self, bands_nm: Wavelengths) -> Iterator[Image]:
        """Each band's code, in the sensor's coordinates."""

    @abstractmethod
    def shift_px(self, bands_nm: Wavelengths) -> NDArray[np.float64]:
        """How far the mask's picture has moved since the first band, at the centre."""

    @abstractmethod
    def scene_shift_px(self, bands_nm: Wavelengths) -> NDArray[np.float64]:
        """How far the scene's has, as (C, 2) rows and columns."""

    @abstractmethod
    def broad(self, bands_nm: Wavelengths, scene: Cube | None) -> Image:
        """Under light of equal power in all bands."""

    @abstractmethod
    def line(self, bands_nm: Wavelengths, scene: Cube | None, wavelength_nm: float) -> Image:
        """Under a narrow line of unit power."""


class IdealLight(Light):
    """A binary mask that moves by one pixel a band, and nothing else."""

    def __init__(self, rig: Rig, shape: tuple[int, int], bands: int) -> None:
        self._geometry, self._seed, self._shape = rig.optics.geometry, rig.bench.seed, shape
        self.axis = np.array([0.0, -1.0 if self._geometry == "ss" else 1.0])
        self.scene_shape = (shape[0], self._mask_width(bands) if self._geometry == "sd" else shape[1])

    def _mask_width(self, bands: int) -> int:
        width = self._shape[1] + (1 - bands if self._geometry == "sd" else bands - 1)
        if width < 1:
            raise InputError(f"An ideal SD frame of {bands} bands needs a camera.width of at least {bands}.")
        return width

    def codes(self, bands_nm: Wavelengths) -> Iterator[Image]:
        bands, (height, width) = len(bands_nm), self._shape
        random = np.random.default_rng([self._seed, 0])
        mask = random.integers(0, 2, (height, self._mask_width(bands))).astype(np.float32)
        for k in range(bands):
            if self._geometry == "dd":
                yield mask[:, bands - 1 - k :][:, :width]
            elif self._geometry == "sd":
                yield np.pad(mask, ((0, 0), (k, bands - 1 - k)))
            else:
                yield mask[:, np.round(0.9 * np.arange(width) + 0.1 * k).astype(int)]

    def shift_px(self, bands_nm: Wavelengths) -> NDArray[np.float64]:
        return np.arange(len(bands_nm)) / (9 if self._geometry == "ss" else 1)

    def scene_shift_px(self, bands_nm: Wavelengths) -> NDArray[np.float64]:
        return np.outer(self.shift_px(bands_nm), self.axis * (self._geometry == "sd"))

    def broad(self, bands_nm: Wavelengths, scene: Cube | None) -> Image:
        return self._lit(bands_nm, scene, range(len(bands_nm)))

    def line(self, bands_nm: Wavelengths, scene: Cube | None, wavelength_nm: float) -> Image:
        nearest = int(np.abs(bands_nm - wavelength_nm).argmin())
        return self._lit(bands_nm, scene, range(nearest, nearest + 1))

    def _lit(self, bands_nm: Wavelengths, scene: Cube | None, lit: range) -> Image:
        image = np.zeros(self._shape, np.float32)
        for k, code in enumerate(self.codes(bands_nm)):
            if k in lit:
                start = k if self._geometry == "sd" else 0
                window = np.s_[:, start : start + self.scene_shape[1]]
                image[window] += code[window] * (1 if scene is None else scene.data[k])
        return image


class PhysicalLight(Light):
    """Continuous dispersion, integrated over each band or line, with the faults that the rig sets."""

    def __init__(self, rig: Rig, shape: tuple[int, int]) -> None:
        self._rig, self._spec, self.scene_shape = rig, rig.bench, shape
        self.axis = _direction(rig.optics.dispersion_angle_deg + self._spec.tilt_deg)
        # With the mask a tenth of the way from the sensor to the spectrum, u = 0.9 x + 0.1 φ.
        self._mask_rate = 1 / 9 if rig.optics.geometry == "ss" else 1
        if rig.optics.geometry == "sd":
            self._scene_rate = self.axis
        else:
            left_over = self._spec.residual_dispersion_px / rig.optics.dispersion_px
            self._scene_rate = left_over * _direction(self._spec.residual_angle_deg)
        low, high = self._mask_rate * rig.optics.shift_px([min(360, rig.optics.passband_nm[0] - 40), 1050])
        self._mask = MaskPicture(rig, shape, self.axis, (low, high))
        self._vignette = 1 - self._spec.vignetting * self._mask.radius_squared
        self._cache: dict[tuple[float, ...], Image] = {}

    def codes(self, bands_nm: Wavelengths) -> Iterator[Image]:
        for nm, (low, high) in zip(bands_nm, _edges(bands_nm), strict=True):
            yield self._passed(nm) * self._band(low, high)

    def shift_px(self, bands_nm: Wavelengths) -> NDArray[np.float64]:
        return self._mask_rate * self._since(bands_nm[0], bands_nm)

    def scene_shift_px(self, bands_nm: Wavelengths) -> NDArray[np.float64]:
        return np.outer(self._since(bands_nm[0], bands_nm), self._scene_rate)

    def broad(self, bands_nm: Wavelengths, scene: Cube | None) -> Image:
        image = np.zeros(self.scene_shape, np.float32)
        for k, (low, high) in enumerate(_edges(bands_nm)):
            if not (passed := self._passed(bands_nm[k])):
                continue
            # Where the scene moves, it is smeared within a band too.
            smear_px = 0 if scene is None else np.hypot(*self._scene_rate) * self._since(low, high)
            cuts = np.linspace(low, high, 2 + int(smear_px / 1.5))
            for start, stop in zip(cuts[:-1], cuts[1:], strict=True):  # noqa: RUF007
                seen = 1 if scene is None else self._moved(scene.data[k], bands_nm[0], (start + stop) / 2)
                image += passed * self._band(start, stop) * seen
        if self._spec.out_of_band:
            low, high = self._rig.optics.passband_nm
            inside, beyond = np.linspace(low, high), np.linspace(high + _CUT_MARGIN_NM, high + 200)
            share = self._spec.out_of_band * _response(inside).mean() * (high - low) / 10
            stray = self._render(beyond, _response(beyond) * share / _response(beyond).sum())
            image += stray * (1 if scene is None else self._moved(scene.data[-1], bands_nm[0], high + 80))
        return image

    def line(self, bands_nm: Wavelengths, scene: Cube | None, wavelength_nm: float) -> Image:
        centre_nm = wavelength_nm + self._spec.source_error_nm
        sigmas = np.linspace(-3.5, 3.5, 141)
        nm = centre_nm + sigmas * (self._rig.source.fwhm_nm or 0) / 2.3548
        profile = np.exp(-0.5 * sigmas**2)
        image = self._render(nm, _response(nm) * profile * _LINE_RADIANCE / profile.sum())
        if scene is not None:
            image *= self._moved(scene.resampled(np.array([centre_nm])).data[0], bands_nm[0], centre_nm)
        return image * self._passed(wavelength_nm)

    def _since(self, first_nm: float, nm: float | Wavelengths) -> NDArray[np.float64]:
        return self._rig.optics.shift_px(nm) - self._rig.optics.shift_px(first_nm)

    def _passed(self, nm: float) -> float:
        low, high = self._rig.optics.passband_nm
        return 1.0 if low - _CUT_MARGIN_NM <= nm <= high + _CUT_MARGIN_NM else self._spec.out_of_band

    def _band(self, low_nm: float, high_nm: float) -> Image:
        """The code for light spread evenly over a range, scaled so that 10 nm at the peak passes 1."""
        key = (low_nm, high_nm, *self.drift_px)
        if key in self._cache:
            return self._cache[key]
        nm = low_nm + (high_nm - low_nm) * (np.arange(32) + 0.5) / 32
        code = self._render(nm, _response(nm) * (high_nm - low_nm) / 10 / len(nm))
        if (len(self._cache) + 1) * code.nbytes <= _CACHE_BYTES:
            self._cache[key] = code
        return code

    def _render(self, nm: Wavelengths, weights: NDArray[np.float64]) -> Image:
        from_focus = min(((np.average(nm, weights=weights) - 550) / 150) ** 2, 3)
        blur_px = self._spec.blur_px + self._spec.blur_at_ends_px * from_focus
        shifts_px = self._mask_rate * self._rig.optics.shift_px(nm.clip(250))
        return self._mask.render(shifts_px, weights, blur_px, self.drift_px) * self._vignette

    def _moved(self, band: Image, first_nm: float, nm: float) -> Image:
        """A band of the scene where it lands on the sensor."""
        import cv2

        down, right = map(float, self._since(first_nm, nm) * self._scene_rate)
        if down == right == 0:
            return band
        sheared = self._rig.optics.geometry == "sd"
        field = self._mask.field if sheared else np.ones_like(band)
        x = self._mask.columns - self._mask.columns[0] - right * field
        y = self._mask.rows - self._mask.rows[0] - down * field
        border = cv2.BORDER_CONSTANT if sheared else cv2.BORDER_REPLICATE
        return cv2.remap(band, x, y, cv2.INTER_LANCZOS4, borderMode=border).clip(0)


def _direction(angle_deg: float) -> NDArray[np.float64]:
    return np.array([math.sin(math.radians(angle_deg)), math.cos(math.radians(angle_deg))])


def _response(nm: Wavelengths) -> NDArray[np.float64]:
    """A made-up curve like a mono CCD's behind glass: 1 at 530 nm, about half at 400 and 700."""
    return np.exp(-0.5 * (np.log(nm.clip(250) / 530) / 0.24) ** 2)


def _edges(bands_nm: Wavelengths) -> NDArray[np.float64]:
    """Each band's range (C, 2): halfway to its neighbours, and as far outwards at the ends."""
    halves = np.diff(bands_nm) / 2 if len(bands_nm) > 1 else np.array([5.0])
    below, above = np.append(halves[0], halves), np.append(halves, halves[-1])
    return np.stack([bands_nm - below[: len(bands_nm)], bands_nm + above[: len(bands_nm)]], 1)

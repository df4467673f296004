"""The simulated camera and light source: two ends of one set of optics."""

import logging
import time
import zlib
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...core import Cube, DeviceError, Region
from ...rigs import Rig
from ..camera import POLL_S, Camera, Frame, Settings
from ..light import LightSource
from ..pixels import FORMATS
from .chart import chart
from .mask import Image
from .optics import IdealLight, Light, PhysicalLight

Target = Literal["scene", "white"]

_FULL_WELLS_PER_MS = 0.002  # for a 10 nm band of white at the response's peak
_DARK_E_PER_MS = 0.02
_EXPOSURE_RANGE_MS = (0.04, 30000.0)
_QUEUED_FRAMES = 8
_TUNING_NS = 10**10
_BRIGHTEST_SCENE = 10  # white is 1; a cube beyond this is in other units, such as counts

log = logging.getLogger(__name__)


class SimulatedSource(LightSource):
    """The light on the bench, and what it falls on. It starts broad.

    `target` None does as a person would: a white card for narrow lines, the scene for broad light.
    """

    range_nm = (350, 1000)

    def __init__(self, rig: Rig, shape: tuple[int, int], scene: Cube | None) -> None:
        super().__init__(rig.source)
        self.target: Target | None = None
        self.state: float | Literal["broad", "dark"] = "broad"
        self.clock_ns = time.time_ns()  # the bench's own time, which passes without any waiting
        if scene is not None and scene.wavelengths_nm is None:
            low, high = rig.optics.passband_nm
            log.info("The scene has no wavelengths, so its bands are spread from %g to %g nm.", low, high)
            scene = replace(scene, wavelengths_nm=np.linspace(low, high, scene.shape[0]))
        self.bands_nm = np.arange(400.0, 701, 10) if scene is None else scene.known_wavelengths()
        self.optics: Light = (
            IdealLight(rig, shape, len(self.bands_nm)) if rig.bench.ideal else PhysicalLight(rig, shape)
        )
        self.optics.drift_px = rig.bench.drift_px
        self._bench, self._shape, self._given, self._tunings = rig.bench, shape, scene, 0

    @cached_property
    def scene(self) -> Cube:
        """The scene, cropped about its centre to the field's proportions and scaled to fill it."""
        import cv2

        height, width = self.optics.scene_shape
        if self._given is None:
            return chart(height, width)
        data = self._given.data.astype(np.float32, copy=False)
        if not np.isfinite([data.min(), data.max()]).all():
            data = np.nan_to_num(data, posinf=0, neginf=0)
        if not self._bench.ideal and (peak := data.max()) > _BRIGHTEST_SCENE:
            data = data / peak
        if data.shape[1:] != (height, width):
            scale = min(data.shape[1] / height, data.shape[2] / width)
            top, left = int(data.shape[1] - scale * height) // 2, int(data.shape[2] - scale * width) // 2
            data = data[:, top : data.shape[1] - top, left : data.shape[2] - left]
            method = cv2.INTER_AREA if scale > 1 else cv2.INTER_LINEAR
            data = np.stack([cv2.resize(band, (width, height), interpolation=method) for band in data])
        return replace(self._given, data=data)

    def _select(self, wavelength_nm: float) -> None:
        (x, y), (dx, dy) = self._bench.drift_px, self._bench.drift_per_tuning_px
        self.optics.drift_px = (x + self._tunings * dx, y + self._tunings * dy)
        self._tunings += 1
        self.state = float(wavelength_nm)

    def _settle(self) -> None:
        self.clock_ns += _TUNING_NS

    def dark(self) -> None:
        self.state = "dark"

    def broad(self) -> None:
        self.state = "broad"

    def power(self, wavelength_nm: float) -> float:
        """Like a lamp's, it rises towards the red."""
        rise = np.sin(np.pi / 2 * np.clip((wavelength_nm - 400) / 300, -1, 1))
        return float(self._bench.source_power_ratio ** (rise - 1))

    def image(self) -> Image:
        """The light that now reaches the sensor."""
        if self.state == "dark":
            return np.zeros(self._shape, np.float32)
        target = self.target or ("scene" if self.state == "broad" else "white")
        scene = self.scene if target == "scene" else None
        if self.state == "broad":
            return self.optics.broad(self.bands_nm, scene)
        return self.optics.line(self.bands_nm, scene, self.state) * self.power(self.state)


class SimulatedCamera(Camera):
    """A four-tap CCD. It runs as fast as it can unless the rig gives it a frame rate."""

    def __init__(self, rig: Rig, shape: tuple[int, int], scene: Cube | None) -> None:
        super().__init__(rig)
        self.source = SimulatedSource(rig, shape, scene)
        self.identity = {"model": "simulated", "serial": str(rig.bench.seed)}
        self._shape, self._spec = shape, rig.bench
        self._frames = 0
        self._due = 0.0
        self._light: tuple[object, Image] | None = None
        self._exposed: tuple[object, Image, Image] | None = None
        self.settings = Settings(20.0, 0.0, Region(0, 0, *shape[::-1]), 1, "Mono12", "free")
        self._follow_rig()

    @cached_property
    def gain(self) -> Image:
        """Each pixel's sensitivity, with its tap's."""
        random = np.random.default_rng([self._spec.seed, 1])
        gain = 1 + self._spec.pixel_gain * random.standard_normal(self._shape, np.float32)
        taps = 1 + self._spec.tap_imbalance * random.permutation(np.linspace(-0.5, 0.5, 4)).reshape(2, 2)
        halves = (2 * np.arange(size) // size for size in self._shape)
        return gain * taps.astype(np.float32)[np.ix_(*halves)]

    @cached_property
    def _dark_e_per_ms(self) -> Image:
        random = np.random.default_rng([self._spec.seed, 2])
        dark = np.full(self._shape, _DARK_E_PER_MS, np.float32)
        hot = random.integers(dark.size, size=round(self._spec.hot_pixels * dark.size))
        dark.flat[hot] = self._spec.full_well_e * 10 ** random.uniform(-3.3, -1.3, len(hot))
        return dark

    def _apply(self, changes: dict[str, Any]) -> Settings:
        new = replace(self.settings, **changes)
        if "pixel_format" in changes and new.pixel_format not in FORMATS:
            raise DeviceError(f"The camera has no format {new.pixel_format}; use one of {', '.join(FORMATS)}.")
        binning = min(max(int(new.binning), 1), *self._shape)
        height, width = self._shape[0] // binning, self._shape[1] // binning
        asked = Region(0, 0, width, height) if "binning" in changes and "region" not in changes else new.region
        wide, high = min(max(int(asked.width), 1), width), min(max(int(asked.height), 1), height)
        left, top = min(max(int(asked.left), 0), width - wide), min(max(int(asked.top), 0), height - high)
        new = replace(new, region=Region(left, top, wide, high), binning=binning)
        if self._spec.ideal:
            return replace(new, exposure_ms=1.0, gain_db=0.0, pixel_format="Mono32f")
        exposure_ms = round(float(np.clip(new.exposure_ms or 0, *_EXPOSURE_RANGE_MS)), 3)
        return replace(new, exposure_ms=exposure_ms, gain_db=float(np.clip(new.gain_db or 0, 0, 24)))

    def _start(self) -> None:
        self._illuminate()
        self._due = time.monotonic()

    def _stop(self) -> None:
        """Frames are made on demand, so nothing is running."""

    def _release(self) -> None:
        self._light = self._exposed = None

    def _poll(self) -> Frame | None:
        limit = self._spec.disconnect_after_frames
        if limit is not None and self._frames >= limit:
            raise DeviceError("The camera was disconnected; check its cable and power.")
        if self.settings.trigger == "hardware":  # nothing is wired to it
            time.sleep(POLL_S)
            return None
        period_s = (self.settings.exposure_ms or 0) / 1000
        lost = 0
        if rate_hz := self.rig.camera.frame_rate_hz:
            period_s = max(period_s, 1 / rate_hz)
            time.sleep(min(max(self._due - time.monotonic(), 0), POLL_S))
            if (late_s := time.monotonic() - self._due) < 0:
                return None
            lost = max(0, int(late_s / period_s) - _QUEUED_FRAMES)
            self._due += (1 + lost) * period_s
        # Noise depends on the light too, so that two runs never share it between a dark and a scene.
        lighting = zlib.crc32(repr((self._illuminate()[0], self.settings)).encode())
        random = np.random.default_rng([self._spec.seed, 3, self._frames, lighting])
        lost += int(random.geometric(1 - self._spec.dropped_frames)) - 1
        self._frames += 1 + lost
        self.source.clock_ns += round((1 + lost) * period_s * 1e9)
        if random.random() < self._spec.incomplete_frames:
            return Frame(None, self._frames - 1, self.source.clock_ns)
        if self._spec.ideal:
            return Frame(self._binned(self._illuminate()[1]).copy(), self._frames - 1, self.source.clock_ns)
        layout = FORMATS[self.settings.pixel_format]
        bits = min(layout.bit_depth, 14)
        mean, deviation = self._expose(2**bits - 1)
        counts = random.standard_normal(mean.shape, np.float32)
        counts *= deviation
        counts += mean
        pixels: NDArray[Any] = counts.clip(0, 2**bits - 1, out=counts).astype("u1" if bits == 8 else "u2")
        pixels <<= layout.bit_depth - bits
        return Frame(pixels, self._frames - 1, self.source.clock_ns, self.settings.pixel_format)

    def _illuminate(self) -> tuple[object, Image]:
        key = (self.source.state, self.source.target, self.source.optics.drift_px)
        if self._light is None or self._light[0] != key:
            self._light = (key, self.source.image() * self.gain)
        return self._light

    def _expose(self, top_code: int) -> tuple[Image, Image]:
        """The mean count, plus a half for rounding, and its noise: shot noise is taken as Gaussian."""
        lighting, light = self._illuminate()
        if self._exposed is None or self._exposed[0] != (lighting, self.settings):
            spec, settings = self._spec, self.settings
            rate = self._binned(light.clip(0) * (_FULL_WELLS_PER_MS * spec.full_well_e) + self._dark_e_per_ms)
            electrons: NDArray[Any] = rate * (settings.exposure_ms or 0)
            counts_per_e = top_code * (1 - spec.black_level) / spec.full_well_e
            counts_per_e *= 10 ** ((settings.gain_db or 0) / 20)
            self._exposed = (
                (lighting, settings),
                electrons * counts_per_e + (spec.black_level * top_code + 0.5),
                np.sqrt(electrons + spec.read_noise_e**2) * counts_per_e,
            )
        return self._exposed[1:]

    def _binned(self, image: Image) -> Image:
        """The region, with the charge of binned pixels summed."""
        region, n = self.settings.region, self.settings.binning
        image = image[n * region.top :, n * region.left :][: n * region.height, : n * region.width]
        return image if n == 1 else image.reshape(region.height, n, region.width, n).sum((1, 3))

"""The simulated bench, with the truth that results on it are scored against."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...core import Capture, Cube
from ...rigs import Rig
from .sensor import SimulatedCamera, Target

_DEFAULT_SIDE = 512


class SimulatedBench:
    """A `camera` and a `source` looking at `scene`, or at the test chart if there is none.

    The mask and the sensor's fixed patterns depend only on the seed and the sensor's size. The
    `true_` members cover the whole sensor, unbinned, and are for scoring only.
    """

    def __init__(self, rig: Rig, scene: Cube | None = None) -> None:
        self.rig = rig
        self.shape = _sensor_shape(rig, scene)
        self.camera = SimulatedCamera(rig, self.shape, scene)
        self.source = self.camera.source

    @property
    def scene(self) -> Cube:
        """The scene as the bench shows it, at the size of its field."""
        return self.source.scene

    def capture(
        self,
        target: Target | Literal["dark"] = "scene",
        wavelength_nm: float | None = None,
        exposure_ms: float | Literal["auto"] | None = None,
        average: int = 1,
    ) -> Capture:
        """A frame of the target, under a narrow line or broad light.

        By default the exposure is automatic, and a dark takes that of the frame before it.
        """
        if target == "dark":
            self.source.dark()
            return self.camera.capture(exposure_ms, average)
        if wavelength_nm is None:
            self.source.broad()
        else:
            self.source.tune(wavelength_nm)
        before, self.source.target = self.source.target, target
        try:
            return self.camera.capture("auto" if exposure_ms is None else exposure_ms, average)
        finally:
            self.source.target = before

    def true_codes(self, wavelengths_nm: ArrayLike) -> NDArray[np.float32]:
        """Codes (C, H, W), as the mask now lies: a frame less its dark is ∝ Σ code_k · x_k.

        x_k is the scene's band, moved by `true_scene_shift_px`.
        """
        bands_nm = np.asarray(wavelengths_nm, np.float64)
        codes = np.empty((len(bands_nm), *self.shape), np.float32)
        for out, code in zip(codes, self.source.optics.codes(bands_nm), strict=True):
            np.multiply(code, self.camera.gain, out=out)
        return codes

    def true_shift_px(self, wavelengths_nm: ArrayLike) -> NDArray[np.float64]:
        """φ at the sensor's centre, along `true_axis`, from zero at the first wavelength."""
        return self.source.optics.shift_px(np.asarray(wavelengths_nm, np.float64))

    @property
    def true_axis(self) -> NDArray[np.float64]:
        """The unit vector (rows, columns) along which the mask's picture moves as λ grows."""
        return self.source.optics.axis

    def true_scene_shift_px(self, wavelengths_nm: ArrayLike) -> NDArray[np.float64]:
        """The scene's own move (C, 2) in rows and columns at the centre, from the first wavelength."""
        return self.source.optics.scene_shift_px(np.asarray(wavelengths_nm, np.float64))


def _sensor_shape(rig: Rig, scene: Cube | None) -> tuple[int, int]:
    """As the rig says; or else just enough for the camera's region; or else for the scene."""
    if rig.bench.sensor_px:
        return rig.bench.sensor_px[::-1]
    bands, height, width = (31, _DEFAULT_SIDE, _DEFAULT_SIDE) if scene is None else scene.shape
    if rig.bench.ideal and rig.optics.geometry == "sd":
        width += bands - 1
    camera = rig.camera
    return (
        (camera.top + camera.height) * camera.binning if camera.height else height,
        (camera.left + camera.width) * camera.binning if camera.width else width,
    )


def random_bench(seed: int, width: int = _DEFAULT_SIDE, height: int = _DEFAULT_SIDE) -> Rig:
    """A simulated DD rig whose optics and faults are drawn from the ranges of plausible benches."""
    draw = np.random.default_rng([seed, 4]).uniform
    return Rig.load("simulated").updated(
        {
            "name": f"random-{seed}",
            "optics": {
                "dispersion_px": draw(10, 90),
                "dispersion_angle_deg": draw(-180, 180),
                "feature_px": draw(1.5, 4),
            },
            "camera": {"width": width, "height": height},
            "source": {"fwhm_nm": draw(5, 15)},
            "bench": {
                "seed": seed,
                "mask_rotation_deg": draw(-1.5, 1.5),
                "tilt_deg": draw(-1.5, 1.5),
                "field_dispersion": draw(0, 0.04),
                "blur_px": draw(0.3, 0.8),
                "blur_at_ends_px": draw(0, 0.4),
                "leak": draw(0, 0.04),
                "vignetting": draw(0, 0.3),
                "pixel_gain": draw(0.005, 0.015),
                "tap_imbalance": draw(0, 0.02),
                "hot_pixels": draw(0, 2e-4),
                "full_well_e": draw(6000, 10000),
                "read_noise_e": draw(6, 12),
            },
        }
    )

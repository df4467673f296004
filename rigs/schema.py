"""The rig: an instrument's optics, camera and light source, and the faults of its simulation."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from ..core import InputError, StrPath
from .glass import refractive_index
from .rigfile import read_rig_file

FORMAT_VERSION = 1
_PRESET_FOLDER = Path(__file__).with_name("presets")
PRESETS = tuple(sorted(file.stem for file in _PRESET_FOLDER.glob("*.yaml")))

_ANY_CASE = ("geometry", "driver", "trigger")

Trigger = Literal["free", "software", "hardware"]
_Nanometres = Annotated[float, Field(ge=200, le=2500)]
_Fraction = Annotated[float, Field(ge=0, lt=1)]
_Positive = Annotated[float, Field(gt=0)]
_Size = Annotated[int, Field(ge=1, le=16384)]
_Drift = Annotated[float, Field(ge=-50, le=50)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        for key in values:
            if key not in cls.model_fields:
                raise ValueError(f"there is no key {key!r}; {_suggestion(str(key), list(cls.model_fields))}")
        return {key: str(value).lower() if key in _ANY_CASE else value for key, value in values.items()}


class Optics(_Section):
    """The design of the optics. Calibration takes the geometry and passband, and measures the rest."""

    geometry: Literal["dd", "sd", "ss"] = "dd"
    passband_nm: tuple[_Nanometres, _Nanometres] = (400.0, 700.0)
    dispersion_px: Annotated[float, Field(gt=0, le=500)] = 13.0  # from 400 to 700 nm
    dispersion_angle_deg: float = 0.0  # where red goes: 0 is right, 90 is down
    glass: Literal["N-BK7", "linear"] = "N-BK7"
    feature_px: Annotated[float, Field(ge=1, le=64)] = 2.0

    @field_validator("passband_nm")
    @classmethod
    def _ascending(cls, band: tuple[float, float]) -> tuple[float, float]:
        if band[0] >= band[1]:
            raise ValueError("the shorter wavelength must come first")
        return band

    def shift_px(self, wavelengths_nm: ArrayLike) -> NDArray[np.float64]:
        """The design's φ(λ): the glass's curve, from 0 at 400 nm to `dispersion_px` at 700 nm."""

        def curve(nm: ArrayLike) -> NDArray[np.float64]:
            return np.asarray(nm, np.float64) if self.glass == "linear" else refractive_index(nm, self.glass)

        return self.dispersion_px * (curve(wavelengths_nm) - curve(400)) / (curve(700) - curve(400))


class CameraSpec(_Section):
    """Which camera, and how to set it. None leaves a choice to the camera or the driver."""

    driver: Literal["genicam", "simulated"] = "genicam"
    cti: Path | None = None
    serial: str | None = None
    width: _Size | None = None
    height: _Size | None = None
    left: Annotated[int, Field(ge=0, le=16384)] = 0
    top: Annotated[int, Field(ge=0, le=16384)] = 0
    binning: Annotated[int, Field(ge=1, le=16)] = 1
    pixel_format: str | None = None
    saturation: _Positive | None = None
    exposure_ms: _Positive | None = None
    max_auto_exposure_ms: _Positive = 2000.0
    gain_db: float | None = None
    frame_rate_hz: _Positive | None = None
    trigger: Trigger = "free"
    trigger_line: str = "Line0"
    timeout_s: _Positive = 5.0
    nodes: dict[str, str | bool | int | float] = {}

    @field_validator("exposure_ms", mode="before")
    @classmethod
    def _auto(cls, value: Any) -> Any:
        return None if value == "auto" else value


class SourceSpec(_Section):
    """The narrow-band light of a sweep."""

    driver: Literal["manual", "kurios", "varispec", "cornerstone", "simulated"] = "manual"
    port: str | None = None
    baud: Annotated[int, Field(gt=0)] | None = None
    timeout_s: _Positive = 30.0
    settle_s: Annotated[float, Field(ge=0, le=3600)] = 0.5
    wavelengths: str | tuple[_Nanometres, ...] | None = None  # by default the passband in steps of 10 nm
    reference_nm: _Nanometres | None = None
    frames: Annotated[int, Field(ge=1, le=1000)] = 4
    fwhm_nm: Annotated[float, Field(ge=0, le=50)] | None = None
    power: dict[_Nanometres, _Positive] = {}


class BenchSpec(_Section):
    """The simulated bench. Each fault is off by default; pairs are (x, y) or (width, height)."""

    seed: Annotated[int, Field(ge=0)] = 0
    ideal: bool = False
    sensor_px: tuple[_Size, _Size] | None = None
    mask_rotation_deg: float = 0.0
    tilt_deg: float = 0.0
    field_dispersion: Annotated[float, Field(ge=-0.2, le=0.2)] = 0.0
    blur_px: Annotated[float, Field(ge=0, le=10)] = 0.0
    blur_at_ends_px: Annotated[float, Field(ge=0, le=10)] = 0.0
    leak: _Fraction = 0.0
    vignetting: _Fraction = 0.0
    pixel_gain: Annotated[float, Field(ge=0, le=0.2)] = 0.0
    tap_imbalance: _Fraction = 0.0
    hot_pixels: _Fraction = 0.0
    full_well_e: _Positive = 8000.0
    read_noise_e: Annotated[float, Field(ge=0)] = 0.0
    black_level: _Fraction = 0.0
    source_power_ratio: Annotated[float, Field(ge=1)] = 1.0
    source_error_nm: Annotated[float, Field(ge=-20, le=20)] = 0.0
    drift_px: tuple[_Drift, _Drift] = (0.0, 0.0)
    drift_rotation_deg: Annotated[float, Field(ge=-2, le=2)] = 0.0
    drift_per_tuning_px: tuple[_Drift, _Drift] = (0.0, 0.0)
    residual_dispersion_px: _Drift = 0.0
    residual_angle_deg: float = 0.0
    out_of_band: _Fraction = 0.0
    dropped_frames: _Fraction = 0.0
    incomplete_frames: _Fraction = 0.0
    disconnect_after_frames: Annotated[int, Field(ge=0)] | None = None


class Rig(_Section):
    """An instrument, from `Rig.load`."""

    format_version: int = FORMAT_VERSION
    name: str = "unnamed"
    optics: Optics = Optics()
    camera: CameraSpec = CameraSpec()
    source: SourceSpec = SourceSpec()
    bench: BenchSpec = BenchSpec()

    @classmethod
    def load(cls, name_or_path: StrPath) -> Self:
        """A preset by name, or a YAML file, which may start from one with `preset: NAME`."""
        path = _PRESET_FOLDER / f"{name_or_path}.yaml" if name_or_path in PRESETS else Path(name_or_path)
        if not path.is_file():
            raise InputError(f"There is no rig file or preset {path}; {_suggestion(path.name, PRESETS)}.")
        values = read_rig_file(path)
        version = str(values.get("format_version", FORMAT_VERSION))
        if version.isdecimal() and float(version) > FORMAT_VERSION:
            raise InputError(
                f"{path} is a version {version} rig and this ddcassi reads up to version {FORMAT_VERSION}; "
                "upgrade ddcassi."
            )
        preset = values.pop("preset", None)
        if preset is not None and preset not in PRESETS:
            raise InputError(f"{path}: there is no preset {preset!r}; {_suggestion(str(preset), PRESETS)}.")
        rig = (cls.load(preset) if preset else cls())._changed({"name": path.stem, **values}, str(path))
        if rig.camera.cti is None:
            return rig
        return rig.updated({"camera": {"cti": path.parent / rig.camera.cti.expanduser()}})

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with some keys changed: `rig.updated({"camera": {"width": 256}})`."""
        return self._changed(changes, "The rig")

    def _changed(self, changes: Mapping[str, Any], origin: str) -> Self:
        try:
            return self.model_validate(_merged(self.model_dump(), changes))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"][:2]))
            if first["type"] == "value_error":
                problem = str(first["ctx"]["error"])
            elif first["type"] == "model_type":
                problem = "this is a section, so indent 'key: value' lines under it"
            else:
                problem = f"{first['msg'][0].lower()}{first['msg'][1:]}, not {first['input']!r:.60}"
            raise InputError(f"{origin}{where and ', ' + where}: {problem}.") from error


def _merged(values: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    for key, change in changes.items():
        if isinstance(values.get(key), dict) and isinstance(change, Mapping | None):
            change = _merged(values[key], change or {})
        values[key] = change
    return values


def _suggestion(word: str, choices: list[str] | tuple[str, ...]) -> str:
    close = [choice for choice in choices if choice.startswith(f"{word}_")]
    close = close or get_close_matches(word.lower(), choices, 1)
    return f"use {close[0]!r} if that is what you meant" if close else f"use one of {', '.join(choices)}"

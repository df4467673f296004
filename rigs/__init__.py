"""What an instrument is: the YAML schema, the presets and glass dispersion."""

from .glass import refractive_index
from .schema import PRESETS, BenchSpec, CameraSpec, Optics, Rig, SourceSpec, Trigger

__all__ = ["PRESETS", "BenchSpec", "CameraSpec", "Optics", "Rig", "SourceSpec", "Trigger", "refractive_index"]

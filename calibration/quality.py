"""What a calibration says of its bench, in numbers and in plain words."""

from math import degrees, hypot

import numpy as np

from ..core import Region
from .calibration import Calibration
from .mask_model import MaskModel
from .placement import Floats
from .update import line_picture

_LOW_CONTRAST, _MUCH_INFRARED = 0.3, 0.02


def contrast(calibration: Calibration, wavelength_nm: float, window: Region) -> float:
    """The mask's deviation over its mean: 1 for a sharp, half-open mask, and 0 when it is blurred away."""
    picture = line_picture(calibration, wavelength_nm, window)
    return float(picture.std() / (picture.mean() + 1e-12))


def resolution_nm(calibration: Calibration, model: MaskModel) -> Floats:
    """At each band, the full width of the wavelengths whose pictures correlate with its own by over a half."""
    window = Region.of(calibration.frame_shape).middle(128)
    steps_px = np.append(0, np.geomspace(0.2, 40, 40))
    pictures = model.pictures(
        np.outer(steps_px, model.axis), [np.ones((1, 1), np.float32)] * len(steps_px), window, calibration.drift
    )
    correlations = np.minimum.accumulate(np.atleast_2d(np.corrcoef(pictures.reshape(len(steps_px), -1)))[0])
    return 2 * np.interp(-0.5, -correlations, steps_px) / model.dispersion.slope(calibration.wavelengths_nm)


def verdict(calibration: Calibration) -> list[str]:
    """A few sentences: what the calibration is, what to put right on the bench, and whether it is good."""
    bands, found, model = calibration.wavelengths_nm, calibration.findings, calibration.optics
    height, width = calibration.frame_shape
    lines = [
        f"geometry {calibration.geometry}, frames of {width} x {height}, {len(bands)} bands from {bands[0]:g} to "
        f"{bands[-1]:g} nm, units: {calibration.units}."
    ]
    if (drift := calibration.drift).down_px or drift.right_px:
        lines.append(
            f"The mask has moved {drift.right_px:+.2f} px right and {drift.down_px:+.2f} px down, and has turned "
            f"{degrees(drift.turn_rad):+.3f} degrees clockwise; that is corrected."
        )
    if not isinstance(model, MaskModel):
        return lines
    widths_nm = resolution_nm(calibration, model)
    lines.append(
        f"The dispersion is {calibration.shift_px[-1]:.3f} +- {max(found['shift_uncertainty_px']):.3f} px at "
        f"{degrees(np.arctan2(*model.axis)):.2f} degrees, which resolves {widths_nm[0]:.0f} nm at {bands[0]:g} nm "
        f"and {widths_nm[-1]:.0f} nm at {bands[-1]:g} nm."
    )
    if "source_error_nm" in found:
        lines.append(
            f"The source's true wavelengths are {found['source_error_nm']:+.2f} nm from its labels; that is corrected."
        )
    if "residual_along_px" in found:
        lines.append(_prism_advice(calibration))
    if found.get("infrared_share", 1) <= _MUCH_INFRARED:
        lines.append("The white frame shows no light from beyond the bands.")
    faults = found["warnings"] + _faults(calibration)
    return [*lines, *faults, "Verdict: usable, but see above." if faults else "Verdict: good."]


def _faults(calibration: Calibration) -> list[str]:
    found, faults = calibration.findings, []
    middle = Region.of(calibration.frame_shape).middle(128)
    lowest, at_nm = min((contrast(calibration, nm, middle), nm) for nm in calibration.wavelengths_nm)
    if lowest < _LOW_CONTRAST:
        faults.append(f"The mask's contrast is only {lowest:.2f} at {at_nm:g} nm; refocus the relay.")
    if (residual := np.median(found["fit_residuals"])) > 0.04:
        faults.append(
            f"The model misses the flat fields by {residual:.0%}; average more frames, and check for vibration."
        )
    misses_nm = (
        np.abs(found["shift_residuals_px"]) / np.gradient(calibration.shift_px, calibration.wavelengths_nm).mean()
    )
    if misses_nm.max() > 1.5:
        faults.append(
            f"The shifts miss a smooth curve by up to {misses_nm.max():.1f} nm; check the source's wavelengths."
        )
    if len(set(found["swept_nm"])) < 5:
        faults.append("With fewer than five wavelengths the curve and the response cannot be checked; sweep more.")
    if found["wander_px"] > 0.2:
        faults.append(f"The mask moved {found['wander_px']:.2f} px during the sweep; let the bench warm up.")
    if found.get("infrared_share", 0) > _MUCH_INFRARED:
        faults.append(
            f"{found['infrared_share']:.0%} of the white frame is light from beyond the last band, "
            "which would be painted into the red; fit an infrared cut filter."
        )
    return faults


def _prism_advice(calibration: Calibration) -> str:
    """The mask's picture moves by the second prism's dispersion D₂ alone, and the scene by D₁ + D₂.

    So the second prism cancels the first when D₂ points along D₂ − (D₁ + D₂).
    """
    along_px, across_px = (calibration.findings[f"residual_{way}_px"] for way in ("along", "across"))
    size_px = hypot(along_px, across_px)
    if not calibration.scene_shift.any():
        return f"The second prism cancels the first to {size_px:.2f} px."
    turn_deg = degrees(np.arctan2(across_px, calibration.shift_px[-1] - along_px))
    advice = f"The scene moves {size_px:.2f} px over the bands; that is corrected."
    if abs(across_px) >= 0.1:
        way = "anticlockwise" if turn_deg > 0 else "clockwise"
        advice += f" To remove {abs(across_px):.2f} px of it, turn the second prism {abs(turn_deg):.1f} degrees {way}"
        advice += ", as the picture is shown."
    if abs(along_px) >= 0.1:
        how = "too much; tilt it towards" if along_px > 0 else "too little; tilt it away from"
        advice += f" It disperses {abs(along_px):.2f} px {how} minimum deviation."
    return advice

"""A calibration from a sweep's frames alone."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..core import CalibrationError, Progress, StrPath, silent
from ..core.formats import list_sweep, read_frames
from .calibration import Calibration, checked_bands, checked_geometry
from .curve import fit_curve
from .flats import measure_sensor, read_flats
from .mask_fit import Views, fit_mask
from .mask_model import FINE, FWHM, MaskModel, blur_kernel
from .placement import Dispersion, Floats, across, band_edges
from .sensor import Sensor
from .spectral import fit_response, fit_shifts, fit_smear, through
from .survey import Survey, survey_flats

log = logging.getLogger(__name__)

_DEFAULT_BANDS_NM = np.arange(400.0, 701.0, 10.0)
_MODEL_ERROR = 0.004  # of the open mask's level; no flat is trusted beyond it


def calibrate(
    folder: StrPath,
    *,
    geometry: str | None = None,
    wavelengths_nm: ArrayLike | None = None,
    passband_nm: tuple[float, float] | None = None,
    progress: Progress = silent,
) -> Calibration:
    """Estimate the mask, φ(λ), blur, response and sensor from a sweep's folder.

    Flat fields cannot tell the geometry or the passband. Unless given, they are those of the rig
    that the frames record, and without one the geometry is DD.
    """
    sweep = list_sweep(folder)
    first = read_frames(next(iter(sweep.frames.values()))[0])[0]
    geometry = checked_geometry(geometry or first.recorded_optics.get("geometry", "dd"))
    passband_nm = passband_nm or first.recorded_optics.get("passband_nm")
    sensor = measure_sensor(first, sweep.darks)
    survey = survey_flats(read_flats(sweep, sensor, progress), sensor, progress)
    swept, motion = survey.wavelengths_nm, survey.motion
    bands = _bands(wavelengths_nm, swept)

    response = fit_response(survey, sweep.power)
    rough = fit_curve(swept, motion.centres @ motion.axis, motion.errors_px)
    line_nm2, smears_px2 = fit_smear(survey, rough.slope(swept))
    curve, shifts_px = fit_shifts(survey, rough, line_nm2, response)
    table_nm = np.arange(np.floor(0.88 * swept.min()), 1.6 * swept.max())
    dispersion = Dispersion(table_nm, np.maximum.accumulate(curve(table_nm)), motion.axis, motion.field)
    if dispersion.slope(bands).min() <= 0:
        raise CalibrationError("The shifts do not grow steadily with wavelength; check the names of the sweep's files.")

    blurs_px2 = survey.variances_px2(across(motion.axis))
    blurs_px2 -= blurs_px2.min()
    # The mask keeps the smear that every flat and every band has, so that none is undone and redone.
    kept_smear = max(min(smears_px2.min(), np.diff(dispersion.shift_px(band_edges(bands))).min() ** 2 / 12), 0)
    reach_px = np.abs(dispersion.shift_px(np.array([swept.min() - 15, swept.max() + 15]))).max()
    margin_px = np.ceil(reach_px * (np.abs(motion.axis) + 0.1) + 8)
    empty = MaskModel(
        mask=np.zeros((FINE * (survey.lighting.shape + 2 * margin_px)).astype(int), np.uint16),
        margin_px=margin_px,
        dispersion=dispersion,
        throughput=survey.lighting,
        response=response(table_nm),
        blur_px2=through(swept, blurs_px2)(table_nm).clip(0),
        smear_px2=float(kept_smear),
    )
    model, residuals = fit_mask(empty, _views(survey, sensor, blurs_px2, smears_px2 - kept_smear), progress)
    gains = model.throughput / survey.lighting
    sensor = replace(
        sensor,
        defective=sensor.defective | (np.abs(np.log(gains.clip(1e-6))) > np.log(1.6)),
        counts_per_electron=_shot_noise(survey, sensor, residuals),
    )

    warnings = [f"{name} was left out: it is {reason}." for name, reason in survey.left_out.items()]
    if passband_nm and (passband_nm[0] < bands[0] - 15 or passband_nm[1] > bands[-1] + 15):
        warnings.append(
            f"The rig passes {passband_nm[0]:g} to {passband_nm[1]:g} nm but the bands cover only {bands[0]:g} to "
            f"{bands[-1]:g} nm, so other light will be painted into them; fit a cut filter, or add bands."
        )
    for warning in warnings:
        log.warning("%s", warning)
    findings = {
        "warnings": warnings,
        "curve": curve.model,
        "shift_uncertainty_px": curve.uncertainty(bands).tolist(),
        "line_fwhm_nm": FWHM * line_nm2**0.5,
        "wander_px": float(np.linalg.norm(survey.wander_px, axis=1).max()),
        "pixel_gain_spread": float(gains[::3, ::3][~sensor.defective[::3, ::3]].std()),
        "swept_nm": swept.tolist(),
        "shift_residuals_px": (shifts_px - curve(swept)).tolist(),
        "fit_residuals": residuals.tolist(),
    }
    units = "uncorrected" if sweep.power is None else "relative spectral radiance"
    return Calibration(geometry, bands, model, sensor, units, findings=findings)


def _bands(wanted_nm: ArrayLike | None, swept_nm: Floats) -> Floats:
    """The bands asked for, or else the usual ones; either way no further than one band beyond the sweep."""
    bands = _DEFAULT_BANDS_NM if wanted_nm is None else checked_bands(wanted_nm)
    step = max(np.diff(bands).max(), 10)
    covered = bands[(bands >= swept_nm.min() - step) & (bands <= swept_nm.max() + step)]
    if len(covered) < (2 if wanted_nm is None else len(bands)):
        raise CalibrationError(
            f"The usable sweep runs from {swept_nm.min():g} to {swept_nm.max():g} nm, which does not cover bands "
            f"from {bands[0]:g} to {bands[-1]:g} nm; choose bands inside it with --wavelengths."
        )
    return covered


def _views(survey: Survey, sensor: Sensor, blurs_px2: Floats, smears_px2: Floats) -> Views:
    axis = survey.motion.axis
    sideways = np.median(survey.motion.centres @ across(axis)) * across(axis)
    shot = np.array([flat.counts_per_electron or 0 for flat in survey.flats])
    frames = np.array([flat.frames for flat in survey.flats])
    variances = (sensor.read_noise**2 + shot * survey.scales / 2) / frames / survey.scales**2
    return Views(
        images=[flat.image for flat in survey.flats],
        shifts_px=survey.motion.centres + survey.wander_px - sideways,
        kernels=[blur_kernel(tuple(axis), blur, smear) for blur, smear in zip(blurs_px2, smears_px2, strict=True)],
        weights=1 / (variances + _MODEL_ERROR**2),
    )


def _shot_noise(survey: Survey, sensor: Sensor, residuals: Floats) -> float:
    """Counts per electron from repeated frames, or failing those from what the fit left unexplained."""
    measured = [flat.counts_per_electron for flat in survey.flats if flat.counts_per_electron is not None]
    if measured:
        return float(np.median(measured))
    frames = np.array([flat.frames for flat in survey.flats])
    variances = (residuals * survey.scales) ** 2 * frames - sensor.read_noise**2
    return max(float(np.median(variances / (survey.scales / 2))), 0.0)

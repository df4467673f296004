"""What changes with wavelength: the response, the source's smear, and φ freed of the bias that both cause."""

from collections.abc import Callable

import numpy as np
from scipy import fft
from scipy.interpolate import Akima1DInterpolator, CubicSpline

from ..core import CalibrationError
from .curve import Curve, fit_curve
from .placement import Floats, across
from .registration import gaussian_blur
from .survey import Survey

Spectrum = Callable[[Floats], Floats]
_WIDEST_LINE_NM = 20.0  # standard deviation


def fit_response(survey: Survey, power: tuple[Floats, Floats] | None) -> Spectrum:
    """Brightness for each unit of exposure and, where it is known, of the source's power."""
    swept = survey.wavelengths_nm
    brightness = survey.scales / [flat.sensitivity for flat in survey.flats]
    if power is not None:
        if swept.min() < power[0][0] - 5 or swept.max() > power[0][-1] + 5:
            raise CalibrationError(
                f"The source's power is given from {power[0][0]:g} to {power[0][-1]:g} nm but the sweep runs "
                f"from {swept.min():g} to {swept.max():g} nm; complete source.csv."
            )
        brightness /= np.interp(swept, *power)
    logarithm = through(swept, np.log(brightness / brightness.max()))
    return lambda nm: np.exp(logarithm(nm))


def through(wavelengths_nm: Floats, values: Floats) -> Spectrum:
    """A smooth curve through the mean value at each wavelength, which levels off beyond them."""
    unique, index = np.unique(wavelengths_nm, return_inverse=True)
    means = np.bincount(index, values) / np.bincount(index)
    # A spline is best between few points; among many it would ring at a cut filter's edge.
    spline = CubicSpline(unique, means) if len(unique) < 8 else Akima1DInterpolator(unique, means, method="makima")

    def curve(nm: Floats) -> Floats:
        inside = nm.clip(unique[0], unique[-1])
        return spline(inside) + spline(inside, 1) * 20 * np.tanh((nm - inside) / 20)

    return curve


def fit_smear(survey: Survey, slopes: Floats) -> tuple[float, Floats]:
    """The source's line variance in nm², and each flat's variance along the axis in px² that it causes.

    A line of variance v smears the picture by v·φ′² along the dispersion only. That is measured
    against the reference flat, and for that flat against itself turned a quarter, which is what
    tells it on a grating, where φ′ is constant.
    """
    axis = survey.motion.axis
    relative = survey.variances_px2(axis) - survey.variances_px2(across(axis))
    power = fft.fftshift(survey.matches[survey.reference].power)[1:, 1:]
    steps = 2 * np.pi * fft.fftshift(fft.fftfreq(len(power) + 1))[1:]
    frequencies = np.stack(np.meshgrid(steps, steps, indexing="ij"), -1)
    band = np.abs(np.linalg.norm(frequencies, axis=-1) - 0.7) < 0.5
    turned = np.rot90(power)[band]
    own = axis @ gaussian_blur(np.sqrt(power[band] / turned), np.minimum(turned, power[band]), frequencies[band]) @ axis

    design = np.vstack([np.stack([slopes**2, -np.ones_like(slopes)], 1), [0, 1]])
    weights = 1 / np.append(0.01 + 0.05 * np.abs(relative), 0.05 + 0.1 * abs(own))
    variance, base = np.linalg.lstsq(design * weights[:, None], np.append(relative, own) * weights)[0]
    return float(np.clip(variance, 0, _WIDEST_LINE_NM**2)), relative + max(base, 0)


def fit_shifts(survey: Survey, rough: Curve, line_nm2: float, response: Spectrum) -> tuple[Curve, Floats]:
    """The curve of φ at the lines' centres, and those shifts.

    A flat shows φ's mean over its line, weighted by the response. φ's bend also skews the smear,
    and a third cumulant κ₃ moves a shift measured at frequency ω by −κ₃ω²/6.
    """
    nm = survey.wavelengths_nm
    slope, bend = rough.slope(nm), rough.slope(nm + 0.5) - rough.slope(nm - 0.5)
    # A source's power may jump from one setting to the next, so only the trend is the response's.
    trend = np.polynomial.Polynomial.fit(nm, np.log(response(nm)), min(4, len(np.unique(nm)) - 2))
    tilt = trend.deriv()(nm)
    skew = 3 * (line_nm2 * slope) ** 2 * bend
    bias = line_nm2 * (bend / 2 + slope * tilt)
    bias -= (skew - skew[survey.reference]) * [m.frequency2 / 6 for m in survey.matches]
    shifts = survey.motion.centres @ survey.motion.axis - bias
    return fit_curve(nm, shifts, survey.motion.errors_px), shifts

"""φ(λ) as a smooth physical curve through measured shifts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from .placement import Floats

Basis = Callable[[Floats], Floats]
_GLASS_POLE_NM = 140.0  # typical of crown glass; used where too few wavelengths can tell


@dataclass(frozen=True)
class Curve:
    model: str
    basis: Basis
    coefficients: Floats
    covariance: Floats

    def __call__(self, wavelengths_nm: Floats) -> Floats:
        return self.basis(wavelengths_nm) @ self.coefficients

    def slope(self, wavelengths_nm: Floats) -> Floats:
        return self(wavelengths_nm + 0.5) - self(wavelengths_nm - 0.5)

    def uncertainty(self, wavelengths_nm: Floats) -> Floats:
        design = self.basis(wavelengths_nm)
        return np.sqrt(np.abs(np.einsum("ni,ij,nj->n", design, self.covariance, design)))


def fit_curve(wavelengths_nm: Floats, shifts_px: Floats, errors_px: Floats, most_terms: int = 5) -> Curve:
    """The best of a prism's and a grating's curve, by the Bayesian information criterion.

    A prism follows its glass's index, which is one ultraviolet resonance and an infrared tail:
    φ = a + b / (λ² − λ₀²) + c λ². A grating's curve is a low polynomial.
    """
    count = len(np.unique(wavelengths_nm))
    most_terms = min(most_terms, count - 1)
    errors_px = np.hypot(errors_px, 2e-5 * np.ptp(shifts_px) + 2e-4)

    def fit(model: str, basis: Basis, hidden_terms: int = 0) -> tuple[float, Curve]:
        design, weights = basis(wavelengths_nm), 1 / errors_px
        terms = design.shape[1] + hidden_terms
        for _ in range(4 if count > 6 else 1):  # with enough points, one that is off loses its weight
            inverse = np.linalg.pinv(design * weights[:, None])
            coefficients = inverse @ (shifts_px * weights)
            residuals = (shifts_px - design @ coefficients) / errors_px
            misfit = np.sum((residuals * weights * errors_px) ** 2)
            weights = 1 / errors_px / np.sqrt(1 + (residuals / (4 * np.median(np.abs(residuals)) + 1)) ** 2)
        covariance = inverse @ inverse.T * max(misfit / max(len(shifts_px) - terms, 1), 1)
        cost = count * np.log(misfit / count + 0.1) + terms * np.log(count)
        return cost, Curve(model, basis, coefficients, covariance)

    def with_free_pole(powers: tuple[int, ...]) -> tuple[float, Curve]:
        bounds = (0, 0.8 * min(wavelengths_nm.min(), 360))
        pole_nm = minimize_scalar(lambda nm: fit("", _prism(nm, powers))[0], bounds=bounds, options={"xatol": 0.05}).x
        return fit("prism", _prism(pole_nm, powers), 1)

    fits = [fit("prism", _prism(_GLASS_POLE_NM, (0, 2)[:n])) for n in (1, 2) if n + 1 <= max(most_terms, 2)]
    fits += [with_free_pole((0, 2, 1)[:n]) for n in (1, 2, 3) if n + 2 <= most_terms]
    fits += [fit("grating", _polynomial(n)) for n in range(2, min(most_terms, 4 if count > 6 else 3) + 1)]
    return min(fits, key=lambda f: f[0])[1]


def _prism(pole_nm: float, powers: tuple[int, ...]) -> Basis:
    return lambda nm: np.stack([500**2 / (nm**2 - pole_nm**2), *((nm / 500) ** power for power in powers)], -1)


def _polynomial(terms: int) -> Basis:
    return lambda nm: (nm[:, None] / 500 - 1) ** np.arange(terms)

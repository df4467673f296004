"""From patch displacements to the dispersion's axis and its change over the field."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .placement import DEGREE, Floats, Shape, across, monomials, up_to
from .registration import Matches


@dataclass(frozen=True)
class Motion:
    centres: Floats  # (J, 2): each picture's displacement at the image centre
    errors_px: Floats  # (J,): their standard errors
    field: Floats  # as in `Dispersion`
    axis: Floats


def fit_motion(matches: list[Matches], wavelengths_nm: Floats, shape: Shape) -> Motion:
    """Fit shift = centre_j + φ_j·P₁(p) + φ_j²·P₂(p), with polynomials of the lowest degree that the data need."""
    medians = np.array([np.median(m.shifts, 0) for m in matches])
    axis = fit_axis(medians, wavelengths_nm)
    frame = np.repeat(np.arange(len(matches)), [len(m.points) for m in matches])
    shifts, weights = (np.concatenate([m.shifts for m in matches]), np.concatenate([m.weights for m in matches]))
    terms = monomials(np.concatenate([m.points for m in matches]), shape)
    span = np.abs(medians @ axis).max()

    def fit(degree: int) -> tuple[float, Motion]:
        used = np.stack([up_to(degree), up_to(min(degree, 2))])
        centres, trust = medians, weights
        for _ in range(5):
            along = (centres @ axis)[frame, None, None, None] / span
            design = (terms[:, None] * along ** np.array([1, 2])[:, None, None])[:, used]
            coefficients, centres = fit_with_offsets(design, shifts, frame, trust, ridge=1e-4)
            squares = np.square(shifts - centres[frame] - design @ coefficients).sum(1) * weights
            trust = weights / (1 + squares / (9 * np.quantile(squares, 0.7) + 1e-9))
        variance = np.sum(squares * trust / weights) / max(2 * (len(shifts) - len(centres) - used.sum()), 1)
        field = np.zeros((2, DEGREE + 1, DEGREE + 1, 2))
        field[used] = coefficients
        field /= span ** np.array([1, 2])[:, None, None, None]
        errors = np.sqrt(variance / np.bincount(frame, trust))
        # Every frame shows the same patches, so they count as about three frames' worth of evidence.
        evidence = 6 * len(shifts) / len(centres)
        cost = evidence * np.log(variance + 1e-9) + 2 * used.sum() * np.log(evidence)
        return cost, Motion(centres, errors, np.moveaxis(field, -1, 1), fit_axis(centres, wavelengths_nm))

    fewest = np.median([len(m.points) for m in matches])
    return min(
        (fit(degree) for degree, needed in ((0, 0), (2, 9), (DEGREE, 49)) if fewest >= needed), key=lambda f: f[0]
    )[1]


def fit_axis(centres: Floats, wavelengths_nm: Floats) -> Floats:
    """The direction of the line through the centres, in which they move as wavelength grows."""
    steps = (centres[:, None] - centres)[wavelengths_nm[:, None] > wavelengths_nm]
    directions = steps / (np.linalg.norm(steps, axis=1, keepdims=True) + 1e-12)
    # Of the lines through two centres, take the one that most others lie near, and refit to those.
    sideways = directions @ across(centres.T)
    misses = np.abs(sideways - np.median(sideways, 1, keepdims=True))
    typical = np.quantile(misses, 0.7, axis=1, method="lower") + ~directions.any(1)
    near = misses[typical.argmin()] <= 3 * typical.min() + 0.02
    axis = np.linalg.svd(centres[near] - centres[near].mean(0))[2][0]
    return axis if np.median(steps @ axis) >= 0 else -axis


def fit_with_offsets(
    design: Floats, values: Floats, group: NDArray[np.intp], weights: Floats, ridge: float
) -> tuple[Floats, Floats]:
    """Weighted least squares for values (n, d) ≈ design · coefficients + offsets[group]."""
    members = (np.unique(group)[:, None] == group) * weights
    members /= members.sum(1, keepdims=True)
    centred = design - (members @ design)[group]
    weighted = centred.T * weights / weights.mean()
    coefficients = np.linalg.solve(weighted @ centred + ridge * np.eye(design.shape[1]), weighted @ values)
    return coefficients, members @ (values - design @ coefficients)

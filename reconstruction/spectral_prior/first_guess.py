"""Cheap starts for the solver. They know only the principal spectra of the autoencoder's training set."""

import torch
from torch import Tensor

from ..back_projection import grey_cube
from ..operators import Operator, in_bands, mix
from ..variational import Weights, gap_tv


def decorrelated_tv(frame: Tensor, operator: Operator, spectra: Tensor, weights: Weights, steps: int) -> Tensor:
    """GAP-TV on the amounts of `spectra` (C, R), the first of which is about grey, rather than on the bands."""
    start = mix(torch.linalg.pinv(spectra.cpu()).to(spectra), grey_cube(frame, operator))
    emphasis = torch.ones_like(start[0, :, :1, :1])
    emphasis[0] = 2.2  # or brightness would take up the mask's pattern, which belongs to the colours
    return mix(spectra, gap_tv(frame, in_bands(operator, spectra), weights, steps, start, emphasis))


def likeliest_spectra(basis: Tensor, filters: Tensor) -> Tensor:
    """The matrix (C, K) from what `filters` (K, C) measure to the likeliest spectrum that gives just that."""
    root = (basis * basis.norm(dim=0)).cpu().double()  # the basis is scaled by the fourth root of the variances
    bands = torch.linspace(0, 1, len(basis), dtype=torch.float64)
    straight_lines = torch.exp(-(bands[:, None] - bands).abs())  # what this covariance alone would give
    covariance = root @ root.T + 3e-3 * straight_lines
    seen = filters.cpu().double()
    return (covariance @ seen.T @ torch.linalg.pinv(seen @ covariance @ seen.T, rtol=1e-9)).to(basis)

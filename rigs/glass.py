"""The dispersion of prism glass."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Sellmeier terms (B, C in µm²) from Schott's data sheets.
SELLMEIER = {
    "N-BK7": ((1.03961212, 0.00600069867), (0.231792344, 0.0200179144), (1.01046945, 103.560653)),
}


def refractive_index(wavelengths_nm: ArrayLike, glass: str = "N-BK7") -> NDArray[np.float64]:
    """n(λ) from n² = 1 + Σ B λ² / (λ² − C)."""
    squared = (np.asarray(wavelengths_nm, np.float64) / 1000) ** 2
    return np.sqrt(1 + sum(b * squared / (squared - c) for b, c in SELLMEIER[glass]))

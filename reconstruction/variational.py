"""The methods that need no training: three ways to find the cube of least total variation.

Each takes a cube's bright parts to be about ½. Its weight falls from the first to the last of
`weights`, which settles the colours first and the detail afterwards.
"""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from .back_projection import damped_gram, grey_cube
from .operators import Operator
from .total_variation import Denoiser, total_variation

Weights = tuple[float, float]


def gap_tv(
    frame: Tensor,
    operator: Operator,
    weights: Weights = (0.1, 0.01),
    steps: int = 60,
    start: Tensor | None = None,
    emphasis: Tensor | float = 1.0,
) -> Tensor:
    """Generalised alternating projection (Yuan 2016): minimise TV(x) subject to Φx = y.

    Each step projects on the data, x = θ + Φᵀ(ΦΦᵀ)⁻¹(y′ − Φθ), and denoises, θ = prox_TV(x). The
    paper's acceleration adds each residual to y′. `emphasis` multiplies each band's weight.
    """
    cube = grey_cube(frame, operator) if start is None else start
    denoise, gram, target = Denoiser(cube), damped_gram(operator), frame.clone()
    for weight in np.geomspace(*weights, steps).tolist():
        predicted = operator.forward(cube)
        target += frame - predicted
        cube = denoise(operator.adjoint((target - predicted) / gram).add_(cube), weight * emphasis)
    return cube


def twist(frame: Tensor, operator: Operator, weights: Weights = (0.2, 0.002), steps: int = 150) -> Tensor:
    """Monotone TwIST (Bioucas-Dias and Figueiredo 2007) on ½‖y − Φx‖² / ‖Φ‖² + τ TV(x).

    With the shrinkage step Γ, x ← (1 − α) x_before + (α − β) x + β Γ(x); or just Γ(x) if that is no better.
    """
    least_eigenvalue = 0.03
    contraction = (1 - least_eigenvalue) / (1 + least_eigenvalue)
    alpha = 2 / (1 + (1 - contraction**2) ** 0.5)
    beta = 2 * alpha / (1 + least_eigenvalue)
    objective = _Objective(frame, operator)
    before = now = objective.at(grey_cube(frame, operator))
    denoise = Denoiser(now.cube)
    for tau in np.geomspace(*weights, steps).tolist():
        shrunk = denoise(objective.descent(now).add_(now.cube), tau)
        leap = objective.at(((1 - alpha) * before.cube).add_(now.cube, alpha=alpha - beta).add_(shrunk, alpha=beta))
        before, now = now, leap if leap.cost(tau) < now.cost(tau) else objective.at(shrunk)
    return now.cube


def sparsa(frame: Tensor, operator: Operator, weights: Weights = (0.2, 0.002), steps: int = 100) -> Tensor:
    """SpaRSA (Wright, Nowak and Figueiredo 2009) on the same objective as `twist`.

    Shrinkage steps of length 1/α, where α is Barzilai and Borwein's curvature along the last step.
    It is doubled until the cost is under the highest of the last five.
    """
    objective = _Objective(frame, operator)
    recent = deque([objective.at(grey_cube(frame, operator))], 5)
    denoise, alpha, last_weight = Denoiser(recent[0].cube), 1.0, 1.0
    for tau in np.geomspace(*weights, steps).tolist():
        now, bound = recent[-1], max(point.cost(tau) for point in recent)
        descent = objective.descent(now)
        while True:
            denoise.rescale(tau / alpha / last_weight)
            last_weight = tau / alpha
            tried = objective.at(denoise(now.cube.add(descent, alpha=1 / alpha), last_weight))
            if tried.cost(tau) < bound or alpha >= 1:
                break
            alpha = min(2 * alpha, 1)
        seen, moved = (_squares(step) for step in (tried.residual - now.residual, tried.cube - now.cube))
        alpha = float(np.clip(seen / objective.norm / (moved + 1e-30), 0.02, 1))
        recent.append(tried)
    return recent[-1].cube


def _squares(values: Tensor) -> float:
    return float(values.flatten().dot(values.flatten()))


class _Point:
    def __init__(self, cube: Tensor, residual: Tensor, norm: float) -> None:
        self.cube, self.residual = cube, residual
        self._misfit, self._variation = _squares(residual) / 2 / norm, total_variation(cube)

    def cost(self, tau: float) -> float:
        return self._misfit + tau * self._variation


class _Objective:
    def __init__(self, frame: Tensor, operator: Operator) -> None:
        self._frame, self._operator, self.norm = frame, operator, float(torch.max(operator.gram())) + 1e-20

    def at(self, cube: Tensor) -> _Point:
        return _Point(cube, self._frame - self._operator.forward(cube), self.norm)

    def descent(self, point: _Point) -> Tensor:
        return self._operator.adjoint(point.residual / self.norm)

"""Algorithm 1: ADMM on equation 11,

    min over α of  ‖y − Φ D(α)‖² + τ₁ ‖α − E(D(α))‖² + τ₂ ‖∇D(α)‖₁.

The squares are halved means, and the residual is divided by the band count, as in the authors' release.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..operators import Operator
from ..total_variation import gradients
from .autoencoder import Autoencoder

_TUNED_PIXELS = 512**2  # with means, Adam's ε acts differently at each size; this is the size that the rates suit


@dataclass(frozen=True)
class Objective:
    """Equation 11 for one frame. `operator` takes cubes in the autoencoder's bands, with values from 0 to 1."""

    autoencoder: Autoencoder
    frame: Tensor
    operator: Operator
    divisor: float  # of the residual
    tau1: float = 0.1
    tau2: float = 1e-3

    def smooth_part(self, alpha: Tensor) -> tuple[Tensor, Tensor]:
        """f(α) of equation 12, and D(α)."""
        cube = self.autoencoder.decode(alpha)
        cost = _halved_mean((self.frame - self.operator.forward(cube)) / self.divisor)
        if self.tau1:
            cost = cost + self.tau1 * _halved_mean(alpha - self.autoencoder.encode(cube))
        return cost, cube

    @torch.no_grad()
    def __call__(self, alpha: Tensor) -> float:
        cost, cube = self.smooth_part(alpha)
        return float(cost + self.tau2 * _slopes(cube).abs().mean())


@torch.enable_grad()
def admm(objective: Objective, start: Tensor, rounds: int, steps: int, rate: float, rho: float = 0.1) -> Tensor:
    """α after `rounds` of ADMM, each with `steps` of Adam on line 3."""
    alpha = start.clone(memory_format=torch.channels_last).requires_grad_()
    adam = torch.optim.Adam([alpha], rate, eps=1e-8 * _TUNED_PIXELS / alpha[0, 0].numel())
    z = u = torch.zeros(())
    for _ in range(rounds):
        for step in range(steps):
            cost, cube = objective.smooth_part(alpha)
            if step == 0:  # lines 4 and 5, from the cube that this step has decoded anyway
                slopes = _slopes(cube.detach().clamp(0, 1))
                z = torch.nn.functional.softshrink(slopes + u, objective.tau2 / rho)
                u = u + slopes - z
            adam.zero_grad()
            (cost + rho * _halved_mean(_slopes(cube) - z + u)).backward()
            adam.step()
    return alpha.detach()


def _slopes(cube: Tensor) -> Tensor:
    return torch.cat([slopes.movedim(1, -1).flatten() for slopes in gradients(cube)])


def _halved_mean(values: Tensor) -> Tensor:
    return values.square().mean() / 2

"""A frame and its operator as the network meets them. The network never sees the mask itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from ..operators import ShearedCode, mix, mix_rows
from ..tile import Tile
from .estimate import Estimate
from .layout import dot, fold, smooth, unfold

_BANDS = 31  # band sets are scaled to look like this many


@dataclass(frozen=True)
class Feedback:
    """What the data say of an estimate's error."""

    pull: Tensor  # (N, R, h, w): its mean over a neighbourhood is about the error in colour
    residual: Tensor  # (N, 4, h, w): the error in brightness
    fine_pull: Tensor | None  # (N, R, 4, h, w): the pull pixel by pixel, for the fine stages
    context: Tensor  # (N, 4, h, w): how far to trust each pixel
    step: Tensor | float = 0.0  # (N, 4, h, w): a change of texture that is safe to make unseen


class Problem(Protocol):
    def start(self) -> Tensor:
        """A first guess at the colour: grey."""

    def feedback(self, estimate: Estimate, fine: bool) -> Feedback: ...

    def finish(self, estimate: Estimate, lean: Tensor, along: Tensor, spread: Tensor) -> Tensor:
        """The cube (N, C, H, W) after a last data step, for errors of covariance d dᵀ + spread² I.

        Their direction is d = lean + along · z.
        """


class PixelProblem:
    """DD and SS: with the basis folded into the code, a = Bᵀ code, each pixel is y = a · z."""

    def __init__(self, tile: Tile, basis: Tensor) -> None:
        frame, noise, operator, sample = tile.frame, tile.noise, tile.operator, tile.sample
        self.level = sample.mean((1, 2, 3), keepdim=True) * len(basis) / _BANDS**0.5
        folding = basis.T / self.level[:, 0]
        self.basis, self.code = basis, fold(mix_rows(folding, operator.codes))
        self.frame, self.deviation = fold(frame / self.level)[:, 0], fold(noise / self.level)[:, 0]
        self.noise = 4 * self.deviation
        # Codes differ far more in some spectral directions than in others, and differently on each
        # bench. Whitening by their covariance gives the network the same task on all of them.
        typical = mix(folding, sample).flatten(2)
        covariance = typical @ typical.mT / typical.shape[2]
        inverse = torch.linalg.inv(covariance + 2e-3 * torch.eye(basis.shape[1], device=basis.device))
        self.whitening = inverse * 8 / (inverse * covariance).sum((1, 2), keepdim=True)

    def start(self) -> Tensor:
        grey = smooth(self.frame.mean(1, keepdim=True)) / (smooth(self.code[:, :1].mean(2)) + 1e-3)
        return F.pad(grey, (0, 0, 0, 0, 0, self.code.shape[1] - 1))

    def residual(self, estimate: Estimate) -> Tensor:
        coarse = self.frame.addcmul(dot(self.code, estimate.colour[:, :, None]), estimate.shading, value=-1)
        return coarse if estimate.detail is None else coarse - dot(self.code, estimate.detail)

    def feedback(self, estimate: Estimate, fine: bool) -> Feedback:
        residual = self.residual(estimate)
        if fine:
            back = mix(self.whitening / 2, self.code * residual[:, None])
            return Feedback(back.sum(2) / 2, 3 * residual, back, self.noise)
        return Feedback(mix(self.whitening / 4, dot(self.code, residual[:, None], 2)), 3 * residual, None, self.noise)

    def finish(self, estimate: Estimate, lean: Tensor, along: Tensor, spread: Tensor) -> Tensor:
        """A Kalman update, so exact without noise and cautious with it."""
        assert estimate.detail is not None
        residual, variance = self.residual(estimate), spread.square()
        seen = dot(self.code, lean[:, :, None]) + along * (self.frame - residual)
        surprise = residual / (seen.square() + variance * dot(self.code, self.code) + self.deviation.square() + 1e-10)
        distance = (seen * surprise)[:, None]
        growth = 1 + along * distance
        z = (estimate.detail * growth).addcmul_(estimate.colour[:, :, None], estimate.shading[:, None] * growth)
        z.addcmul_(lean[:, :, None], distance).addcmul_(self.code, (variance * surprise)[:, None])
        return mix_rows(self.basis, unfold(z))


class OffsetProblem(PixelProblem):
    """DD whose second prism leaves each band a pixel or so out of place.

    Only the residual needs the offsets: the steps that the per-pixel code gives are near enough
    to converge. The estimate has the frame's size, and the operator takes it with `border` added.
    """

    def __init__(self, tile: Tile, basis: Tensor, border: int) -> None:
        super().__init__(tile, basis)
        self.operator, self.border = tile.operator, border

    def residual(self, estimate: Estimate) -> Tensor:
        coefficients = F.pad(unfold(estimate.coefficients), [self.border] * 4, "replicate")
        return self.frame - fold(self.operator.forward(mix_rows(self.basis, coefficients)) / self.level)[:, 0]


class ShearedProblem:
    """SD: a plain data step, taken in the bands, through the shear, and projected on the basis."""

    def __init__(self, tile: Tile, basis: Tensor) -> None:
        assert isinstance(tile.operator, ShearedCode)
        level = 2 * tile.sample.mean((1, 2, 3), keepdim=True)
        self.basis, self.frame, self.deviation = basis, tile.frame / level, tile.noise / level
        self.operator = replace(tile.operator, codes=tile.operator.codes / level)
        self.gram = self.operator.gram() + 1  # the 1 keeps pixels that few bands reach from amplifying noise
        weighted = basis.T * _BANDS / len(basis)
        self.fitting = torch.linalg.solve(
            weighted @ basis + 1e-3 * torch.eye(basis.shape[1], device=basis.device), weighted
        )

    @cached_property
    def noise(self) -> Tensor:
        return 20 * self._gathered(self.deviation / self.gram)

    def start(self) -> Tensor:
        flat = self.operator.forward(self.frame.new_ones(len(self.frame), len(self.basis), *self.operator.cube_shape))
        light, openness = (
            smooth(self._gathered(image).mean(1, keepdim=True))
            for image in (self.frame / (flat + 0.5), torch.ones_like(flat))
        )
        return light / (openness + 1e-2) * self.fitting.sum(1)[:, None, None]

    def residual(self, estimate: Estimate) -> Tensor:
        return self.frame - self.operator.forward(mix_rows(self.basis, unfold(estimate.coefficients)))

    def feedback(self, estimate: Estimate, fine: bool) -> Feedback:
        residual = self.residual(estimate)
        pulling = 3 * self.fitting * self.basis.norm(dim=0)[:, None] * (_BANDS / len(self.basis)) ** 0.5
        back = fold(mix(pulling, self.operator.adjoint(residual / self.gram)))
        return Feedback(back.mean(2), back[:, 0], back if fine else None, self.noise)

    def finish(self, estimate: Estimate, lean: Tensor, along: Tensor, spread: Tensor) -> Tensor:
        """The shear couples pixels, so only the size of the error is used: light goes where it is uncertain."""
        cube = mix(self.basis, unfold(estimate.coefficients))
        direction = lean[:, :, None] + along * estimate.coefficients
        variance = mix(self.basis, unfold(direction)).square() + unfold(spread[:, None]).square() / _BANDS
        expected = replace(self.operator, codes=self.operator.codes.square()).forward(variance).abs()
        doubt = (0.01 * self.frame).square()  # no real mask is known better
        return cube + variance * self.operator.adjoint(
            (self.frame - self.operator.forward(cube)) / (expected + doubt + 1e-6)
        )

    def _gathered(self, frame: Tensor) -> Tensor:
        """The mean over bands of a frame's back-projection, folded."""
        return fold(self.operator.adjoint(frame).mean(1, keepdim=True))[:, 0]

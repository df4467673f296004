"""SD's data step, preconditioned as in filtered back-projection."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..operators import mix, mix_rows
from ..tile import Tile
from .estimate import Estimate
from .layout import dot, fold, softened, unfold
from .problems import Feedback, ShearedProblem

_FLOOR = 1e-3  # of the smears' power, against its peak


class FilteredProblem(ShearedProblem):
    """The shear smears each point of the scene into its spectrum, so a plain step barely reaches fine detail.

    This one approximates the Kalman step ΣΦᵀ(ΦΣΦᵀ + noise²)⁻¹r for errors Σ = σ(p)² BBᵀ, where the
    network gives σ. The inverse is taken as W V⁻¹ W: the filter W whitens the smears of the basis,
    and V is the variance that the whitened residual should have at each pixel.
    """

    def __init__(self, tile: Tile, basis: Tensor) -> None:
        super().__init__(tile, basis)
        frame, operator, sample = tile.frame, self.operator, tile.sample
        level, response = sample.mean((1, 2, 3), keepdim=True), sample.mean((2, 3))
        self.openness = self.operator.adjoint(torch.ones_like(frame)).mean(1, keepdim=True)
        self.norms = basis.norm(dim=0)[:, None, None]
        spans = np.ptp(operator.offsets_px, axis=0)
        self.axes = (2, 3) if operator.offsets_px[:, 0].any() else (3,)
        self.padded = [-int(-(frame.shape[axis] + 2 * spans[axis - 2] + 16) // 64) * 64 for axis in self.axes]
        frequencies = np.fft.fftfreq(self.padded[0] if 2 in self.axes else 1), np.fft.rfftfreq(self.padded[-1])
        down, right = (
            torch.from_numpy(np.exp(-2j * np.pi * np.outer(f, offsets)).astype(np.complex64)).to(frame.device)
            for f, offsets in zip(frequencies, operator.offsets_px.T, strict=True)
        )
        smears = (response[:, None] * basis.T)[:, :, None] / level * down @ right.T
        power = torch.view_as_real(smears).square().sum((1, 4))[:, None]
        self.whitening = (power + _FLOOR * power.amax((2, 3), keepdim=True)).rsqrt()
        whitened = torch.fft.irfftn(smears * self.whitening, self.padded, self.axes)
        self.spreading = torch.fft.rfftn(whitened.square().sum(1, keepdim=True), dim=self.axes)
        noise_gain = self.whitening.square().mean((2, 3), keepdim=True)
        self.noise_variance = noise_gain * (self.deviation.square() + (0.002 * self.frame).square())
        lit_rows = torch.arange(operator.cube_shape[0]) + round(operator.offsets_px[:, 0].mean())
        self.rows = lit_rows.clamp(0, frame.shape[2] - 1).to(frame.device)
        # W takes a break in the residual for detail. Small gaps are bridged, and near the others it is doubted.
        valid = (self.gram > 1).float()
        neighbours = _beside(valid)
        self.bridges = (1 - valid) / (neighbours + 1e-6) * (neighbours > 0)
        valid = valid + self.bridges * neighbours
        self.ringing = 2 * (self._filtered(valid, self.whitening) - valid * self.whitening[..., :1, :1])

    def feedback(self, estimate: Estimate, fine: bool) -> Feedback:
        brightness = estimate.brightness.detach()
        variance = (0.1 * brightness + estimate.doubt).square() + (0.04 * brightness).square()
        seen = F.interpolate(variance, scale_factor=2) * (self.openness.square() + 0.05)
        expected = self._filtered(seen, self.spreading).abs() + self.noise_variance + 1e-5
        residual = self.residual(estimate)
        residual = residual.addcmul(self.bridges, _beside(residual))
        expected = expected + (self.ringing * residual).square()
        whitened = self._filtered(residual, self.whitening)
        weighted = self._filtered(whitened / expected, self.whitening)
        weighted = weighted + _beside(self.bridges * weighted)
        back = fold(mix_rows(self.basis.T / self.norms[:, 0], self.operator.adjoint(weighted)))
        # Where that inverse is poor the step would overshoot, so a line search shortens it, row by row.
        curvature = (mix(self.norms[None, :, 0, 0].square(), dot(back, back, 2)) * variance).sum(3, keepdim=True)
        slope = F.avg_pool2d((whitened.square() / expected).sum(3, keepdim=True)[:, :, self.rows], (2, 1)) * 2
        variance = variance * (slope / (curvature + 1e-6)).clamp(max=1)
        texture = dot(back, (estimate.colour * self.norms * (variance / brightness))[:, :, None])
        step = fold(softened(unfold(texture[:, None]), 2))[:, 0] / 2
        pull, fine_pull = back.sum(2) * (variance / 4), back * variance[:, :, None] if fine else None
        return Feedback(pull, 2 * texture, fine_pull, (fold(self.openness)[:, 0] - 0.5) * brightness / 2, step)

    def _filtered(self, image: Tensor, gains: Tensor) -> Tensor:
        """The part of a filtered image that lies on the frame."""
        whole = torch.fft.irfftn(torch.fft.rfftn(image, self.padded, self.axes) * gains, self.padded, self.axes)
        return whole[..., : self.frame.shape[2], : self.frame.shape[3]]


def _beside(frame: Tensor) -> Tensor:
    """The sum of each pixel's neighbours along the row. Under a shear of 2 px a band, the second are the most alike."""
    wide = F.pad(frame, (2, 2))
    return (wide[..., :-4] + wide[..., 4:]).add_(wide[..., 1:-3] + wide[..., 3:-1], alpha=0.3)

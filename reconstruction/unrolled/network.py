"""The unrolled network. It has no bias and only ReLU, so brightness does not change what it does."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from .basis import resampling
from .estimate import Estimate
from .layout import mix, smooth
from .problems import Feedback, Problem

STRIDE = 8  # a cube's sides must be multiples of this
Memory = list[Tensor] | None


@dataclass(frozen=True)
class Architecture:
    geometry: str  # "dd", which serves SS too, or "sd"
    wavelengths_nm: tuple[float, ...]
    rank: int
    coarse_stages: int
    fine_stages: int
    widths: tuple[int, int, int]

    def __post_init__(self) -> None:
        if not (0 < self.fine_stages <= 32 and self.coarse_stages <= 32 and max(self.rank, *self.widths) <= 512):
            raise ValueError("a network has 1 to 32 fine stages, at most 32 coarse ones, and widths up to 512")

    @staticmethod
    def default(geometry: str, wavelengths_nm: tuple[float, ...]) -> "Architecture":
        """DD's data steps are cheap, so it does best with many small stages."""
        rank = min(16, len(wavelengths_nm))
        if geometry == "dd":
            return Architecture(geometry, wavelengths_nm, rank, 7, 2, (32, 48, 64))
        return Architecture(geometry, wavelengths_nm, rank, 5, 2, (32, 64, 96))


class Unrolled(nn.Module):
    """Each stage moves the estimate by the smoothed pull of the data, and by what its U-Net adds."""

    basis: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        rank, coarse, fine = architecture.rank, architecture.coarse_stages, architecture.fine_stages
        self.register_buffer("basis", torch.zeros(len(architecture.wavelengths_nm), rank))
        inputs = [2 * rank + 12] * coarse + [6 * rank + 12] + [10 * rank + 12] * (fine - 1)
        outputs = [rank + 4] * coarse + [5 * rank + 4] * (fine - 1) + [6 * rank + 5]
        self.stages = nn.ModuleList(UNet(*sizes, architecture.widths) for sizes in zip(inputs, outputs, strict=True))
        self.stages.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.log_steps = nn.Parameter(torch.full((coarse + fine, 2, rank, 1, 1), 0.25).log())
        self.log_doubts = nn.Parameter(torch.tensor([0.1, 0.1]).log())

    def basis_at(self, wavelengths_nm: NDArray[np.float64]) -> Tensor:
        own_nm = np.array(self.architecture.wavelengths_nm)
        return self.basis.new_tensor(resampling(own_nm, wavelengths_nm)) @ self.basis

    def forward(self, problem: Problem, bfloat16: bool = False) -> Tensor:
        rank, memory = self.architecture.rank, None
        estimate = Estimate(problem.start(), torch.zeros_like(problem.noise))
        for index, (stage, (near, far)) in enumerate(zip(self.stages, self.log_steps.exp(), strict=True)):
            fine = index >= self.architecture.coarse_stages
            feedback = problem.feedback(estimate, fine)
            features = [estimate.colour, 2 * feedback.pull, 2 * estimate.texture, feedback.residual, problem.noise]
            features += [blocks.flatten(1, 2) for blocks in (feedback.fine_pull, estimate.detail) if blocks is not None]
            with torch.autocast(self.basis.device.type, torch.bfloat16, enabled=bfloat16):
                change, memory = stage(torch.cat(features, 1), memory)
            sizes = [rank, 4, 4 * rank * fine]
            colour, texture, detail, doubt = change.float().split([*sizes, change.shape[1] - sum(sizes)], 1)
            colour = (estimate.colour + colour).addcmul(smooth(feedback.pull), near)
            colour = colour + _wide_step(feedback, estimate, far)
            if fine:
                detail = detail.unflatten(1, (rank, 4)) / 2 + (0 if estimate.detail is None else estimate.detail)
            estimate = Estimate(colour, estimate.texture + texture, detail if fine else None)
        # Errors lie mostly along the pixel's own spectrum; the last stage says where else, and how large.
        along, around = self.log_doubts.exp()
        direction = doubt[:, :rank, None] + along * estimate.coefficients
        spread = (doubt[:, rank:].square() + (around * direction[:, 0]).square() + 1e-12).sqrt()
        return problem.finish(estimate, direction, spread)


def _wide_step(feedback: Feedback, estimate: Estimate, size: Tensor) -> Tensor:
    """The pull over some 30 pixels, where a spectrum's finer features rise above the scene's texture.

    It is averaged as an error relative to brightness, and places that fit badly count for less.
    """
    brightness = estimate.brightness.detach()
    misfit = F.avg_pool2d(feedback.residual.detach().square().mean(1, keepdim=True), 3, 1, 1)
    trust = brightness / (misfit + (0.03 * brightness).square())
    pull, total = (smooth(F.avg_pool2d(image * trust, 4)) for image in (feedback.pull, brightness))
    return brightness * F.interpolate(pull / total * size, scale_factor=4, mode="bilinear")


class UNet(nn.Module):
    """Plain convolutions at 1/2, 1/4 and 1/8 resolution, each level remembering the stage before."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, int, int]) -> None:
        super().__init__()
        half, quarter, eighth = widths
        self.read, self.write = nn.Linear(inputs, half, bias=False), nn.Linear(half, outputs, bias=False)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in ((half, quarter), (quarter, eighth)))
        self.up = nn.ModuleList(nn.Conv2d(b, 4 * a, 1, bias=False) for a, b in ((half, quarter), (quarter, eighth)))
        self.blocks = nn.ModuleList(Block(width) for width in widths)
        nn.init.normal_(self.write.weight, std=1e-4)

    def forward(self, features: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        def recall(x: Tensor, level: int) -> Tensor:
            return x if memory is None else x.add(memory[level], alpha=0.5 if level else 0.7)

        # The product reads planes and writes channels last, which convolutions prefer, at no extra cost.
        mixed = torch.bmm(features.flatten(2).mT, self.read.weight.T.expand(len(features), -1, -1))
        half = recall(mixed.unflatten(1, features.shape[2:]).permute(0, 3, 1, 2), 0)
        quarter = self.blocks[1](recall(self.down[0](half), 1))
        eighth = self.blocks[2](recall(self.down[1](quarter), 2))
        quarter = quarter + F.pixel_shuffle(self.up[1](eighth), 2)
        half = self.blocks[0](half + F.pixel_shuffle(self.up[0](quarter), 2))
        return mix(self.write.weight, half), [half, quarter, eighth]


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(2))
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)

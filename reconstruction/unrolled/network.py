"""The unrolled network. It has no bias and only ReLU, so brightness does not change what it does."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from ..models import Model
from ..processor import fast_precision
from .estimate import Estimate
from .layout import enlarged, smooth, softened
from .problems import Feedback, Problem

Memory = list[Tensor] | None


@dataclass(frozen=True)
class UnrolledArchitecture:
    geometry: str  # "dd", which serves SS too, or "sd"
    wavelengths_nm: tuple[float, ...]
    rank: int
    coarse_stages: int
    fine_stages: int
    widths: tuple[int, int, int]
    filtered: bool = False  # whether SD's data step is that of `FilteredProblem`

    def __post_init__(self) -> None:
        if not (0 < self.fine_stages <= 32 and 0 <= self.coarse_stages <= 32 and max(self.rank, *self.widths) <= 512):
            raise ValueError("a network has 1 to 32 fine stages, at most 32 coarse ones, and widths up to 512")

    @staticmethod
    def default(geometry: str, wavelengths_nm: tuple[float, ...]) -> "UnrolledArchitecture":
        rank = min(16, len(wavelengths_nm))
        return UnrolledArchitecture(geometry, wavelengths_nm, rank, 7, 2, (32, 48, 64), filtered=geometry == "sd")


class Unrolled(Model):
    """Each stage moves the estimate by the smoothed pull of the data, and by what its U-Net adds."""

    method, version = "unrolled", 2
    Architecture = UnrolledArchitecture
    basis: Tensor

    def __init__(self, architecture: UnrolledArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        rank, coarse, fine = architecture.rank, architecture.coarse_stages, architecture.fine_stages
        self.register_buffer("basis", torch.zeros(len(architecture.wavelengths_nm), rank))
        inputs = [2 * rank + 12] * coarse + [6 * rank + 12] + [10 * rank + 12] * (fine - 1)
        texture = 4 + architecture.filtered
        outputs = [rank + texture] * coarse + [5 * rank + texture] * (fine - 1) + [6 * rank + 5]
        self.stages = nn.ModuleList(UNet(*sizes, architecture.widths) for sizes in zip(inputs, outputs, strict=True))
        self.stages.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.log_steps = nn.Parameter(torch.full((coarse + fine, 2, rank, 1, 1), 0.25).log())
        self.log_doubts = nn.Parameter(torch.tensor([0.1, 0.1]).log())

    def shortened(self, coarse_stages: int) -> "Unrolled":
        """A faster model to fine-tune: the first coarse stages of this one, and its first fine stage."""
        first_fine = self.architecture.coarse_stages
        if coarse_stages > first_fine:
            raise ValueError(f"the weights have only {first_fine} coarse stages")
        short = Unrolled(replace(self.architecture, coarse_stages=coarse_stages, fine_stages=1))
        kept = [*range(coarse_stages), first_fine]
        state = self.state_dict()
        state |= nn.ModuleList(self.stages[index] for index in kept).state_dict(prefix="stages.")
        state["log_steps"] = state["log_steps"][kept]
        for name, tensor in short.state_dict().items():
            tensor[: len(state[name])] = state[name]  # the last stage has more outputs
        return short

    def basis_at(self, wavelengths_nm: NDArray[np.float64]) -> Tensor:
        return self.resampling_to(wavelengths_nm) @ self.basis

    def forward(self, problem: Problem) -> Tensor:
        rank, memory = self.architecture.rank, None
        colour = problem.start()
        estimate = Estimate(colour, colour.new_zeros(len(colour), 4, *colour.shape[2:]))
        for index, (stage, (near, far)) in enumerate(zip(self.stages, self.log_steps.exp(), strict=True)):
            fine = index >= self.architecture.coarse_stages
            feedback = problem.feedback(estimate, fine)
            features = [estimate.colour, 2 * feedback.pull, 2 * estimate.texture, feedback.residual, feedback.context]
            features += [blocks.flatten(1, 2) for blocks in (feedback.fine_pull, estimate.detail) if blocks is not None]
            with fast_precision(self.basis.device):
                change, memory = stage(torch.cat(features, 1), memory)
            sizes = [rank, 4, 4 * rank * fine]
            colour, texture, detail, doubt = change.split([*sizes, change.shape[1] - sum(sizes)], 1)
            colour = (estimate.colour + colour).addcmul_(smooth(feedback.pull), near)
            colour.addcmul_(_wide_pull(feedback, estimate, far), estimate.brightness.detach())
            if fine:
                detail = detail.unflatten(1, (rank, 4))
                detail = detail / 2 if estimate.detail is None else estimate.detail.add(detail, alpha=0.5)
            estimate = Estimate(colour, estimate.texture + texture + feedback.step, detail if fine else None, doubt)
        # Errors lie mostly along the pixel's own spectrum; the last stage says where else, and how large.
        along, around = self.log_doubts.exp()
        first = doubt[:, :1] + along * detail[:, 0].addcmul(colour[:, :1], estimate.shading)
        spread = (doubt[:, rank:].square() + (around * first).square() + 1e-12).sqrt()
        return problem.finish(estimate, doubt[:, :rank], along, spread)


def _wide_pull(feedback: Feedback, estimate: Estimate, size: Tensor) -> Tensor:
    """The pull over some 30 pixels, where a spectrum's finer features rise above the scene's texture.

    It is an error relative to brightness, and places that fit badly count for less.
    """
    brightness = estimate.brightness.detach()
    misfit = softened(feedback.residual.detach().square().mean(1, keepdim=True))
    trust = brightness / (misfit + (0.03 * brightness).square())
    pull, total = (smooth(F.avg_pool2d(image * trust, 4)) for image in (feedback.pull, brightness))
    return enlarged(pull / total * size)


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
            return x if memory is None else x.add_(memory[level], alpha=0.5 if level else 0.7)

        # The product reads planes and writes channels last, which convolutions prefer, at no extra cost.
        mixed = torch.bmm(features.flatten(2).mT, self.read.weight.T.expand(len(features), -1, -1))
        half = recall(mixed.unflatten(1, features.shape[2:]).permute(0, 3, 1, 2), 0)
        quarter = self.blocks[1](recall(self.down[0](half), 1))
        eighth = self.blocks[2](recall(self.down[1](quarter), 2))
        quarter = _add_upsampled(quarter, eighth, self.up[1].get_parameter("weight"))
        half = self.blocks[0](_add_upsampled(half, quarter, self.up[0].get_parameter("weight")))
        written = [(self.write.weight @ each).float() for each in half.flatten(2)]  # in bfloat16, bmm would copy
        change = torch.stack(written) if len(written) > 1 else written[0][None]
        return change.unflatten(2, half.shape[2:]), [half, quarter, eighth]


def _add_upsampled(fine: Tensor, coarse: Tensor, weight: Tensor) -> Tensor:
    """fine + pixel_shuffle(weight · coarse), with the channels last throughout and no copy to shuffle."""
    count, channels, height, width = fine.shape
    by_phase = weight.view(channels, 4, -1).transpose(0, 1).flatten(0, 1)
    added = F.linear(coarse.permute(0, 2, 3, 1), by_phase).unflatten(3, (2, -1)).transpose(2, 3)
    return (fine.permute(0, 2, 3, 1).reshape(added.shape) + added).reshape(count, height, width, -1).permute(0, 3, 1, 2)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(2))
        nn.init.zeros_(self.second.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(x)

"""Anisotropic total variation of each band: TV(x) = ‖∇x‖₁."""

import torch
from torch import Tensor

_CACHED_VALUES = 2**18
_SWEEPS, _STEP = 2, 0.2


def gradients(cube: Tensor) -> tuple[Tensor, Tensor]:
    """∇x, down and to the right."""
    return cube.diff(dim=-2), cube.diff(dim=-1)


def total_variation(cube: Tensor) -> float:
    return float(sum(slopes.abs_().sum() for bands in _groups(cube) for slopes in gradients(cube[:, bands])))


class Denoiser:
    """argmin ½‖x − v‖² + weight · TV(x), by projected gradient on the dual.

    Each call carries on from the last one's dual, so a few sweeps do inside an iterative method.
    """

    def __init__(self, like: Tensor) -> None:
        count, bands, height, width = like.shape
        # A border of zeros, which nothing crosses, makes the divergence a plain difference.
        self._down = like.new_zeros(count, bands, height + 1, width)
        self._right = like.new_zeros(count, bands, height, width + 1)

    def __call__(self, cube: Tensor, weight: Tensor | float) -> Tensor:
        """`weight` is one number, or one a band as (C, 1, 1)."""
        result = torch.empty_like(cube, memory_format=torch.contiguous_format)
        for bands in _groups(cube):
            noisy, clean, down, right = (each[:, bands] for each in (cube, result, self._down, self._right))
            limit = weight[bands] if isinstance(weight, Tensor) else weight
            for _ in range(_SWEEPS):
                _primal(noisy, down, right, clean)
                for dual, slopes in zip((down[..., 1:-1, :], right[..., 1:-1]), gradients(clean), strict=True):
                    dual.add_(slopes, alpha=_STEP).clamp_(-limit, limit)  # type: ignore[arg-type]
            _primal(noisy, down, right, clean)
        return result

    def rescale(self, factor: float) -> None:
        """Prepare for a weight that is `factor` times the last."""
        self._down *= factor
        self._right *= factor


def _primal(noisy: Tensor, down: Tensor, right: Tensor, out: Tensor) -> None:
    torch.add(noisy, down[..., 1:, :], out=out).sub_(down[..., :-1, :]).add_(right[..., 1:]).sub_(right[..., :-1])


def _groups(cube: Tensor) -> list[slice]:
    """Bands to work on together: as few as stay in a processor's cache, or all on a GPU."""
    size = max(1, _CACHED_VALUES // cube[:, 0].numel()) if cube.is_cpu else cube.shape[1]
    return [slice(first, first + size) for first in range(0, cube.shape[1], size)]

"""The network's layout: each 2 × 2 block of pixels is one position with four phases, (N, R, 4, h, w).

On a processor, the forms here are faster than torch's own shuffles, pools and interpolation.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def fold(images: Tensor) -> Tensor:
    """(N, R, H, W) to (N, R, 4, H/2, W/2)."""
    return images.unflatten(3, (-1, 2)).unflatten(2, (-1, 2)).permute(0, 1, 3, 5, 2, 4).contiguous().flatten(2, 3)


def unfold(blocks: Tensor) -> Tensor:
    even, odd = blocks.unflatten(2, (2, 2)).movedim(2, 4).unbind(2)
    return torch.view_as_real(torch.complex(even, odd)).flatten(4).flatten(2, 3)  # which interleaves the columns


def dot(first: Tensor, second: Tensor, axis: int = 1) -> Tensor:
    """(first · second).sum(axis), without the large product in between."""
    (a, b), *rest = zip(first.unbind(axis), second.unbind(axis), strict=True)
    total = a * b
    for a, b in rest:
        total.addcmul_(a, b)
    return total


def smooth(images: Tensor) -> Tensor:
    """A 5 × 5 tent filter on (N, R, h, w)."""
    tent = images.new_tensor([1, 2, 3, 2, 1]) / 9
    channels = images.shape[1]
    return F.conv2d(images, torch.outer(tent, tent).expand(channels, 1, 5, 5), padding=2, groups=channels)


def softened(images: Tensor, middle: float = 1) -> Tensor:
    """A 3 × 3 mean with the weights 1, `middle` and 1 each way, and zeros outside."""
    padded = F.pad(images / (2 + middle) ** 2, (1, 1, 1, 1))
    rows = (padded[:, :, :-2] + padded[:, :, 2:]).add_(padded[:, :, 1:-1], alpha=middle)
    return (rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1], alpha=middle)


def enlarged(images: Tensor) -> Tensor:
    """Bilinear interpolation to four times the size."""
    rows = F.pad(F.interpolate(images, scale_factor=(1, 4), mode="bilinear"), (0, 0, 1, 1), "replicate")[:, :, :, None]
    return rows[:, :, :-1].lerp(rows[:, :, 1:], images.new_tensor([[1], [3], [5], [7]]) / 8).flatten(2, 3)[:, :, 2:-2]

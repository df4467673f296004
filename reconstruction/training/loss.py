"""What training minimises."""

import torch.nn.functional as F
from torch import Tensor

from ..unrolled.layout import smooth

_SMEAR_WEIGHT = 12


def patch_loss(cube: Tensor, truth: Tensor, sheared: bool) -> Tensor:
    """The mean of the patches' RMSE, plus for SD the error in how sharp they are along the shear.

    Where the frame leaves an edge's place in doubt, the least RMSE comes from smearing it. The
    second term makes the network commit to an edge.
    """
    rmse = (cube - truth).square().mean((1, 2, 3)).add(1e-8).sqrt().mean()
    return rmse + _SMEAR_WEIGHT * (_sharpness(cube) - _sharpness(truth)).abs().mean() if sheared else rmse


def _sharpness(cube: Tensor) -> Tensor:
    """The RMS slope along the rows of the mean band, in each neighbourhood."""
    slopes = smooth(cube.mean(1, keepdim=True))[..., 2:-2, 2:-2].diff(dim=3)
    return F.avg_pool2d(slopes.square(), (16, 24)).add(1e-8).sqrt()

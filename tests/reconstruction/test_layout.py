import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from ddcassi.reconstruction.operators import mix_rows
from ddcassi.reconstruction.unrolled.layout import enlarged, fold, softened, unfold


@pytest.mark.parametrize("shape", [(1, 1, 2, 2), (2, 3, 6, 10), (1, 16, 8, 4)])
def test_the_quick_forms_agree_with_torch(shape):
    images = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    assert_close(fold(images).flatten(1, 2), F.pixel_unshuffle(images, 2))
    assert_close(unfold(fold(images)), images)
    assert_close(enlarged(images), F.interpolate(images, scale_factor=4, mode="bilinear"))
    assert_close(softened(images), F.avg_pool2d(F.pad(images, [1] * 4), 3, 1))
    assert_close(softened(images, 2), F.avg_pool2d(F.avg_pool2d(images, 2, 1, 1), 2, 1))
    matrices = images[:, :, 0].mT
    assert_close(mix_rows(matrices, images), torch.einsum("nmr,nrhw->nmhw", matrices, images))

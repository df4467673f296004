import numpy as np
import pytest
from scipy import fft, ndimage

from ddcassi.calibration.registration import displacement

MASK = np.kron(np.random.default_rng(0).random((192, 192)) < 0.5, np.ones((2, 2)))


def picture(shift=(0, 0), smear_px=0):
    """The mask moved exactly, and smeared along the rows by a flat-topped line."""
    spectrum = ndimage.fourier_uniform(ndimage.fourier_gaussian(fft.fft2(MASK), 0.5), (1e-6, max(smear_px, 1e-6)))
    return fft.ifft2(ndimage.fourier_shift(spectrum, shift)).real[32:-32, 32:-32].astype(np.float32)


@pytest.mark.parametrize("smear_px", [0, 3, 10])
@pytest.mark.parametrize("shift", [(0.25, -0.1), (-3.6, 27.37)])
def test_a_shift_is_found_whatever_the_smear(shift, smear_px):
    found = displacement(picture(shift, smear_px), picture())
    np.testing.assert_allclose(np.average(found.shifts, 0, found.weights), shift, atol=0.002 + 0.003 * smear_px)
    assert found.blur[1, 1] == pytest.approx(smear_px**2 / 12, rel=0.15, abs=0.01)


def test_another_mask_does_not_match():
    assert displacement(picture()[::-1], picture()) is None

import numpy as np
import pytest
from scipy.special import ndtr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from ddcassi.core import Cube, InputError
from ddcassi.reconstruction import evaluate, mtf50, patch_rmse

rng = np.random.default_rng(0)
TRUTH = rng.random((4, 230, 341), np.float32)


def test_psnr_and_ssim_agree_with_scikit_image():
    cube = TRUTH + rng.normal(0, [[[0.01]], [[0.03]], [[0.1]], [[0.3]]], TRUTH.shape).astype(np.float32)
    scores, pairs = evaluate(Cube(cube), Cube(TRUTH)), list(zip(TRUTH, cube, strict=True))
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    assert scores.psnr_db == pytest.approx(np.mean([peak_signal_noise_ratio(*p, data_range=1) for p in pairs]))
    assert scores.ssim == pytest.approx(np.mean([structural_similarity(*p, **wang) for p in pairs]), abs=1e-5)


def test_sam_is_the_angle_and_skips_black_truth():
    truth, cube = np.zeros((2, 12, 12)), np.ones((2, 12, 12))
    truth[0, :6] = 3
    assert evaluate(Cube(cube), Cube(truth)).sam_rad == pytest.approx(np.pi / 4)


def test_a_fitted_gain_removes_the_units():
    assert evaluate(Cube(TRUTH * 512), Cube(TRUTH), fit_gain=True).psnr_db > 120


@pytest.mark.parametrize(
    ("cube", "message"),
    [
        (Cube(TRUTH[:3]), "must match"),
        (Cube(TRUTH, np.array([410, 510, 610, 710])), "different wavelengths"),
        (Cube(TRUTH * np.nan), "NaN"),
    ],
)
def test_cubes_that_do_not_compare_are_refused(cube, message):
    with pytest.raises(InputError, match=message):
        evaluate(cube, Cube(TRUTH, np.array([400, 500, 600, 700])))


@pytest.mark.parametrize("sigma_px", [0.5, 1, 2.5])
@pytest.mark.parametrize("angle_deg", [5, -8, 94, 187])
def test_mtf50_of_a_gaussian_edge(sigma_px, angle_deg):
    rows, columns = np.indices((110, 116)) - 55.2
    distances = columns * np.cos(np.radians(angle_deg)) + rows * np.sin(np.radians(angle_deg))
    expected = np.sqrt(np.log(2) / 2) / (np.pi * sigma_px)
    assert mtf50(0.1 + 0.7 * ndtr(distances / sigma_px)) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("image", [np.ones((40, 40)), np.indices((40, 40))[1] > 20, np.tri(40)])
def test_mtf50_needs_a_slanted_edge(image):
    with pytest.raises(InputError, match="slanted"):
        mtf50(image.astype(float))


def test_patch_rmse_is_of_mean_spectra():
    cube = TRUTH.copy()
    cube[0, :10] += 0.2
    cube[:, 10:20:2] += 0.5  # which averages out
    cube[:, 11:20:2] -= 0.5
    assert patch_rmse(cube, TRUTH, [np.s_[:10, :], np.s_[10:20, :]]) == pytest.approx(0.05, abs=1e-6)

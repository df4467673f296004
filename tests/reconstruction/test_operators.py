import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ddcassi.calibration import Calibration
from ddcassi.core import Cube, InputError
from ddcassi.reconstruction import ShearedCode, operator_for, simulate
from ddcassi.reconstruction.operators import Blurred, Filters, PixelCode, in_bands

rng = np.random.default_rng(0)


def bands(count):
    return np.linspace(450, 650, count)


def dense(calibration):
    operator, shape = operator_for(calibration), (len(calibration.wavelengths_nm), *calibration.cube_shape)
    units = torch.eye(int(np.prod(shape))).view(-1, 1, *shape)
    return np.stack([operator.forward(unit).numpy().ravel() for unit in units], 1)


@given(
    kind=st.sampled_from(["dd", "sd", "ss", "any shear"]),
    count=st.integers(2, 6),
    height=st.integers(1, 9),
    width=st.integers(1, 12),
    step=st.sampled_from([1, 2, -1, 0.3, 1.75, -0.6]),
    seed=st.integers(0, 99),
)
def test_the_adjoint_is_the_transpose(kind, count, height, width, step, seed):
    random = np.random.default_rng(seed)
    if kind == "any shear":
        codes = torch.tensor(random.random((1, count, height, width), np.float32))
        shape = (height + 1, width + 2)
        operator = ShearedCode(codes, random.uniform(-5, 5, (count, 2)), shape)
    else:
        mask = random.random((count, height, width) if kind == "ss" else (height, width + 10))
        calibration = Calibration.from_mask(mask, bands(count), kind, step)
        operator, shape = operator_for(calibration), calibration.cube_shape
    x = torch.tensor(random.random((1, count, *shape), np.float32))
    forward = operator.forward(x)
    y = torch.tensor(random.random(forward.shape, np.float32))
    assert float((forward * y).sum()) == pytest.approx(float((x * operator.adjoint(y)).sum()), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(("height", "width", "step"), [(2, 5, 1), (3, 4, 2)])
@pytest.mark.parametrize("geometry", ["dd", "sd", "ss"])
def test_the_matrix_is_the_papers(geometry, height, width, step):
    count = 4
    span = step * (count - 1)
    mask = rng.random((height, width + span * (geometry != "sd")))
    expected = np.zeros((height, width + span * (geometry == "sd"), count, height, width))
    for k, row, x in np.ndindex(count, height, width):
        if geometry == "dd":  # equation 2: T(x − φ) h(x), with the mask's origin at the last band
            expected[row, x, k, row, x] = mask[row, x + span - step * k]
        elif geometry == "sd":  # equation 1: T and h are sheared together
            expected[row, x + step * k, k, row, x] = mask[row, x]
        else:
            expected[row, x, k, row, x] = mask[row, round(0.9 * x + 0.1 * k)]
    if geometry == "ss":
        mask = np.stack([mask[:, np.rint(0.9 * np.arange(width) + 0.1 * k).astype(int)] for k in range(count)])
    calibration = Calibration.from_mask(mask, bands(count), geometry, step)
    matrix = expected.reshape(-1, count * height * width)
    np.testing.assert_allclose(dense(calibration), matrix, atol=1e-6)
    np.testing.assert_allclose(np.diag(operator_for(calibration).gram().ravel()), matrix @ matrix.T, atol=1e-5)


def test_a_fractional_shear_moves_a_smooth_scene_by_that_fraction():
    rows, columns = np.mgrid[:24, :24]

    def blob(down, right):
        return np.exp(-((rows - 11 - down) ** 2 + (columns - 10 - right) ** 2) / 18).astype(np.float32)

    operator = ShearedCode(torch.ones(1, 1, 24, 24), np.array([[-1.3, 2.6]]), (24, 24))
    np.testing.assert_allclose(operator.forward(torch.tensor(blob(0, 0))[None, None])[0, 0], blob(-1.3, 2.6), atol=4e-3)


def test_a_fractional_step_mixes_the_masks_columns():
    mask = rng.random((3, 9))
    codes = Calibration.from_mask(mask, bands(3), "dd", 0.5).codes()
    np.testing.assert_allclose(codes, [mask[:, 1:], (mask[:, 1:] + mask[:, :-1]) / 2, mask[:, :-1]], atol=1e-6)


def test_the_gram_bounds_a_fractional_shear():
    calibration = Calibration.from_mask(rng.random((2, 12)), bands(4), "sd", 0.7)
    matrix, bound = dense(calibration), operator_for(calibration).gram().numpy().ravel()
    assert np.linalg.eigvalsh(np.diag(bound) - matrix @ matrix.T).min() > -1e-5


def test_the_gradient_through_a_shear_is_its_adjoint():
    operator = ShearedCode(torch.rand(1, 2, 4, 6, dtype=torch.float64), np.array([[0, 0.4], [1, 2.0]]), (3, 4))
    x = torch.rand(1, 2, 3, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda cube: operator.adjoint(operator.forward(cube)), x)


@pytest.mark.parametrize(("geometry", "step"), [("dd", 1), ("sd", 2), ("sd", -7.3), ("sd", 500)])
def test_simulate_shows_no_seam_between_its_tiles(geometry, step):
    calibration = Calibration.from_mask(rng.random((401, 803)), bands(3), geometry, step)
    cube = rng.random((3, *calibration.cube_shape), np.float32)
    whole = operator_for(calibration).forward(torch.from_numpy(cube)[None])[0, 0]
    np.testing.assert_allclose(simulate(Cube(cube), calibration).pixels, whole, atol=1e-5)


def test_simulate_refuses_a_cube_that_does_not_fit():
    calibration = Calibration.from_mask(rng.random((3, 4, 5)), bands(3))
    with pytest.raises(InputError, match="crop"):
        simulate(Cube(np.ones((3, 4, 6))), calibration)
    with pytest.raises(InputError, match="does not cover"):
        simulate(Cube(np.ones((3, 4, 5)), np.array([800, 850, 900])), calibration)


@settings(max_examples=12)
@given(side=st.integers(1, 4), sigma_px=st.sampled_from([0, 0.5, 2]), seed=st.integers(0, 99))
def test_the_other_operators_have_true_adjoints_and_bounding_grams(side, sigma_px, seed):
    generator = torch.Generator().manual_seed(seed)
    codes, matrix = torch.rand(1, 3, side, 6, generator=generator), torch.rand(3, 4, generator=generator)
    inner = [Blurred(PixelCode(codes), sigma_px), ShearedCode(codes, np.outer(range(3), (0, 1.0)), (side, 6))]
    for operator in (Filters(matrix), *(in_bands(each, matrix) for each in inner)):
        units = torch.eye(4 * side * 6).view(-1, 1, 4, side, 6)
        frame = torch.rand(operator.forward(units[0]).shape, generator=generator)
        dense = torch.stack([operator.forward(unit).ravel() for unit in units], 1)
        np.testing.assert_allclose(operator.adjoint(frame).ravel(), dense.T @ frame.ravel(), atol=1e-5)
        assert torch.linalg.eigvalsh(operator.gram().expand_as(frame).ravel().diag() - dense @ dense.T).min() > -1e-4

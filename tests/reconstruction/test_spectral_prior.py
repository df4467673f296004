import cv2
import numpy as np
import pytest
import torch
from scipy.interpolate import griddata

from ddcassi.acquisition import chart
from ddcassi.core import Cube, DdcassiError
from ddcassi.reconstruction import PixelCode, demosaic, interpolate, simulate_mosaic
from ddcassi.reconstruction.models import load_model, shipped_weights
from ddcassi.reconstruction.spectral_prior.admm import Objective, admm
from ddcassi.reconstruction.spectral_prior.autoencoder import Autoencoder
from ddcassi.reconstruction.variational import sparsa, twist

BANDS = np.arange(400.0, 701, 10)
TRUTH = Cube(np.stack([cv2.GaussianBlur(band[:61, :90], (0, 0), 1) for band in chart(96, 96).data]), BANDS)


def test_admm_lowers_equation_11_from_a_cold_start():
    model = load_model(Autoencoder, shipped_weights("spectral-prior"))[0].requires_grad_(False)
    truth = torch.tensor(TRUTH.data[None, :, :12, :12])
    operator = PixelCode(torch.rand(truth.shape, generator=torch.Generator().manual_seed(0)).round())
    objective, cold = Objective(model, operator.forward(truth), operator, 31), torch.full((1, 64, 12, 12), 1e-4)
    assert objective(admm(objective, cold, 4, 30, 0.05)) < objective(cold) / 10


@pytest.mark.parametrize("solve", [twist, sparsa])
def test_the_baselines_find_the_known_minimum(solve):
    """Denoising a step by TV moves each side towards the other by τ over its width."""
    step = torch.arange(12).ge(4).float().expand(1, 1, 5, 12)
    solved = solve(step, PixelCode(torch.ones_like(step)), (0.2, 0.2), 300)
    np.testing.assert_allclose(solved, torch.where(step > 0, 1 - 0.2 / 8, 0.2 / 4), atol=2e-3)


@pytest.mark.parametrize("given_nm", [[450.0, 550, 650], np.linspace(400, 700, 8), [431.0, 502, 577, 590, 668]])
def test_interpolation_beats_straight_lines_in_any_units(given_nm):
    colours = Cube(TRUTH.data[:, 9:54:15, 9::15].repeat(8, 1).repeat(8, 2), BANDS)
    few = colours.resampled(np.array(given_nm))
    whole = interpolate(Cube(few.data * 4000, few.wavelengths_nm))
    assert np.linalg.norm(whole.data / 4000 - colours.data) < np.linalg.norm(few.resampled(BANDS).data - colours.data)


def test_the_mosaic_repeats_from_the_top_left():
    frame = simulate_mosaic(TRUTH, blur_px=0)
    for (row, column), nm in np.ndenumerate([[450, 520], [580, 650]]):
        np.testing.assert_allclose(frame[row::2, column::2], TRUTH.data[(nm - 400) // 10, row::2, column::2])


@pytest.mark.parametrize("mosaic_nm", [[[450, 520], [580, 650]], [[420, 500, 590], [640, 690, 540]]])
def test_demosaicing_beats_straight_lines(mosaic_nm):
    frame = simulate_mosaic(TRUTH, mosaic_nm)
    places = np.tile(mosaic_nm, (61, 90))[:61, :90]
    planes = [
        griddata(np.argwhere(places == nm), frame[places == nm], tuple(np.indices(frame.shape)))
        for nm in np.unique(places)
    ]
    straight = Cube(np.stack(planes), np.unique(places)).resampled(BANDS)
    frame[20, 20] = np.nan
    inner = np.s_[:, 3:-3, 3:-3]
    errors = [np.linalg.norm((cube.data - TRUTH.data)[inner]) for cube in (demosaic(frame, mosaic_nm), straight)]
    assert errors[0] < errors[1]


def test_what_the_prior_cannot_use_is_named():
    for call, message in [
        (lambda: interpolate(Cube(TRUTH.data[:3])), "no wavelengths"),
        (lambda: interpolate(Cube(TRUTH.data * np.nan, BANDS)), "NaN"),
        (lambda: interpolate(Cube(TRUTH.data, BANDS + 400)), "knows 400 to 700"),
        (lambda: demosaic(TRUTH.data[0], [450, 520]), "rows of wavelengths"),
        (lambda: demosaic(TRUTH.data[0], blur_px=-1), "blur"),
        (lambda: demosaic(TRUTH.data[0] * np.nan), "Every pixel"),
    ]:
        with pytest.raises(DdcassiError, match=message):
            call()

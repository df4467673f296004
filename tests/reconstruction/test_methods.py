import logging
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from ddcassi.acquisition import chart
from ddcassi.calibration import Calibration, Signal
from ddcassi.core import CalibrationError, Capture, Cube, InputError, silent
from ddcassi.reconstruction import METHODS, operator_for, processor, reconstruct, simulate
from ddcassi.reconstruction.methods import unrolled
from ddcassi.reconstruction.metrics import psnr
from ddcassi.reconstruction.models import open_model, shipped_weights
from ddcassi.reconstruction.spectral_prior.admm import Objective, admm
from ddcassi.reconstruction.tile import Tile
from ddcassi.reconstruction.training.courses import COURSES
from ddcassi.reconstruction.unrolled.solve import solve_unrolled
from ddcassi.reconstruction.variational import gap_tv

BANDS = np.arange(400.0, 701, 10)


def scene(height=96, width=120, bands=BANDS):
    """A corner of the chart, a little out of focus."""
    data = chart(320, 320).resampled(np.asarray(bands, float)).data[:, 40 : 40 + height, 30 : 30 + width]
    return Cube(np.stack([cv2.GaussianBlur(band, (0, 0), 1) for band in data]), bands)


def coded(cube, geometry="dd", step=1):
    bands, height, width = cube.shape
    span = int(np.ceil(abs(step) * (bands - 1)))
    mask = np.random.default_rng(1).random((height, width + span * (geometry != "sd"))) < 0.5
    if geometry == "ss":
        mask = np.stack([mask[:, np.rint(0.9 * np.arange(width) + 0.1 * k).astype(int)] for k in range(bands)])
    calibration = Calibration.from_mask(mask, cube.wavelengths_nm, geometry, step)
    return simulate(cube, calibration).pixels, calibration


def grey(cube):
    """The best that can be done with the true picture but no spectra."""
    return psnr(np.broadcast_to(cube.data.mean(0), cube.shape), cube.data)


@pytest.mark.parametrize(
    ("geometry", "step"), [("dd", 1), ("dd", -2), ("dd", 0.6), ("ss", None), ("sd", 2), ("sd", -1), ("sd", 1.3)]
)
def test_the_main_methods_recover_the_spectra(geometry, step):
    truth = scene()
    frame, calibration = coded(truth, geometry, step or 1)
    for method in ("unrolled", "gap-tv"):
        assert psnr(reconstruct(frame, calibration, method).data, truth.data) > grey(truth) + (
            10 if geometry == "sd" else 14
        )


@pytest.mark.parametrize("method", ["spectral-prior", "lwhrn", "twist", "sparsa"])
@pytest.mark.parametrize(
    ("geometry", "step", "bands"), [("dd", 1, BANDS), ("ss", 1, BANDS), ("sd", -1, BANDS), ("dd", 1, BANDS[3:-3] + 5)]
)
def test_the_papers_methods_recover_the_spectra(method, geometry, step, bands):
    truth = scene(48, 120, bands)
    cube = reconstruct(*coded(truth, geometry, step), method)
    assert psnr(cube.data, truth.data) > grey(truth) + (2 if method == "lwhrn" else 6)


def test_the_fast_model_recovers_the_spectra():
    truth = scene()
    cube = reconstruct(*coded(truth), fast=True)
    assert cube.metadata["weights"].startswith("unrolled-dd-fast")
    assert psnr(cube.data, truth.data) > grey(truth) + 14


@pytest.mark.parametrize("geometry", ["dd", "sd"])
@pytest.mark.parametrize("lines_nm", [[530], [440, 540, 610]])
def test_a_spiky_lamp_keeps_its_lines(geometry, lines_nm):
    lamp = np.where(np.isin(BANDS, lines_nm), 1, 0.03).astype(np.float32)
    truth = Cube(scene(160, 200).data * lamp[:, None, None], BANDS)
    cube = reconstruct(*coded(truth, geometry)).data
    assert np.linalg.norm(cube - truth.data) < 0.2 * np.linalg.norm(truth.data)


def test_a_laser_spot_keeps_its_line_and_does_not_spoil_the_rest():
    truth = scene(160, 200)
    truth.data[13, 10:50, 10:50] += 10
    cube = reconstruct(*coded(truth)).data
    assert cube[13, 20:40, 20:40].mean() == pytest.approx(truth.data[13, 20:40, 20:40].mean(), rel=0.25)
    assert psnr(cube[:, 80:], truth.data[:, 80:]) > 30


def test_unrolled_uses_the_noise_level():
    truth = scene()
    frame, calibration = coded(truth)
    electron = np.float32(frame.max() / 100)
    noisy = (np.random.default_rng(0).poisson(frame / electron) * electron).astype(np.float32)
    solve, valid = unrolled.UnrolledMethod(calibration), np.ones(frame.shape, bool)
    denied, told, found = (
        psnr(solve(Signal(noisy, valid, model), calibration, silent), truth.data)
        for model in ((1e-6 * electron, 0 * electron), (electron, 0 * electron), None)
    )
    assert min(told, found) > denied + 1


def through(mask, cube, geometry="dd", **options):
    calibration = Calibration.from_mask(mask, BANDS, geometry, 1)
    return reconstruct(simulate(cube, calibration), calibration, **options).data


def test_vignetting_costs_little():
    truth, mask = scene(200, 100), np.random.default_rng(1).random((200, 130)) < 0.5
    even, dimmed = (psnr(through(mask * gain, truth), truth.data) for gain in (1, np.geomspace(1, 0.15, 200)[:, None]))
    assert dimmed > even - 1.5


@pytest.mark.parametrize("geometry", ["dd", "sd"])
def test_a_mask_that_is_shut_in_the_middle_works_where_it_is_open(geometry):
    mask = np.random.default_rng(1).random((24, 900 + 30 * (geometry == "dd"))) < 0.5
    mask[:, 200:] = 0
    grey, white = (Cube(np.full((31, 24, 900), level, np.float32), BANDS) for level in (0.3, 1))
    for reference in (None, simulate(white, Calibration.from_mask(mask, BANDS, geometry, 1))):
        cube = through(mask, grey, geometry, white=reference)
        np.testing.assert_allclose(np.median(cube[..., :150], (1, 2)), 0.3, rtol=0.1)


@pytest.mark.parametrize("method", ["unrolled", "spectral-prior", "lwhrn", "gap-tv"])
@pytest.mark.parametrize("geometry", ["dd", "sd"])
def test_no_tensor_is_left_behind_on_the_processor(method, geometry):
    """torch's `meta` device computes nothing, but refuses to be mixed with another as a GPU does."""
    _, calibration = coded(scene(16, 16), geometry, 1.5)
    operator = operator_for(calibration)
    tile = Tile(operator.gram(), operator.gram(), operator, operator.codes).to(torch.device("meta"))
    identity = torch.eye(31, device="meta")
    if method == "gap-tv":
        cube = gap_tv(tile.frame, tile.operator, steps=1)
    else:
        kind = COURSES[method].kind
        model = open_model(kind, None, geometry, BANDS, torch.device("meta"))[0]
        if method == "unrolled":
            cube = solve_unrolled(model, model.basis_at(BANDS), tile)
        elif method == "lwhrn":
            cube = model(tile, identity)
        else:
            objective = Objective(model, tile.frame, tile.operator, 31)
            cube = model.decode(admm(objective, model.encode(tile.operator.adjoint(tile.frame)), 1, 1, 0.05))
    assert (cube.device.type, cube.shape) == ("meta", (1, 31, 16, 16))


@pytest.mark.parametrize("geometry", ["dd", "sd"])
@pytest.mark.parametrize(
    "bands",
    [np.arange(420, 721, 10), np.linspace(455, 648, 24), np.arange(400, 701, 25), np.arange(400, 701, 5)],
    ids=len,
)
def test_unrolled_takes_other_bands(geometry, bands):
    truth = scene(bands=bands)
    cube = reconstruct(*coded(truth, geometry))
    assert cube.metadata["method"] == "unrolled"
    assert psnr(cube.data, truth.data) > grey(truth) + 7


def test_bands_far_outside_fall_back_and_say_so(caplog):
    frame, calibration = coded(replace(scene(32, 32), wavelengths_nm=BANDS + 300))
    with caplog.at_level(logging.WARNING, "ddcassi"):
        assert reconstruct(frame, calibration).metadata["method"] == "gap-tv"
    assert "gap-tv" in caplog.text
    with pytest.raises(InputError, match="700 to 1000 nm"):
        reconstruct(frame, calibration, "unrolled")


@pytest.mark.parametrize(
    ("geometry", "openness", "default"), [("sd", 0.08, "gap-tv"), ("sd", 0.2, "unrolled"), ("dd", 0.08, "unrolled")]
)
def test_a_sparse_sd_mask_falls_back(geometry, openness, default):
    mask = 255.0 * (np.random.default_rng(0).random((48, 80)) < openness)
    calibration = Calibration.from_mask(mask, BANDS, geometry, 2)
    frame = calibration.codes().sum(0)
    assert reconstruct(frame, calibration).metadata["method"] == default
    assert reconstruct(frame, calibration, "unrolled").metadata["method"] == "unrolled"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("geometry", ["dd", "sd"])
def test_units_do_not_matter(method, geometry):
    frame, calibration = coded(scene(24, 40), geometry)
    cube = reconstruct(frame, calibration, method).data
    other_mask = replace(calibration, optics=replace(calibration.optics, images=calibration.optics.images * 256))
    for factor in (2.0**-30, 2.0**16):
        assert psnr(reconstruct(frame * factor, calibration, method).data / factor, cube) > 70
    assert psnr(reconstruct(frame, other_mask, method).data * 256, cube) > 70


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("geometry", ["dd", "sd"])
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (37, 51)])
def test_any_size_gives_a_finite_cube_that_is_not_negative(method, geometry, shape):
    frame, calibration = coded(scene(*shape) if shape != (1, 1) else scene(1, 9), geometry)
    cube = reconstruct(frame, calibration, method).data
    assert method == "preview" or cube.shape == (31, *calibration.cube_shape)
    assert cube.dtype == np.float32
    assert 0 <= cube.min() < cube.max() < 5
    assert not reconstruct(0 * frame, calibration, method).data.any()


@pytest.mark.parametrize("geometry", ["dd", "sd"])
def test_missing_pixels_are_left_out(geometry):
    truth = scene()
    frame, calibration = coded(truth, geometry)
    holed = np.where(np.random.default_rng(2).random(frame.shape) < 0.03, np.nan, frame)
    whole, filled = (psnr(reconstruct(f, calibration).data, truth.data) for f in (frame, holed))
    assert filled > whole - 1.5
    with pytest.raises(CalibrationError, match="Every pixel"):
        reconstruct(frame * np.nan, calibration)


@pytest.mark.parametrize("geometry", ["dd", "sd"])
def test_tiles_leave_no_seam(monkeypatch, geometry):
    frame, calibration = coded(scene(250, 163), geometry)
    whole = reconstruct(frame, calibration).data
    monkeypatch.setattr(unrolled.UnrolledMethod, "side_px", 150)
    assert 55 < psnr(reconstruct(frame, calibration).data, whole) < 200


def test_bfloat16_costs_little(monkeypatch):
    truth = scene(48, 48)
    frame, calibration = coded(truth)
    scores = []
    for native in (False, True):
        monkeypatch.setattr(processor, "native_bfloat16", lambda device, native=native: native)
        scores.append(psnr(reconstruct(frame, calibration).data, truth.data))
    assert 0 < abs(scores[0] - scores[1]) < 0.2


def test_preview_finds_the_colours():
    truth = scene(126, 162)
    cube = reconstruct(*coded(truth), "preview")
    block = cube.metadata["binning"]
    binned = Cube(truth.data.reshape(31, 126 // block, block, 162 // block, block).mean((2, 4)))
    assert psnr(cube.data, binned.data) > grey(binned) + 3


def test_wrong_methods_and_weights_are_named(tmp_path):
    frame, calibration = coded(scene(16, 16))
    (tmp_path / "junk").write_bytes(b"\x80\x04not a model")
    for options, message in [
        ({"method": "magic"}, "choose from unrolled"),
        ({"method": "gap-tv", "weights": shipped_weights("unrolled-dd")}, "no weights"),
        ({"weights": shipped_weights("unrolled-sd")}, "is for sd"),
        ({"method": "lwhrn", "weights": shipped_weights("unrolled-dd")}, "holds weights for unrolled"),
        ({"method": "twist", "fast": True}, "leave out --fast"),
        ({"method": "spectral-prior", "schedule": "slow"}, "quick or paper"),
        ({"device": "cuda:99"}, "no device"),
        ({"weights": tmp_path / "junk"}, "damaged"),
    ]:
        with pytest.raises(InputError, match=message):
            reconstruct(frame, calibration, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("geometry", ["dd", "sd"])
def test_a_white_reference_works_with_a_measured_mask(method, geometry):
    lamp = np.linspace(100, 300, 31, dtype=np.float32)[:, None, None]
    white, calibration = coded(Cube(lamp * np.ones((1, 32, 160), np.float32), BANDS), geometry)
    cube = reconstruct(0.3 * white + 7, calibration, method, white=Capture(white + 7), dark=Capture(0 * white + 7))
    np.testing.assert_allclose(np.median(cube.data, (1, 2)), 0.3, rtol=0.1 if geometry == "sd" else 0.05)

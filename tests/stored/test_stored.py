"""What users stored with a released version opens whole."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from ddcassi.calibration import Calibration, Drift, linearise, verdict
from ddcassi.core import Cube, InputError, Region
from ddcassi.core.formats import read_frames
from ddcassi.reconstruction import reconstruct, simulate
from ddcassi.reconstruction.models import load_model
from ddcassi.reconstruction.spectral_prior.autoencoder import Autoencoder
from ddcassi.rigs import Rig

STORED = Path(__file__).with_name("0.1.0")
with np.load(STORED / "expected.npz") as arrays:
    EXPECTED = dict(arrays)


def test_the_rig():
    rig = Rig.load(STORED / "rig.yaml")
    assert (rig.optics.dispersion_px, rig.optics.feature_px, rig.bench.seed) == (9, 2.005, 5)
    assert (rig.camera.driver, rig.camera.width, rig.camera.height, rig.camera.gain_db) == ("simulated", 72, 64, 3)
    assert (rig.source.wavelengths, rig.source.frames) == ((400, 470, 550, 630, 700), 2)


def test_the_recording():
    first, last = read_frames(STORED / "recording.tif")
    assert (first.pixels.sum(), last.pixels.sum(), last.pixels.dtype) == (2890614, 2890965, np.uint16)
    assert (last.exposure_ms, last.gain_db, last.bit_depth, last.saturation) == (16.17, 3, 12, 4095)
    assert (last.region, last.binning, last.averaged) == (Region(0, 0, 72, 64), 1, 1)
    assert (last.frame_id, last.timestamp_ns) == (42, 1798897006514653677)
    assert Rig.model_validate(last.metadata["rig"]) == Rig.load(STORED / "rig.yaml")


def test_the_swept_calibration():
    calibration = Calibration.load(STORED / "swept.h5")
    assert (calibration.geometry, calibration.units) == ("dd", "relative spectral radiance")
    assert calibration.drift == Drift(0.25, -0.125, 0.001)
    assert calibration.wavelengths_nm.tolist() == list(range(400, 701, 10))
    assert calibration.shift_px[-1] == pytest.approx(9.013422)
    assert "geometry dd" in " ".join(verdict(calibration))
    np.testing.assert_allclose(calibration.codes()[::5, ::7, ::7], EXPECTED["codes"], atol=0.01)
    signal = linearise(read_frames(STORED / "recording.tif")[0], calibration.sensor)
    np.testing.assert_allclose(signal.values[::7, ::7], EXPECTED["signal"], rtol=1e-5)
    np.testing.assert_allclose(signal.noise[::7, ::7], EXPECTED["noise"], rtol=1e-5)


def test_the_measured_masks():
    cube = Cube(np.random.default_rng(1).random((7, 24, 32), np.float32), np.arange(400.0, 701, 50))
    dd, sd = (np.random.default_rng(0).random((24, width)) > 0.5 for width in (38, 32))
    frames = {
        "dd": sum(dd[:, 6 - k : 38 - k] * band for k, band in enumerate(cube.data)),
        "sd": sum(np.pad(sd * band, ((0, 0), (k, 6 - k))) for k, band in enumerate(cube.data)),
    }
    for geometry, frame in frames.items():
        calibration = Calibration.load(STORED / f"mask-{geometry}.h5")
        np.testing.assert_allclose(simulate(cube, calibration).pixels, frame, atol=1e-5)


@pytest.mark.parametrize("name", ["cube.tif", "cube.hdr", "cube.h5", "cube.mat", "cube.npy", "cube.exr", "cube"])
def test_the_cubes(name):
    cube = Cube.load(STORED / name)
    np.testing.assert_array_equal(cube.data, np.arange(60, dtype=np.float32).reshape(3, 4, 5) / 7, strict=True)
    assert (cube.wavelengths_nm.tolist(), cube.units) == ([452.5, 550, 640], "reflectance")
    assert cube.metadata == {"method": "unrolled", "drift": {"down_px": 0.25}}


def solved(geometry, weights):
    calibration = Calibration.load(STORED / f"mask-{geometry}.h5")
    return reconstruct(EXPECTED[f"frame_{geometry}"], calibration, weights=weights, check=False)


@pytest.mark.parametrize("geometry", ["dd", "sd"])
def test_the_models(geometry):
    cube, expected = solved(geometry, STORED / f"model-{geometry}.safetensors"), EXPECTED[f"cube_{geometry}"]
    # bfloat16 moves these cubes by under 1%, and losing the residual blocks by over 15%.
    assert np.linalg.norm(cube.data - expected) < 0.02 * np.linalg.norm(expected.astype(np.float32))


def test_the_models_of_the_later_formats():
    folder = STORED.with_name("0.2.0")
    with np.load(folder / "expected.npz") as arrays:
        expected = {name: cube.astype(np.float32) for name, cube in arrays.items()}
    autoencoder = load_model(Autoencoder, folder / "spectral-prior.safetensors")[0].requires_grad_(False)
    cubes = {
        "unrolled": solved("sd", folder / "unrolled.safetensors").data,
        "lwhrn": solved("dd", folder / "lwhrn.safetensors").data,
        "spectral-prior": autoencoder(torch.tensor(expected["lwhrn"])[None])[0].numpy(),
    }
    for name, cube in cubes.items():
        assert np.linalg.norm(cube - expected[name]) < 0.02 * np.linalg.norm(expected[name])


@pytest.mark.parametrize(
    ("name", "version", "read"),
    [
        ("rig.yaml", b"format_version: 1", Rig.load),
        ("recording.tif", b'"format_version": 1', read_frames),
        ("cube.hdr", b'"version": 1', Cube.load),
        ("model-dd.safetensors", rb"\"version\": 1", lambda path: solved("dd", path)),
    ],
)
def test_a_newer_format_is_refused_by_name(tmp_path, name, version, read):
    shutil.copy(STORED / "cube.img", tmp_path)
    (tmp_path / name).write_bytes((STORED / name).read_bytes().replace(version, version[:-1] + b"9"))
    with pytest.raises(InputError, match=f"{name} is .*version 9.*upgrade ddcassi"):
        read(tmp_path / name)


def test_a_newer_calibration_is_refused_by_name(tmp_path):
    with h5py.File(shutil.copy(STORED / "swept.h5", tmp_path), "r+") as file:
        file.attrs["version"] = 9
    with pytest.raises(InputError, match=r"swept\.h5 is .*version 9.*upgrade ddcassi"):
        Calibration.load(tmp_path / "swept.h5")

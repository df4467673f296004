import itertools
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ddcassi.acquisition import chart
from ddcassi.calibration import Calibration
from ddcassi.core import CalibrationError, Cube, InputError, OutputError
from ddcassi.reconstruction import reconstruct, simulate, train
from ddcassi.reconstruction.lwhrn import Lwhrn
from ddcassi.reconstruction.models import load_model
from ddcassi.reconstruction.spectra import resampling
from ddcassi.reconstruction.spectral_prior.autoencoder import Autoencoder
from ddcassi.reconstruction.training import loop
from ddcassi.reconstruction.training.muon import Muon
from ddcassi.reconstruction.unrolled.network import Unrolled

INFRARED = np.arange(800.0, 981, 20)


@pytest.fixture
def cubes(tmp_path, monkeypatch):
    """Two cubes in bands that no shipped model knows, and a clock that ticks once a step."""
    monkeypatch.setattr(
        loop, "time", SimpleNamespace(monotonic=itertools.count().__next__, process_time=time.process_time)
    )
    for name, side in (("a", 80), ("b", 64)):
        cube = chart(side, side).resampled(INFRARED - 350)
        Cube(cube.data, INFRARED).save(tmp_path / "cubes" / f"{name}.tif")
    return tmp_path / "cubes"


def infrared_bench(geometry, seed=0):
    mask = np.random.default_rng(seed).random((64, 64 + 9 * (geometry == "dd"))) < 0.5
    return Calibration.from_mask(mask, INFRARED, geometry, 1)


@pytest.mark.parametrize("geometry", ["dd", "sd"])
def test_an_interrupted_run_resumes_and_its_weights_work(cubes, tmp_path, monkeypatch, geometry):
    output, seen = tmp_path / "own.safetensors", []
    monkeypatch.setattr(loop, "_SAVE_EVERY_S", 1)

    def interrupt(task, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(cubes, output, geometry=geometry, minutes=0.1, progress=interrupt)
    assert not output.exists()
    record = train(cubes, output, geometry=geometry, minutes=0.1, progress=lambda _, done, total: seen.append(done))
    assert (seen, record["steps"]) == ([3, 4, 5, 6], 6)
    assert [path.name for path in tmp_path.glob("own*")] == ["own.safetensors"]

    truth = Cube.load(cubes / "b.tif")
    calibration = infrared_bench(geometry)
    cube = reconstruct(simulate(truth, calibration), calibration, weights=output)
    assert cube.metadata["weights"].startswith("own.safetensors")
    assert np.corrcoef(cube.data.ravel(), truth.data.ravel())[0, 1] > 0.6


@pytest.mark.parametrize("geometry", ["dd", "sd"])
def test_frame_only_lwhrn_is_refused_with_another_mask(cubes, tmp_path, geometry):
    own, other, weights = infrared_bench(geometry), infrared_bench(geometry, 1), tmp_path / "w"
    train(cubes, weights, method="lwhrn", calibration=own, minutes=2 / 60)
    truth = Cube.load(cubes / "b.tif")
    cube = reconstruct(simulate(truth, own), own, weights=weights)
    assert (cube.metadata["method"], cube.shape) == ("lwhrn", truth.shape)
    with pytest.raises(CalibrationError, match="suits only the calibration"):
        reconstruct(simulate(truth, other), other, weights=weights)


def test_the_autoencoder_learns_at_the_size_asked_for(cubes, tmp_path):
    sizes = {"features": 20, "hidden_layers": 3}
    short, long = (
        train(cubes, tmp_path / f"{steps}", method="spectral-prior", sizes=sizes, minutes=steps / 60)
        for steps in (1, 80)
    )
    assert long["validation_psnr_db"] > short["validation_psnr_db"] + 5
    model = load_model(Autoencoder, tmp_path / "80")[0]
    assert [layer.out_channels for layer in model.modules() if hasattr(layer, "out_channels")] == [20, 20, 20, 10]


def test_the_networks_have_the_papers_sizes():
    bands = tuple(range(400, 701, 10))
    models = [Lwhrn(Lwhrn.Architecture("sd", bands, calibration=tied)) for tied in (None, "one mask")]
    sizes = [
        sum(map(torch.numel, each.parameters())) for each in (*models, Autoencoder(Autoencoder.Architecture(bands)))
    ]
    np.testing.assert_allclose(sizes, [197_000, 197_000, 405_000], rtol=0.01)


def test_the_shipped_model_is_shortened_and_tuned_for_one_bench(cubes, tmp_path, small_calibration):
    options = {"start": "shipped", "calibration": small_calibration, "sizes": {"coarse_stages": 5}, "minutes": 1 / 60}
    with pytest.raises(InputError, match="knows 400 to 700"):
        train(cubes, tmp_path / "w", **options)
    for name in "ab":
        chart(64, 64).save(tmp_path / "visible" / f"{name}.tif")
    assert train(tmp_path / "visible", tmp_path / "w", **options)["validation_psnr_db"] > 22
    assert len(load_model(Unrolled, tmp_path / "w")[0].stages) == 6


def test_two_processes_take_the_same_steps(cubes, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, sys\n"
        "from ddcassi.reconstruction.training import train\n"
        "sizes = {'features': 20, 'hidden_layers': 1}\n"
        "record = train.train(*sys.argv[1:], method='spectral-prior', sizes=sizes, minutes=0.02)\n"
        "print(record['steps'], record['validation_psnr_db'], file=open(sys.argv[2] + os.environ['RANK'], 'w'))\n"
    )
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    subprocess.run([*launch, script, cubes, tmp_path / "w"], check=True, timeout=200)
    first, second = ((tmp_path / f"w{rank}").read_text() for rank in range(2))
    assert first == second
    assert int(first.split()[0]) == load_model(Autoencoder, tmp_path / "w")[1]["steps"] > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "twist"}, "cannot be trained"),
        ({"sizes": {"ratio": 3}}, "no size called ratio"),
        ({"method": "lwhrn", "sizes": {"ratio": 5}}, "divide 48"),
        ({"geometry": "sd", "calibration": infrared_bench("dd")}, "is not sd"),
    ],
)
def test_what_cannot_be_trained_is_named(cubes, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train(cubes, tmp_path / "w", **options)


def test_training_refuses_a_bad_place_before_it_starts(cubes, tmp_path):
    with pytest.raises(OutputError, match="is a folder"):
        train(cubes, tmp_path, force=True)
    with pytest.raises(InputError, match="is not a folder"):
        train(tmp_path / "nowhere", tmp_path / "w")


def test_training_needs_a_scene_to_hold_out(cubes, tmp_path):
    with pytest.raises(InputError, match="no scene called c"):
        train(cubes, tmp_path / "w", validate=["c"])
    with pytest.raises(InputError, match="at least two"):
        train(cubes, tmp_path / "w", validate=["a", "b"])


def test_muon_steps_along_the_gradients_orthogonal_factor():
    weight = torch.nn.Parameter(torch.zeros(6, 4, 3, 3))
    weight.grad = torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    Muon([weight], lr=1).step()
    left, _, right = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
    aligned = left.T @ -weight.detach().flatten(1) @ right.T
    np.testing.assert_allclose(aligned, np.diag(aligned.diagonal()), atol=1e-2)
    assert 0.6 < aligned.diagonal().min() <= aligned.diagonal().max() < 1.25


def test_resampling_follows_a_smooth_spectrum_and_levels_off_beyond_it():
    source, target = np.arange(400.0, 701, 10), np.array([403, 555.5, 700, 700.1, 720, 900])
    values = resampling(source, target) @ np.sin(source / 60)
    np.testing.assert_allclose(values[:4], np.sin(target[:4] / 60), atol=2e-3)
    assert abs(values[5] - values[4]) < 0.01

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ddcassi.acquisition import chart
from ddcassi.calibration import Calibration
from ddcassi.core import Cube, InputError
from ddcassi.reconstruction import reconstruct, simulate, train
from ddcassi.reconstruction.training import loop
from ddcassi.reconstruction.training.muon import Muon
from ddcassi.reconstruction.unrolled.basis import resampling

INFRARED = np.arange(800.0, 981, 20)


@pytest.fixture
def cubes(tmp_path, monkeypatch):
    """Two cubes in bands that no shipped model knows, and a clock that ticks once a step."""
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    for name, side in (("a", 80), ("b", 64)):
        cube = chart(side, side).resampled(INFRARED - 350)
        Cube(cube.data, INFRARED).save(tmp_path / "cubes" / f"{name}.tif")
    return tmp_path / "cubes"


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
    mask = np.random.default_rng(0).random((64, 64 + 9 * (geometry == "dd"))) < 0.5
    calibration = Calibration.from_mask(mask, INFRARED, geometry, 1)
    cube = reconstruct(simulate(truth, calibration), calibration, weights=output)
    assert cube.metadata["weights"].startswith("own.safetensors")
    assert np.corrcoef(cube.data.ravel(), truth.data.ravel())[0, 1] > 0.6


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

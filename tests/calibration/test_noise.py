import numpy as np
import pytest

from ddcassi.acquisition import chart
from ddcassi.calibration import Calibration, Signal, with_estimated_noise

rng = np.random.default_rng(0)
CALIBRATION = Calibration.from_mask(rng.random((250, 290)) < 0.5, np.arange(400, 701, 10), "dd", 1)


def estimated(frame):
    valid = rng.random(frame.shape) > 0.02
    return with_estimated_noise(Signal((frame * valid).astype(np.float32), valid), CALIBRATION).noise


@pytest.mark.parametrize(("electron", "read"), [(0, 0.2), (0.05, 0), (0.01, 0.1)])
def test_shot_and_read_noise_are_found(electron, read):
    clean = (CALIBRATION.codes() * chart(260, 260).data[:, :250]).sum(0)
    deviation = np.sqrt(electron * clean + read**2)
    assert 0.7 < np.median(estimated(rng.normal(clean, deviation)) / deviation) < 1.15  # too little is the safer error


@pytest.mark.parametrize("scene", ["chart", "laser", "texture"])
def test_a_scene_is_not_taken_for_noise(scene):
    cube = rng.random((31, 250, 260)) if scene == "texture" else chart(260, 260).data[:, :250]
    clean = (CALIBRATION.codes() * cube)[slice(13, 14) if scene == "laser" else slice(None)].sum(0)
    assert estimated(clean).max() < 0.003 * clean.max()

import numpy as np
import pytest

from ddcassi.acquisition import chart
from ddcassi.calibration import Calibration, Signal, without_hot_pixels
from ddcassi.reconstruction import Reconstructor

rng = np.random.default_rng(0)
CALIBRATION = Calibration.from_mask(rng.random((96, 126)) < 0.5, np.arange(400, 701, 10), "dd", 1)
LIGHT = 100 * CALIBRATION.codes() * chart(96, 96).data


def test_a_raw_frame_gives_the_cube_that_it_would_with_its_hot_pixels_marked():
    frame = LIGHT.sum(0).round().astype(np.uint16)
    marked = frame.astype(np.float32)
    frame[::19, ::19], marked[::19, ::19] = 3 * frame.max(), np.nan
    solve = Reconstructor(CALIBRATION)
    np.testing.assert_array_equal(solve(frame).data, solve(marked).data)


@pytest.mark.parametrize("scene", ["chart", "laser", "pinholes", "glint", "black"])
def test_a_scene_is_not_taken_for_hot_pixels(scene):
    values = {"chart": LIGHT.sum(0), "laser": LIGHT[13]}.get(scene, np.zeros((96, 96), np.float32))
    if scene == "pinholes":
        values[::8, ::8] = 100
    if scene == "glint":
        values += 10
        values[40:42, 40] = 1000, 600
    assert without_hot_pixels(Signal(values, np.ones(values.shape, bool))).valid.all()

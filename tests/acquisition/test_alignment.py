import numpy as np
import pytest

from ddcassi.acquisition import SimulatedBench
from ddcassi.acquisition.alignment import mask_contrast, movement
from ddcassi.core import Capture
from ddcassi.rigs import Rig


def bench(side=512, **faults):
    changes = {"camera": {"width": side, "height": side}, "bench": faults}
    return SimulatedBench(Rig.load("simulated").updated(changes))


@pytest.mark.parametrize("residual_px", [0, 1.5, -3])
def test_the_scene_and_the_mask_are_followed_apart(residual_px):
    truth = bench(residual_dispersion_px=residual_px, residual_angle_deg=30)
    moved = movement(truth.capture("scene", 450), truth.capture("scene", 650), 2)
    assert moved.scene_px[::-1] == pytest.approx(truth.true_scene_shift_px([450, 650])[1], abs=0.2)
    assert moved.mask_px[::-1] == pytest.approx(truth.true_axis * truth.true_shift_px([450, 650])[1], abs=0.2)


def test_contrast_falls_with_defocus_everywhere():
    sharp, soft, softer = (
        np.array(list(mask_contrast(bench(256, blur_px=blur).capture("white", 550), 2).values()))
        for blur in (0.4, 0.7, 1.2)
    )
    assert np.all(sharp > 1.1 * soft) and np.all(soft > 1.1 * softer)


def test_nothing_is_found_in_noise_or_darkness():
    noise = [Capture(pixels) for pixels in np.random.default_rng(0).poisson(80, (2, 384, 384))]
    black = Capture(np.zeros((40, 40)))
    for moved in (movement(*noise, 2), movement(black, black, 2)):
        assert moved.scene_px is moved.mask_px is None
    assert set(mask_contrast(black, 2).values()) == {0}

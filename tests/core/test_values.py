import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddcassi.core import Capture, Cube, OutputError, Region, check_output, clip_level, mean_capture, staged
from ddcassi.core.colour import colour_matching

BANDS = np.arange(400.0, 701, 10)


def test_the_observer_is_the_cie_s():
    with warnings.catch_warnings(), np.printoptions():
        warnings.simplefilter("ignore")
        import colour

        table = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][BANDS]
    np.testing.assert_allclose(colour_matching(BANDS), table.T, atol=0.025)


@pytest.mark.parametrize("bands", [BANDS, np.linspace(453, 648, 28), np.linspace(900, 1700, 9), None])
def test_flat_is_grey_and_short_is_blue(bands):
    count = 5 if bands is None else len(bands)
    ramp = np.linspace(0, 1, count) ** 4
    data = np.stack([np.full(count, 0.2), np.ones(count), ramp, ramp[::-1]], 1)[:, None]
    grey, white, red, blue = Cube(data, bands).to_srgb()[0]
    assert np.all(np.abs(grey - 124.0) <= 1)  # 20% in sRGB
    assert (white.min(), red.argmax(), blue.argmax()) == (255, 0, 2)


@given(*[st.integers(1, 70)] * 4, st.sampled_from([1, 8]))
def test_tiles_cover_a_region_once(height, width, most_rows, most_columns, multiple):
    covered = np.zeros((height, width))
    for tile in Region.of(covered.shape).split(most_rows, most_columns, multiple):
        covered[tile.slices] += 1
        assert tile.top % multiple == tile.left % multiple == 0
    assert np.all(covered == 1)


def test_a_mean_keeps_what_was_clipped_in_any_frame():
    frames = np.random.default_rng(0).integers(100, 3000, (3, 20, 20), np.uint16)
    frames[1, 4, 5] = 4095
    mean = mean_capture(map(Capture, frames))
    assert np.argwhere(mean.pixels >= mean.saturation).tolist() == [[4, 5]]
    assert (mean.pixels[0, 0], mean.averaged) == (pytest.approx(frames[:, 0, 0].mean()), 3)


@pytest.mark.parametrize(("top", "shift"), [(255, 0), (4095, 0), (4095, 4), (16383, 2), (3900, 0)])
def test_clipping_is_found_without_metadata(top, shift):
    light = np.random.default_rng(0).uniform(0, top, (64, 64))
    assert clip_level(Capture(np.uint16(0.8 * light) << shift)) is None
    assert clip_level(Capture(np.uint16((1.1 * light).clip(0, top)) << shift)) == top << shift


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(OutputError, match="No space"), staged(path, force=True) as stage:
        stage.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


def test_force_never_replaces_an_input_under_another_name(tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / "b").hardlink_to(tmp_path / "a")
    with pytest.raises(OutputError, match="an input"):
        check_output(tmp_path / "b", True, [tmp_path / "a"])

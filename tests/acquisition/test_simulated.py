"""The bench's frames, measured without its own truth wherever that is possible."""

import numpy as np
import pytest
from scipy import ndimage, optimize

from ddcassi.acquisition import SimulatedBench, chart, chart_patches, open_camera, random_bench
from ddcassi.core import Cube, DeviceError, Region
from ddcassi.rigs import BenchSpec, Rig

BANDS = np.arange(400.0, 701, 10)
TEXTURE = ndimage.gaussian_filter(np.random.default_rng(0).random((64, 96)), 1.5).astype(np.float32)
GREY = Cube(np.repeat(TEXTURE[None], 31, 0), BANDS)


@pytest.fixture
def clean(small):
    """A bench with no noise to speak of, a narrow source, and only the faults that are given."""

    def build(optics=None, scene=GREY, **faults):
        bench = {**BenchSpec().model_dump(), "blur_px": 0.8, "full_well_e": 1e9, **faults}
        rig = small(bench=bench, optics=optics, source={"fwhm_nm": 0}, camera={"pixel_format": "Mono14"})
        return SimulatedBench(rig, scene)

    return build


def line(bench, nm, target="white"):
    return bench.capture(target, nm, exposure_ms=30).pixels.astype(float)


def moved(first, second, near=(0, 0)):
    """How far (rows, columns) the second picture lies from the first."""

    def misfit(shift):
        a, b = (image[20:-20, 20:-20].ravel() for image in (ndimage.shift(first, shift, float), second))
        return a / a.mean() - b / b.mean()

    return optimize.least_squares(misfit, np.add(near, 0.1)).x


@pytest.mark.parametrize("geometry", ["dd", "sd", "ss"])
def test_ideal_benches_follow_the_papers_equations(geometry):
    scene = Cube(np.random.default_rng(1).random((5, 7, 40), np.float32), np.linspace(450, 650, 5))
    bench = SimulatedBench(Rig.load(f"{geometry}-cassi"), scene)
    codes = bench.true_codes(scene.wavelengths_nm)
    frame = np.zeros(codes.shape[1:])
    for k, band in enumerate(scene.data):
        if geometry == "sd":
            frame[:, k : k + 40] += codes[0][:, :40] * band
        elif geometry == "dd":
            frame += np.hstack([codes[4], codes[0][:, -4:]])[:, 4 - k : 44 - k] * band
        else:
            frame += codes[k] * band
            columns = [round(0.9 * x + 0.1 * k) for x in range(39)]
            first_seen = [[round(0.9 * x) for x in range(40)].index(column) for column in columns]
            np.testing.assert_array_equal(codes[k][:, :39], codes[0][:, first_seen])
    assert set(np.unique(codes)) == {0, 1}
    np.testing.assert_allclose(bench.capture().pixels, frame, rtol=1e-6)


@pytest.mark.parametrize(("geometry", "angle", "rate"), [("dd", 0, 1), ("sd", -143, 1), ("ss", 90, 1 / 9)])
def test_the_mask_moves_along_the_glasses_curve(clean, geometry, angle, rate):
    bench = clean({"geometry": geometry, "dispersion_angle_deg": angle}, tilt_deg=1, mask_rotation_deg=1)
    along = rate * 13 * (1.53085 - 1.51852) / (1.53085 - 1.51306)  # N-BK7 at 400, 550 and 700 nm
    expected = along * np.array([np.sin(np.radians(angle + 1)), np.cos(np.radians(angle + 1))])
    measured = moved(line(bench, 400), line(bench, 550), expected)
    np.testing.assert_allclose(measured, expected, atol=0.015)
    np.testing.assert_allclose(measured, bench.true_shift_px([400, 550])[1] * bench.true_axis, atol=0.005)


def test_drift_moves_the_same_mask(clean):
    still = line(clean(), 550)
    np.testing.assert_allclose(moved(still, line(clean(drift_px=(0.6, -0.3)), 550)), (-0.3, 0.6), atol=0.005)
    creeping = clean(drift_per_tuning_px=(0, 0.1))
    visits = [line(creeping, 550) for _ in range(4)]
    np.testing.assert_allclose(moved(still, visits[3]), (0.3, 0), atol=0.005)
    still, turned = (line(clean(drift_rotation_deg=angle), 400) for angle in (0, 0.5))
    clockwise = ndimage.rotate(still, -0.5, reshape=False)
    assert (turned - clockwise)[5:-5, 5:-5].std() < 0.1 * (turned - still).std()


def test_a_source_can_be_off_in_wavelength(clean):
    np.testing.assert_allclose(line(clean(source_error_nm=3), 500), line(clean(), 503), atol=2)


def test_dispersion_grows_towards_the_corners(clean):
    even, uneven = (line(clean(field_dispersion=change), 700) for change in (0, 0.04))
    radius_squared = 24**2 / (48**2 + 32**2)
    assert moved(even[:, 48:], uneven[:, 48:])[1] == pytest.approx(13 * 0.04 * radius_squared, rel=0.2)


@pytest.mark.parametrize(
    ("optics", "faults", "expected"),
    [
        ({"geometry": "sd"}, {}, (0, 13)),
        (None, {"residual_dispersion_px": 1.5, "residual_angle_deg": 90}, (1.5, 0)),
    ],
)
def test_the_scene_moves_when_the_prisms_do_not_cancel(clean, optics, faults, expected):
    bench = clean(optics, leak=0.3, **faults)
    blue, red = (line(bench, nm, "scene") / line(bench, nm) for nm in (400, 700))
    np.testing.assert_allclose(moved(TEXTURE, blue), (0, 0), atol=0.01)
    np.testing.assert_allclose(moved(blue, red, expected), expected, atol=0.03)
    np.testing.assert_allclose(bench.true_scene_shift_px([400, 700])[1], expected, atol=1e-9)


def test_leak_vignetting_and_light_beyond_the_passband(clean):
    coarse = line(clean({"feature_px": 12}, leak=0.04), 530)
    assert coarse.min() / coarse.max() == pytest.approx(0.04, abs=0.002)
    plain, dimmed = clean(leak=0.5), clean(leak=0.5, vignetting=0.3)
    np.testing.assert_allclose((line(dimmed, 530) / line(plain, 530))[[0, 32], [0, 48]], (0.7, 1), atol=0.002)
    leaky = clean(leak=0.5, out_of_band=0.1)
    sums = [bench.capture("white", exposure_ms=10).pixels.mean() for bench in (plain, leaky)]
    assert sums[1] / sums[0] == pytest.approx(1.1, abs=0.01)
    assert line(plain, 800).max() == 0 < line(leaky, 800).min()


@pytest.mark.parametrize("seed", [0, 1])
def test_the_true_codes_explain_a_frame_down_to_its_noise(seed):
    scene = chart(64, 96)
    bench = SimulatedBench(random_bench(seed, 96, 64), scene)
    frame = bench.capture(average=100)
    signal = (frame.pixels - bench.capture("dark", average=100).pixels)[frame.pixels < frame.saturation]
    model = (bench.true_codes(BANDS) * scene.data).sum(0)[frame.pixels < frame.saturation]
    misfit = signal - model * signal.sum() / model.sum()
    spec = bench.rig.bench
    counts_per_e = 0.98 * 4095 / spec.full_well_e
    noise = np.sqrt((signal.mean() / counts_per_e + 2 * spec.read_noise_e**2) / 100) * counts_per_e
    assert misfit.std() == pytest.approx(noise, rel=0.05)


def test_photon_transfer_gives_the_rigs_full_well_and_read_noise(small):
    bench = SimulatedBench(small(), GREY)
    lit = np.array([bench.capture("white", exposure_ms=10).pixels for _ in range(4)], float)
    dark = np.array([bench.capture("dark").pixels for _ in range(4)], float)
    counts_per_e = (lit.var(0, ddof=1) - dark.var(0, ddof=1)).mean() / (lit - dark).mean()
    assert (4095 - np.median(dark)) / counts_per_e == pytest.approx(8000, rel=0.04)
    assert dark.var(0, ddof=1).mean() ** 0.5 / counts_per_e == pytest.approx(9, rel=0.05)


def test_a_region_is_a_crop_and_binning_sums(clean):
    bench = clean()
    whole = line(bench, 550)
    bench.camera.configure(region=Region(10, 6, 40, 30))
    np.testing.assert_allclose(line(bench, 550), whole[6:36, 10:50], atol=2)
    bench.camera.configure(binning=2)
    binned = bench.capture("white", 550, exposure_ms=7.5).pixels
    np.testing.assert_allclose(binned, whole.reshape(32, 2, 48, 2).mean((1, 3)), atol=2)


@pytest.mark.parametrize("start_ms", [0.05, 20, 1900])
@pytest.mark.parametrize("pixel_format", ["Mono8", "Mono16"])
def test_auto_exposure_is_near_saturation_whatever_the_hot_pixels(small, start_ms, pixel_format):
    rig = small(camera={"exposure_ms": start_ms, "pixel_format": pixel_format}, bench={"hot_pixels": 1e-3})
    bench = SimulatedBench(rig, GREY)
    shot = bench.capture("white", 400)
    dark = bench.capture("dark").pixels
    healthy = shot.pixels[dark < 0.04 * shot.saturation]
    assert shot.saturated_fraction > 0
    assert 0.75 < healthy.max() / shot.saturation < 0.97


def test_auto_exposure_says_when_it_cannot_get_there(small, caplog):
    assert SimulatedBench(small(), GREY).capture("dark", exposure_ms="auto").exposure_ms == 2000
    assert "reaches only" in caplog.text
    SimulatedBench(small(camera={"gain_db": 24, "binning": 8}), GREY).capture("white")
    assert "saturated even at 0.04 ms" in caplog.text


def test_a_scene_in_counts_with_no_wavelengths_is_usable(small):
    plain, counts = (
        SimulatedBench(small(), scene).capture().pixels.mean() for scene in (GREY, Cube(GREY.data * 65535))
    )
    assert counts == pytest.approx(plain, rel=0.1)


def test_averaging_cuts_noise_and_keeps_clipped_pixels_marked(small):
    bench = SimulatedBench(small(), GREY)
    one, mean = (bench.capture("dark", exposure_ms=1, average=n).pixels for n in (1, 16))
    assert one.std() / mean.std() == pytest.approx(4, rel=0.1)
    one, mean = (bench.capture("white", exposure_ms=40, average=n).saturated_fraction for n in (1, 16))
    assert 0 < one < mean


def test_an_unwired_trigger_is_an_error(small):
    rig = small(camera={"trigger": "hardware", "timeout_s": 0.05})
    with open_camera(rig, scene=GREY) as camera, pytest.raises(DeviceError, match="trigger on Line0"):
        camera.capture()


def test_the_charts_patches_have_their_known_colours():
    cube, patches = chart(100, 150), chart_patches(100, 150)
    spectra = {name: cube.data[:, *window].reshape(31, -1) for name, window in patches.items()}
    assert len(spectra) == 24
    assert all(np.ptp(spectrum, axis=1).max() == 0 for spectrum in spectra.values())
    assert 440 <= BANDS[spectra["blue"][:, 0].argmax()] <= 460
    assert 520 <= BANDS[spectra["green"][:, 0].argmax()] <= 550
    assert spectra["neutral 5 (.70 D)"][15, 0] == pytest.approx(10**-0.7, abs=0.015)

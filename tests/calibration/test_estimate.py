import numpy as np
import pytest

from ddcassi.acquisition import SimulatedBench, random_bench
from ddcassi.calibration import calibrate
from ddcassi.calibration.curve import fit_curve

BANDS = np.arange(400.0, 701, 10)


def errors(calibration, rig):
    """φ's RMS error as a share of the dispersion, and the codes' RMS error as a share of their mean."""
    bench, usable = SimulatedBench(rig), ~calibration.sensor.defective
    shifts = bench.true_shift_px(BANDS)
    ours, true = calibration.codes()[:, usable], bench.true_codes(BANDS)[:, usable]
    return np.std(calibration.shift_px - shifts) / shifts[-1], np.std(ours / ours.mean() - true / true.mean())


def test_the_prototype_is_recovered(small_calibration, small_rig):
    shift_error, code_error = errors(small_calibration, small_rig)
    assert shift_error < 4e-4
    assert code_error < 0.015
    np.testing.assert_allclose(small_calibration.optics.axis, SimulatedBench(small_rig).true_axis, atol=1e-3)
    assert small_calibration.findings["warnings"] == []
    assert small_calibration.findings["line_fwhm_nm"] == pytest.approx(small_rig.source.fwhm_nm, abs=1)
    assert (small_calibration.geometry, small_calibration.units) == ("dd", "relative spectral radiance")


def test_the_sensor_is_recovered(small_calibration, small_rig):
    sensor, spec = small_calibration.sensor, small_rig.bench
    assert sensor.read_noise / sensor.counts_per_electron == pytest.approx(spec.read_noise_e, rel=0.1)
    full_well_e = (sensor.saturation - sensor.dark.mean()) / sensor.counts_per_electron
    assert full_well_e == pytest.approx(spec.full_well_e, rel=0.1)
    dark = SimulatedBench(small_rig).capture("dark", exposure_ms=50, average=8).pixels
    hot = dark > np.median(dark) + 10 * sensor.read_noise
    assert hot.any()
    assert sensor.defective[hot].all()
    assert sensor.defective.mean() < 1e-3


@pytest.mark.parametrize("seed", [0, 2, 3, 7])
def test_five_filters_are_enough_on_a_random_bench(sweep_of, seed):
    rig = random_bench(seed, 320, 288)
    shift_error, code_error = errors(calibrate(sweep_of(rig)), rig)
    assert shift_error < 8e-4
    assert code_error < 0.035


def test_a_grating_is_told_from_a_prism(sweep_of, small_rig):
    rig = small_rig.updated({"optics": {"glass": "linear", "dispersion_px": 30, "dispersion_angle_deg": -100}})
    calibration = calibrate(sweep_of(rig))
    assert calibration.findings["curve"] == "grating"
    assert errors(calibration, rig)[0] < 8e-4


def test_drift_during_the_sweep_is_not_taken_for_dispersion(sweep_of, small_rig):
    rig = small_rig.updated({"bench": {"drift_per_tuning_px": (0.03, -0.02)}})
    calibration = calibrate(sweep_of(rig, range(400, 701, 30)))
    assert calibration.findings["wander_px"] > 0.3
    # Uncorrected, the last band would be 0.3 px off.
    np.testing.assert_allclose(calibration.shift_px, SimulatedBench(rig).true_shift_px(BANDS), atol=0.08)


def test_bands_narrow_to_the_sweep(sweep_of, small_rig):
    calibration = calibrate(sweep_of(small_rig, (470, 510, 550, 600)))
    np.testing.assert_array_equal(calibration.wavelengths_nm, np.arange(460, 611, 10))
    assert "cut filter" in calibration.findings["warnings"][0]


def test_five_points_fix_a_dense_flints_curve():
    def sf11(nm):  # Schott's Sellmeier coefficients for N-SF11
        terms = ((1.73759695, 0.013188707), (0.313747346, 0.0623068142), (1.89878101, 155.23629))
        return np.sqrt(1 + sum(b * nm**2 / (nm**2 - c * 1e6) for b, c in terms))

    def shift(nm):
        return 60 * (sf11(nm) - sf11(400)) / (sf11(700) - sf11(400))

    five = np.array([400.0, 470, 550, 630, 700])
    assert np.std(fit_curve(five, shift(five), np.full(5, 1e-3))(BANDS) - shift(BANDS)) < 60 * 8e-4

"""Joins the simulated bench to the rest, for `simulate` and the benchmarks."""

from ..acquisition import SimulatedBench
from ..calibration import Calibration
from ..core import Cube, InputError
from ..rigs import Rig


def bench_for(rig_name: str, scene: Cube) -> SimulatedBench:
    """The rig's simulated twin, looking at the scene."""
    return SimulatedBench(Rig.load(rig_name), scene)


def exact_calibration(bench: SimulatedBench) -> Calibration:
    """The operator of an ideal bench, which is known without a sweep."""
    if not bench.rig.bench.ideal:
        raise InputError(f"{bench.rig.name} is not an ideal rig; calibrate it with `sweep` and `calibrate`.")
    bands, geometry = bench.scene.known_wavelengths(), bench.rig.optics.geometry
    step_px = bench.true_shift_px(bands)[1] * bench.true_axis[1]
    return Calibration.from_mask(bench.true_codes(bands), bands, geometry, step_px)

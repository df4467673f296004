"""How accurate calibration is, on random simulated benches with every fault.

Usage: python benchmarks/calibration.py CUBE... [--benches 0 1 2] [--work DIR]

Each bench is swept, calibrated from its frames alone, and scored by how many dB a reconstruction
loses against one that is given the bench's true operator. Bench n looks at cube n of those given.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from ddcassi.acquisition import SimulatedBench, random_bench, record_sweep
from ddcassi.calibration import Calibration, calibrate, measure_target, update_drift
from ddcassi.core import Cube
from ddcassi.reconstruction import reconstruct
from ddcassi.reconstruction.metrics import best_gain, psnr
from ddcassi.rigs import Rig

BANDS = np.arange(400.0, 701.0, 10.0)
FIVE = [400, 470, 550, 630, 700]
COLUMNS = ["φ, 31", "φ, 5", "true operator", "31", "5", "drift across", "drift along", "second prism"]


def swept(bench: SimulatedBench, folder: Path, wavelengths_nm, target="white") -> Path:
    if not folder.exists():
        bench.source.target = target
        record_sweep(bench.camera, bench.source, folder, wavelengths_nm)
    return folder


def measure(rig: Rig, scene: Cube, folder: Path) -> list[float]:
    bench = SimulatedBench(rig, scene)
    full, five = calibrate(swept(bench, folder / "31", BANDS)), calibrate(swept(bench, folder / "5", FIVE))
    errors = [100 * np.std(c.shift_px - bench.true_shift_px(BANDS)) / rig.optics.dispersion_px for c in (full, five)]

    def score(frame, calibration: Calibration, check=True) -> float:
        cube = reconstruct(frame, calibration, check=check).data
        return psnr(cube * best_gain(cube, scene.data), scene.data)

    def changed(**faults) -> SimulatedBench:
        return SimulatedBench(rig.updated({"bench": faults}), scene)

    frame = SimulatedBench(rig, scene).capture()
    true = replace(full, optics=Calibration.from_mask(bench.true_codes(BANDS), BANDS).optics)
    best, estimated = score(frame, true, check=False), score(frame, full)
    down, right = map(float, 0.6 * bench.true_axis)
    sideways, onwards = changed(drift_px=(-down, right)), changed(drift_px=(right, down))
    skewed = changed(residual_dispersion_px=1.5, residual_angle_deg=50.0 * rig.bench.seed)
    frames = [other.capture() for other in (sideways, onwards, skewed)]
    target = swept(SimulatedBench(skewed.rig), folder / "target", FIVE, "scene")
    mended = [full, update_drift(full, onwards.capture("white", 532), 532), measure_target(full, target)]
    losses = [estimated - score(*pair) for pair in zip(frames, mended, strict=True)]
    return [*errors, best, best - estimated, best - score(frame, five), *losses]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubes", nargs="+", type=Path)
    parser.add_argument("--benches", nargs="+", default=["simulated", *"01234"], help="seeds, or a preset")
    parser.add_argument("--work", type=Path, help="keep the sweeps here, and reuse them")
    arguments = parser.parse_args()
    print("| Bench | Dispersion | Features | " + " | ".join(COLUMNS) + " |\n" + "|---" * 11 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for index, name in enumerate(arguments.benches):
            rig = random_bench(int(name)) if name.isdecimal() else Rig.load(name)
            scene = Cube.load(arguments.cubes[index % len(arguments.cubes)])
            figures = measure(rig, scene, (arguments.work or Path(scratch)) / name)
            cells = [f"{value:.3f}%" for value in figures[:2]] + [f"{value:.2f}" for value in figures[2:]]
            optics = f"{rig.optics.dispersion_px:.0f} px at {rig.optics.dispersion_angle_deg:.0f}°"
            print(f"| {name} | {optics} | {rig.optics.feature_px:.1f} px | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()

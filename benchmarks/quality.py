"""PSNR, SSIM and SAM over a folder of cubes, with masks that no model has seen.

Usage: python benchmarks/quality.py FOLDER [METHOD...]
"""

import sys
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ddcassi.acquisition import SimulatedBench, record_sweep
from ddcassi.calibration import calibrate
from ddcassi.core import Cube
from ddcassi.reconstruction import Reconstructor, evaluate
from ddcassi.tools.twins import bench_for, exact_calibration


def calibration_of(bench: SimulatedBench):
    if bench.rig.bench.ideal:
        return exact_calibration(bench)
    with TemporaryDirectory() as folder:
        flat = SimulatedBench(bench.rig)
        return calibrate(record_sweep(flat.camera, flat.source, folder))


def main(folder: str, *methods: str) -> None:
    scenes = [Cube.load(path) for path in sorted(Path(folder).iterdir())]
    print("| Rig | Method | PSNR (dB) | SSIM | SAM (rad) |\n|---|---|---|---|---|")
    for rig in ("dd-cassi", "ss-cassi", "sd-cassi", "simulated"):
        benches = [bench_for(rig, scene) for scene in scenes]
        calibration, frames = calibration_of(benches[0]), [bench.capture() for bench in benches]
        for method in methods or ("unrolled", "gap-tv"):
            solve, relative = Reconstructor(calibration, method), calibration.sensor is not None
            scores = [astuple(evaluate(solve(f), s, fit_gain=relative)) for f, s in zip(frames, scenes, strict=True)]
            psnr, ssim, sam = np.mean(scores, 0)
            print(f"| `{rig}` | `{method}` | {psnr:.2f} | {ssim:.3f} | {sam:.3f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

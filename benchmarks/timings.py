"""The time of each command and of its Python call, and of each format, at three sizes.

Usage: python benchmarks/timings.py commands|formats [WIDTHxHEIGHT...]
       python benchmarks/timings.py growth

Files go to the temporary folder, which needs 8 GB, or 13 GB for `growth`; that also needs 16 GB of memory.
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

from ddcassi.acquisition import SimulatedBench, record_sweep
from ddcassi.calibration import Calibration, calibrate
from ddcassi.core import Cube
from ddcassi.core.formats import describe, read_cube, read_frames, write_cube
from ddcassi.reconstruction import METHODS, Reconstructor, demosaic, evaluate, interpolate, simulate
from ddcassi.rigs import Rig
from ddcassi.tools.benchmark.report import markdown
from ddcassi.tools.benchmark.speed import command

SIZES = [(256, 256), (601, 457), (3376, 2704)]
BANDS_NM = np.arange(400.0, 701, 10)
LONGEST_CALL_S = 40  # a command that takes longer is nearly all its call, which is then not timed again
FORMATS = {
    **{suffix: (suffix, None) for suffix in (".tif", ".npy", ".hdr", ".bil", ".bip", ".h5", ".mat", ".exr")},
    "matlab-7.3": (".mat", "matlab-7.3"),
    "folder": ("", None),
}


def seconds(work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def cases(folder: Path, width: int, height: int):
    """Each command's arguments, and the call that does its work once the files are read; in the bench's order."""
    rig, sweep, frame, file, cube, few = (folder / n for n in ("rig.yaml", "sweep", "y.tif", "c.h5", "x.tif", "3.tif"))
    rig.write_text(f"preset: simulated\ncamera: {{width: {width}, height: {height}}}\n")

    def swept():
        bench = SimulatedBench(Rig.load(rig))
        record_sweep(bench.camera, bench.source, sweep, force=True)

    yield "--help", ["--help"], None
    yield "sweep", ["sweep", "--rig", rig, "-o", sweep], swept
    yield "capture", ["capture", "--rig", rig, "-o", frame], lambda: SimulatedBench(Rig.load(rig)).capture()
    yield "calibrate", ["calibrate", sweep, "-o", file], partial(calibrate, sweep)

    calibration, shot, writing = Calibration.load(file), read_frames(frame)[0], ("-o", cube, "--force")
    whole = Reconstructor(calibration, fast=True)(shot)
    three, peak = whole.resampled(np.array([450.0, 550, 650])), float(whole.data.max())
    whole.save(cube)
    three.save(few)
    yield "info", ["info", cube], partial(describe, cube)
    yield "convert", ["convert", cube, folder / "x.hdr"], partial(whole.save, folder / "x.hdr", True)
    yield "simulate", ["simulate", cube, "-c", file, "-o", folder / "z.tif"], partial(simulate, whole, calibration)
    yield "evaluate", ["evaluate", cube, folder / "x.hdr", "--peak", peak], partial(evaluate, whole, whole, peak)

    for name in ("--fast", *METHODS):
        solve = Reconstructor(calibration, fast=True) if name == "--fast" else Reconstructor(calibration, name)
        if name == "preview":
            solve(shot)  # what it prepares serves every later frame
        option = [name] if name == "--fast" else ["--method", name]
        yield (
            f"reconstruct {' '.join(option)}",
            ["reconstruct", frame, "-c", file, *option, *writing],
            partial(solve, shot),
        )
    yield "interpolate", ["interpolate", few, *writing], partial(interpolate, three)
    yield "demosaic", ["demosaic", frame, *writing], partial(demosaic, shot)


def commands(folder: Path, width: int, height: int):
    for name, arguments, call in cases(folder, width, height):
        whole_s, gigabytes = command(*arguments)
        inside = f" ({seconds(call):.2f})" if call and whole_s < LONGEST_CALL_S else ""
        yield name, f"{whole_s:.{1 + (whole_s < 1)}f}{inside}; {gigabytes:.1f} GB"


def formats(folder: Path, width: int, height: int):
    cube = Cube(np.random.default_rng(0).random((31, height, width), np.float32), BANDS_NM)
    for name, (suffix, format) in FORMATS.items():
        times = []
        for _ in range(2):  # the first also imports the format's library
            with TemporaryDirectory(dir=folder) as place:
                path = Path(place, f"cube{suffix}")
                times.append(
                    [seconds(partial(write_cube, cube, path, format=format)), seconds(partial(read_cube, path))]
                )
        yield name, "{:.0f}, {:.0f}".format(*1e3 * np.min(times, 0))


def table(column, shapes) -> None:
    cells = {}
    for width, height in shapes:
        with TemporaryDirectory() as folder:
            for name, cell in column(Path(folder), width, height):
                cells.setdefault(name, []).append(cell)
                print(width, name, cell, file=sys.stderr, flush=True)
    print(markdown([["", *(f"{w} × {h}" for w, h in shapes)], *([f"`{name}`", *row] for name, row in cells.items())]))


def growth() -> None:
    """`reconstruct --fast` on noise through a binary mask, for longer recordings and larger frames."""
    rng = np.random.default_rng(0)
    for frames, height, width in ((100, 96, 96), (1000, 96, 96), (1, 2704, 3376), (1, 8551, 10676)):
        with TemporaryDirectory() as name:
            frame, file = Path(name, "frames.tif"), Path(name, "cal.h5")
            Calibration.from_mask(rng.random((height, width + 30), np.float32) < 0.5, BANDS_NM, "dd", 1).save(file)
            tifffile.imwrite(frame, rng.random((frames, height, width), np.float32), photometric="minisblack")
            costs = command("reconstruct", frame, "-c", file, "-o", Path(name, "cubes"), "--fast", "--no-check")
        print("{} frames of {} × {}: {:.1f} s, {:.1f} GB".format(frames, width, height, *costs), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "growth":
        growth()
    else:
        sizes = [tuple(map(int, size.split("x"))) for size in sys.argv[2:]] or SIZES
        table({"commands": commands, "formats": formats}[sys.argv[1]], sizes)

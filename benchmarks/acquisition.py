"""The figures in docs/capture.md and docs/rigs.md: python benchmarks/acquisition.py PART [--folder DIR].

Linux only. `make test` installs the TLSimu producer that `driver` and `cycles` load.
"""

import argparse
import gc
import resource
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
import tifffile

from ddcassi.acquisition import Camera, Settings, SimulatedBench, chart, open_camera, record, record_sweep
from ddcassi.acquisition.camera import Frame
from ddcassi.acquisition.pixels import FORMATS, unpack
from ddcassi.core import Region
from ddcassi.core.formats import read_frames
from ddcassi.rigs import Rig

WIDTH, HEIGHT = 3376, 2704
TLSIMU = Path(sys.prefix, "tlsimu/genicam/TLSimu.cti")
VIKY = Path(find_spec("genicam").origin).with_name("viky.cti")


def rig_of(preset, **camera):
    return Rig.load(preset).updated({"camera": camera})


def seconds(work):
    """Processor time, over all threads."""
    began = time.process_time()
    work()
    return time.process_time() - began


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def driver(folder):
    """Frames a second, against a bare harvesters loop that fetches and copies."""
    from harvesters.core import Harvester

    def bare_frames():
        with Harvester() as harvester:
            harvester.add_file(str(TLSIMU))
            harvester.update()
            with harvester.create(0) as acquirer:
                nodes = acquirer.remote_device.node_map
                nodes.Width.value, nodes.Height.value, nodes.PixelFormat.value = WIDTH, HEIGHT, "Mono8"
                acquirer.start()
                while True:
                    with acquirer.fetch(timeout=5) as buffer:
                        pixels = buffer.payload.components[0].data.copy()
                    yield pixels

    def our_frames():
        rig = rig_of("genicam", cti=TLSIMU, width=WIDTH, height=HEIGHT, pixel_format="Mono8")
        with open_camera(rig) as camera:
            yield from camera.stream()

    def rate(frames):
        times = [time.perf_counter() for _ in zip(range(220), frames, strict=False)]
        frames.close()
        return 200 / (times[-1] - times[19])

    bare, ours = map(median, zip(*[(rate(bare_frames()), rate(our_frames())) for _ in range(5)], strict=True))
    print(f"bare {bare:.1f} fps, driver {ours:.1f} fps: {ours / bare:.0%} (medians of 5 alternating runs)")


def unpacking(folder):
    data = np.random.default_rng(0).integers(0, 256, 2 * WIDTH * HEIGHT, np.uint8)
    for name in FORMATS:
        taken = min(seconds(lambda name=name: unpack(data, name, WIDTH, HEIGHT)) for _ in range(5))
        print(f"unpack {name}: {1000 * taken:.1f} ms")


class Metronome(Camera):
    """Fresh copies of a 16-bit frame at 9 fps, from four buffers: a frame that finds none free is lost.

    Neither producer delivers 16 bits, and the simulated camera cannot draw noise this fast.
    """

    def __init__(self):
        super().__init__(Rig.load("prototype"))
        self.settings = Settings(20.0, 0.0, Region(0, 0, WIDTH, HEIGHT), 1, "Mono16", "free")
        self._pixels = np.random.default_rng(0).integers(0, 60000, (HEIGHT, WIDTH), np.uint16)

    def _apply(self, changes):
        return self.settings

    def _start(self):
        self._began, self._id = time.monotonic(), -1

    def _poll(self):
        self._id = max(self._id + 1, int(9 * (time.monotonic() - self._began)) - 3)
        time.sleep(max(self._began + self._id / 9 - time.monotonic(), 0))
        return Frame(self._pixels.copy(), self._id, time.time_ns(), "Mono16")

    def _stop(self):
        """Nothing runs between polls."""

    _release = _stop


def recorder(folder):
    """A minute at the prototype's rate. It writes 9.9 GB."""
    path, began = folder / "run.tif", time.perf_counter()
    summary = record(Metronome(), path, 540)
    print(f"{summary} in {time.perf_counter() - began:.1f} s, peak memory {peak_mb():.0f} MB")
    with tifffile.TiffFile(path) as tiff:
        print(f"{path.stat().st_size / 1e9:.1f} GB, BigTIFF: {tiff.is_bigtiff}, shape {tiff.series[0].shape}")
    print("last frame is whole:", np.array_equal(read_frames(path)[-1].pixels, Metronome()._pixels))


def cycles(folder):
    """What 200 rounds of open, capture and close leave behind.

    Set MALLOC_MMAP_THRESHOLD_=1000000 MALLOC_ARENA_MAX=1, or what glibc keeps for reuse is counted too.
    """

    def held_after(rig, rounds):
        for _ in range(rounds):
            with open_camera(rig) as camera:
                camera.capture()
        time.sleep(0.1)
        gc.collect()
        files, threads = (len(list(Path("/proc/self", kind).iterdir())) for kind in ("fd", "task"))
        resident_mb = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
        return np.array([files, threads, len(gc.get_objects()), resident_mb])

    for rig in (rig_of("genicam", cti=VIKY, frame_rate_hz=200), rig_of("genicam", cti=TLSIMU)):
        before = held_after(rig, 10)
        growth = held_after(rig, 200) - before
        print(rig.camera.cti.name, "{:+.0f} files, {:+.0f} threads, {:+.0f} objects, {:+.1f} MB".format(*growth))


def simulator(folder):
    for width, height in ((512, 512), (WIDTH, HEIGHT)):
        rig = rig_of("simulated", width=width, height=height)
        bench = SimulatedBench(rig)
        sweep_s = seconds(lambda bench=bench: record_sweep(bench.camera, bench.source, folder / str(bench.shape)))
        print(f"{width} x {height}: sweep {sweep_s:.1f} s, peak memory {peak_mb():.0f} MB")
        bench = SimulatedBench(rig, chart(height, width))
        print(f"{width} x {height}: scene frame {seconds(bench.capture):.1f} s, peak memory {peak_mb():.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (driver, unpacking, recorder, cycles, simulator)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--folder", default=".", help="on the disk to be measured")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        parts[options.part](Path(scratch))

"""The time and memory of whole commands."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from ... import reconstruction
from ...core import DdcassiError


def command(*arguments: object) -> tuple[float, float]:
    """Run `ddcassi` in a new process; return the seconds, and the peak memory in GB as sampled every 5 ms."""
    began, peak = time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, "-m", "ddcassi.tools", *map(str, arguments)], stdout=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, child.memory_info().rss)
            time.sleep(0.005)
    if child.returncode:
        raise DdcassiError(f"`ddcassi {arguments[0]}` failed, so it cannot be timed.")
    return time.perf_counter() - began, peak / 1e9


def sensor_table(width: int, height: int, device: str | None, paper_s_per_pixel: float) -> list[list[str]]:
    """`ddcassi reconstruct` on the simulated prototype with a sensor of that size: the quicker of two runs."""
    table = [[f"`reconstruct` at {width} × {height}", "Seconds", "GB", "Against the paper", "Share of its FLOP/s"]]
    with TemporaryDirectory() as name:
        rig, sweep, calibration, frame, cube = (Path(name, n) for n in ("rig.yaml", "sweep", "c.h5", "y.tif", "x.tif"))
        rig.write_text(f"preset: simulated\ncamera: {{width: {width}, height: {height}}}\n")
        command("sweep", "--rig", rig, "-o", sweep, "--wavelengths", "400:700:75")
        command("calibrate", sweep, "-o", calibration)
        command("capture", "--rig", rig, "-o", frame)
        for fast in (False, True):
            options = [*(["--fast"] if fast else []), *(["--device", device] if device else [])]
            arguments = ("reconstruct", frame, "-c", calibration, "-o", cube, "--force", *options)
            seconds, gigabytes = min(command(*arguments) for _ in range(2))
            ratio = paper_s_per_pixel * width * height / seconds
            share = ratio * reconstruction.unrolled_flops_per_pixel(fast) / reconstruction.PAPER_FLOPS_PER_PIXEL
            label = "`--fast`" if fast else "default"
            table.append([label, f"{seconds:.1f}", f"{gigabytes:.2f}", f"{ratio:,.0f} ×", f"{share:.0%}"])
    return table

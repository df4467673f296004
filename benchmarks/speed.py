"""Whole commands' time and memory, beside the schedule of Choi et al. 2017 on the same machine.

Usage: python benchmarks/speed.py WORK_FOLDER        (Linux or macOS; needs 4 GB of disk)

That schedule is 4,000 float32 forward and backward passes through eleven 64-channel 3 × 3
convolutions. A few passes are timed, and scaled by pixels.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

SIZES = [(512, 512), (1001, 777), (3376, 2704)]


def command(*arguments) -> tuple[float, float]:
    """Seconds, and the peak memory in GB."""
    began = time.perf_counter()
    with subprocess.Popen([Path(sys.executable).with_name("ddcassi"), *arguments], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return time.perf_counter() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def paper_seconds_per_pixel(side: int = 128) -> float:
    import torch

    layers = [layer for _ in range(11) for layer in (torch.nn.Conv2d(64, 64, 3, padding=1), torch.nn.ReLU())]
    network = torch.nn.Sequential(*layers).requires_grad_(False).to(memory_format=torch.channels_last)
    codes = torch.rand(1, 64, side, side).contiguous(memory_format=torch.channels_last).requires_grad_()
    times = []
    for _ in range(8):
        began = time.perf_counter()
        network(codes).square().sum().backward()
        times.append(time.perf_counter() - began)
    return 4000 * min(times) / side**2


def main(work: Path) -> None:
    rows = []
    for width, height in SIZES:
        folder = work / f"{width}x{height}"
        rig, sweep, frame, calibration = (folder / name for name in ("rig.yaml", "sweep", "frame.tif", "cal.h5"))
        if not frame.exists():
            folder.mkdir(parents=True, exist_ok=True)
            rig.write_text(f"preset: simulated\ncamera: {{width: {width}, height: {height}}}\n")
            command("sweep", "--rig", rig, "-o", sweep, "--force")
            command("capture", "--rig", rig, "-o", frame)
        calibrating = command("calibrate", sweep, "-o", calibration, "--force")
        solving = command("reconstruct", frame, "-c", calibration, "-o", folder / "cube.tif", "--force")
        rows.append((width, height, calibrating, solving))
    paper = paper_seconds_per_pixel()
    print("| Frame | `calibrate` | `reconstruct` | Against the paper's schedule |\n|---|---|---|---|")
    for width, height, *costs in rows:
        cells = " | ".join(f"{seconds:.1f} s, {gigabytes:.1f} GB" for seconds, gigabytes in costs)
        print(f"| {width} × {height} | {cells} | {paper * width * height / costs[1][0]:,.0f} × |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

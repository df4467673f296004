"""Time `ddcassi view` on a full-sensor cube, in Chromium: `python benchmarks/pages.py DIR`."""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import numpy as np
from playwright.sync_api import sync_playwright

from ddcassi.core import Cube

DDCASSI = shutil.which("ddcassi", path=Path(sys.executable).parent)

cube = Cube(np.random.default_rng(0).random((31, 2704, 3376), np.float32), np.arange(400.0, 701, 10))
print("Seconds from the command's start to its address, and to the picture on screen; to another band")
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1600, "height": 900})
    for suffix in (".tif", ".npy", ".hdr", ".bip", ".h5", ".mat", ".exr"):
        with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
            cube.save(path := Path(folder, f"a{suffix}"))
            start = time.perf_counter()
            with Popen([DDCASSI, "view", path, "--no-browser"], stdout=PIPE, stderr=DEVNULL) as view:
                address = view.stdout.readline().decode()
                served = time.perf_counter()
                tab.goto(address)
                tab.wait_for_function("() => document.querySelector('canvas').dataset.pictures")
                shown = time.perf_counter()
                tab.wait_for_timeout(500)
                before = tab.get_attribute("#picture0", "data-pictures")
                slid = time.perf_counter()
                tab.fill("#band", "3")
                tab.wait_for_function(
                    "(n) => document.querySelector('canvas').dataset.pictures > +n", arg=before
                )
                print(f"{suffix:6}{served - start:6.2f}{shown - start:6.2f}{time.perf_counter() - slid:6.2f}")
                view.terminate()

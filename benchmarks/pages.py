"""Time `view` and `live` at the full sensor, in Chromium: `python benchmarks/pages.py DIR`."""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import numpy as np
from playwright.sync_api import sync_playwright

from acquisition import HEIGHT, WIDTH, Metronome
from ddcassi.core import Cube
from ddcassi.tools.web.feed import Feed
from ddcassi.tools.web.live import Live
from ddcassi.tools.web.server import serving

DDCASSI = shutil.which("ddcassi", path=Path(sys.executable).parent)


def pictures(tab, more_than=0):
    count = "(n) => +document.querySelector('canvas').dataset.pictures > n && document.querySelector('canvas')"
    return int(tab.wait_for_function(count, arg=more_than).get_attribute("data-pictures"))


def view(tab):
    cube = Cube(np.random.default_rng(0).random((31, HEIGHT, WIDTH), np.float32), np.arange(400.0, 701, 10))
    print("view: seconds from the command's start to its address, and to the picture; to another band")
    for suffix in (".tif", ".npy", ".hdr", ".h5", ".mat", ".exr"):
        with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
            cube.save(path := Path(folder, f"a{suffix}"))
            start = time.perf_counter()
            with Popen([DDCASSI, "view", path, "--no-browser"], stdout=PIPE, stderr=DEVNULL) as viewer:
                address = viewer.stdout.readline().decode()
                served = time.perf_counter()
                tab.goto(address)
                pictures(tab)
                shown = time.perf_counter()
                tab.wait_for_timeout(500)
                before, slid = pictures(tab), time.perf_counter()
                tab.fill("#band", "3")
                pictures(tab, before)
                print(f"{suffix:6}{served - start:6.2f}{shown - start:6.2f}{time.perf_counter() - slid:6.2f}")
                viewer.terminate()


def live(tab):
    """Record for 15 s at 9 fps while a page watches, and again with the page 20 times slower."""
    with (
        tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder,
        Feed(Metronome(), Path(folder)) as feed,
        serving(Live(feed).page()) as address,
    ):
        tab.goto(address)
        for slowdown in (1, 20):
            tab.context.new_cdp_session(tab).send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
            before, start = pictures(tab), time.perf_counter()
            feed.start_recording(135)
            while feed.recorded is not None:
                time.sleep(0.1)
            rate = (pictures(tab) - before) / (time.perf_counter() - start)
            print(f"live, slowed {slowdown}×: {rate:.1f} pictures a second; {feed.message.split(': ')[-1]}")


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for part in (view, live):
        part(browser.new_page(viewport={"width": 1600, "height": 900}))

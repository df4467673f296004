"""The pages in a real headless Chromium, and their server's guards."""

import csv
import http.client
import json
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from ddcassi.acquisition import SimulatedBench, open_camera
from ddcassi.calibration import Calibration
from ddcassi.core import Cube, InputError
from ddcassi.core.formats import read_frames
from ddcassi.rigs import Rig
from ddcassi.tools.web.feed import Feed
from ddcassi.tools.web.live import Live
from ddcassi.tools.web.preview import Preview
from ddcassi.tools.web.server import Page, serving
from ddcassi.tools.web.viewer import Viewer

NM = np.arange(400.0, 701, 50)
RIG = Rig.load("simulated").updated({"camera": {"width": 192, "height": 160, "frame_rate_hz": 20, "exposure_ms": 10}})
HOSTILE_NAME = "=<img src=x onerror=alert(1)>.tif"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("no chromium on PATH")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program)) as chromium,
    ):
        yield chromium


@pytest.fixture
def tab(browser):
    with closing(browser.new_context(viewport={"width": 1160, "height": 800})) as context:
        errors = []
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture
def stack():
    with ExitStack() as exits:
        yield exits


@pytest.fixture
def live(stack, tmp_path):
    """Start the live page of a small simulated bench; gives its address and its feed."""

    def start(calibration=None, **changes):
        feed = stack.enter_context(Feed(open_camera(RIG.updated(changes)), tmp_path))
        page = stack.enter_context(Live(feed, calibration and Preview(feed, calibration))).page()
        return stack.enter_context(serving(page)), feed

    return start


def fetch(address, name="", method="GET", headers=(), **values):
    parts = urlsplit(address)
    query = urlencode({key: json.dumps(value) for key, value in values.items()})
    with closing(http.client.HTTPConnection(parts.netloc)) as connection:
        connection.request(method, f"{parts.path}{name}?{query}", headers=dict(headers))
        response = connection.getresponse()
        return response.status, response.read()


def shown(tab, canvas, across=0.5, down=0.5):
    """The colour on a canvas, at fractions of its size."""
    return tab.locator(canvas).evaluate(
        "(c, [x, y]) => [...c.getContext('2d').getImageData(x * c.width, y * c.height, 1, 1).data]",
        [across, down],
    )[:3]


def wait_for(tab, condition):
    for _ in range(600):
        if condition():
            return
        tab.wait_for_timeout(50)
    pytest.fail("the page never got there")


def halves():
    """A cube (7, 20, 40) that is blue on the left and red on the right."""
    data = np.zeros((7, 20, 40), np.float32)
    data[:2, :, :20] = 0.5
    data[4:, :, 20:] = 1
    data[0, 10, 30] = np.nan
    return Cube(data, NM, metadata={"source": HOSTILE_NAME})


def test_the_viewer_shows_and_exports_two_cubes(tab, stack):
    cubes = [(HOSTILE_NAME, halves()), ("b.npy", Cube(np.full((2, 20, 40), 3, "u2"), [425, 700]))]
    address = stack.enter_context(serving(Viewer(cubes).page()))
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(address)
    wait_for(tab, lambda: any(shown(tab, "#picture0", 0.75)))
    assert np.argmax(shown(tab, "#picture0", 0.25)) == 2 and np.argmax(shown(tab, "#picture0", 0.75, 0.45)) == 0
    expect(tab.locator("#name0")).to_have_text(f"A: {HOSTILE_NAME}")
    assert tab.locator("img").count() == 0

    tab.fill("#band", "5")
    expect(tab.locator("#name1")).to_have_text("B: b.npy, 700 nm")
    wait_for(tab, lambda: shown(tab, "#picture0", 0.25) == [0, 0, 0])
    assert shown(tab, "#picture0", 0.75) == [255, 255, 255]

    area = tab.locator("#picture0").bounding_box()

    def on_screen(x, y):
        scale = area["width"] / 40
        return area["x"] + (x + 0.5) * scale, area["y"] + area["height"] / 2 + (y - 9.5) * scale

    tab.mouse.click(*on_screen(30, 10))
    expect(tab.locator("#marks li")).to_contain_text(["1: x 30, y 10"])
    tab.keyboard.down("Shift")
    tab.mouse.move(*on_screen(15, 2))
    tab.mouse.down()
    tab.mouse.move(*on_screen(34, 5))
    tab.mouse.up()
    expect(tab.locator("#marks li")).to_contain_text(["1:", "2: x 15, y 2, mean of 20 × 4"])

    with tab.expect_download() as download:
        tab.click("#csv")
    header, *rows = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert header[:2] == ["wavelength_nm", f"A1 {HOSTILE_NAME} x=30:31 y=10:11"]
    assert rows[0] == ["400.0", "", "", "0.125", ""]
    assert rows[1] == ["425.0", "", "3.0", "", "3.0"]
    assert rows[-1] == ["700.0", "1.0", "3.0", "0.75", "3.0"]

    with tab.expect_download() as download:
        tab.click("#png0")
    with Image.open(download.value.path()) as picture:
        assert np.array_equal(picture, 255 * halves().data[5])
    assert all(url.startswith(address) for url in requests)


def test_the_live_page_exposes_zooms_snaps_and_records(tab, live, tmp_path):
    address, feed = live()
    tab.goto(address)
    expect(tab.locator("#focus meter")).to_have_count(5)
    tab.fill("#exposure", "150")
    tab.press("#exposure", "Enter")
    expect(tab.locator("#saturated")).to_have_class("right alarm")
    wait_for(tab, lambda: shown(tab, "#frame", 0.1, 0.72) == [255, 0, 0])  # the chart's white
    tab.click("#auto")
    expect(tab.locator("#saturated")).to_have_class("right faint")
    wait_for(tab, lambda: 0.7 < np.quantile(feed.shot().pixels, 0.9999) / 4095 < 0.95)
    tab.fill("#exposure", "-1")
    tab.press("#exposure", "Enter")
    expect(tab.locator("#error")).to_contain_text("positive")

    tab.click("#pixels")
    expect(tab.locator("#zoom")).to_have_text("800%")
    area = tab.locator("#frame").bounding_box()
    tab.mouse.move(area["x"] + area["width"] / 2 + 20, area["y"] + area["height"] / 2 - 4)
    expect(tab.locator("#cursor")).to_contain_text("x 98, y 79:")

    tab.click("#snap")
    expect(tab.locator("#message")).to_contain_text("Saved")
    (snap,) = read_frames(next(tmp_path.glob("snap_*.tif")))
    assert snap.shape == (160, 192) and snap.exposure_ms == feed.camera.settings.exposure_ms
    tab.click("#record")
    expect(tab.locator("#exposure")).to_be_disabled()
    wait_for(tab, lambda: feed.recorded > 2)
    tab.click("#record")
    expect(tab.locator("#message")).to_contain_text("Saved")
    frames = read_frames(next(tmp_path.glob("recording_*.tif")))
    expect(tab.locator("#message")).to_contain_text(f": {len(frames)} frames")


def test_the_live_page_measures_what_the_prisms_leave(tab, live):
    address, _ = live(bench={"residual_dispersion_px": 4}, camera={"gain_db": 20, "exposure_ms": 1})
    tab.goto(address)
    expect(tab.locator("#first-nm")).to_have_value("450")
    tab.click("#measure")
    expect(tab.locator("#scene-moved")).to_contain_text("The scene moved x +2.")  # 61% of 400 to 700 nm
    expect(tab.locator("#mask-moved")).to_contain_text("The mask moved x +7.")


def test_a_calibration_adds_colour_spectra_and_drift(tab, live):
    bands = np.arange(400.0, 701, 10)
    calibration = Calibration.from_mask(SimulatedBench(RIG).true_codes(bands), bands)
    address, _ = live(calibration, bench={"drift_px": [0, 0.5], "black_level": 0})
    tab.goto(address)
    expect(tab.locator("#drift")).to_contain_text(re.compile(r"Drift: 0\.[45]\d px"))
    expect(tab.locator("#preview")).to_have_attribute("data-pictures", re.compile("."))
    area = tab.locator("#preview").bounding_box()
    height = area["width"] * 160 / 192 / area["height"]
    for across, channel in ((0.1, 2), (0.26, 1), (0.42, 0)):  # the chart's blue, green and red
        assert np.argmax(shown(tab, "#preview", across, 0.5 - 0.08 * height)) == channel
    red = json.loads(fetch(address, "preview", after=0, cursor=[80, 67])[1])["spectrum"]
    assert red[25] > 3 * red[12]


def test_filters_changed_by_hand_are_asked_for_on_the_page(tab, live):
    address, _ = live(source={"driver": "manual", "settle_s": 0})
    tab.goto(address)
    expect(tab.locator("#first-nm")).to_have_value("450")
    tab.click("#measure")
    expect(tab.locator("#prompt")).to_have_text("Put the 450 nm filter in")
    tab.click("#done")
    expect(tab.locator("#prompt")).to_have_text("Put the 650 nm filter in")
    tab.click("#measure")
    expect(tab.locator("#measure")).to_have_text("Measure")
    expect(tab.locator("#prompt")).to_be_hidden()


def test_a_lost_camera_is_reported_and_its_recording_kept(live, tmp_path):
    address, feed = live(bench={"disconnect_after_frames": 8})
    assert fetch(address, "record", "POST")[0] == 200
    while not (status := json.loads(fetch(address, "status", after=99, cursor=[0, 0])[1]))["problem"]:
        pass
    assert "disconnected" in status["problem"] and "disconnected" in feed.message
    assert len(read_frames(next(tmp_path.glob("recording_*.tif")))) > 0


def test_a_stuck_page_never_holds_up_a_recording(live, tmp_path, monkeypatch):
    stuck, release = threading.Event(), threading.Event()
    monkeypatch.setattr("ddcassi.tools.web.live.mask_contrast", lambda *_: (stuck.set(), release.wait(60)))
    address, feed = live(camera={"frame_rate_hz": None})
    page = threading.Thread(target=fetch, args=[address, "status"], kwargs={"after": 0, "cursor": [0, 0]})
    feed.newest(timeout_s=60)
    page.start()
    assert stuck.wait(60)
    fetch(address, "record", "POST", frames=30)
    assert fetch(address, "configure", "POST", exposure_ms=1)[0] == 400 or feed.recorded is None
    feed.between_frames(release.set).result(60)
    page.join()
    ids = [frame.frame_id for frame in read_frames(next(tmp_path.glob("recording_*.tif")))]
    assert ids == list(range(ids[0], ids[0] + 30))


def test_only_the_pages_own_address_is_served(live, tmp_path):
    address, _ = live()
    root = f"http://{urlsplit(address).netloc}/"
    assert urlsplit(address).hostname == "127.0.0.1"
    assert fetch(address, "bench")[0] == 200
    for refused in (
        fetch(root),
        fetch(root, "wrong/bench"),
        fetch(root, "%C3%A9/bench"),
        fetch(address, "bench", headers={"Host": "rebound.test"}),
        fetch(address, "snap", "POST", headers={"Origin": "http://127.0.0.1:1"}),
        fetch(address, "snap", "POST", headers={"Origin": "null"}),
    ):
        assert refused[0] == 403
    assert fetch(address, "snap")[0] == fetch(address, "../server.py")[0] == 404
    assert fetch(address, "frame", box=[0, 0, 9], step=0, stretch=False)[0] == 400
    assert not list(tmp_path.iterdir())


def test_another_page_in_the_browser_can_neither_read_nor_drive(tab, live, stack, tmp_path):
    """Even one that has somehow learnt the secret."""
    address, _ = live()
    tab.route("**/neighbour", lambda route: route.fulfill(content_type="text/html", body="<body>"))
    tab.goto(stack.enter_context(serving(Page("view.html", {}))) + "neighbour")
    outcomes = tab.evaluate(
        """async (address) => {
            const image = new Image();
            image.src = `${address}frame?box=[0,0,9,9]&step=1&stretch=true`;
            const blind = { method: "POST", mode: "no-cors" };
            const tries = [fetch(`${address}bench`), fetch(`${address}snap`, blind)];
            return (await Promise.allSettled([image.decode(), ...tries])).map((outcome) => outcome.status);
        }""",
        address,
    )
    assert outcomes == ["rejected"] * 3
    assert not list(tmp_path.iterdir())


def test_a_taken_port_is_a_message(stack):
    port = urlsplit(stack.enter_context(serving(Page("view.html", {})))).port
    with pytest.raises(InputError, match=f"port {port}"), serving(Page("view.html", {}), port):
        pass


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_terminating_live_finishes_its_recording(tmp_path):
    (tmp_path / "rig.yaml").write_text("preset: simulated\ncamera: {width: 64, height: 64, exposure_ms: 5}")
    command = [sys.executable, "-c", "from ddcassi.tools.cli import main; main()"]
    command += ["live", "--rig", "rig.yaml", "-o", "shots", "--no-browser"]
    with subprocess.Popen(command, cwd=tmp_path, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        try:
            address = run.stdout.readline().strip()
            fetch(address, "record", "POST")
            while not json.loads(fetch(address, "status", after=10**6, cursor=[0, 0])[1])["recorded"]:
                pass
        finally:
            run.send_signal(signal.SIGTERM)
        messages = run.communicate(timeout=60)[1]
    assert run.returncode == 0 and "Traceback" not in messages
    assert f": {len(read_frames(next((tmp_path / 'shots').iterdir())))} frames" in messages

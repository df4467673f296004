import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile

from ddcassi.acquisition import open_camera, record, recorder
from ddcassi.core import Cube
from ddcassi.core.formats import read_frames
from ddcassi.core.formats.recording import RecordingWriter
from ddcassi.rigs import Rig

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Writes lab.yaml, and returns the command that records a white field with it."""
    monkeypatch.chdir(tmp_path)

    def write(**bench):
        rig = {
            "preset": "simulated",
            "camera": {"width": 96, "height": 64, "exposure_ms": 10},
            "bench": bench,
        }
        Path("lab.yaml").write_text(json.dumps(rig))
        return ["capture", "--rig", "lab.yaml", "--white", "-o", "run.tif"]

    return write


def start(arguments, before="pass"):
    # A test run that was started in the background passes on an ignored SIGINT.
    code = f"import signal; signal.signal(2, signal.default_int_handler); {before}; "
    code += "from ddcassi.tools.cli import main; main()"
    command = [sys.executable, "-B", "-c", code, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for_frames(process):
    while not Path("run.tif").exists() or Path("run.tif").stat().st_size < 200_000:
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def kept(ddcassi):
    """How many frames run.tif holds, having checked that they are exactly those the camera made."""
    frames = read_frames("run.tif")
    with open_camera(Rig.load("lab.yaml")) as camera:
        camera.source.target = "white"
        made = list(camera.stream(len(frames)))
    np.testing.assert_array_equal(tifffile.imread("run.tif"), [shot.pixels for shot in made])
    assert [(shot.frame_id, shot.exposure_ms) for shot in frames] == [(shot.frame_id, 10) for shot in made]
    assert json.loads(ddcassi("info", "run.tif", "--json").out)["shape"] == [len(frames), 64, 96]
    return len(frames)


def test_kill(lab, ddcassi):
    with start([*lab(), "--frames", "0"]) as process:
        wait_for_frames(process)
        process.kill()
    assert kept(ddcassi) >= Path("run.tif").stat().st_size // (2 * 96 * 64 + 3000) - 1 > 10


@posix
@pytest.mark.parametrize(("frames", "code"), [("0", 0), ("9999999", 130)])
def test_ctrl_c(lab, ddcassi, frames, code):
    with start([*lab(), "--frames", frames]) as process:
        wait_for_frames(process)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, err) == (code, "")
    assert f"{kept(ddcassi)} frames" in out


@posix
def test_full_disk(lab, ddcassi):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (110_000, 110_000))"
    with start([*lab(), "--frames", "0"], limit) as process:
        _, err = process.communicate()
    assert (process.returncode, err.count("\n")) == (1, 1)
    assert "its first 7 frames are kept" in err
    assert kept(ddcassi) == 7


def test_disconnect(lab, ddcassi):
    err = ddcassi(*lab(disconnect_after_frames=9), "--frames", 20, fails=True).err
    assert "keeps the 9 frames" in err
    assert "disconnected" in err
    assert kept(ddcassi) == 9


def test_a_run_that_gets_no_frame_spares_the_old_file(lab, ddcassi):
    Path("run.tif").write_text("old")
    assert "--force" in ddcassi(*lab(), fails=True).err
    ddcassi(*lab(disconnect_after_frames=0), "--force", fails=True)
    assert Path("run.tif").read_text() == "old"


def test_lost_frames_are_counted_stored_and_shown(lab, ddcassi):
    result = ddcassi(*lab(dropped_frames=0.2, incomplete_frames=0.1), "--frames", 60)
    ids = [shot.frame_id for shot in read_frames("run.tif")]
    stored = json.loads(ddcassi("info", "run.tif", "--json").out)["metadata"]
    dropped, incomplete = stored["dropped_frames"], stored["incomplete_frames"]
    assert min(dropped, incomplete) > 0
    assert dropped + incomplete == ids[-1] - ids[0] + 1 - 60
    assert f"{dropped} dropped, {incomplete} incomplete" in result.out
    assert f"{dropped} frames were dropped" in result.err


def test_a_slow_disk_fills_a_bounded_queue(small, monkeypatch, tmp_path):
    append, written, backlog = RecordingWriter.append, [], []
    monkeypatch.setattr(recorder, "_QUEUE_BYTES", 5 * 2 * 96 * 64)
    monkeypatch.setattr(RecordingWriter, "append", lambda *call: written.append((time.sleep(0.01), append(*call))))
    with open_camera(small()) as camera:
        camera.source.dark()
        record(
            camera,
            tmp_path / "a.tif",
            30,
            progress=lambda _, done, total: backlog.append(done - len(written)),
        )
    assert max(backlog) <= 5
    assert len(read_frames(tmp_path / "a.tif")) == 30


def test_the_commands_lights_and_scene(lab, ddcassi):
    def shot(*options):
        result = ddcassi("capture", "--rig", "lab.yaml", "-o", "a.tif", "--force", *options)
        return read_frames("a.tif")[0], result.err

    lab()
    half = np.ones((3, 32, 48), np.float32)
    half[..., 24:] = 0
    Cube(half, np.array([450.0, 550, 650])).save("half.tif")
    scene, _ = shot("--scene", "half.tif", "--exposure", "auto", "--average", 2)
    dark, _ = shot("--scene", "half.tif", "--exposure", "auto", "--dark")
    assert (dark.exposure_ms, dark.metadata["target"], scene.averaged) == (scene.exposure_ms, "dark", 2)
    assert scene.pixels[:, 50:].mean() == pytest.approx(dark.pixels.mean(), abs=1)
    assert scene.pixels[:, :46].mean() > 1500
    line, _ = shot("--wavelength", 532, "--exposure", "auto")
    assert line.metadata["wavelength_nm"] == 532
    assert line.pixels.std() > 0.4 * line.pixels.mean()
    assert "saturated" in shot("--white", "--exposure", 500)[1]
    assert "--exposure" in ddcassi(*lab(), "--exposure", "1,5", fails=True).err

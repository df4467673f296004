"""Nothing that existed is lost, and nothing half-written passes for a result."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ddcassi.calibration import Calibration
from ddcassi.core import Capture, Cube, OutputError, check_output, claimed, staged
from ddcassi.core.formats import read_frames, write_cube, write_picture
from ddcassi.core.formats.recording import RecordingWriter, write_recording

VALUES = np.random.default_rng(0).random((3, 30, 41), np.float32)
CUBE = Cube(VALUES, [450, 550, 650])
WRITERS = {
    **dict.fromkeys(("a.tif", "a.npy", "a.mat", "a.h5", "a.hdr", "a.exr", "a"), CUBE.save),
    "band.tif": Cube(VALUES[:1]).save,
    "new.mat": lambda path, force: write_cube(CUBE, path, force, "matlab-7.3"),
    "run.tif": lambda path, force: write_recording(path, map(Capture, VALUES), force),
    "a.png": lambda path, force: write_picture(path, CUBE.to_srgb(), force),
    "cal.h5": Calibration.from_mask(VALUES[0], [450, 550], step_px=1).save,
}


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


@pytest.mark.parametrize("name", WRITERS)
def test_a_disk_that_fills_even_at_the_last_byte_is_an_error_and_keeps_the_old_file(tmp_path, name):
    resource = pytest.importorskip("resource")
    WRITERS[name](tmp_path / name, False)
    before = contents(tmp_path)
    size = max(len(held) for held in before.values() if held)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (10, size // 2, size - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OutputError, match=r"too large|has room") as error:
                WRITERS[name](tmp_path / name, True)
            assert ".ddcassi-" not in str(error.value)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert contents(tmp_path) == before


def test_a_place_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    check_output(tmp_path / "new" / "deeper" / "cube.tif")
    with pytest.raises(OutputError, match="file is not a folder"):
        check_output(tmp_path / "file" / "deeper" / "cube.tif")


@pytest.mark.parametrize("step", range(4))
@pytest.mark.parametrize("name", ["a.hdr", "a.img"])
def test_a_header_is_never_beside_another_cube_s_data(tmp_path, monkeypatch, name, step):
    CUBE.save(tmp_path / name)
    before, replace, moves = contents(tmp_path), Path.replace, iter(range(99))

    def interrupted(source, target):
        pair = [file.read_bytes() == old for file, old in before.items() if file.exists()]
        assert len(set(pair)) < 2  # which is what a kill would leave
        if next(moves) == step:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Cube(VALUES[:2], [500, 600]).save(tmp_path / name, force=True)
    assert contents(tmp_path) == before


def test_the_second_of_two_writers_is_refused(tmp_path):
    with staged(tmp_path / "a.hdr") as stage:
        for name in ("a.hdr", "a.bil"):
            with pytest.raises(OutputError, match=r"Another run is writing .*a\.hdr"):
                CUBE.save(tmp_path / name, force=True)
        CUBE.save(tmp_path / "a.npy")
        stage.write_text("first")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.hdr", "a.npy"]


def test_a_running_recording_is_not_replaced(tmp_path):
    with RecordingWriter(tmp_path / "a.tif") as writer:
        writer.append(Capture(VALUES[0]))
        with pytest.raises(OutputError, match="Another run"):
            write_recording(writer.path, [Capture(VALUES[2])], force=True)
        writer.append(Capture(VALUES[1]))
    np.testing.assert_array_equal([frame.pixels for frame in read_frames(writer.path)], VALUES[:2])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_command_that_is_ended_while_writing_keeps_the_old_file(tmp_path, ending):
    for name in ("in.npy", "out.npy"):
        CUBE.save(tmp_path / name)
    before = contents(tmp_path)
    code = "from ddcassi.core.formats import npy; from ddcassi.tools.cli import main; "
    code += "npy.planes = lambda *_: print(flush=True) or input(); main()"
    command = [sys.executable, "-c", code, "convert", "in.npy", "out.npy", "--force"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(OutputError, match="Another run"), claimed(tmp_path / "out.npy"):
            pass
        process.send_signal(getattr(signal, ending))
        assert process.wait() == (-9 if ending == "SIGKILL" else 130)
    assert before.items() <= contents(tmp_path).items() if ending == "SIGKILL" else before == contents(tmp_path)
    CUBE.save(tmp_path / "out.npy", force=True)


def test_force_never_replaces_an_input_under_another_name(tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / "b").hardlink_to(tmp_path / "a")
    with pytest.raises(OutputError, match="an input"):
        check_output(tmp_path / "b", True, [tmp_path / "a"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_force_never_replaces_what_is_not_a_file(tmp_path):
    os.mkfifo(tmp_path / "a.npy")
    with pytest.raises(OutputError, match="device"):
        CUBE.save(tmp_path / "a.npy", force=True)


@pytest.mark.parametrize(
    "command",
    [
        "convert bands bands/550nm.tif",
        "capture --rig simulated --scene bands -o bands/550nm.tif",
        "calibrate bands -o bands/550nm.tif",
        "calibrate bands -o new.h5 --report bands/source.csv",
        "calibrate --update cal.h5 --target bands -o bands/550nm.tif",
        "calibrate --mask a.img --wavelengths 450:650:100 -o a.hdr",
        "calibrate --mask a.img --wavelengths bands/source.csv -o bands/source.csv",
        "calibrate --update cal.h5 -o new.h5 --report cal.h5",
        "calibrate --update cal.h5 -o new.h5 --report bands/../new.h5",
        "reconstruct a.img -c cal.h5 -o a.bil",
        "reconstruct a.img -c cal.h5 --dark bands -o bands/550nm.tif",
    ],
)
def test_no_command_replaces_a_part_of_its_input(ddcassi, tmp_path, command):
    for name, save in (("bands", CUBE.save), ("a.hdr", CUBE.save), ("cal.h5", WRITERS["cal.h5"])):
        save(name)
    Path("bands/source.csv").write_text("450\n550\n650\n")
    before = contents(tmp_path)
    said = ddcassi(*command.split(), "--force", fails=True).err
    assert "would replace an input" in said or "a name of its own" in said
    assert contents(tmp_path) == before

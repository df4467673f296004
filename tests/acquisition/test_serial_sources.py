"""The serial sources, against pseudo-terminals that follow each instrument's protocol."""

import os
import select
import threading

import pytest

from ddcassi.acquisition import open_camera, open_source, record_sweep
from ddcassi.core import DeviceError, InputError
from ddcassi.core.formats import list_sweep

pty = pytest.importorskip("pty", reason="needs pseudo-terminals", exc_type=ImportError)
DRIVERS = ["kurios", "varispec", "cornerstone"]


class Instrument:
    echoes, end, mute, jammed = True, "\r", False, False

    def __init__(self):
        self.nm, self.visited, self.line = 550.0, [], ""

    def go(self, nm):
        if not self.jammed:
            self.nm = nm
            self.visited.append(nm)

    def hear(self, character):
        reply = character * self.echoes
        if character != self.end:
            self.line += character
            return reply
        line, self.line = self.line.strip(), ""
        return reply + self.answer(line)


class Kurios(Instrument):
    echoes, cold, manual = False, 2, False

    def answer(self, line):
        if line == "ST?":
            self.cold -= 1
            return f"ST={1 if self.cold > 0 else 2}\r>"
        if line == "OM=1":
            self.manual = True
        elif line.startswith("WL=") and self.manual and self.cold <= 0:
            self.go(round(float(line[3:])))
        else:
            answers = {"SP?": "WLmax=730.000\rWLmin=420.000", "WL?": f"WL={self.nm:.3f}"}
            return answers.get(line, "CMD_NOT_DEFINED") + "\r>"
        return ">"


class VariSpec(Instrument):
    status, busy, fault = 0x40, 0, 3

    def hear(self, character):
        if character == "!":
            self.busy -= 1
            return "!<" if self.busy > 0 else "!>"
        return "@" + chr(self.status) if character == "@" else super().hear(character)

    def answer(self, line):
        if line in ("E1", "I1"):
            self.status, self.busy = self.status | (2 if line == "E1" else 1), 2
        elif line == "R1":
            self.fault = 0
        elif line.startswith("W ") and self.status & 3 == 3 and self.busy <= 0:
            self.go(float(line[2:]))
        elif line.endswith("?"):
            return {
                "V?": "V   200  420.00  730.00 50527",
                "W?": f"W {self.nm:.3f}",
                "R?": f"R     {self.fault}",
            }[line] + "\r"
        elif line not in ("B0", "G0"):
            self.fault = 1
        return ""


class Cornerstone(Instrument):
    end, shutter, status, error = "\n", "O", 32, 1

    def answer(self, line):
        word, _, value = line.partition(" ")
        if word == "STB?":
            status, self.status = self.status, 0
            return f"{status:02}\r\n"
        if word.endswith("?"):
            return {"ERROR?": f"{self.error}", "WAVE?": f"{self.nm + 0.012:.3f}"}[word] + "\r\n"
        if word == "GOWAVE" and float(value) <= 730:
            self.go(float(value))
        elif word == "SHUTTER" and value != self.shutter:
            self.shutter = value
        elif line not in ("HANDSHAKE 0", "UNITS NM"):
            self.status, self.error = 32, {"GOWAVE": 3, "SHUTTER": 7}.get(word, 1)
        return ""


@pytest.fixture(params=DRIVERS)
def bench(request, small):
    instrument = dict(zip(DRIVERS, (Kurios, VariSpec, Cornerstone), strict=True))[request.param]()
    ours, theirs = pty.openpty()
    stop = threading.Event()

    def serve():
        while not stop.is_set():
            if select.select([ours], [], [], 0.01)[0]:
                reply = "".join(map(instrument.hear, os.read(ours, 99).decode()))
                os.write(ours, b"" if instrument.mute else reply.encode())

    thread = threading.Thread(target=serve)
    thread.start()
    source = {"driver": request.param, "port": os.ttyname(theirs), "settle_s": 0}
    with open_camera(small(source=source)) as camera:
        camera.source.target = "white"
        yield instrument, camera
    stop.set()
    thread.join()
    os.close(ours)
    os.close(theirs)


def test_a_sweep(bench, tmp_path):
    instrument, camera = bench
    asked = []
    with open_source(camera, asked.append) as source:
        record_sweep(camera, source, tmp_path, [450, 550, 650])
    assert instrument.visited == [550, 450, 650, 550]
    assert list(list_sweep(tmp_path).frames) == [450, 550, 650]
    assert instrument.shutter == "C" if isinstance(instrument, Cornerstone) else asked == ["Cap the lens"]


def test_a_wavelength_that_is_not_reached_is_an_error(bench):
    instrument, camera = bench
    with open_source(camera, print) as source:
        with pytest.raises(DeviceError, match=r"420 to 730 nm|error 3"):
            source.tune(800)
        instrument.jammed = True
        with pytest.raises(DeviceError, match=r"went to 550.* asked for 600"):
            source.tune(600)


def test_a_silent_instrument_is_an_error_and_frees_the_port(bench):
    instrument, camera = bench
    instrument.mute, patient = True, camera.rig
    camera.rig = patient.updated({"source": {"timeout_s": 0.15}})
    with pytest.raises(DeviceError, match="with nothing"):
        open_source(camera, print)
    instrument.mute, camera.rig = False, patient
    with open_source(camera, print) as source:
        source.tune(500)
    assert instrument.nm == 500


def test_a_missing_port_is_named(small, tmp_path):
    with pytest.raises(InputError, match=r"source\.port"):
        open_source(open_camera(small(source={"driver": "kurios"})), print)
    with pytest.raises(DeviceError, match="Cannot open"):
        open_source(open_camera(small(source={"driver": "kurios", "port": str(tmp_path / "none")})), print)

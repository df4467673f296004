import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from ddcassi.acquisition import SimulatedBench, record_sweep
from ddcassi.calibration import calibrate
from ddcassi.rigs import Rig
from ddcassi.tools.cli import main

# A background job inherits Ctrl-C as ignored, and the tests that press it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Other people's data, which the project does not hold."""
    folder = Path(os.environ.get("DDCASSI_DATA", Path(__file__).parents[2] / "shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"no reference data at {folder}; set DDCASSI_DATA")
    return folder


@pytest.fixture(scope="session")
def small_rig():
    """The prototype's twin with every fault, on a small sensor."""
    return Rig.load("simulated").updated({"bench": {"sensor_px": (224, 192)}, "camera": {"width": 224, "height": 192}})


@pytest.fixture(scope="session")
def sweep_of(tmp_path_factory):
    """Record a rig's sweep, by default through five filters, and return its folder."""

    def record(rig, wavelengths_nm=(400, 470, 550, 630, 700), target="white"):
        bench = SimulatedBench(rig)
        bench.source.target = target
        return record_sweep(bench.camera, bench.source, tmp_path_factory.mktemp("bench") / "sweep", wavelengths_nm)

    return record


@pytest.fixture(scope="session")
def small_sweep(small_rig, sweep_of):
    return sweep_of(small_rig, range(400, 701, 30))


@pytest.fixture(scope="session")
def small_calibration(small_sweep):
    return calibrate(small_sweep)


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def ddcassi(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in an empty folder. It must succeed unless `fails`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["ddcassi", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        result = Result(stop.value.code or 0, *capsys.readouterr())
        assert bool(result.code) == fails, result.err
        return result

    return run

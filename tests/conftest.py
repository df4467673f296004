import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from ddcassi.tools.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Other people's data, which the project does not hold."""
    folder = Path(os.environ.get("DDCASSI_DATA", Path(__file__).parents[2] / "shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"no reference data at {folder}; set DDCASSI_DATA")
    return folder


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

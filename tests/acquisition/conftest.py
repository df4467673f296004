import os
from pathlib import Path

import pytest

from ddcassi.acquisition import open_camera
from ddcassi.rigs import Rig


@pytest.fixture
def small():
    """A small simulated rig, with any sections changed."""
    rig = Rig.load("simulated").updated({"camera": {"width": 96, "height": 64}})
    return lambda **sections: rig.updated(sections)


@pytest.fixture
def rig(small):
    """The simulated rig; or, in the processes that test_producers.py starts, one on a real producer."""
    if not (cti := os.environ.get("DDCASSI_TEST_CTI")):
        return small(camera={"width": 160, "height": 120})
    rate_hz = 200 if Path(cti).stem == "viky" else None
    camera = {"cti": cti, "width": 160, "height": 120, "frame_rate_hz": rate_hz}
    return Rig.load("genicam").updated({"camera": camera})


@pytest.fixture
def camera(rig):
    with open_camera(rig) as opened:
        yield opened

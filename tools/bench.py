"""What the commands that drive a bench share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from .console import say

if TYPE_CHECKING:
    from ..acquisition import Camera

Cti = Annotated[Path | None, Option(metavar="FILE", help="The GenTL producer to load.")]
Serial = Annotated[str | None, Option(metavar="NUMBER", help="The camera's serial number.")]
Exposure = Annotated[
    str | None, Option(metavar="MS|auto", help="Milliseconds, or auto. Default: the rig's, or else auto.")
]
Gain = Annotated[float | None, Option(metavar="DB", help="Gain in decibels.")]
Scene = Annotated[
    Path | None, Option(metavar="CUBE", help="What a simulated bench looks at, instead of the test chart.")
]


def parse_exposure(text: str | None) -> float | None:
    """Milliseconds, or None for automatic."""
    if text is None or text.strip().lower() == "auto":
        return None
    try:
        return float(text.lower().removesuffix("ms"))
    except ValueError:
        raise BadParameter("give milliseconds, such as 12.5, or auto.", param_hint="--exposure") from None


def open_rig_camera(name: str, cti: Path | None, scene: Path | None, exposure: str | None, **camera: Any) -> "Camera":
    """The rig's camera, with the options that were given replacing the rig's keys."""
    from ..acquisition import open_camera
    from ..core import Cube
    from ..rigs import Rig

    changes = {key: value for key, value in camera.items() if value is not None}
    if exposure is not None:
        changes["exposure_ms"] = parse_exposure(exposure)
    rig = Rig.load(name).updated({"camera": changes})
    return open_camera(rig, cti, None if scene is None else Cube.load(scene))


def ask(task: str) -> None:
    """Wait for the person at the bench."""
    from ..core import InputError

    say(f"{task}, then press Enter.")
    try:
        input()
    except EOFError:
        raise InputError("This step needs a person to press Enter; run the command in a terminal.") from None

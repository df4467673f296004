import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from ..bench import Cti, Exposure, Gain, Scene, Serial, open_rig_camera
from ..options import RigName
from ..web import Browser, Port

_SIMULATED_RATE_HZ = 10.0


def live(
    rig: RigName,
    calibration: Annotated[
        Path | None, Option("-c", "--calibration", help="Adds a colour preview, spectra and the drift.")
    ] = None,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where snaps and recordings go.")] = Path(),
    exposure: Exposure = None,
    gain: Gain = None,
    scene: Scene = None,
    cti: Cti = None,
    serial: Serial = None,
    port: Port = 0,
    browser: Browser = True,
) -> None:
    """Watch the camera in the browser, to focus, align, expose and record."""
    from ...core import OutputError
    from ...rigs import Rig
    from ..web.feed import Feed
    from ..web.live import Live
    from ..web.server import show

    if output.exists() and not output.is_dir():
        raise OutputError(f"{output} is a file; give a folder for the snaps and recordings.")
    spec = Rig.load(rig).camera
    # Unpaced, a simulated camera would take a whole core.
    rate_hz = spec.frame_rate_hz or (_SIMULATED_RATE_HZ if spec.driver == "simulated" else None)
    with open_rig_camera(rig, cti, scene, exposure, gain_db=gain, serial=serial, frame_rate_hz=rate_hz) as camera:
        feed = Feed(camera, output)
        preview = None
        if calibration:
            from ...calibration import Calibration
            from ..web.preview import Preview

            logging.getLogger("ddcassi.reconstruction").setLevel(logging.ERROR)  # or every frame may warn
            preview = Preview(feed, Calibration.load(calibration))
        if camera.rig.camera.exposure_ms is None and camera.settings.exposure_ms:
            feed.between_frames(camera.auto_expose)
        with feed, Live(feed, preview) as page:
            show(page.page(), port, browser)

from typing import Annotated

from typer import Option

from ..bench import Cti, Exposure, Gain, Scene, Serial, ask, open_rig_camera
from ..console import progress, say
from ..options import Force, Output, RigName, Wavelengths


def sweep(
    rig: RigName,
    output: Output,
    wavelengths: Wavelengths = None,
    frames: Annotated[int | None, Option(min=1, metavar="N", help="Frames for each wavelength.")] = None,
    exposure: Exposure = None,
    gain: Gain = None,
    target: Annotated[
        bool, Option("--target", help="Show a simulated bench the test chart, not a flat field.")
    ] = False,
    scene: Scene = None,
    cti: Cti = None,
    serial: Serial = None,
    force: Force = False,
) -> None:
    """Record darks and one flat field for each wavelength. Run it again to finish an interrupted sweep."""
    from ...acquisition import SimulatedCamera, open_source, record_sweep
    from ...core import parse_wavelengths

    wavelengths_nm = None if wavelengths is None else parse_wavelengths(wavelengths)
    with (
        open_rig_camera(rig, cti, scene, exposure, gain_db=gain, serial=serial) as camera,
        open_source(camera, ask) as source,
        progress() as show,
    ):
        if isinstance(camera, SimulatedCamera) and (target or scene):
            camera.source.target = "scene"
        # The rig's exposure is for scenes, which are far brighter than a narrow line.
        fixed_ms = camera.rig.camera.exposure_ms if exposure else None
        try:
            record_sweep(
                camera,
                source,
                output,
                wavelengths_nm,
                frames=frames,
                exposure_ms=fixed_ms,
                force=force,
                progress=show,
            )
        except KeyboardInterrupt:
            say(f"Interrupted. Run the same command{' without --force' * force} to finish {output}.")
            raise
    print(output)

"""Opening the camera and the light source that a rig names."""

from ..core import Cube, InputError, StrPath
from ..rigs import Rig
from .camera import Camera
from .genicam import GenicamCamera
from .light import Ask, LightSource, ManualFilters
from .simulated import SimulatedBench, SimulatedCamera


def open_camera(rig: Rig, cti: StrPath | None = None, scene: Cube | None = None) -> Camera:
    """The rig's camera, set as the rig says. `cti` replaces its producer; `scene` is for a simulated one."""
    if rig.camera.driver == "simulated":
        if cti is not None:
            raise InputError(f"The rig {rig.name} is simulated; leave out --cti or use --rig genicam.")
        return SimulatedBench(rig, scene).camera
    if scene is not None:
        raise InputError(f"The rig {rig.name} has a real camera; leave out --scene or use --rig simulated.")
    return GenicamCamera(rig, cti)


def open_source(camera: Camera, ask: Ask) -> LightSource:
    """The light source of the camera's rig. `ask` is for whatever must be done by hand."""
    spec = camera.rig.source
    if spec.driver == "manual":
        return ManualFilters(spec, ask)
    if spec.driver == "simulated":
        if not isinstance(camera, SimulatedCamera):
            raise InputError("A simulated source cannot light a real camera; change source.driver in the rig.")
        return camera.source
    from .serial_sources import DRIVERS

    return DRIVERS[spec.driver](spec, ask)

from typing import Annotated

from typer import Option

from ..bench import Cti
from ..console import say
from ..options import Json


def devices(
    cti: Cti = None,
    rig: Annotated[str | None, Option("--rig", metavar="RIG", help="Use this rig's producer.")] = None,
    json: Json = False,
) -> None:
    """List the cameras and serial ports found, or say what is missing."""
    from dataclasses import asdict
    from json import dumps

    from serial.tools.list_ports import comports

    from ...acquisition import find_cameras, usb_memory_advice
    from ...rigs import Rig

    ports = {port.device: port.description for port in sorted(comports())}
    if not json:
        for device, description in ports.items():
            print(f"serial port  {device}  {description}")
    if advice := usb_memory_advice():
        say(advice)
    cameras = find_cameras(cti or (Rig.load(rig).camera.cti if rig else None))
    if json:
        print(dumps({"cameras": [asdict(camera) for camera in cameras], "serial_ports": ports}, indent=2))
        return
    for found in cameras:
        print(f"camera  {found.vendor} {found.model}  serial {found.serial}  {found.link}  {found.producer}")

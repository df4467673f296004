from pathlib import Path
from typing import Annotated

from typer import Argument

from ..options import Key, Wavelengths
from ..web import Browser, Port


def view(
    cube: Annotated[Path, Argument(help="A cube in any format.")],
    second: Annotated[Path | None, Argument(help="Another, to show alongside.")] = None,
    wavelengths: Wavelengths = None,
    key: Key = None,
    port: Port = 0,
    browser: Browser = True,
) -> None:
    """Look at a cube in the browser."""
    from ...core import parse_wavelengths
    from ...core.formats import read_cube
    from ..web.server import show
    from ..web.viewer import Viewer

    bands = None if wavelengths is None else parse_wavelengths(wavelengths)
    cubes = [(path.resolve().name, read_cube(path, bands, key, lazy=True)) for path in (cube, second) if path]
    show(Viewer(cubes).page(), port, browser)

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ..options import Force, Key, Wavelengths


def convert(
    source: Annotated[Path, Argument(metavar="IN", help="A cube's file, or a folder of band images.")],
    output: Annotated[
        Path, Argument(metavar="OUT", help=".tif, .hdr, .bil, .bip, .h5, .mat, .npy, .exr, or a new folder.")
    ],
    wavelengths: Wavelengths = None,
    key: Key = None,
    band_axis: Annotated[
        Literal["first", "last"] | None, Option(help="Where the input keeps its bands, if that is unclear.")
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="NAME", help="matlab-7.3, envi-big-endian or exr-kaist, for those variants."),
    ] = None,
    force: Force = False,
) -> None:
    """Save a cube in another format, with its values unchanged."""
    from ...core import check_output, parse_wavelengths
    from ...core.formats import check_cube_path, files_read, files_written, read_cube, write_cube

    check_cube_path(output, format)
    for file in files_written(output):
        check_output(file, force, inputs=files_read(source))
    bands = None if wavelengths is None else parse_wavelengths(wavelengths)
    write_cube(read_cube(source, bands, key, band_axis, lazy=True), output, force, format)
    print(output)

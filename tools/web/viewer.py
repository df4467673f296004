"""What the page of `ddcassi view` asks for."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ...core import Cube, InputError
from ...core.formats import encode_picture
from .pictures import Box, CubePictures, on_screen
from .server import Body, Page, Routes


class Viewer:
    """One or two cubes, by name."""

    def __init__(self, cubes: Sequence[tuple[str, Cube]]) -> None:
        if len({cube.wavelengths_nm is None for _, cube in cubes}) > 1:
            raise InputError("Only one of the cubes has wavelengths; give both theirs with --wavelengths.")
        self._names = [name for name, _ in cubes]
        self._shown = [CubePictures(cube) for _, cube in cubes]

    def page(self) -> Page:
        reads: Routes = {
            "cubes": self.cubes,
            "picture": self.picture,
            "spectra": self.spectra,
            "csv": self.csv,
        }
        return Page("view.html", reads)

    def cubes(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "shape": shown.cube.shape,
                "axis": _axis(shown.cube),
                "in_nm": shown.cube.wavelengths_nm is not None,
                "units": shown.cube.units,
                "metadata": shown.cube.metadata,
            }
            for name, shown in zip(self._names, self._shown, strict=True)
        ]

    def picture(
        self,
        second: bool,
        box: Box,
        step: PositiveInt,
        band: NonNegativeInt | None = None,
        brightness: PositiveFloat = 1,
        export: bool = False,
    ) -> Body:
        picture = self._shown[-second].picture(box, step, band, brightness)
        return Body(encode_picture(picture), "image/png") if export else on_screen(picture)

    def spectra(self, box: Box) -> list[list[Any] | None]:
        return [shown.spectrum(box) for shown in self._shown]

    def csv(self, boxes: list[Box]) -> Body:
        """A column a box and cube. No cell starts with a file's name, so none can be a formula."""
        columns = {}
        for number, box in enumerate(boxes, 1):
            left, top, right, bottom = box
            for letter, name, shown in zip("AB", self._names, self._shown, strict=False):
                if (spectrum := shown.spectrum(box)) is not None:
                    title = f"{letter}{number} {name} x={left}:{right} y={top}:{bottom}"
                    columns[title] = dict(zip(_axis(shown.cube), spectrum, strict=True))
        text = io.StringIO()
        table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(["band" if self._shown[0].cube.wavelengths_nm is None else "wavelength_nm", *columns])
        for position in sorted(set().union(*columns.values())):
            table.writerow([position, *(column.get(position) for column in columns.values())])
        return Body(text.getvalue().encode("utf-8-sig", errors="replace"), "text/csv")


def _axis(cube: Cube) -> list[float]:
    return list(range(1, len(cube.data) + 1)) if cube.wavelengths_nm is None else cube.wavelengths_nm.tolist()

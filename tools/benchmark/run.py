"""A whole benchmark."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import reconstruction
from ...acquisition import chart
from ...core import Cube, InputError, Progress, check_output, silent, staged
from .quality import chart_scores, check_methods, compare, solved, suits
from .report import draw_comparison, markdown, quality_table
from .settings import centre, check_settings, shots
from .speed import sensor_table


def benchmark(
    folder: Path,
    output: Path,
    methods: Sequence[str],
    settings: Sequence[str],
    *,
    mask: NDArray[Any] | None = None,
    crop: int | None = None,
    chart_px: int | None = None,
    sensor_px: tuple[int, int] | None = None,
    wavelengths_nm: NDArray[np.float64] | None = None,
    device: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> str:
    """Write benchmark.md and comparison.png into the folder `output`, and return the text of the first."""
    methods, settings = ([*dict.fromkeys(n.lower().replace("_", "-") for n in names)] for names in (methods, settings))
    check_methods(methods)
    check_settings(settings, mask)
    if not any(suits(method, setting) for method in methods for setting in settings):
        raise InputError("unrolled-fast is for dd, ss and prototype; add one of them, or another method.")
    if sensor_px and min(sensor_px) < 128:
        raise InputError("The sensor must be at least 128 pixels each way.")
    table, figure = output / "benchmark.md", output / "comparison.png"
    for path in (table, figure):
        check_output(path, force)
    paths = [path for path in reconstruction.cube_paths(folder) if path.resolve() != output.resolve()]
    scenes = [_scene(path, wavelengths_nm, crop) for path in paths]
    rows = []
    for done, setting in enumerate(settings):
        progress("Benchmarking", done, len(settings))
        rows += compare(setting, methods, shots(setting, scenes, mask), device)
    paper_s_per_pixel = reconstruction.paper_seconds_per_pixel()
    tables = [quality_table(rows, paper_s_per_pixel)]
    if chart_px:
        tables.append([["Geometry", "Method", "ColorChecker RMSE", "MTF50 (cycles/px)"]])
        charts = {setting: next(shots(setting, [chart(chart_px, chart_px)], mask)) for setting in settings}
        for row in rows:
            shot = charts[row.setting]
            scores = chart_scores(solved(row.method, shot, device)[0], shot.truth)
            tables[-1].append([f"`{row.setting}`", f"`{row.method}`", f"{scores[0]:.4f}", f"{scores[1]:.3f}"])
    if sensor_px:
        tables.append(sensor_table(*sensor_px, device, paper_s_per_pixel))
    text = "\n".join(map(markdown, tables))
    with staged(table, force) as stage:
        draw_comparison(rows, stage.with_name(figure.name))
        stage.write_text(text, encoding="utf-8")
    return text


def _scene(path: Path, wavelengths_nm: NDArray[np.float64] | None, crop: int | None) -> Cube:
    """Reflectance stays as it is, and all else is scaled to a peak of 1."""
    cube = reconstruction.read_scene(path, wavelengths_nm)
    if cube.units != "reflectance" or cube.data.max() > 2:
        cube = replace(cube, data=cube.data / cube.data.max())
    return centre(cube, crop) if crop else cube

"""The demo's figure: the coded frame, the colour result, and recovered against true spectra."""

from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from ..acquisition import chart_patches
from ..core import Capture, Cube, Region, StrPath, staged, to_srgb


def draw_demo(frame: Capture, cube: Cube, truth: Cube, path: StrPath, force: bool) -> None:
    figure = Figure((13, 4.5), layout="constrained")
    grid = figure.add_gridspec(1, 2, width_ratios=(8, 5))
    pictures, spectra = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    coded, colour = pictures.subplots(1, 2)
    coded.imshow(frame.pixels, cmap="gray", norm=PowerNorm(0.5))
    close_up = coded.inset_axes((0.62, 0.62, 0.38, 0.38), xticks=[], yticks=[])
    close_up.imshow(frame.pixels[Region.of(frame.shape).middle(56).slices], cmap="gray", interpolation="nearest")
    coded.set(title="Raw frame, with its centre enlarged", xticks=[], yticks=[])
    rendered = to_srgb(cube.data, cube.wavelengths_nm, white=1)
    colour.imshow(rendered)
    colour.set(title="The cube as sRGB", xticks=[], yticks=[])
    spectra.suptitle("Reflectance, 400 to 700 nm: recovered, and true (dashed)")
    for axes, patch in zip(spectra.subplots(4, 6).flat, chart_patches(*frame.shape).values(), strict=True):
        axes.plot(cube.data[:, *patch].mean((1, 2)), color=0.85 * rendered[patch].mean((0, 1)) / 255, linewidth=2)
        axes.plot(truth.data[:, *patch].mean((1, 2)), "k--", linewidth=0.8)
        axes.set(ylim=(0, 1), xticks=[], yticks=[])
    with staged(path, force) as stage:
        figure.savefig(stage, dpi=100)

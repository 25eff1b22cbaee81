"""A feature map in colour over its slice, with a colour bar and a scale bar."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from nacrad.bundle.serving import RESEARCH_USE
from nacrad.features.maps import FeatureMap
from nacrad.imaging.volume import Array, Grid, Image

_SOFT_TISSUE_HU, _LUNG_HU = (-160, 240), (-1100, 300)
_OPPOSITE = dict(zip("LPSRAI", "RAILPS", strict=True))
_OUTLINED = {"color": "white", "path_effects": [withStroke(linewidth=3, foreground="black")]}


def draw_overlay(feature_map: FeatureMap, image: Image, is_ct: bool) -> Figure:
    """Of the slice where the region is largest."""
    z = int(feature_map.mask.sum(axis=(1, 2)).argmax())
    values = np.ma.masked_invalid(np.where(feature_map.mask[z], feature_map.values[z], np.nan))
    left, right, bottom, top = _extent(feature_map.grid, image.grid)
    reach = 0.65 * max(abs(right - left), abs(bottom - top)) + 8
    centre = (left + right) / 2, (top + bottom) / 2
    background = image.plane(_nearest_plane(feature_map.grid, z, image.grid))

    figure = Figure(figsize=(7.2, 6.4), dpi=120, facecolor="white", layout="constrained")
    axes = figure.add_subplot(xticks=[], yticks=[], facecolor="black")
    low, high = _window(background, image.grid, centre, reach, is_ct)
    extent = _extent(image.grid, image.grid)
    axes.imshow(background, "gray", vmin=low, vmax=high, extent=extent, interpolation="bilinear")
    # A few extreme voxels would otherwise take up the whole scale.
    low, high = np.percentile(values.compressed(), [1, 99]) if values.count() else (0, 1)
    colours = axes.imshow(
        values,
        "turbo",
        vmin=low,
        vmax=high,
        extent=(left, right, bottom, top),
        interpolation="nearest",
    )
    figure.colorbar(colours, ax=axes, extend="both", shrink=0.85)
    _frame(axes, image.grid.orientation, centre, reach)
    axes.set_title(feature_map.name, fontsize=min(12, 640 / len(feature_map.name)))
    axes.set_xlabel(RESEARCH_USE, fontsize=8, color="dimgray")
    return figure


def _corner(grid: Grid, frame: Grid) -> Array:
    """A grid's first voxel, in millimetres along the frame's axes."""
    return np.asarray(np.subtract(grid.origin, frame.origin) @ np.reshape(frame.direction, (3, 3)))


def _signs(grid: Grid, frame: Grid) -> Array:
    """A mask's axes, which resampling follows, can run against the image's."""
    cosines = np.reshape(grid.direction, (3, 3)) * np.reshape(frame.direction, (3, 3))
    return np.asarray(cosines.sum(axis=0).round())


def _extent(grid: Grid, frame: Grid) -> tuple[float, float, float, float]:
    step = _signs(grid, frame) * grid.spacing
    first = _corner(grid, frame) - step / 2
    last = first + step * grid.shape[::-1]
    return first[0], last[0], last[1], first[1]


def _nearest_plane(grid: Grid, z: int, frame: Grid) -> int:
    height = _corner(grid, frame)[2] + z * grid.spacing[2] * _signs(grid, frame)[2]
    return int(np.clip(round(height / frame.spacing[2]), 0, frame.shape[0] - 1))


def _window(
    plane: Array, grid: Grid, centre: tuple[float, float], reach: float, is_ct: bool
) -> tuple[float, float]:
    rows, columns = (
        slice(max(int((at - reach) / step), 0), int((at + reach) / step) + 1)
        for at, step in zip(centre[::-1], grid.spacing[1::-1], strict=True)
    )
    low, middle, high = np.nanpercentile(plane[rows, columns], [1, 50, 99])
    return (low, high) if not is_ct else _LUNG_HU if middle < -400 else _SOFT_TISSUE_HU


def _frame(axes: Axes, orientation: str, centre: tuple[float, float], reach: float) -> None:
    """Turns the view as radiologists read it, names its sides and adds the scale bar."""
    across = -1 if orientation[0] in "RA" else 1
    down = -1 if orientation[1] in "AS" else 1
    axes.set_xlim(centre[0] - across * reach, centre[0] + across * reach)
    axes.set_ylim(centre[1] + down * reach, centre[1] - down * reach)
    sides = {
        (0.03, 0.5): _OPPOSITE[orientation[0]] if across > 0 else orientation[0],
        (0.5, 0.97): _OPPOSITE[orientation[1]] if down > 0 else orientation[1],
    }
    centimetres = next((n for n in (10, 5, 2) if 10 * n < 0.6 * reach), 1)
    length = 10 * centimetres / (2 * reach)
    sides[0.05 + length / 2, 0.08] = f"{centimetres} cm"
    for (x, y), text in sides.items():
        axes.text(x, y, text, _OUTLINED, ha="center", va="center", transform=axes.transAxes)
    for colour, width in (("black", 6), ("white", 4)):
        bar = [0.05, 0.05 + length], [0.045, 0.045]
        axes.plot(*bar, colour, lw=width, solid_capstyle="butt", transform=axes.transAxes)

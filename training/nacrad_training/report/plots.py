"""This module draws the reports' plots. None shows a single patient's value."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import ParamSpec

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import rankdata

from nacrad.arrays import Array
from nacrad.bundle.manifest import Estimate, VariantName
from nacrad_training.cohort.cohort import Cohort
from nacrad_training.estimators.base import unit_columns
from nacrad_training.report import curves
from nacrad_training.report.cohort_table import common_levels
from nacrad_training.validation.held_out import HeldOut

_Arguments = ParamSpec("_Arguments")

# Colour-blind readers can tell these colours apart too.
_COLOURS = {
    "combined": "#0072b2",
    "imaging-receptors": "#56b4e9",
    "imaging": "#d55e00",
    "clinical": "#009e73",
    "receptors": "#cc79a7",
}
_CLASSES = "#9aa5b1", "#7b4fa3"
_GREY = "#777777"
_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "nacrad",
    "text.parse_math": False,  # a column may have dollar signs in its name
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def _picture(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, str]:
    """Make a function that draws a figure return it as a data URL of an SVG image."""

    @wraps(draw)
    def drawn(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> str:
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            svg = io.BytesIO()
            blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            draw(*arguments, **named).savefig(svg, format="svg", metadata=blank)
        return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"

    return drawn


def _square(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((3.9, 3.7))
    return figure, figure.add_subplot(xlabel=across, ylabel=up, xlim=(-0.01, 1.01))


def _short(name: str, length: int = 56) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= length else f"{name[: length // 2]}…{name[1 - length // 2 :]}"


@_picture
def roc(samples: Mapping[VariantName, Sequence[HeldOut]], aucs: Mapping[str, float]) -> Figure:
    figure, axes = _square("1 - specificity", "Sensitivity")
    axes.plot([0, 1], [0, 1], ":", color=_GREY)
    for name, held in samples.items():
        axes.plot(*curves.mean_roc(held), color=_COLOURS[name], label=f"{name} {aucs[name]:.2f}")
    axes.legend(loc="lower right", title="AUC")
    return figure


@_picture
def side_by_side(aucs: Mapping[str, Estimate], samples: Mapping[str, Sequence[HeldOut]]) -> Figure:
    figure = Figure((10.5, max(3.7, 0.3 * len(aucs))))
    areas, rocs = figure.subplots(1, 2)
    areas.axvline(0.5, linestyle=":", color=_GREY)
    rocs.plot([0, 1], [0, 1], ":", color=_GREY)
    for place, (name, auc) in enumerate(aucs.items()):
        areas.plot([auc.low, auc.high], [place, place], color=f"C{place}", lw=2)
        areas.plot(auc.value, place, "o", color=f"C{place}")
        rocs.plot(*curves.mean_roc(samples[name]), color=f"C{place}", lw=1.2)
    areas.set_yticks(range(len(aucs)), list(map(_short, aucs)))
    areas.set(xlabel="AUC", ylim=(len(aucs) - 0.5, -0.5))
    rocs.set(xlabel="1 - specificity", ylabel="Sensitivity", aspect="equal")
    return figure


def calibrations(reported: Mapping[VariantName, HeldOut]) -> list[str]:
    """Return pictures of up to three variants each, since more would hide each other."""
    each = list(reported.items())
    return [_calibration(dict(each[start : start + 3])) for start in range(0, len(each), 3)]


@_picture
def _calibration(reported: Mapping[VariantName, HeldOut]) -> Figure:
    figure, axes = _square("Predicted probability", "Share that was positive")
    axes.plot([0, 1], [0, 1], ":", color=_GREY)
    for name, held in reported.items():
        predicted, observed, patients = curves.reliability(held)
        errors = np.sqrt(observed * (1 - observed) / patients)
        axes.errorbar(
            predicted, observed, errors, fmt="o-", ms=4, lw=1, color=_COLOURS[name], label=name
        )
    axes.set_ylim(-0.03, 1.03)
    axes.legend(loc="upper left")
    return figure


@_picture
def decision_curve(reported: Mapping[VariantName, HeldOut]) -> Figure:
    figure, axes = _square("Threshold probability", "Net benefit")
    cuts, truth = np.linspace(0.01, 0.95, 95), next(iter(reported.values())).truth
    for name, held in reported.items():
        benefit = curves.net_benefit(held.truth, held.probabilities, cuts)
        axes.plot(cuts, benefit, color=_COLOURS[name], label=name)
    everyone = curves.net_benefit(truth, np.ones(len(truth)), cuts)
    axes.plot(cuts, everyone, "--", color=_GREY, label="call all positive")
    axes.axhline(0, linestyle=":", color=_GREY, label="call none")
    axes.set_ylim(-0.2 * truth.mean(), 1.3 * truth.mean())
    axes.legend(loc="upper right")
    return figure


@_picture
def frequency(shares: Mapping[str, float], variant: str) -> Figure:
    figure = Figure((8.4, 0.7 + 0.21 * len(shares)))
    axes = figure.add_subplot(xlim=(0, 100), xlabel="Folds, %")
    places = np.arange(len(shares))
    axes.barh(places, 100 * np.array(list(shares.values())), color=_COLOURS[variant])
    axes.set_yticks(places, list(map(_short, shares)))
    axes.set_ylim(len(shares) - 0.4, -0.6)
    return figure


@_picture
def distributions(cohort: Cohort, inputs: Sequence[str], classes: Sequence[str]) -> Figure:
    lines = -(-len(inputs) // 3)
    figure = Figure((11.4, 1.45 * lines))
    for number, name in enumerate(inputs, 1):
        axes = figure.add_subplot(lines, 3, number)
        axes.set_title(_short(name, 50), fontsize=8.5)
        known = ~np.isnan(cohort.values[name])
        groups = [cohort.values[name][known & (cohort.labels == side)] for side in (0, 1)]
        variable = cohort.variables.get(name)
        if variable and variable.type != "number":
            levels = common_levels(variable, np.concatenate(groups))
            _shares(axes, groups, levels, [_short(variable.show(v), 14) for v in levels], classes)
        else:
            _boxes(axes, groups, classes)
    return figure


def _boxes(axes: Axes, groups: list[Array], classes: Sequence[str]) -> None:
    for side, values in enumerate(groups):
        if len(values):
            low, first, median, third, high = np.quantile(values, [0.1, 0.25, 0.5, 0.75, 0.9])
            axes.plot([low, high], [side, side], color=_CLASSES[side])
            axes.plot([first, third], [side, side], lw=13, c=_CLASSES[side], solid_capstyle="butt")
            axes.plot(median, side, "|", ms=13, mew=2, color="black")
    axes.set_yticks([0, 1], [_short(name, 14) for name in classes])
    axes.set_ylim(-0.6, 1.6)
    axes.locator_params("x", nbins=4)


def _shares(
    axes: Axes, groups: list[Array], levels: Array, names: list[str], classes: Sequence[str]
) -> None:
    places = np.arange(len(levels))
    for side, values in enumerate(groups):
        shares = 100 * (values[:, None] == levels).sum(axis=0) / max(len(values), 1)
        label = _short(classes[side], 14)
        axes.bar(places + 0.4 * side - 0.2, shares, 0.4, color=_CLASSES[side], label=label)
    slant = {"rotation": 30, "ha": "right"} if len(levels) > 3 else {}
    axes.set_xticks(places, names, minor=False, fontsize=7, **slant)
    axes.set_ylabel("%")
    axes.legend(fontsize=7, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)


@_picture
def correlations(cohort: Cohort, inputs: Sequence[str]) -> Figure:
    rows = cohort.rows(inputs)
    filled = np.where(np.isnan(rows), np.nanmedian(rows, axis=0), rows)
    ranks = unit_columns(rankdata(filled, axis=0))
    matrix, places = ranks.T @ ranks, np.arange(len(inputs))
    figure = Figure((5.4 + 0.4 * len(inputs), 1 + 0.36 * len(inputs)))
    axes = figure.add_subplot(aspect="equal")
    mesh = axes.pcolormesh(places, places, matrix, cmap="RdBu_r", vmin=-1, vmax=1)
    for (row, column), value in np.ndenumerate(matrix):
        colour = "white" if abs(value) > 0.6 else "black"
        text = f"{round(value, 1) + 0.0:.1f}"
        axes.text(column, row, text, ha="center", va="center", size=7, color=colour)
    axes.set_xticks(places, [str(place + 1) for place in places])
    axes.set_yticks(places, [f"{_short(name)}  {n}" for n, name in enumerate(inputs, 1)])
    axes.invert_yaxis()
    figure.colorbar(mesh, shrink=0.8, ticks=[-1, 0, 1])
    return figure

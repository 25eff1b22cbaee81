"""This module draws the prediction on the card: the probability, its scale, and what drove it."""

from nacrad import Refusal
from nacrad.bundle.manifest import Manifest, Span
from nacrad.bundle.model import Prediction
from nacrad_service.analysis.explanation import Influence
from nacrad_service.analysis.findings import Finding
from nacrad_service.analysis.style import ACCENT, MUTED, PANEL, TEXT, WARNING, font
from nacrad_service.results import wording
from nacrad_service.results.card.pen import Column, wrapped

_DRIVERS = 5
_LEGEND = (
    "A bar to the right raises the probability. The figure is what the probability would be "
    "if that finding were typical."
)


def percent(probability: float) -> str:
    """Write a probability as a percentage, but never as 0% or 100%, which no model can know."""
    return (
        "<1%" if probability < 0.005 else ">99%" if probability >= 0.995 else f"{probability:.0%}"
    )


def draw_prediction(
    column: Column,
    finding: Finding,
    prediction: Prediction,
    manifest: Manifest,
    drivers: bool = True,
) -> None:
    column.write(manifest.endpoint or "", 28 if drivers else 22, bold=True, lines=2)
    draw, top, headline = column.draw, column.y, percent(prediction.probability)
    colour = ACCENT if prediction.is_decided else MUTED
    draw.text((column.left, top + 4), headline, colour, font(80, True))
    left = column.left + round(font(80, True).getlength(headline)) + 24
    beside = Column(draw, left, column.right, top + 10, top + 110)
    if predicted := wording.predicted_class(prediction, manifest):
        beside.write(f"Predicted class: {predicted}", 24)
    else:
        beside.write("Class undecided", 24, WARNING, bold=True)
    if prediction.span and prediction.variant.name != "clinical":
        low, high = map(percent, prediction.span)
        beside.write(f"{low} to {high} if the outline varies", 22)
    beside.write(f"Threshold {percent(prediction.variant.threshold)}", 22, MUTED)
    column.y += 112
    _bar(column, "This patient", prediction.probability, ACCENT, prediction, prediction.span)
    _bar(column, "Base rate", prediction.variant.base_rate, MUTED, prediction)
    alone = finding.clinical_only
    if isinstance(alone, Prediction):
        _bar(column, "Clinical data alone", alone.probability, MUTED, prediction)
    else:
        column.write(f"Clinical data alone: {_why_not(alone)}", 20, MUTED, lines=2)
    if drivers:
        column.y += 14
        _drivers(column, finding.influences[:_DRIVERS])


def _why_not(refusal: Refusal | None) -> str:
    if refusal is None:
        return "the model has no such variant."
    if refusal.code == "missing-inputs":
        return f"not known. {refusal.cause}"
    return "no better than chance."


def _bar(
    column: Column,
    name: str,
    probability: float,
    colour: str,
    prediction: Prediction,
    span: Span | None = None,
) -> None:
    draw, y, start, end = column.draw, column.y, column.left + 222, column.right - 76
    draw.text((column.left, y + 14), name, TEXT, font(22), "lm")
    draw.rectangle((start, y + 2, end, y + 26), PANEL)
    draw.rectangle((start, y + 2, start + (end - start) * probability, y + 26), colour)
    if span and span[0] < span[1]:
        low, high = (start + (end - start) * share for share in span)
        draw.line((low, y + 14, high, y + 14), WARNING, 4)
        for x in (low, high):
            draw.line((x, y + 6, x, y + 22), WARNING, 3)
    cut = start + (end - start) * prediction.variant.threshold
    draw.line((cut, y - 3, cut, y + 33), TEXT, 2)
    draw.text((column.right, y + 14), percent(probability), TEXT, font(22, True), "rm")
    column.y += 42


def _drivers(column: Column, influences: tuple[Influence, ...]) -> None:
    draw, middle, reach = column.draw, column.right - 160, 66
    draw.text((column.right, column.y + 4), "if typical", MUTED, font(18), "ra")
    column.write("What drove it", 24, bold=True)
    strongest = max(0.5, *(abs(influence.push) for influence in influences))
    for influence in influences:
        y, end = column.y + 16, middle + reach * influence.push / strongest
        (name,) = wrapped(influence.name, font(21), middle - reach - column.left - 8, 1)
        draw.text((column.left, y), name, TEXT, font(21), "lm")
        box = min(middle, end), y - 10, max(middle, end), y + 10
        draw.rectangle(box, ACCENT if influence.push > 0 else WARNING)
        draw.line((middle, y - 18, middle, y + 18), MUTED)
        draw.text((column.right, y), percent(influence.without), MUTED, font(21), "rm")
        column.y += 36
    column.y += 4
    column.write(_LEGEND, 18, MUTED, lines=2)

"""The card has the lesion on its left, and the result, or the reason for none, on its right.

With a tumour in each breast, each gets one half of the card.
"""

from PIL import Image, ImageDraw

from nacrad import Refusal, __version__
from nacrad.bundle.servable import PHANTOM_NOTICE, RESEARCH_USE
from nacrad_service.analysis.findings import Analysis, Finding
from nacrad_service.analysis.key_slice import SIDE as _PICTURE
from nacrad_service.analysis.style import BACKGROUND, MUTED, PANEL, TEXT, WARNING, font
from nacrad_service.decisions.edition import Edition
from nacrad_service.decisions.history import RETRACTED
from nacrad_service.results import wording
from nacrad_service.results.card.estimate import draw_prediction
from nacrad_service.results.card.lesion import draw_measurements, explain, name_of
from nacrad_service.results.card.pen import Column

WIDTH, HEIGHT = 1280, 960
_MARGIN, _BANNER, _FOOT = 28, 56, 70
_TOP, _BOTTOM = _BANNER + 22, HEIGHT - _FOOT - 8
_SMALL_PICTURE = 280


def draw_page(analysis: Analysis, edition: Edition) -> Image.Image:
    page = Image.new("RGB", (WIDTH, HEIGHT), BACKGROUND)
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, WIDTH, _BANNER), WARNING if analysis.is_demo else PANEL)
    banner = PHANTOM_NOTICE if analysis.is_demo else f"nacrad  |  {RESEARCH_USE}"
    colour = BACKGROUND if analysis.is_demo else TEXT
    draw.text((WIDTH // 2, _BANNER // 2), banner, colour, font(24, True), "mm")

    notes = ["This replaces an earlier result for this segmentation."] if edition.replaces else []
    if len(analysis.chosen) > 1:
        _draw_both_breasts(page, analysis, notes)
    else:
        _draw_one_lesion(page, analysis, notes)

    draw.rectangle((0, HEIGHT - _FOOT, WIDTH, HEIGHT), PANEL)
    foot = Column(draw, _MARGIN, WIDTH - _MARGIN, HEIGHT - _FOOT + 8, HEIGHT)
    if (model := analysis.model) and (
        found := [f.prediction for f in analysis.chosen if f.prediction]
    ):
        variants = list({prediction.variant.name: prediction for prediction in found}.values())
        line = wording.model_line(variants[0], model.manifest)
        if variants[1:]:  # Each half then names its own.
            line = f"{model.manifest.name}, version {model.manifest.version}"
        foot.write(f"Model {line}, checksum {model.checksum[:12]}", 20, MUTED)
    foot.write(f"nacrad {__version__}. Unverified. {RESEARCH_USE}", 20, MUTED)
    return page


def _draw_one_lesion(page: Image.Image, analysis: Analysis, notes: list[str]) -> None:
    draw, measured, lead = ImageDraw.Draw(page), analysis.measured(), _leading_refusal(analysis)
    if lead is None:
        finding, values = measured[0]
        if values.picture:
            page.paste(values.picture(), (_MARGIN, _TOP))
        below = Column(draw, _MARGIN, _MARGIN + _PICTURE, _TOP + _PICTURE + 14, _BOTTOM)
        below.write(name_of(finding), 26, bold=True, lines=2)
        below.write(wording.place_in_words(finding.assessment), 22, MUTED)
        below.y += 8
        draw_measurements(below, values, 24)
        if measured[1:]:
            below.y += 8
            below.write(f"Further segments in the report: {len(measured) - 1}", 21, MUTED)
        column = Column(draw, 2 * _MARGIN + _PICTURE, WIDTH - _MARGIN, _TOP, _BOTTOM)
        notes = [*_remarks(finding, analysis), *notes]
        if finding.prediction and analysis.model:
            # Several caveats matter more than what drove the prediction, and need its space.
            manifest, has_room = analysis.model.manifest, len(notes) <= 2
            draw_prediction(column, finding, finding.prediction, manifest, drivers=has_room)
        elif finding.reason:
            explain(column, "No prediction", finding.reason)
    else:
        column = Column(draw, 140, WIDTH - 140, _TOP + 150, _BOTTOM)
        explain(column, "Retracted" if lead.code == RETRACTED else "Not analysed", lead)
        if measured:
            notes = [*notes, f"Other segments were measured: {len(measured)}. See the report."]
    if further := len(analysis.refusals()) - (lead is not None):
        notes = [*notes, f"Further segments that were refused: {further}. See the report."]
    _write_notes(column, notes, 21)


def _draw_both_breasts(page: Image.Image, analysis: Analysis, notes: list[str]) -> None:
    """The right breast is on the left, as it is in the images."""
    draw, half = ImageDraw.Draw(page), WIDTH // 2
    order = {"right": 0, None: 1, "left": 2}
    both = sorted(analysis.chosen[:2], key=lambda finding: order[finding.assessment.side])
    if further := len(analysis.findings) - len(both):
        notes = [*notes, f"Further segments in the report: {further}."]
    draw.line((half, _TOP, half, _BOTTOM - 34), PANEL, 2)
    Column(draw, _MARGIN, WIDTH - _MARGIN, _BOTTOM - 26, _BOTTOM + 8).write(
        " ".join(notes), 20, WARNING
    )
    for start, finding in zip((0, half), both, strict=True):
        column = Column(draw, start + _MARGIN, start + half - _MARGIN, _TOP, _BOTTOM - 28)
        column.write(wording.place_in_words(finding.assessment), 32, bold=True)
        beside = Column(draw, column.left + _SMALL_PICTURE + 14, column.right, column.y, _BOTTOM)
        beside.write(name_of(finding), 21, bold=True, lines=3)
        if measured := finding.measured:
            if measured.picture:
                small = measured.picture().resize((_SMALL_PICTURE,) * 2, Image.Resampling.LANCZOS)
                page.paste(small, (column.left, column.y))
            beside.y += 8
            draw_measurements(beside, measured, 17)
        column.y += _SMALL_PICTURE + 12
        if finding.prediction and analysis.model:
            beside.y += 8
            beside.write(f"By the {finding.prediction.variant.name} variant", 17, MUTED)
            draw_prediction(column, finding, finding.prediction, analysis.model.manifest, False)
        elif finding.reason:
            explain(column, "No prediction" if measured else "Not analysed", finding.reason, 19)
        _write_notes(column, _remarks(finding, analysis), 18)


def _remarks(finding: Finding, analysis: Analysis) -> list[str]:
    return [*wording.caveats(finding, analysis.model), *finding.assessment.notes]


def _write_notes(column: Column, notes: list[str], size: int) -> None:
    column.y += 10
    for note in notes:
        column.write(note, size, WARNING, lines=3)


def _leading_refusal(analysis: Analysis) -> Refusal | None:
    """A tumour that could not be measured matters more than a lesser segment that could."""
    measured = analysis.measured()
    reason = measured[0][0].reason if measured else None
    if not measured or (reason and reason.code in ("not-a-lesion", "not-the-largest")):
        for finding in analysis.findings:
            if finding.reason and not finding.measured and finding.assessment.is_lesion:
                return finding.reason.about(f"Segment {finding.segment.number}")
    return None if measured else analysis.refusals()[0]

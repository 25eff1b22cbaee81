"""The card has the lesion on its left, and the result, or the reason for none, on its right."""

from PIL import Image, ImageDraw

from nacrad import Refusal, __version__
from nacrad.bundle.servable import PHANTOM_NOTICE, RESEARCH_USE
from nacrad_service.analysis.findings import Analysis, Finding
from nacrad_service.analysis.key_slice import SIDE as _PICTURE
from nacrad_service.analysis.measurement import LesionMeasurement
from nacrad_service.analysis.style import BACKGROUND, MUTED, PANEL, TEXT, WARNING, font
from nacrad_service.results import wording
from nacrad_service.results.card.estimate import draw_prediction
from nacrad_service.results.card.pen import Column, can_draw
from nacrad_service.results.record import RETRACTED

WIDTH, HEIGHT = 1280, 960
_MARGIN, _BANNER, _FOOT = 28, 56, 70


def draw_page(analysis: Analysis, replaces: bool) -> Image.Image:
    page = Image.new("RGB", (WIDTH, HEIGHT), BACKGROUND)
    draw, top, bottom = ImageDraw.Draw(page), _BANNER + 22, HEIGHT - _FOOT - 8
    draw.rectangle((0, 0, WIDTH, _BANNER), WARNING if analysis.is_demo else PANEL)
    banner = PHANTOM_NOTICE if analysis.is_demo else f"nacrad  |  {RESEARCH_USE}"
    colour = BACKGROUND if analysis.is_demo else TEXT
    draw.text((WIDTH // 2, _BANNER // 2), banner, colour, font(24, True), "mm")

    notes = ["This replaces an earlier result for this segmentation."] if replaces else []
    refusals, model_line = analysis.refusals(), ""
    measured, lead = analysis.measured(), _leading_refusal(analysis)
    if lead is None:
        finding, values = measured[0]
        if values.picture:
            page.paste(values.picture(), (_MARGIN, top))
        below = Column(draw, _MARGIN, _MARGIN + _PICTURE, top + _PICTURE + 14, bottom)
        _describe_lesion(below, finding, values, len(measured) - 1)
        column = Column(draw, 2 * _MARGIN + _PICTURE, WIDTH - _MARGIN, top, bottom)
        if finding.prediction and analysis.model:
            draw_prediction(column, finding, finding.prediction, analysis.model.manifest)
            model_line = wording.model_line(finding.prediction, analysis.model.manifest)
        elif finding.reason:
            _explain(column, "No prediction", finding.reason)
        notes += wording.caveats(finding, analysis.model)
    else:
        column = Column(draw, 140, WIDTH - 140, top + 150, bottom)
        _explain(column, "Retracted" if lead.code == RETRACTED else "Not analysed", lead)
        if measured:
            notes.append(f"Other segments were measured: {len(measured)}. See the report.")
    if further := len(refusals) - (lead is not None):
        notes.append(f"Further segments that were refused: {further}. See the report.")
    column.y += 18
    for note in notes:
        column.write(note, 21, WARNING, lines=2)

    draw.rectangle((0, HEIGHT - _FOOT, WIDTH, HEIGHT), PANEL)
    foot = Column(draw, _MARGIN, WIDTH - _MARGIN, HEIGHT - _FOOT + 8, HEIGHT)
    if model_line and analysis.model:
        foot.write(f"Model {model_line}, checksum {analysis.model.checksum[:12]}", 20, MUTED)
    foot.write(f"nacrad {__version__}. Unverified. {RESEARCH_USE}", 20, MUTED)
    return page


def _leading_refusal(analysis: Analysis) -> Refusal | None:
    """A tumour that could not be measured matters more than a lesser segment that could."""
    measured = analysis.measured()
    reason = measured[0][0].reason if measured else None
    if not measured or (reason and reason.code in ("not-a-lesion", "not-the-largest")):
        for finding in analysis.findings:
            if finding.reason and not finding.measured and finding.is_lesion:
                return finding.reason.about(f"Segment {finding.segment.number}")
    return None if measured else analysis.refusals()[0]


def _describe_lesion(
    column: Column, finding: Finding, measured: LesionMeasurement, others: int
) -> None:
    segment, is_ct = finding.segment, measured.acquisition.modality == "CT"
    label = (
        segment.label if segment.label and can_draw(segment.label) else f"Segment {segment.number}"
    )
    column.write(label, 26, bold=True, lines=2)
    place = [segment.side or "side not stated", segment.site or "site not stated"]
    column.write(
        (" " if segment.side and segment.site else ", ").join(place).capitalize(), 22, MUTED
    )
    column.y += 8
    unit = " HU" if is_ct else ""
    rows = {
        "Volume": f"{measured.volume / 1000:,.{1 if measured.volume >= 1000 else 2}f} cm³",
        "Longest 3D diameter": f"{measured.diameter:.0f} mm",
        "Mean density" if is_ct else "Mean signal": f"{measured.mean:.0f}{unit}",
    }
    for name, value in rows.items():
        column.draw.text((column.right, column.y), value, TEXT, font(24, True), "ra")
        column.write(name, 24)
    if others:
        column.y += 8
        column.write(f"Further segments in the report: {others}", 21, MUTED)


def _explain(column: Column, heading: str, reason: Refusal) -> None:
    column.write(heading, 56, WARNING, bold=True)
    for title, body in (("Why", reason.cause), ("What to do", reason.remedy)):
        column.y += 22
        column.write(title, 22, MUTED, bold=True)
        column.write(body, 28, lines=6)
    column.y += 22
    column.write(f"Code: {reason.code}", 21, MUTED)

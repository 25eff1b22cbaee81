"""This module writes on the card what a lesion is like, or why it has no prediction."""

from nacrad import Refusal
from nacrad_service.analysis.findings import Finding
from nacrad_service.analysis.measurement import LesionMeasurement
from nacrad_service.analysis.style import MUTED, TEXT, WARNING, font
from nacrad_service.results.card.pen import Column, can_draw


def name_of(finding: Finding) -> str:
    label = finding.segment.label
    return label if label and can_draw(label) else f"Segment {finding.segment.number}"


def draw_measurements(column: Column, measured: LesionMeasurement, size: int) -> None:
    is_ct, axis = measured.acquisition.modality == "CT", measured.evidence.short_axis
    rows = {
        "Volume": f"{measured.volume / 1000:,.{1 if measured.volume >= 1000 else 2}f} cm³",
        "Longest 3D diameter": f"{measured.diameter:.0f} mm",
    }
    if axis is not None:
        rows["Short axis"] = f"{axis:.0f} mm"
    if is_ct:
        rows["Mean density"] = f"{measured.mean:.0f} HU"
    else:
        rows["Mean signal"] = f"{measured.mean:.0f}"
    for name, value in rows.items():
        column.draw.text((column.right, column.y), value, TEXT, font(size, True), "ra")
        column.write(name, size)


def explain(column: Column, heading: str, reason: Refusal, size: int = 28) -> None:
    gap = size - 6
    column.write(heading, 2 * size, WARNING, bold=True)
    for title, body in (("Why", reason.cause), ("What to do", reason.remedy)):
        column.y += gap
        column.write(title, min(size, 22), MUTED, bold=True)
        column.write(body, size, lines=7)
    column.y += gap
    column.write(f"Code: {reason.code}", min(size, 21), MUTED)

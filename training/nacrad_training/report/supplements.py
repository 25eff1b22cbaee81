"""Reports on patients whom `nacrad train` did not see: an imported model's, and additions."""

import textwrap
from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from nacrad.bundle.manifest import Manifest, VariantName
from nacrad.bundle.servable import PHANTOM_NOTICE, RESEARCH_USE
from nacrad_training.report import plots, summary, wording
from nacrad_training.validation.held_out import HeldOut

PAGE, TEXT = "report.html", "report.txt"
Scored = Mapping[VariantName, HeldOut]


def imported_report(manifest: Manifest, held: HeldOut) -> dict[str, bytes]:
    scored, validations = {manifest.variants[0].name: held}, wording.validations_of(manifest)
    page = _rendered(
        "imported.html.j2",
        manifest=manifest,
        warnings=[PHANTOM_NOTICE] * manifest.provenance.trained_on_phantoms,
        cautions=wording.cautions(manifest),
        research_use=RESEARCH_USE,
        **_section("Performance", validations, scored, manifest.notes),
    )
    # With one variant there is nothing to compare.
    _, comparison = wording.verdicts(validations, ())
    text = summary.of_training(manifest).replace(f"{comparison}\n", "") + in_text(
        {}, manifest.notes
    )
    return {PAGE: page, TEXT: text.encode(errors="replace")}


def supplemented(
    files: Mapping[str, bytes],
    validations: wording.Validations,
    scored: Scored,
    notes: Sequence[str],
) -> dict[str, bytes]:
    """A bundle's files, whose reports have gained these figures and notes."""
    section = _section("External validation", validations, scored, notes)
    page, addition = files.get(PAGE, b""), _rendered("supplement.html.j2", **section)
    # After the first section, which gives the verdict.
    at = page.find(b"<h2>", page.find(b"</h2>") + 1)
    at = len(page) if at < 0 else at
    text = files.get(TEXT, b"") + in_text(validations, notes).encode(errors="replace")
    return {**files, PAGE: page[:at] + addition + page[at:], TEXT: text}


def in_text(validations: wording.Validations, notes: Sequence[str]) -> str:
    lines = []
    for name, validation in validations.items():
        counts = f"{validation.patients} patients, of whom {validation.positives} are positive"
        lines += ["", f"The {name} variant in {validation.method}: {counts}"]
        lines += [f"{title:<19}{cell}" for title, cell in wording.metric_rows({name: validation})]
    for note in notes:
        lines += ["", textwrap.fill(note, 100)]
    return "\n".join([*lines, ""])


def _section(
    title: str, validations: wording.Validations, scored: Scored, notes: Sequence[str]
) -> dict[str, object]:
    if not validations:
        return {"notes": notes, "validations": {}}
    areas = {str(name): validation.auc for name, validation in validations.items()}
    first = next(iter(scored.values()))
    return {
        "notes": notes,
        "title": title,
        "validations": validations,
        "mean_probability": first.probabilities.mean(),
        "rows": wording.metric_rows(validations),
        "roc": plots.roc({name: [held] for name, held in scored.items()}, areas),
        "calibration": plots.calibration(scored),
    }


def _rendered(template: str, **values: object) -> bytes:
    loader = PackageLoader("nacrad_training.report", ".")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return pages.get_template(template).render(values).encode(errors="replace")

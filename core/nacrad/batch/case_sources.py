"""A command's cases come from a tree of DICOM files, a manifest, or one image with its mask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nacrad.batch.cases import Case, DicomCase, FileCase
from nacrad.imaging.discovery import Discovery, Mapper, discover
from nacrad.imaging.roles.role import Role
from nacrad.imaging.roles.site_rules import SiteRules
from nacrad.imaging.segmentations.lesion_rules import LesionLabels
from nacrad.refusal import Refusal
from nacrad.tables import columns
from nacrad.tables.table import SUFFIXES, Row, Table, read_table

_IMAGE, _MASK = ("image", "image_path", "image_file"), ("mask", "mask_path", "mask_file")
# pyradiomics' name, in its letter case: a column "label" is more often an outcome.
_LABEL = "Label"


def find_cases(
    paths: Sequence[Path],
    mask: Path | None,
    mapper: Mapper = map,
    rules: SiteRules | None = None,
    roles: Mapping[str, Role] | None = None,
    labels: LesionLabels | None = None,
) -> tuple[list[Case], list[Refusal]]:
    """With `roles` to find, a case holds all that there is of its patient."""
    rules, labels = rules or SiteRules(), labels or LesionLabels()
    rules.check(roles or {})

    def dicom_case(found: Discovery, seg: Path) -> DicomCase:
        if not roles:
            return DicomCase(seg, found.cases[seg], rules=rules, labels=labels)
        slices, segmentations = found.slices_of_patient(seg), found.records[seg].segmentations
        return DicomCase(seg, slices, rules=rules, labels=labels, segmentations=segmentations)

    if mask:
        if len(paths) > 1:
            raise Refusal(
                "bad-option", "--mask goes with one image.", "List several in a manifest."
            )
        return [FileCase(paths[0], mask, _stem(paths[0].name))], []
    manifests = [path for path in paths if path.suffix.lower() in SUFFIXES and path.is_file()]
    manifests = [path for path in manifests if not path.name.lower().endswith(".nii.gz")]
    cases: list[Case] = []
    failures: list[Refusal] = []
    if trees := [path for path in paths if path not in manifests]:
        found = discover(trees, mapper)
        cases += [dicom_case(found, seg) for seg in found.cases]
        failures += found.failures
    for manifest in manifests:
        table = read_table(manifest)
        for row, line in enumerate(table.lines):
            try:
                cases += _listed(table, row, dicom_case)
            except OSError as error:
                cause = f"{manifest}, row {line}: {error.strerror}."
                failures.append(Refusal("unreadable-file", cause, "Check its paths."))
            except Refusal as refusal:
                if refusal.code == "no-column":
                    raise
                failures.append(refusal.about(f"{manifest}, row {line}"))
    return cases, failures


def _stem(name: str) -> str:
    return str(Path(name.removesuffix(".gz")).with_suffix(""))


def _listed(
    table: Table, row: int, dicom_case: Callable[[Discovery, Path], DicomCase]
) -> list[Case]:
    """Paths count from the manifest's folder. Its other columns are carried into the result."""
    cells = {name: column[row] for name, column in table.columns.items()}
    image_column, mask_column, id_column = (
        next(filter(None, map(table.find, names)), None) for names in (_IMAGE, _MASK, columns.IDS)
    )
    if not image_column or not mask_column:
        raise Refusal(
            "no-column", f"{table.path} lacks a column Image or Mask.", "A manifest needs both."
        )
    image, mask, label = cells.pop(image_column), cells.pop(mask_column), cells.pop(_LABEL, "")
    label = label.removesuffix(".0")
    if not image or not mask or (label and not (label.isdecimal() and int(label))):
        raise Refusal(
            "bad-value",
            "Image or Mask is empty, or Label is not a mask's label from 1 up.",
            "Correct the row.",
        )
    patient, own = cells[id_column] if id_column else None, table.find(columns.PATIENT)
    carried: Row = {name: table.plain(cell) for name, cell in cells.items() if name != own}
    image_path, mask_path = (table.path.parent / cell.replace("\\", "/") for cell in (image, mask))
    if not image_path.is_dir():
        # The whole path, because images are often named alike in folders that differ.
        patient = _stem(image) if patient is None else patient
        return [FileCase(image_path, mask_path, patient, carried, int(label) if label else None)]
    found = discover([mask_path, image_path])
    if mask_path not in found.cases:
        raise Refusal(
            "no-segmentation", f"{mask_path} is not a DICOM SEG.", "A DICOM series needs one."
        )
    return [replace(dicom_case(found, mask_path), patient_id=patient, carried=carried)]

"""A segment's codes and label tell what it outlines, and where."""

import re
from dataclasses import dataclass

from pydicom import Dataset

from nacrad.imaging.dicom.files import text

# SNOMED CT, each followed by its retired SNOMED RT form.
_TUMOUR_CODES = {
    *("108369006", "M-8FFFF"),  # neoplasm
    *("86049000", "M-80003"),  # primary neoplasm
    *("4147007", "M-03000"),  # mass
    *("27925004", "M-03010"),  # nodule
    *("52988006", "M-01100"),  # lesion
}
_TUMOUR_WORDS = re.compile(
    r"\b(tumou?rs?|lesions?|neoplasm|\w*carcinoma|cancer|mass|nodule|gtvp?)\b"
)
# Such segments lie near a tumour or are named after one, but a model was not trained on them.
_OTHER_WORDS = re.compile(
    r"\b(peri ?(tumo\w+|lesion\w*)|ring(?! enhanc)|rim(?! enhanc)|margin|bed|normal|benign|cyst"
    r"|necrosis|necrotic (core|cent\w+)|o?edema|(non|no|not|without)(?= (a )?(tumo|lesion|cancer))"
    r"|nodes?|nodal|lymph\w*|ln|gtv ?n|metasta\w+|muscle|fat|ctv|ptv|minus)\b"
)
# Structures that planning derives from a tumour, such as Lung-GTV and GTV+5mm.
_DERIVED = re.compile(r"\w+ ?- ?gtv|\+ ?\d+ ?[mc]m|gtv\w* ?\+ ?\d+")
_OTHER_ROLES = ("ORGAN", "AVOIDANCE", "EXTERNAL", "CONTROL", "BOLUS", "SUPPORT", "DOSE_REGION")
_ANATOMY_CATEGORIES = {"123037004", "91723000", "T-D000A"}
_SITES_BY_CODE = {
    **dict.fromkeys(("76752008", "73056007", "80248007"), "breast"),
    **dict.fromkeys(("T-04000", "T-04020", "T-04030"), "breast"),
    **dict.fromkeys(("39607008", "T-28000"), "lung"),
}
_SIDES_BY_CODE = {
    **dict.fromkeys(("7771000", "G-A101", "80248007", "T-04030"), "left"),
    **dict.fromkeys(("24028007", "G-A100", "73056007", "T-04020"), "right"),
}
_SIDES_BY_WORD = {
    **dict.fromkeys(("left", "lt", "l"), "left"),
    **dict.fromkeys(("right", "rt", "r"), "right"),
}
_ORGANS = {
    **{organ: organ for organ in ("breast", "lung", "liver", "bone", "brain", "kidney")},
    **{organ: organ for organ in ("adrenal", "thyroid", "pancreas")},
    "mammary": "breast",
    "pulmonary": "lung",
    "hepatic": "liver",
    "osseous": "bone",
    "cerebral": "brain",
    "renal": "kidney",
    "pancreatic": "pancreas",
}
_NO_ORGAN = {"", "chest", "thorax", "body", "entire body", "whole body", "tissue"}


@dataclass(frozen=True)
class Code:
    value: str
    scheme: str
    meaning: str

    @classmethod
    def first(cls, dataset: Dataset, keyword: str) -> "Code | None":
        for item in dataset.get(keyword) or ():
            keywords = "CodeValue", "CodingSchemeDesignator", "CodeMeaning"
            parts = [text(item, keyword) for keyword in keywords]
            if all(parts):
                return cls(*parts)
        return None


_ROI_TYPES = {
    "GTV": Code("228791009", "SCT", "GTV"),
    "CTV": Code("228792002", "SCT", "CTV"),
    "PTV": Code("228793007", "SCT", "PTV"),
}


def _modifiers(item: Dataset) -> tuple[Code, ...]:
    """Return the codes that qualify the item's anatomy and its type, such as a side."""
    found = (
        Code(*(text(code, key) for key in ("CodeValue", "CodingSchemeDesignator", "CodeMeaning")))
        for concept, modifier in (
            ("AnatomicRegionSequence", "AnatomicRegionModifierSequence"),
            ("PrimaryAnatomicStructureSequence", "PrimaryAnatomicStructureModifierSequence"),
            ("SegmentedPropertyTypeCodeSequence", "SegmentedPropertyTypeModifierCodeSequence"),
            ("RTROIIdentificationCodeSequence", "SegmentedPropertyTypeModifierCodeSequence"),
        )
        for coded in item.get(concept) or ()
        for code in coded.get(modifier) or ()
    )
    return tuple(code for code in found if code.value and code.scheme and code.meaning)


@dataclass(frozen=True)
class Segment:
    number: int
    label: str
    category: Code | None
    type: Code | None
    region: Code | None
    tracking_id: str
    tracking_uid: str
    modifiers: tuple[Code, ...] = ()
    role: str = ""  # an RTSTRUCT's interpreted type

    @classmethod
    def of(cls, item: Dataset) -> "Segment":
        return cls(
            number=int(item.SegmentNumber),
            label=text(item, "SegmentLabel"),
            category=Code.first(item, "SegmentedPropertyCategoryCodeSequence"),
            type=Code.first(item, "SegmentedPropertyTypeCodeSequence"),
            region=Code.first(item, "AnatomicRegionSequence"),
            tracking_id=text(item, "TrackingID"),
            tracking_uid=text(item, "TrackingUID"),
            modifiers=_modifiers(item),
        )

    @classmethod
    def of_roi(
        cls, roi: Dataset, observation: Dataset, structure_set: Dataset | None = None
    ) -> "Segment":
        """Describe an RTSTRUCT's region. Its interpreted type stands in where there is no code.

        The modifiers of the whole structure set apply to a region that has none of its own.
        """
        kind = text(observation, "RTROIInterpretedType").upper()
        coded = Code.first(observation, "RTROIIdentificationCodeSequence")
        return cls(
            number=int(roi.ROINumber),
            label=text(roi, "ROIName"),
            category=Code.first(observation, "SegmentedPropertyCategoryCodeSequence"),
            type=coded or _ROI_TYPES.get(kind),
            region=Code.first(observation, "AnatomicRegionSequence"),
            tracking_id="",
            tracking_uid="",
            modifiers=_modifiers(observation) + _modifiers(roi)
            or _modifiers(structure_set or Dataset()),
            role=kind,
        )

    @property
    def sides(self) -> set[str]:
        """These are the sides that its codes and its label name."""
        codes = [code for code in (*self.modifiers, self.region) if code]
        named = re.findall(r"\b(left|right)\b", " ".join(code.meaning.lower() for code in codes))
        # A leading RT is more often radiotherapy.
        words = [*self._words.removeprefix("rt gtv").split(), *named]
        found = [*map(_SIDES_BY_WORD.get, words), *(_SIDES_BY_CODE.get(c.value) for c in codes)]
        return set(filter(None, found))

    @property
    def side(self) -> str | None:
        return min(self.sides) if len(self.sides) == 1 else None

    @property
    def _words(self) -> str:
        return re.sub(r"[^a-z]+", " ", f"{self.label} {self.type and self.type.meaning}".lower())

    @property
    def contrary_word(self) -> str | None:
        """Return the word of its label or code, if any, that says it is no tumour."""
        found = _OTHER_WORDS.search(self._words) or _DERIVED.search(self.label.lower())
        return found[0] if found else self.role if self.role in _OTHER_ROLES else None

    @property
    def is_tumour(self) -> bool:
        """Tell what its code and label say. `LesionLabels.is_lesion` adds the site's own rules."""
        coded = self.type is not None and self.type.value in _TUMOUR_CODES
        return (coded or bool(_TUMOUR_WORDS.search(self._words))) and not self.contrary_word

    @property
    def site(self) -> str | None:
        """Return the organ that its codes, or else its label, name. It is in lower case."""
        is_anatomy = self.category is not None and self.category.value in _ANATOMY_CATEGORIES
        code = self.region or (self.type if is_anatomy else None)
        meaning = code.meaning.lower() if code and code.value not in _TUMOUR_CODES else ""
        if code and code.value in _SITES_BY_CODE:
            return _SITES_BY_CODE[code.value]
        if meaning in _NO_ORGAN:
            meaning = ""
        named = filter(None, map(_ORGANS.get, (meaning or self._words).split()))
        return next(named, meaning or None)

"""A segment's codes and label tell what it outlines, and where."""

import re
from dataclasses import dataclass

from pydicom import Dataset

from nacrad.imaging.dicom.files import text
from nacrad.imaging.segmentations import label_words

# SNOMED CT, each followed by its retired SNOMED RT form.
_TUMOUR_CODES = {
    *("108369006", "M-8FFFF"),  # neoplasm
    *("86049000", "M-80003"),  # primary neoplasm
    *("4147007", "M-03000"),  # mass
    *("27925004", "M-03010"),  # nodule
    *("52988006", "M-01100"),  # lesion
}
_NODE_CODES = {"59441001", "T-C4000", "68171009", "T-C4710"}  # lymph node, and axillary one
_OTHER_CODES = {"14799000", "M-80006", *_NODE_CODES}  # secondary neoplasm
# ORGAN is not among these, since some planning systems give every structure that type.
_OTHER_ROLES = ("AVOIDANCE", "EXTERNAL", "CONTROL", "BOLUS", "SUPPORT", "DOSE_REGION")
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
# These regions hold the breast among much else.
_NO_ORGAN = re.compile(
    r"((neck, )?chest|thorax|thoracic|((entire|whole) )?body|((body|soft) )?tissue)( structure)?"
    r"((,| and) (abdomen|pelvis))*|neck and chest"
)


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
        coded = filter(None, (_SIDES_BY_CODE.get(code.value) for code in codes))
        return {
            *named,
            *coded,
            *label_words.sides_in(self.label),
            *label_words.sides_in(self._kind),
        }

    @property
    def side(self) -> str | None:
        return min(self.sides) if len(self.sides) == 1 else None

    @property
    def _kind(self) -> str:
        return self.type.meaning if self.type else ""

    def _has_code(self, values: set[str]) -> bool:
        return any(code and code.value in values for code in (self.type, self.region))

    @property
    def contrary_word(self) -> str | None:
        """Return the word of its label or code, if any, that says it is not the primary tumour."""
        if found := label_words.contrary_word(self.label) or label_words.contrary_word(self._kind):
            return found
        if self._has_code(_OTHER_CODES):
            return next(
                c.meaning for c in (self.type, self.region) if c and c.value in _OTHER_CODES
            )
        is_named = label_words.names_tumour(self.label)
        return self.role if self.role in _OTHER_ROLES and not is_named else None

    @property
    def is_node(self) -> bool:
        return self._has_code(_NODE_CODES) or any(
            map(label_words.names_node, (self.label, self._kind))
        )

    @property
    def is_tumour(self) -> bool:
        """Tell whether its code or label calls it the tumour."""
        coded = self._has_code(_TUMOUR_CODES) or label_words.names_tumour(self._kind)
        return (coded or label_words.names_tumour(self.label)) and not self.contrary_word

    @property
    def site(self) -> str | None:
        """Return the organ that its codes, or else its label, name. It is in lower case."""
        is_anatomy = self.category is not None and self.category.value in _ANATOMY_CATEGORIES
        code = self.region or (self.type if is_anatomy else None)
        meaning = code.meaning.lower() if code and code.value not in _TUMOUR_CODES else ""
        if code and code.value in _SITES_BY_CODE:
            return _SITES_BY_CODE[code.value]
        if organ := label_words.organ_in(meaning):
            return organ
        if meaning and not _NO_ORGAN.fullmatch(meaning):
            return meaning
        return label_words.organ_in(self.label) or label_words.organ_in(self._kind)

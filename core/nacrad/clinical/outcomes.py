"""An endpoint is what a model predicts. It says which outcomes count, and which class each is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nacrad.clinical.measures import (
    RESPONSE_CLASSES,
    Classes,
    OutcomeMeasure,
    cut_off_in,
    is_positive,
    marker_measure,
    unit_of_sizes,
)
from nacrad.clinical.words import binary_value, canonical_class, letters_of, plain
from nacrad.refusal import Refusal

YES_AND_NO = "no", "yes"
_RESPONSE_NAMES = "responder", "response"
USUAL_OUTCOMES = (*_RESPONSE_NAMES, "pcr", "outcome")
_NEGATION = r"(non?|not)?[ _-]?"
_PCR = re.compile(rf"{_NEGATION}(?:pcr|pathologic(?:al)? complete response)|(rd|residual disease)")
_RESPONDER = re.compile(rf"{_NEGATION}(?:responder|response|responded)")


def yes_or_no_of(name: str, cell: str) -> bool | None:
    """Read yes or no, also in the words of the outcome's own name, such as non-pCR for pCR."""
    if (binary := binary_value(cell)) is not None:
        return bool(binary)
    key = letters_of(name)
    is_pcr = "pcr" in key or "completeresponse" in key
    words = _PCR if is_pcr else _RESPONDER if "respon" in key or key == "outcome" else None
    if not words or not (found := words.fullmatch(plain(cell))):
        return None
    # A name that is itself negated, such as non_pcr, turns its words round.
    return any(found.groups()) == bool(re.match(r"non?(pcr|respon)", key))


def outcome_in_words(value: str) -> str:
    """Show a stored outcome. Older data folders hold yes and no as 1 and 0."""
    return YES_AND_NO[int(value)] if value in ("0", "1") else re.sub(r"^([01])\.0$", r"\1", value)


def stored_figure(text: str) -> str:
    """Return a class or a measure as it is stored, which is never as those older 1 and 0."""
    return f"{text}.0" if text in ("0", "1") else text


@dataclass(frozen=True)
class ModelEndpoint:
    label: str
    classes: Classes
    graded_from: Mapping[str, OutcomeMeasure] = field(default_factory=dict)  # of response grades

    @cached_property
    def is_graded(self) -> bool:
        """Older bundles do not name the columns of their response grades."""
        is_named = self.label.startswith("response grade from ")
        return bool(self.graded_from) or (is_named and self.classes == RESPONSE_CLASSES)

    @cached_property
    def measures(self) -> dict[str, OutcomeMeasure]:
        """These measures make the class, by the name that they are stored under."""
        least = cut_off_in(self.classes)
        found = (
            self.graded_from if least is None else {self.label: marker_measure(self.label, least)}
        )
        return {name.strip().casefold(): measure for name, measure in found.items()}

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """These outcomes state the class itself."""
        label = self.label.strip().casefold()
        return (*_RESPONSE_NAMES, label) if self.is_graded else () if self.measures else (label,)

    @cached_property
    def _meanings(self) -> tuple[bool | None, ...] | None:
        """Say which class is a yes, if one is a yes and the other a no."""
        meanings = tuple(yes_or_no_of(self._subject, name) for name in self.classes)
        return meanings if set(meanings) == {False, True} else None

    @property
    def _subject(self) -> str:
        return "response" if self.is_graded else self.label

    @cached_property
    def choices(self) -> dict[str, bool]:
        """Map each value that can be stored to whether it is of the positive class."""
        if self._meanings:
            return {
                name.casefold() if name[:2].isalpha() else YES_AND_NO[bool(meaning)]: bool(place)
                for place, (name, meaning) in enumerate(
                    zip(self.classes, self._meanings, strict=True)
                )
            }
        return {
            stored_figure(member.casefold()): bool(place)
            for place, name in enumerate(self.classes)
            for member in name.split(" or ")
        }

    def choice_of(self, cell: str) -> str | None:
        """Return the choice that a cell names, or None if it names none."""
        if self._meanings:
            meaning = yes_or_no_of(self._subject, cell)
            return None if meaning is None else list(self.choices)[self._meanings.index(meaning)]
        given, is_number = canonical_class(cell), cell.strip()[:1].isdigit()
        for choice in self.choices:
            # Among grades, a yes is not grade 1.
            if canonical_class(choice) == given and (is_number or not choice[:1].isdigit()):
                return choice
        return next((name.casefold() for name in self.classes if name.casefold() == given), None)

    def class_of(self, stored: Mapping[str, str]) -> bool | None:
        """Tell whether a patient is positive, from her stored outcomes by their `letters_of`.

        The model's own rule comes first. Return None if nothing settles her class, or if
        the outcomes that state it contradict each other.
        """
        cells = {name: [stored.get(letters_of(name), "")] for name in self.measures}
        spans, unit = [], unit_of_sizes(self.measures, cells)
        for name, measure in self.measures.items():
            (value,) = cells[name]
            is_older_word = value in ("0", "1") and measure.kind == "marker"
            try:
                spans.append((measure, measure.read(value, unit) if not is_older_word else None))
            except Refusal:
                spans.append((measure, None))
        if spans and (measured := is_positive(spans)) is not None:
            return measured
        stated = {
            self.choices.get(choice, choice == self.classes[1].casefold())
            for name in self.class_names
            if (choice := self.choice_of(stored.get(letters_of(name), "")))
        }
        return stated.pop() if len(stated) == 1 else None

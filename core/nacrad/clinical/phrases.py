"""A receptor's cell is split into known phrases. If anything is left over, it is not understood."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nacrad.clinical.faults import quoted
from nacrad.clinical.words import EQUIVOCAL

# What a number stands for when its cell does not say.
Coding = Literal["status", "score", "percent", "fraction", "allred", "h-score", "irs", "mm", "cm"]

# A dash between spaces or between letters joins two phrases. Any other dash is a minus.
FILLER = (
    r"[ ,;:=/()\[\]]|\.(?!\d)|(?<= )-(?= \S)|(?<=[a-z])-(?=[a-z])|(?<=her2)-(?=[a-z])"
    r"|of|in|by|on|with|and|status|result|ihc|score|stain(?:ing|ed)?|expression|intensity"
    r"|(?:invasive )?(?:tumou?r )?(?:cells|nuclei)|nuclear|approx(?:imately)?|about|ca|~"
)
# No phrase ends inside a word or a number.
_END = r"(?!(?<=[a-z])[a-z]|(?<=\d)\.?\d)"
_LONGEST = 300


@dataclass(frozen=True)
class WrittenCell:
    text: str
    coding: Coding | None = None
    is_ish: bool = False  # It stands in a column of HER2's in situ hybridisation.

    @property
    def labelled(self) -> str:
        """Return the text with what its column says of it, so that it can be read by itself."""
        is_named = re.search(r"ish\b", self.text, re.IGNORECASE)
        return f"ISH {self.text}" if self.is_ish and not is_named else self.text


class ClinicalValue(NamedTuple):
    number: float | None  # None if it is equivocal or unknown
    note: str = ""


EQUIVOCAL_VALUE = ClinicalValue(None, EQUIVOCAL)


class Unreadable(Exception):
    """This says what is wrong with a cell, as the end of a sentence, and what to write instead."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason, remedy)
        self.reason, self.remedy = reason, remedy

    def cause(self, *cells: str) -> str:
        return f"{' with '.join(map(quoted, cells))} {self.reason}."


class Phrases:
    """The first pattern that fits is taken. What fits `filler` is passed over."""

    def __init__(self, **patterns: str) -> None:
        self._patterns = {kind: re.compile(f"(?:{p}){_END}") for kind, p in patterns.items()}

    def split(self, text: str) -> list[tuple[str, re.Match[str]]] | None:
        """Return each phrase with its kind, or None unless the whole text is made of phrases."""
        found, position = [], 0
        while position < len(text) <= _LONGEST:
            for kind, pattern in self._patterns.items():
                if match := pattern.match(text, position):
                    found.append((kind, match))
                    position = match.end()
                    break
            else:
                return None
        return [(kind, match) for kind, match in found if kind != "filler"] or None

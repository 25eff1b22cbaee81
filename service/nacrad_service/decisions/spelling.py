"""These functions spell names and IDs so that a search finds them however they are typed."""

import re
import unicodedata
from dataclasses import dataclass

# Unicode takes these letters for no form of another.
_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "þ": "th", "ð": "d", "ŋ": "n", "\N{LATIN SMALL LETTER SCHWA}": "a"}
    | {"\N{LATIN SMALL LETTER DOTLESS I}": "i", "\N{MODIFIER LETTER APOSTROPHE}": ""}
    | {"\N{MODIFIER LETTER TURNED COMMA}": "", "'": "", "\N{RIGHT SINGLE QUOTATION MARK}": ""}
)
_SPELLED_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa", "đ": "dj"})
_TWO_FOR_ONE = re.compile(r"(?<=[aou])e|(?<=a)a")
_WITH_STROKE = re.compile(r"LATIN SMALL LETTER ([A-Z]) WITH")
_HIRAGANA, _TO_KATAKANA = range(0x3041, 0x3097), 0x60
# Without its second vowel, a shorter word would find too much: "Joe" would find John.
_SHORTEST_TO_CONTRACT = 5


@dataclass(frozen=True)
class Spellings:
    """This is the text in which a search looks."""

    names: str  # Any part of it may be typed.
    ids: str  # Each has a space before it, since only its start may be typed.

    @classmethod
    def of(cls, name: str, *ids: str) -> "Spellings":
        forms = _joined(name), _joined(_lower(name).translate(_SPELLED_OUT))
        names = dict.fromkeys([*forms, _TWO_FOR_ONE.sub("", forms[0])])
        starts = (form for each in map(compact, ids) for form in (each, each.lstrip("0")))
        return cls(" ".join(names), "".join(f" {each}" for each in dict.fromkeys(starts) if each))


def typed_words(text: str) -> list[list[str]]:
    """Return each word with its other spelling, if it has one. The longest come first."""
    words = sorted(dict.fromkeys(_folded(text).split()), key=len, reverse=True)
    return [
        sorted({word, _TWO_FOR_ONE.sub("", word) if len(word) >= _SHORTEST_TO_CONTRACT else word})
        for word in words
    ]


def compact(text: str) -> str:
    """Return only the letters and digits, in lower case and without accents."""
    return _folded(text).replace(" ", "")


def _joined(name: str) -> str:
    """Write each component as one word. Chinese, Japanese and Korean names have no gaps at all."""
    parts = filter(None, map(compact, re.split(r"[=^\\]", name)))
    return "".join(
        part if unicodedata.east_asian_width(part[0]) == "W" else f" {part}" for part in parts
    ).strip()


def _lower(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", _lower(text)).translate(_LETTERS)
    return unicodedata.normalize("NFC", "".join(map(_plain, letters)))


def _plain(letter: str) -> str:
    """Drop an accent or an invisible mark, and turn punctuation into a space."""
    if letter.isascii():
        return letter.lower() if letter.isalnum() else " "
    kind = unicodedata.category(letter)
    if unicodedata.combining(letter) or kind == "Cf":
        return ""
    if kind == "Nd":
        return str(unicodedata.digit(letter))
    if ord(letter) in _HIRAGANA:
        return chr(ord(letter) + _TO_KATAKANA)
    if stroked := _WITH_STROKE.match(unicodedata.name(letter, "")):
        return stroked[1].lower()
    return letter if kind[0] in "LMN" else " "

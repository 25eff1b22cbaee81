"""These are the words for yes, for no and for no value, and the plain spelling of a cell."""

import re
import unicodedata

EQUIVOCAL = "equivocal"
# These take back what was known.
UNKNOWN = {"unknown", "not known", "unbekannt", "onbekend", "inconnu", "desconocido"}
_NOT_YET = {"pending", "awaited", "tbd"} | {
    f"not {done}" for done in ("done", "available", "assessed", "performed", "tested")
}
UNSTATED = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "?", ".", "missing"} | UNKNOWN
# A value can be awaited. Its side or its date cannot, so only `UNSTATED` leaves those out.
NOTHING = (UNSTATED | _NOT_YET) - UNKNOWN
# Equivocal is missing, never negative.
MISSING = NOTHING | UNKNOWN | {EQUIVOCAL}

# These patterns match the plain spelling, in English, German, Dutch and the Romance languages.
POSITIVE = r"pos(?:itive?|itif|itiv[oa]|itief)?|\+ve"
NEGATIVE = r"neg(?:ative?|atif|ativ[oa]|atief)?|-ve"
UNDECIDED = r"equivocal|borderline|indeterminate|equivoque|equivoc[oa]|(?:a|ae)quivok|grenzwertig"
_YES = re.compile(rf"(?:{POSITIVE})\.?|1(?:\.0+)?|\+|yes|y|true|ja|oui|si|wahr|vrai")
_NO = re.compile(rf"(?:{NEGATIVE})\.?|0(?:\.0+)?|-|no|n|false|nein|non|nee|falsch|faux")

_SIGNS = str.maketrans(
    {"\u2264": "<=", "\u2265": ">=", "\u00d7": "x", "\u200b": None, "\ufeff": None}
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
)
# 1,234 could be a thousand or have three decimals, so its comma stays and is not understood.
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)(?!\d{3}(?!\d))|(?<=\b0),(?=\d)")


def plain(cell: str) -> str:
    """Return a cell in lower case, without accents, and with ASCII signs and decimal points."""
    text = cell.casefold()
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text).translate(_SIGNS)
        # The stroke of a sign such as "not less than" is no accent.
        text = re.sub("[\u0300-\u0337]", "", parts)
    return _DECIMAL_COMMA.sub(".", " ".join(text.split()))


def says_nothing(cell: str) -> bool:
    """Tell whether a cell neither gives a finding nor takes one back."""
    return plain(cell) in NOTHING


def binary_value(spelling: str) -> float | None:
    """Return 1 or 0 for the usual spellings of positive and negative."""
    text = plain(spelling)
    return 1.0 if _YES.fullmatch(text) else 0.0 if _NO.fullmatch(text) else None


def is_yes_or_no(spelling: str) -> bool:
    """Tell whether a cell is a word such as yes or false, which does not name a finding."""
    text = plain(spelling)
    is_word = text.isalpha() and not re.fullmatch(f"{POSITIVE}|{NEGATIVE}", text)
    return is_word and binary_value(text) is not None


def canonical_class(value: object) -> str:
    """Return what a class is compared by. `Yes`, `pos` and `1.0` all give `1`."""
    spelling = str(value).strip().casefold().removesuffix(".0")
    binary = binary_value(spelling)
    return spelling if binary is None else f"{binary:g}"


def letters_of(name: str) -> str:
    """Return what a name is compared by, whatever its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())

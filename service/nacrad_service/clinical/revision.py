"""This module decides what given entries change in a patient's history."""

from collections.abc import Sequence
from dataclasses import dataclass

from nacrad_service.clinical.entries import Entry


@dataclass(frozen=True)
class Revision:
    added: Sequence[Entry] = ()
    withdrawn: Sequence[Entry] = ()


def revision_of(given: Sequence[Entry], history: Sequence[Entry]) -> Revision:
    """Giving the same entries a second time changes nothing.

    "Unknown" withdraws the entries with its side and date. If there never were any, it is an entry
    itself, and sets earlier values aside.
    """
    keys, added, withdrawn = {entry.key for entry in given}, list[Entry](), list[Entry]()
    for entry in given:
        own = [e for e in history if (e.kind, e.name) == (entry.kind, entry.name)]
        meant = [e for e in own if e.key == entry.key and not e.takes_back]
        known = [e for e in own if not e.withdrawn and (e.key == entry.key or e.key not in keys)]
        if entry.takes_back and meant:
            withdrawn += [e for e in meant if not e.withdrawn]
        elif not _stands(entry, known):
            added.append(entry)
    return Revision(added, withdrawn)


def _stands(entry: Entry, known: Sequence[Entry]) -> bool:
    """Tell whether the entry is known, and no later one for that breast has contradicted it."""
    for other in reversed(known):
        is_rival = len({other.side, entry.side} - {None}) < 2
        if is_rival and (other.value, other.note) != (entry.value, entry.note):
            return False
        if other.key == entry.key:
            return True
    return False


def in_force(history: Sequence[Entry]) -> list[Entry]:
    """Leave out what was withdrawn, or replaced by a later entry of the same finding."""
    last = {entry.key: entry for entry in history if not entry.withdrawn}
    return [entry for entry in history if last.get(entry.key) is entry]

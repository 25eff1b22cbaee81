"""The conformance statement's tables, against the code."""

import re

import pytest
from pydicom import uid
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID

from nacrad_service.delivery.senders import DicomSender
from nacrad_service.intake import listener, negotiation
from nacrad_service.intake.inspection import KEPT
from nacrad_service.intake.query import PacsClient
from nacrad_service.settings.peers import DicomPeer
from nacrad_service.settings.settings import Settings
from support.command import ROOT

STATEMENT = (ROOT / "docs" / "conformance.md").read_text()


def rows(heading):
    """Those of a section that have a UID in their second column."""
    section = STATEMENT.split(f"# {heading}\n")[1].split("\n#")[0]
    lines = re.findall(r"^\| (.+ \| 1\.2\.840\..+) \|$", section, re.M)
    return [line.split(" | ") for line in lines]


def syntaxes():
    return {number: syntax for _, syntax, number in rows("Transfer syntaxes")}


def test_the_kept_classes_and_their_syntaxes_in_order_of_preference():
    stated = {
        sop_class: [syntaxes()[number] for number in numbers.split(", ")]
        for _, sop_class, numbers in rows("Classes that are kept")
    }
    assert stated == {sop_class: list(usable) for sop_class, usable in KEPT.items()}
    assert set(syntaxes().values()) == {syntax for usable in KEPT.values() for syntax in usable}


@pytest.mark.parametrize(
    ("heading", "user"), [("Sending", DicomSender), ("Retrieving", PacsClient)]
)
def test_the_proposed_contexts(heading, user):
    link = user(DicomPeer.model_validate("PACS@pacs:104"), Settings()).link
    assert [
        (sop_class, [syntaxes()[number] for number in numbers.split(", ")])
        for _, sop_class, numbers in rows(heading)
    ] == [(each.abstract_syntax, each.transfer_syntax) for each in link._ae.requested_contexts]
    assert f"{link._ae.maximum_pdu_size:,} bytes" in STATEMENT


def test_names_are_the_standards():
    named = re.findall(r"^\| ([^|]+) \| (1\.2\.840\.[\d.]+) \|", STATEMENT, re.M)
    known = [(name, uid.UID(value).name) for name, value in named if uid.UID(value).keyword]
    assert len(known) > 25
    assert [name for name, standard in known if name != standard] == []


def test_the_association_parameters():
    assert f"| {PYNETDICOM_IMPLEMENTATION_UID.rsplit('.', 3)[0]}, then " in STATEMENT
    assert f"| {negotiation.MAX_PDU_BYTES:,} bytes |" in STATEMENT
    assert f"| At once | {listener.MAX_SENDERS} |" in STATEMENT

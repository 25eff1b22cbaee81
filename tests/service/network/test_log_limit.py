"""The limit on what peers can write into the log."""

import logging

from nacrad_service.network.log_limit import MAX_ALIKE, MAX_EQUAL, LogLimit


def test_a_flood_is_cut_off_for_a_minute_and_hides_no_other_line():
    now = 0
    limit = LogLimit(lambda: now)

    def passed(template, values):
        records = (logging.makeLogRecord({"msg": template, "args": (v,)}) for v in values)
        return [record.getMessage() for record in records if limit.filter(record)]

    assert passed("Refused %s.", ["100%"] * 50) == [
        *["Refused 100%."] * (MAX_EQUAL - 1),
        "Refused 100%. More lines like this are left out for up to a minute.",
    ]
    assert len(passed("Refused %s.", range(50))) == MAX_ALIKE - MAX_EQUAL
    assert passed("Rejected %s.", ["A"]) == ["Rejected A."]
    now = 60
    assert passed("Refused %s.", ["100%"]) == ["Refused 100%."]

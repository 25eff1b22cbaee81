"""Values for one patient, as the API and the console's form take them."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints

from nacrad import clinical
from nacrad.clinical import Variable
from nacrad_service.clinical import entries
from nacrad_service.clinical.dates import parse_date
from nacrad_service.clinical.entries import TREATMENT_START, Entry, PatientKey

_Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=256)]
_Values = Annotated[dict[_Text, StrictBool | _Text | None], Field(max_length=200)]


class Statement(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    patient_id: Annotated[_Text, Field(min_length=1)]
    issuer: _Text = ""
    side: _Text | None = None
    date: _Text | None = None
    source: _Text | None = None
    values: _Values = {}
    outcomes: _Values = {}

    def read(
        self, variables: Mapping[str, Variable], source: str
    ) -> list[tuple[PatientKey, Entry]]:
        side, source = entries.side_of(self.side or ""), self.source or source
        day = entries.past(parse_date(self.date)) if self.date else None
        found = []
        for given, cell in _stated(self.values):
            name = clinical.variable_name(given)
            if name == "age" or name not in (*variables, TREATMENT_START):
                known = ", ".join(n for n in (*variables, TREATMENT_START) if n != "age")
                why = "comes from the images" if name == "age" else "is no clinical variable"
                raise entries.bad_value(f"{given} {why}.", f"Give any of: {known}.")
            value = entries.clinical_value(name, cell, variables)
            if getattr(variables.get(name), "unit", None) == "mm" and re.fullmatch(
                r"\d(\.\d*)?", cell
            ):
                cause = f"A {name} of {cell} could be in centimetres."
                raise entries.bad_value(cause, f"Write {cell} mm or {cell} cm.")
            where = (None, None) if name == TREATMENT_START else (side, day)
            found.append(Entry("clinical", name, value, *where, source))
        for name, cell in _stated(self.outcomes):
            value = entries.outcome_value(name, cell)
            found.append(Entry("outcome", name.casefold(), value, side, day, source))
        if not found:
            raise entries.bad_value("No value is given.", "Give at least one.")
        if len({(entry.kind, entry.name) for entry in found}) < len(found):
            raise entries.bad_value("A variable is given twice.", "Give it once.")
        return [(PatientKey(self.patient_id, self.issuer), entry) for entry in found]


def _stated(values: Mapping[str, bool | str | None]) -> list[tuple[str, str]]:
    """null takes a value back."""
    cells = {name: "unknown" if value is None else str(value) for name, value in values.items()}
    return [(name, cell) for name, cell in cells.items() if name and not entries.says_nothing(cell)]

"""A statement gives values for one patient. The API, the console's form and `predict` make one."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints

from nacrad import clinical
from nacrad.clinical import Variable, bad_value
from nacrad_service.clinical import cells as read
from nacrad_service.clinical.dates import parse_date
from nacrad_service.clinical.entries import TREATMENT_START, Entry, PatientKey

_Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=256)]
_Values = Annotated[dict[_Text, StrictBool | _Text | None], Field(max_length=200)]


class Statement(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    side: _Text | None = None
    date: _Text | None = None
    source: _Text | None = None
    values: _Values = {}
    outcomes: _Values = {}

    def entries(self, variables: Mapping[str, Variable], source: str) -> list[Entry]:
        """Read the values and outcomes. `source` is used unless the statement names its own."""
        side, source = read.side_of(self.side or ""), self.source or source
        day = read.past(parse_date(self.date)) if self.date else None
        known, found = read.names_to_enter(variables), []
        for given, cell in _stated(self.values):
            if (name := clinical.variable_name(given)) not in known:
                why = "comes from the images" if name == "age" else "is no clinical variable"
                raise bad_value(f"{given} {why}.", f"Give any of: {', '.join(known)}.")
            value = read.clinical_value(name, cell, variables)
            if name == TREATMENT_START:
                found.append(Entry("clinical", name, value, source=source))
            else:
                clinical.check_millimetres(variables[name], [cell])
                found.append(Entry("clinical", name, value, side, day, source))
        for name, cell in _stated(self.outcomes):
            value = read.outcome_value(name, cell)
            found.append(Entry("outcome", name.casefold(), value, side, day, source))
        if len({(entry.kind, entry.name) for entry in found}) < len(found):
            raise bad_value("A variable is given twice.", "Give it once.")
        return found


class PatientStatement(Statement):
    """This statement names its patient, so that it can be stored."""

    patient_id: Annotated[_Text, Field(min_length=1)]
    issuer: _Text = ""

    def read(
        self, variables: Mapping[str, Variable], source: str
    ) -> list[tuple[PatientKey, Entry]]:
        if not (found := self.entries(variables, source)):
            raise bad_value("No value is given.", "Give at least one.")
        return [(PatientKey(self.patient_id, self.issuer), entry) for entry in found]


def _stated(values: Mapping[str, bool | str | None]) -> list[tuple[str, str]]:
    """Return the cells that say something. JSON's null takes a value back."""
    cells = {name: "unknown" if value is None else str(value) for name, value in values.items()}
    return [
        (name, cell) for name, cell in cells.items() if name and not clinical.says_nothing(cell)
    ]

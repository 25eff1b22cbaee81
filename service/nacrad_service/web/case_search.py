"""The API and the console search for cases by the same query."""

from typing import Annotated, Any

from flask import request
from pydantic import BaseModel, ConfigDict, Field

from nacrad_service.decisions.states import CaseFilter, ShownState
from nacrad_service.operations import cases
from nacrad_service.operations.user_context import Json, UserContext
from nacrad_service.operations.validation import checked
from nacrad_service.store.cases.search import Query
from nacrad_service.store.connection import LARGEST_NUMBER


class CaseSearch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    q: Annotated[str, Field(max_length=256)] | None = None
    state: ShownState | None = None
    filter: frozenset[CaseFilter] = frozenset()
    destination: Annotated[str, Field(max_length=2048)] | None = None
    before: Annotated[int, Field(ge=1, lt=LARGEST_NUMBER)] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50

    def listing(self, user: UserContext) -> Json:
        asked = self.state, self.filter, self.destination, self.before, self.limit
        return cases.listing(user, Query(self.q, True, *asked))

    def arguments(self) -> dict[str, Any]:
        """Return the query's arguments, for a link to another of its pages."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"before"})


def search(ignores_unknown: bool = False) -> CaseSearch:
    """A mail program may add its own arguments to a link, while a program's are typing errors."""
    given = {name: value for name, value in request.args.items() if value.strip()}
    if ignores_unknown:
        given = {name: given[name] for name in given.keys() & CaseSearch.model_fields}
    filters = [name for name in request.args.getlist("filter") if name]
    return checked(CaseSearch, given | {"filter": filters})

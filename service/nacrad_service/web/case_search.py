"""The API and the console search for cases by the same query."""

from typing import Annotated

from flask import request
from pydantic import BaseModel, ConfigDict, Field

from nacrad_service.decisions.states import State
from nacrad_service.operations import cases
from nacrad_service.operations.user_context import Json, UserContext
from nacrad_service.operations.validation import checked
from nacrad_service.store.connection import LARGEST_NUMBER


class CaseSearch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    q: Annotated[str, Field(max_length=256)] | None = None
    state: State | None = None
    before: Annotated[int, Field(ge=1, lt=LARGEST_NUMBER)] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50

    def listing(self, user: UserContext) -> Json:
        return cases.listing(user, self.q, self.state, self.limit, self.before, loosely=True)


def search() -> CaseSearch:
    return checked(CaseSearch, {name: value for name, value in request.args.items() if value})

"""Each operation is told who asks for it, and on which data."""

from dataclasses import dataclass
from typing import Any

from nacrad_service.settings.settings import Settings
from nacrad_service.store.database import Database

Json = dict[str, Any]


@dataclass(frozen=True)
class UserContext:
    settings: Settings
    database: Database
    actor: str  # as the audit trail names the user

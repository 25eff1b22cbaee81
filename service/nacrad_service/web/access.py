"""This module finds out who is asking, and whether they may."""

import logging
import secrets
from contextlib import suppress

from flask import abort, g, request, session
from werkzeug.datastructures import Authorization

from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.store import audit, users
from nacrad_service.store.database import Database, DatabaseError
from nacrad_service.store.users import Role, User

log = logging.getLogger(__name__)

# The use of a session is stored no more often than this.
_NOTE_SECONDS = 60


class Access:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database, self._metrics = database, metrics
        with database.transaction() as db:
            self.cookie_key = users.cookie_key(db)
        self._invitations: dict[str, str] = {}

    def by_header(self, header: str) -> User | None:
        """Find the user by a name and password, or by the password alone as a bearer token."""
        given = Authorization.from_header(header)
        if given is None or given.type not in ("basic", "bearer"):
            return None
        name = None if given.type == "bearer" else str(given.username)
        return self._user(users.digest(given.token or given.password or ""), name)

    def by_cookie(self) -> User | None:
        with self._database.reading() as db:
            found = users.of_session(db, key := session.get("key", ""))
        if found is None:
            return None
        user, idle = found
        # Status must still show why nothing can be stored.
        if idle > _NOTE_SECONDS and not self._database.problem():
            with suppress(DatabaseError), self._database.transaction() as db:
                users.note_use(db, key)
        return user

    def _user(self, digest: str, name: str | None = None) -> User | None:
        with self._database.reading() as db:
            user = users.with_digest(db, digest)
        return user if user and (name is None or name.lower() == user.name.lower()) else None

    def invite(self, password: str) -> str:
        """Return a token that logs the password's user in, once."""
        self._invitations[word := secrets.token_urlsafe()] = users.digest(password)
        return word

    def log_in(self, name: str | None, password: str = "", invitation: str = "") -> bool:
        digest = self._invitations.pop(invitation, "") if invitation else users.digest(password)
        if (user := self._user(digest, name)) is None:
            self.note_failure(tried=True)
            return False
        self.log_out()
        g.user = user
        with self._database.transaction() as db:
            key = users.begin_session(db, digest)
            audit.note(db, actor(), "logged in")
        session.update(key=key, https=str(request.origin).startswith("https:"))
        return True

    def log_out(self) -> None:
        if key := session.get("key"):
            with self._database.transaction() as db:
                users.end_session(db, key)
        session.clear()

    def note_failure(self, tried: bool) -> None:
        if tried:
            log.warning("Rejected a login from %s.", request.remote_addr)
        self._metrics.refusals.labels("not-logged-in").inc()


def may(*roles: Role) -> bool:
    return g.user.role in (*roles, "admin")


def require_role(*roles: Role) -> None:
    if not may(*roles):
        abort(403, f"The role {g.user.role} may not do this.")


def actor() -> str:
    return f"http:{g.user.name}@{request.remote_addr}"

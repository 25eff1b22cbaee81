"""This module finds out who is asking, and whether they may."""

import logging
import secrets
import threading
import time

from flask import abort, g, request, session
from werkzeug.datastructures import Authorization

from nacrad_service.monitoring.metrics import Metrics
from nacrad_service.store import audit, users
from nacrad_service.store.database import Database
from nacrad_service.store.users import Role, User

log = logging.getLogger(__name__)

_IDLE_SECONDS = 8 * 3600
_MAX_SESSIONS = 1000


class Access:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database, self._metrics = database, metrics
        self._lock = threading.Lock()
        # Each holds its password's digest, so that removing the user or the password ends it.
        self._sessions: dict[str, tuple[str, float]] = {}
        self._invitations: dict[str, str] = {}

    def by_header(self, header: str) -> User | None:
        """Find the user by a name and password, or by the password alone as a bearer token."""
        given = Authorization.from_header(header)
        if given is None or given.type not in ("basic", "bearer"):
            return None
        name = None if given.type == "bearer" else str(given.username)
        return self._user(users.digest(given.token or given.password or ""), name)

    def by_cookie(self) -> User | None:
        with self._lock:
            digest, last = self._sessions.pop(key := session.get("key", ""), ("", 0.0))
            if time.monotonic() - last > _IDLE_SECONDS:
                return None
            self._sessions[key] = digest, time.monotonic()
        return self._user(digest)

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
        session.update(key=secrets.token_urlsafe(), https=str(request.origin).startswith("https:"))
        with self._lock:
            self._sessions[session["key"]] = digest, time.monotonic()
            if len(self._sessions) > _MAX_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
        with self._database.transaction() as db:
            audit.note(db, actor(), "logged in")
        return True

    def log_out(self) -> None:
        with self._lock:
            self._sessions.pop(session.get("key", ""), None)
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

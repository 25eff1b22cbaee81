"""Who is asking, and whether they may."""

import logging

from flask import abort, g, request
from werkzeug.datastructures import Authorization, WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from nacrad_service.metrics import Metrics
from nacrad_service.store import users
from nacrad_service.store.database import Database
from nacrad_service.store.users import Role, User

log = logging.getLogger(__name__)


class Access:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database, self._metrics = database, metrics

    def user(self, header: str) -> User | None:
        """From a name and password, or from the password alone as a bearer token."""
        given = Authorization.from_header(header)
        if given is None or given.type not in ("basic", "bearer"):
            return None
        with self._database.reading() as db:
            user = users.with_password(db, given.token or given.password or "")
        named = given.type == "bearer" or (
            user and user.name.lower() == str(given.username).lower()
        )
        return user if named else None

    def require_user(self) -> None:
        header = request.headers.get("Authorization", "")
        g.user = self.user(header)
        if g.user is None:
            if header:
                log.warning("Rejected a login from %s.", request.remote_addr)
            self._metrics.refusals.labels("not-logged-in").inc()
            raise Unauthorized(
                "Log in as a user made with `nacrad users add`.",
                www_authenticate=WWWAuthenticate("basic", {"realm": "nacrad"}),
            )


def require_role(*roles: Role) -> None:
    if g.user.role not in (*roles, "admin"):
        abort(403, f"The role {g.user.role} may not do this.")


def actor() -> str:
    return f"http:{g.user.name}@{request.remote_addr}"

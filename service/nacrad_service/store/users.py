"""These users may use HTTP. Passwords are generated and too long to guess, so need no slow hash."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from typing import Literal

from nacrad import Refusal
from nacrad_service.store import audit
from nacrad_service.store.connection import Connection

Role = Literal["sender", "clinician", "admin"]


@dataclass(frozen=True)
class User:
    name: str
    role: Role


def add(db: Connection, name: str, role: Role, actor: str) -> str:
    """Add a user, or give the user of that name a new password. Return the password."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}", name):
        raise Refusal(
            "bad-option", "That is not a valid name.", "Use up to 64 letters, digits and _ . @ -"
        )
    password = secrets.token_hex(20)
    db.execute("REPLACE INTO users VALUES (?, ?, ?)", [name, role, digest(password)])
    audit.note(db, actor, "added user", f"{name} as {role}")
    return password


def remove(db: Connection, name: str, actor: str) -> None:
    if not db.execute("DELETE FROM users WHERE name = ?", [name]).rowcount:
        raise Refusal("no-user", f"There is no user {name}.", "See `nacrad users list`.")
    audit.note(db, actor, "removed user", name)


def everyone(db: Connection) -> list[User]:
    return [User(*row) for row in db.execute("SELECT name, role FROM users ORDER BY name")]


def with_digest(db: Connection, sha256: str) -> User | None:
    found = db.execute("SELECT name, role FROM users WHERE password_sha256 = ?", [sha256])
    return next((User(*row) for row in found), None)


def digest(password: str) -> str:
    return hashlib.sha256(password.encode(errors="replace")).hexdigest()

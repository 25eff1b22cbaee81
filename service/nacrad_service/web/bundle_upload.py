"""One form of the console takes a large body: the one with which an admin uploads a bundle."""

from flask import Flask
from werkzeug.test import create_environ

from nacrad.bundle.archive import MAX_BYTES
from nacrad_service.web.access import Access

PATH = "/bundles"
MAX_FORM_BYTES = MAX_BYTES + (1 << 16)


def is_by_admin(app: Flask, access: Access, cookie: str) -> bool:
    """Tell from the Cookie header alone, before the body has come."""
    with app.request_context(create_environ(environ_overrides={"HTTP_COOKIE": cookie})):
        user = access.by_cookie()
    return user is not None and user.role == "admin"

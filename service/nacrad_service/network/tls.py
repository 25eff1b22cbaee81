"""This module builds TLS contexts. Python's defaults are TLS 1.2 or later, with forward secrecy."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from nacrad import Refusal
from nacrad_service.settings.settings import Settings


def server_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        return None
    context = _with_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), settings)
    if settings.tls_client_ca:
        context.verify_mode = ssl.CERT_REQUIRED
        with _loading("tls_client_ca"):
            context.load_verify_locations(settings.tls_client_ca)
    return context


def client_context(settings: Settings) -> ssl.SSLContext:
    with _loading("tls_ca"):
        context = ssl.create_default_context(cafile=settings.tls_ca)
    # Hospitals' own authorities often lack extensions that Python 3.13 alone insists on.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return _with_certificate(context, settings)


def failure(error: BaseException) -> str:
    """Say in words why a connection failed."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({(error.reason or 'no reason').replace('_', ' ').lower()})"
    reason = getattr(error, "strerror", None)
    return f"the connection failed ({reason.lower()})" if reason else "it did not answer"


def _with_certificate(context: ssl.SSLContext, settings: Settings) -> ssl.SSLContext:
    if settings.tls_certificate:
        with _loading("tls_certificate or tls_key"):
            # An empty password, or OpenSSL would wait for one on the terminal.
            context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    return context


@contextmanager
def _loading(setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = "it is not valid" if isinstance(error, ssl.SSLError) else error.strerror
        raise Refusal(
            "bad-settings",
            f"{setting} cannot be loaded: {reason}.",
            "Give PEM files: a certificate and its own key, without a password.",
        ) from error

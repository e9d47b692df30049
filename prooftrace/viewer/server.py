"""Serves a WSGI app over HTTP. No other module imports eventlet."""

import errno
import logging
import socket
import warnings
from collections.abc import Callable, Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from utils.errors import InputError, cause_of

_MAX_URL_LENGTH = 2**16


def serve(app: WSGIApplication, host: str, port: int, on_listening: Callable[[int], None]) -> None:
    """Serves for ever. Nothing is monkey-patched, so each request may block in a real thread."""
    with warnings.catch_warnings(action="ignore"):  # It says that it is in maintenance.
        import eventlet.tpool
        import eventlet.wsgi

    def in_a_thread(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        body: Iterable[bytes] = eventlet.tpool.execute(app, environ, respond)
        return body

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:  # By default eventlet would share a port with another viewer.
        listener = eventlet.listen((host, port), family, reuse_port=False)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} is in use, perhaps by another viewer; "
                "name another with --port, or any free one with --port 0"
            ) from None
        raise InputError(f"cannot listen on {host}, port {port}: {cause_of(error)}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    on_listening(listener.getsockname()[1])
    log = logging.getLogger("eventlet")  # With no handler of its own, it shows only errors.
    eventlet.wsgi.server(listener, in_a_thread, log, debug=False, url_length_limit=_MAX_URL_LENGTH)

"""Decides which requests the viewer answers, and adds the headers that protect its pages."""

import ipaddress
import re
import secrets
import socket

from flask import Flask, Response, abort, render_template, request
from flask.typing import ResponseReturnValue

LOOPBACK = ("127.0.0.1", "localhost", "::1")

_COOKIE_SECONDS = 30 * 24 * 3600
_NO_TOKEN = "The viewer needs its token. Open the whole address that prooftrace_viewer printed."
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def guard(app: Flask, host: str, token: str) -> None:
    """Makes the app refuse other sites, and anyone without the token."""

    def is_token(offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), token.encode())

    @app.before_request
    def refuse_foreign_requests() -> None:
        if not _is_own_host(request.headers.get("Host", ""), host):
            abort(403, f"This viewer answers only to the address that it printed ({host}).")
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_foreign and request.path.startswith("/api/"):
            abort(403, "Only the viewer's own pages may ask for its data.")

    @app.before_request
    def require_token() -> ResponseReturnValue | None:
        # The static files are the package's own, and the page that refuses needs its styles.
        if request.endpoint == "static" or any(map(is_token, _offered_tokens())):
            return None
        if request.path.startswith("/api/"):
            return {"error": _NO_TOKEN}, 403
        return render_template("notice.html", title="No token", text=_NO_TOKEN), 403

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if is_token(request.args.get("token", "")):
            response.set_cookie(
                _cookie_name(), token, max_age=_COOKIE_SECONDS, httponly=True, samesite="Lax"
            )
        return response


def _offered_tokens() -> list[str]:
    return [
        request.args.get("token", ""),
        request.cookies.get(_cookie_name(), ""),
        request.headers.get("Authorization", "").removeprefix("token "),
    ]


def _cookie_name() -> str:
    """Names the cookie after the port, since tunnels to two machines share one host name."""
    port = re.search(r":([0-9]+)$", request.headers.get("Host", ""))
    return f"prooftrace-token-{port[1] if port else 80}"


def _is_own_host(header: str, host: str) -> bool:
    """Whether a Host header names this viewer. The check defeats DNS rebinding.

    A web site can point its own name at this machine, but it cannot do that with a bare address.
    """
    name = re.sub(r":\d*$", "", header).strip("[]").lower()
    if name in LOOPBACK or host in LOOPBACK:
        return name in LOOPBACK
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return name in (host.lower(), socket.gethostname().lower())

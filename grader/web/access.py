"""Who may use the review: a browser on this machine that has opened the printed link.

A browser sends the cookies of 127.0.0.1 to every port, so also to other people's servers on a
shared machine. The pages therefore live under a random path, and the cookie is tied to that path.
"""

import re
import secrets

from flask import Flask, abort, redirect, request
from werkzeug.wrappers import Response

COOKIE = "review"
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # Any port: it may be a tunnel.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'self'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, prefix: str) -> str:
    """Shut `app`, whose pages are under `prefix`. Returns the path and query that open it."""
    secret = secrets.token_urlsafe(24)

    def is_secret(given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), secret.encode())

    @app.before_request
    def admit() -> Response | None:
        host = request.headers.get("Host", "")
        if not LOOPBACK.fullmatch(host):
            abort(403, "The review answers only at 127.0.0.1 or localhost.")
        origin = request.headers.get("Origin")
        if origin != f"http://{host}" and (origin or request.method not in ("GET", "HEAD")):
            abort(403, "That request came from another site.")
        if request.path == "/" and is_secret(request.args.get("token", "")):
            response = redirect(f"{prefix}/")
            response.set_cookie(COOKIE, secret, path=prefix, httponly=True, samesite="Lax")
            return response
        if not any(map(is_secret, request.cookies.getlist(COOKIE))):
            abort(403, "Open the link that `grader review` printed. It is new at each start.")
        return None

    @app.after_request
    def confine(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return f"/?token={secret}"

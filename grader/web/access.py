"""Who is asking, and whether their role may use the route.

A personal link sets a cookie and leads on to an address with no secret in it, so the secret is in
no later request line or referrer. A browser sends the cookies of 127.0.0.1 to every port, so also
to other people's servers on a shared machine. Each person's pages therefore lie under a random
path, and their cookie is tied to that path.
"""

import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

from flask import Flask, abort, g, redirect, request
from werkzeug.wrappers import Response

from grader.web.links import Links, Person, Role

View = TypeVar("View", bound=Callable[..., Any])

PREFIX = "/<folder>"  # Of every route. Views are not given it.
COOKIE = "review"
NO_LINK = "Open your personal link. If it was revoked, ask for a new one."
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


def allow(*roles: Role) -> Callable[[View], View]:
    """Says who may use a route. An application with a route that does not say will not start."""

    def declare(view: View) -> View:
        vars(view)["roles"] = roles
        return view

    return declare


def asker() -> Person:
    return cast(Person, g.person)


def roles_of(app: Flask) -> dict[str, tuple[Role, ...]]:
    """By endpoint."""
    if silent := [name for name, view in app.view_functions.items() if "roles" not in vars(view)]:
        raise TypeError(f"These routes need @allow: {', '.join(silent)}.")
    return {name: vars(view)["roles"] for name, view in app.view_functions.items()}


def guard(app: Flask, links: Links) -> None:
    """Shuts `app`, which must have all of its routes by now."""
    roles = roles_of(app)

    @app.before_request
    def admit() -> Response | None:
        host = request.headers.get("Host", "")
        if not LOOPBACK.fullmatch(host):
            abort(403, "The review answers only at 127.0.0.1 or localhost.")
        origin = request.headers.get("Origin")
        if origin != f"http://{host}" and (origin or request.method not in ("GET", "HEAD")):
            abort(403, "That request came from another site.")
        if request.path == "/":
            folder, _, secret = request.args.get("token", "").partition(".")
            person = links.holder(folder, secret) or abort(403, NO_LINK)
            response = redirect(f"/{person.folder}/")
            response.set_cookie(COOKIE, secret, path=f"/{folder}", httponly=True, samesite="Lax")
            response.headers["Referrer-Policy"] = "no-referrer"
            return response
        folder = request.path.split("/")[1]
        holders = (links.holder(folder, secret) for secret in request.cookies.getlist(COOKIE))
        g.person = next(filter(None, holders), None) or abort(403, NO_LINK)
        if request.endpoint and request.view_args:
            del request.view_args["folder"]
            if asker().role not in roles[request.endpoint]:
                abort(403, "Your link does not open this page.")
        return None

    @app.after_request
    def confine(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

"""Who is asking, and whether their role may use the route.

A personal link sets a cookie and leads on to an address with no secret in it, so the secret is in
no later request line or referrer. A browser sends the cookies of 127.0.0.1 to every port, so also
to other people's servers on a shared machine. Each person's pages therefore lie under a random
path, and their cookie is tied to that path.
"""

import re
from collections.abc import Callable
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from flask import Flask, abort, g, redirect, request
from werkzeug.wrappers import Response

from grader.model.errors import GraderError
from grader.model.receipt import COOKIE, LOOPBACK
from grader.web.links import Person, Role
from grader.web.site import Site

View = TypeVar("View", bound=Callable[..., Any])

PREFIX = "/<folder>"  # Of every route. Views are not given it.
NO_LINK = "Open your personal link. If it was revoked, ask for a new one."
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


def public_address(host: str, url: str) -> str:
    """`url` as links begin with it. Beyond this machine there must be one, and with TLS."""
    found = re.fullmatch(r"https://([\w.:\[\]-]+?)(?::443)?((?:/[\w.~-]+)*)/?", url, re.A | re.I)
    if url and not found:
        raise GraderError("--url must be like https://grader.example.edu/ps1, with https.")
    if not (url or _is_loopback(host)):
        raise GraderError(
            f"On {host}, personal links would cross the network in the clear. Put a proxy with TLS "
            "in front, and give its https address with --url. See docs/serve.md."
        )
    return f"https://{found[1].lower()}{found[2]}" if found else ""


def _is_loopback(address: str) -> bool:
    return bool(LOOPBACK.fullmatch(f"[{address}]" if ":" in address else address))


def own_origin(url: str) -> str:
    """Ours, as the browser knows it. A request that came over a network in the clear is refused."""
    host, scheme = request.headers.get("Host", ""), request.headers.get("X-Forwarded-Proto")
    if url and scheme == "https":
        return f"https://{urlsplit(url).netloc}"
    if not scheme and LOOPBACK.fullmatch(host) and _is_loopback(request.remote_addr or ""):
        return f"http://{host}"
    if url:
        abort(403, f"This server answers only at {url}, whose proxy must set X-Forwarded-Proto.")
    abort(403, "This server answers only at 127.0.0.1 or localhost.")


def guard(app: Flask, site: Site) -> None:
    """Shuts `app`, which must have all of its routes by now."""
    roles = roles_of(app)

    def holder(folder: str, secret: str) -> Person | None:
        person = site.links.holder(folder, secret)
        enrolled = site.collector.students if site.collector else ()
        return person if person and (person.role != "student" or person.name in enrolled) else None

    @app.before_request
    def admit() -> Response | None:
        ours, origin = own_origin(site.url), request.headers.get("Origin")
        if origin != ours and (origin or request.method not in ("GET", "HEAD")):
            abort(403, "That request came from another site.")
        if request.path == "/":
            folder, _, secret = request.args.get("token", "").partition(".")
            person = holder(folder, secret) or abort(403, NO_LINK)
            path, secure = f"{request.script_root}/{folder}", ours.startswith("https")
            response = redirect(f"{path}/{'my-work' if person.role == 'student' else ''}")
            response.set_cookie(
                COOKIE, secret, path=path, secure=secure, httponly=True, samesite="Lax"
            )
            response.headers["Referrer-Policy"] = "no-referrer"
            return response
        folder = request.path.split("/")[1]
        holders = (holder(folder, secret) for secret in request.cookies.getlist(COOKIE))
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

"""Who is asking, and whether their role may use the route.

A personal link sets a cookie and leads on to an address with no secret in it, so the secret is in
no later request line or referrer. A browser sends the cookies of 127.0.0.1 to every port, so also
to other people's servers on a shared machine. Each person's pages therefore lie under a random
path, and their cookie is tied to that path.
"""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Literal, TypeVar, cast
from urllib.parse import urlsplit

from flask import Flask, abort, g, redirect, request
from werkzeug.routing import RequestRedirect
from werkzeug.wrappers import Response

from grader.model.errors import GraderError
from grader.model.receipt import COOKIE, LOOPBACK
from grader.web.links import Person, Role
from grader.web.site import Site

View = TypeVar("View", bound=Callable[..., Any])

Admitted = Role | Literal["anyone"]  # A route for anyone needs no link, and guards itself.

PREFIX = "/<folder>"  # Of every route. Views are not given it.
REMEMBERED = timedelta(days=200)  # How long a browser stays signed in, so that bookmarks work.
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


def allow(*roles: Admitted) -> Callable[[View], View]:
    """Says who may use a route. An application with a route that does not say will not start."""

    def declare(view: View) -> View:
        vars(view)["roles"] = roles
        return view

    return declare


def asker() -> Person:
    return cast(Person, g.person)


def roles_of(app: Flask) -> dict[str, tuple[Admitted, ...]]:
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


def top(person: Person) -> str:
    """The path under which all of the person's pages lie."""
    return f"{request.script_root}/{person.folder}/"


def landing(site: Site, person: Person, name: str | None = None) -> str:
    """The person's page for the assignment of that name, or else their home."""
    is_student, assignment = person.role == "student", site.assignments.get(name or "")
    if not site.is_term:
        page = "my-work" if is_student else ""
    elif is_student:
        is_theirs = assignment and assignment.is_open and person.name in assignment.rows
        page = f"{name}/my-work" if is_theirs else "my-term"
    else:
        page = f"{name}/" if assignment else "home"
    return top(person) + page


def sign_in(site: Site, person: Person, name: str | None = None, framed: bool = False) -> Response:
    """Leads to the person's `landing`. A `framed` cookie is also sent inside another site."""
    response = redirect(landing(site, person, name), 303)
    response.set_cookie(
        COOKIE,
        person.secret,
        max_age=None if framed else REMEMBERED,
        path=top(person).removesuffix("/"),
        secure=framed or own_origin(site.url).startswith("https"),
        httponly=True,
        samesite="None" if framed else "Lax",
        partitioned=framed,
    )
    response.headers["Referrer-Policy"] = "no-referrer"
    return response


def guard(app: Flask, site: Site) -> None:
    """Shuts `app`, which must have all of its routes by now."""
    roles = roles_of(app)

    def holder(folder: str, secret: str) -> Person | None:
        person = site.links.holder(folder, secret)
        has_left = person and person.role == "student" and person.name not in site.students
        return None if has_left else person

    @app.before_request
    def admit() -> Response | None:
        ours, origin = own_origin(site.url), request.headers.get("Origin")
        if "anyone" in roles.get(request.endpoint or "", ()):
            return None
        if origin != ours and (origin or request.method not in ("GET", "HEAD")):
            abort(403, "That request came from another site.")
        if request.path == "/":
            folder, _, secret = request.args.get("token", "").partition(".")
            person = holder(folder, secret) or abort(403, NO_LINK)
            return sign_in(site, person, request.args.get("assignment") or person.assignment)
        folder = request.path.split("/")[1]
        holders = (holder(folder, secret) for secret in request.cookies.getlist(COOKIE))
        g.person = next(filter(None, holders), None) or abort(403, NO_LINK)
        if isinstance(error := request.routing_exception, RequestRedirect):
            # It adds a missing final slash, but knows nothing of the proxy's scheme.
            return redirect(urlsplit(error.new_url)._replace(scheme="", netloc="").geturl(), 308)
        if request.endpoint and request.view_args:
            del request.view_args["folder"]
            g.named = request.view_args.pop("assignment", "")
            if asker().role not in roles[request.endpoint]:
                abort(403, "Your link does not open this page.")
        return None

    @app.after_request
    def confine(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

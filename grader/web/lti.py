"""The routes by which an LMS reaches the site. They need no link, so each guards itself."""

import re
import secrets
import time
from typing import Literal
from urllib.parse import urlencode

from flask import Blueprint, Response, abort, redirect, request
from joserfc.jwk import KeySet
from msgspec.structs import replace
from werkzeug.wrappers import Response as Reply

from grader.lms.lti import client
from grader.lms.lti.client import Client
from grader.lms.lti.connection import GRADES, Connection
from grader.lms.lti.launch import CLAIM, LIFE, Busy, pick, verify
from grader.lms.lti.members import Students
from grader.lms.lti.sync import REFRESH, Sync
from grader.model.errors import GraderError
from grader.web.access import allow, own_origin, sign_in
from grader.web.assignment import Assignment
from grader.web.context import site
from grader.web.enrolment import Student
from grader.web.links import STAFF
from grader.web.rendering import render
from grader.web.site import Site

routes = Blueprint("lti", __name__, url_prefix="/lti")

OFF = "This site is not connected to an LMS."
ORIGIN = re.compile(r"https?://[\w.-]+(:\d+)?", re.ASCII)


class SiteHost:
    """The site, as the connection sees it."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def roster(self) -> Students:
        return {key: (one.name, one.email) for key, one in self.site.students.items()}

    def enrol(self, added: Students, left: set[str]) -> None:
        self.site.set_lms_students({key: Student(*one) for key, one in added.items()}, left)

    def revoke(self, role: Literal["student", "marker"], name: str) -> None:
        self.site.links.revoke(role, name)
        self.site.write_links()

    def points(self, assignment: str) -> float | None:
        if not (one := _assignments(self.site).get(assignment)):
            return None
        with one.book() as book:
            return book.scheme.points()

    def state(self, assignment: str) -> object:
        """An extension ends and late days move with no change here, so time counts too."""
        one, term = _assignments(self.site)[assignment], self.site.term
        with one.book() as book:
            if not one.has_release:
                return None
            return book.state, one.rows, term and term.settings, time.monotonic() // REFRESH

    def grades(self, assignment: str) -> dict[str, float]:
        return self.site.released_grades(_assignments(self.site)[assignment])


def _assignments(site: Site) -> dict[str, Assignment]:
    """By the key that the LMS keeps."""
    return {name or one.course.id: one for name, one in site.assignments.items()}


def sync() -> Sync:
    return site().lms or abort(404, OFF)


def _connected() -> tuple[Connection, Client]:
    connection = sync().connection
    return connection, connection.client or abort(404, OFF)


def _page(code: int = 200, **values: object) -> Response:
    """Any site may frame it, since the LMS is not yet known and no private path is on it."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
    headers = {"Content-Security-Policy": policy, "Cross-Origin-Opener-Policy": "unsafe-none"}
    return Response(render("lti.html", **values), code, headers)


@routes.errorhandler(GraderError)
def refuse(error: GraderError) -> Response:
    return _page(
        503 if isinstance(error, Busy) else 403, error=error, again=isinstance(error, Busy)
    )


@routes.after_app_request
def allow_frames(response: Reply) -> Reply:
    lms, policy = site().lms, response.headers.get("Content-Security-Policy")
    if lms and policy:
        framers = " ".join(["frame-ancestors", *lms.store.origins.all()])
        response.headers["Content-Security-Policy"] = policy.replace("frame-ancestors", framers)
    return response


@routes.get("/register/<word>")
@allow("anyone")
def register(word: str) -> Response:
    connection, asked = sync().connection, request.args
    invitation = connection.store.secrets.get("invitation") or ""
    if not secrets.compare_digest(word.encode(), invitation.encode()):
        raise GraderError("This address is wrong or was used. The lead finds it on the page LMS.")
    if "openid_configuration" not in asked:
        raise GraderError("Paste this address into your LMS, where it asks for a tool's address.")
    token, title = asked.get("registration_token", ""), f"grader: {site().title}"
    connection.register(
        client.register(asked["openid_configuration"], token, site().address, title)
    )
    return _page(registered=True)


@routes.get("/keys")
@allow("anyone")
def keys() -> dict[str, object]:
    return dict(KeySet([_connected()[0].store.key()]).as_dict(private=False))


@routes.route("/login", methods=["GET", "POST"])
@allow("anyone")
def login() -> Reply:
    connection, lms = _connected()
    asked, known, state = request.values, lms.registration, secrets.token_hex(12)
    if asked.get("iss") != known.issuer:
        raise GraderError("This login has another issuer than the LMS that is registered here.")
    if asked.get("client_id", known.client_id) != known.client_id:
        raise GraderError("This login has another client ID than the one registered here.")
    query = {name: asked[name] for name in ("login_hint", "lti_message_hint") if name in asked}
    query |= {"scope": "openid", "response_type": "id_token", "response_mode": "form_post"}
    query |= {"prompt": "none", "client_id": known.client_id, "state": state}
    query |= {"redirect_uri": f"{site().address}/lti/launch", "nonce": connection.nonces.put(state)}
    joint = "&" if "?" in known.authorization_endpoint else "?"
    response = redirect(known.authorization_endpoint + joint + urlencode(query))
    # Browsers that block third-party cookies mostly keep a partitioned one.
    response.set_cookie(f"lti-{state}", "1", LIFE, httponly=True, samesite="None", partitioned=True)
    return response


@routes.post("/launch")
@allow("anyone")
def launch() -> Reply:
    connection, lms = _connected()
    form, state = request.form, request.form.get("state", "")
    if "error" in form:
        raise GraderError(f"Your LMS refused: {form.get('error_description') or form['error']}")
    told = verify(lms, form.get("id_token", ""), state, connection.nonces)
    member, key = connection.admit(told), told.text(f"{CLAIM}custom", "assignment")
    if not member.listed:  # Only one who has been in the list can be seen to leave it.
        sync().read_class_soon()
    if told.kind == "LtiDeepLinkingRequest":
        if member.role != "staff" or not told.picking:
            raise GraderError("Only a teacher can add an assignment.")
        return _page(choices=_assignments(site()), ticket=connection.pickers.put(told))
    if key and (column := told.text(GRADES, "lineitem")):
        sync().link(column, key)
    is_same_browser = f"lti-{state}" in request.cookies
    if is_same_browser and request.headers.get("Sec-Fetch-Dest") == "document":
        return _sign_in(told.sub, key)
    back = told.text(f"{CLAIM}launch_presentation", "return_url")
    # The staff's pages keep unsaved marks in the browser's storage, which a frame may be denied.
    if is_same_browser and member.role == "student" and (origin := ORIGIN.match(back)):
        connection.store.origins.put({origin[0]: True})
        return _sign_in(told.sub, key, framed=True)
    # Without the cookie, this may be somebody else's launch. So the person reads the name first.
    return _page(member=member, ticket=connection.tickets.put((told.sub, key)))


@routes.post("/pick")
@allow("anyone")
def picked() -> Response:
    connection, lms = _connected()
    told, key = connection.pickers.take(request.form.get("ticket", "")), request.form.get("key", "")
    if not ((one := _assignments(site()).get(key)) and told.picking):
        raise GraderError("The site no longer has that assignment.")
    one.desk.learn_points()
    url, points = f"{site().address}/lti/launch", sync().host.points(key) or 0
    answer = pick(lms, told, url, key, one.course.title, points)
    return _page(answer=answer, back=client.safe_address(told.picking.deep_link_return_url))


@routes.post("/enter")
@allow("anyone")
def enter() -> Reply:
    if request.headers.get("Origin") != own_origin(site().url):
        raise GraderError("That request came from another site.")
    return _sign_in(*_connected()[0].tickets.take(request.form.get("ticket", "")))


def _sign_in(user: str, key: str, framed: bool = False) -> Reply:
    connection, links = sync().connection, site().links
    with connection.store.lock:
        member = connection.member(user)
        if member and member.role == "staff":
            if not member.marker:  # A name alone must never lead to another person's link.
                taken = {one.name for one in links.people(*STAFF)}
                taken |= {one.marker for one in connection.store.members.all().values()}
                name = f"{member.name[:60] or 'Teacher'} (LMS)"
                member = replace(member, marker=f"{name} {user}" if name in taken else name)
                connection.place({user: member})
            person = links.issue("marker", member.marker)
        elif member and member.role == "student" and member.student in site().students:
            person = links.issue("student", member.student)
        else:
            raise GraderError(
                "You are not matched to a student of this course. The staff see you on their "
                "page LMS. Ask them to match you, and then open this again."
            )
    one = _assignments(site()).get(key)
    return sign_in(site(), person, one.name if one else None, framed)

"""The staff's page LMS: the set-up, who is who, and what the LMS holds."""

from flask import Blueprint, request

from grader.lms.lti.store import Registration
from grader.model.search import search_text, search_words
from grader.web.access import allow, asker
from grader.web.context import Paging, site
from grader.web.links import STAFF
from grader.web.lti import sync
from grader.web.rendering import render

routes = Blueprint("lti_staff", __name__)

ROWS = 40  # On one page.
TYPED = {
    "issuer": "Issuer (platform ID)",
    "client_id": "Client ID",
    "authorization_endpoint": "Authentication request URL",
    "token_endpoint": "Access token URL",
    "jwks_uri": "Public keyset URL",
}


@routes.get("/lms")
@allow(*STAFF)
def lms() -> str:
    connection, search = sync().connection, request.args.get("search", "")
    everyone, troubled = connection.store.members.all(), sync().troubled()
    found = [
        (user, one)
        for user, one in everyone.items()
        if one.role == "student"
        and all(
            word in search_text(one.student, one.name, *one.ids) for word in search_words(search)
        )
    ]
    found.sort(key=lambda row: (row[0] not in troubled, row[1].name.casefold()))
    paging, invites = Paging(len(found), ROWS), asker().role == "lead" and not connection.client
    matched = {one.student for one in everyone.values() if one.role == "student"}
    return render(
        "lti-staff.html",
        sync=sync(),
        connection=connection,
        invitation=connection.invitation() if invites else "",
        typed=TYPED,
        columns=list(filter(sync().assignment_of, sync().columns)),
        rows=found[paging.offset :][:ROWS],
        unmatched={key: one for key, one in site().students.items() if key not in matched},
        paging=paging,
        search=search,
    )


@routes.post("/lms-register")
@allow("lead")
def register() -> dict[str, str]:
    typed = {name: request.form.get(name, "").strip() for name in TYPED}
    sync().connection.register(Registration(**typed))
    return {}


@routes.post("/lms-accept")
@allow("lead")
def accept() -> dict[str, str]:
    sync().connection.accept(request.form.get("course", ""))
    return refresh()


@routes.post("/lms-disconnect")
@allow("lead")
def disconnect() -> dict[str, str]:
    sync().connection.disconnect(request.form.get("what") == "lms")
    return refresh()


@routes.post("/lms-match")
@allow("lead")
def match() -> dict[str, str]:
    user, choice, student = (request.form.get(name, "") for name in ("user", "choice", "student"))
    sync().connection.decide(user, choice, student.strip())
    return {}


@routes.post("/lms-refresh")
@allow(*STAFF)
def refresh() -> dict[str, str]:
    sync().afresh()
    return {}

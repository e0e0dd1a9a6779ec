"""Who may use each route of the application, and a walk over all of them."""

from grader.web.app import create_app

LEAD, STAFF, STUDENT = ("lead",), ("lead", "marker"), ("student",)
OF_THE_SITE = {
    LEAD: """GET team, POST invite, POST revoke, GET students, GET mail-merge.csv, POST reissue,
        POST lms-register, POST lms-accept, POST lms-disconnect, POST lms-match""",
    STAFF: "GET home, GET lms, POST lms-refresh",
    STUDENT: "GET my-term",
    STAFF + STUDENT: "GET style.css, GET <name>.js, POST sign-out",
}
OF_A_TERM = {STUDENT: "POST upload, GET attempt", STAFF + STUDENT: "GET "}
OF_AN_ASSIGNMENT = {
    LEAD: "POST share, POST release",
    STAFF: """GET , GET groups, GET student, GET report, GET history, GET marking, GET step,
        GET answer, GET rubric, POST take, POST give-back, GET file, POST save, POST undo,
        POST missing, GET similar, GET regrade, POST regrade, GET export, POST export, GET download,
        GET grades.csv, GET requests, POST reply, GET questions, POST answer-question,
        GET handing-in, GET refused-file, POST readmit""",
    STUDENT: """GET my-work, GET hand-out, POST upload, GET attempt, GET my-file, GET my-report,
        POST ask""",
}
# They need no link. test_lti.py has what each refuses.
OF_LTI = "GET register/<word>, GET keys, GET login, POST login, POST launch, POST pick, POST enter"


def table(routes, prefix=""):
    return {
        (method, prefix + page): roles
        for roles, listed in routes.items()
        for method, _, page in (route.strip().partition(" ") for route in listed.split(","))
    }


def walk(site, people, stranger, assignment=""):
    """As each of the `people`, by role, and with another's secret. Gives the student's replies."""
    known = table(OF_THE_SITE) | table(OF_AN_ASSIGNMENT, "<assignment>/" * site.is_term)
    known |= table(OF_A_TERM) if site.is_term else {}
    found = {
        (method, rule.rule.removeprefix("/<folder>/"))
        for rule in create_app(site).url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    assert found == known.keys() | table({(): OF_LTI}, "/lti/").keys(), (
        "Say above who may use each new route."
    )
    replies = []
    for (method, page), roles in known.items():
        page = page.replace("<name>", "review").replace("<assignment>", assignment)
        for role, client in people.items():
            reply = client.send(method, page)
            assert (reply.status != 403) == (role in roles), (role, method, page)
            assert reply.status < 500, (role, method, page)
            replies += [reply] * (role == "student")
            for cookie in ("", f"review={stranger.secret}"):
                assert client.send(method, page, Cookie=cookie).status == 403
    return replies

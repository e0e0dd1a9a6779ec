"""What would otherwise need the terminal: similar work, and a regrade."""

from flask import Blueprint, request

from grader.gradebook import moves
from grader.model.errors import GraderError
from grader.web.access import allow
from grader.web.context import Paging, assignment, book
from grader.web.links import STAFF
from grader.web.rendering import render

routes = Blueprint("tools", __name__)

PAIRS, REGRADES, DOUBTED = 20, 5, 50  # On one page.


@routes.get("/similar")
@allow(*STAFF)
def similar() -> str:
    desk, state = assignment().desk, book().work_state
    if state != assignment().compared:
        assignment().compared = state
        desk.ask("compare")
    status, comparison = desk.status("compare"), desk.comparison
    if status.running:
        return render("similar-pairs.html", comparison=None)
    if status.error or comparison is None:
        assignment().compared = None  # The next visit tries again.
        raise GraderError(status.error)
    paging = Paging(len(comparison.pairs), PAIRS)
    pairs = comparison.pairs[paging.offset : paging.offset + PAIRS]
    asked = (request.args.get("a"), request.args.get("b"))
    chosen = next((pair for pair in pairs if (pair.a, pair.b) == asked), next(iter(pairs), None))
    return render(
        "similar-pairs.html", comparison=comparison, pairs=pairs, chosen=chosen, paging=paging
    )


@routes.get("/regrade")
@allow(*STAFF)
def regrade() -> str:
    running, paging = (
        assignment().desk.status("regrade").running,
        Paging(moves.count_regrades(book().db), REGRADES),
    )
    return render(
        "regrade.html",
        running=running,
        since=[] if running else moves.open_moves(book().db),
        regrades=moves.regrades(book().db, REGRADES, paging.offset),
        doubted=book().table(show="doubted", limit=DOUBTED),
        paging=paging,
    )


@routes.post("/regrade")
@allow(*STAFF)
def start_regrade() -> dict[str, str]:
    if not assignment().desk.status("regrade").running:
        assignment().desk.ask("regrade")
    return {}

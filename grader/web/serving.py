"""`grader review` and `grader serve`, from their start to their end."""

import logging
import signal
import socket
import threading
from pathlib import Path

from grader import sandbox
from grader.gradebook import Gradebook
from grader.grading.pool import core_count
from grader.model.course import load_course
from grader.model.errors import GraderError
from grader.reports.overview import remove_leftovers
from grader.web.app import create_app
from grader.web.collector import Collector
from grader.web.enrolment import LINKS_FILE
from grader.web.server import listen, run_server
from grader.web.site import Site
from grader.web.team import staff_name

MAX_JOBS = 8  # Unless more are asked for: each job can start four workers.


def review(site: Site, port: int, name: str) -> None:
    site.open().close()  # A missing or foreign gradebook is reported before anything listens.
    _run(site, listen("127.0.0.1", port), name)


def serve(
    site: Site, host: str, port: int, name: str, roster: Path | None, jobs: int | None
) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    course = load_course(site.root)
    if not course.solutions.is_dir():
        raise GraderError(f"{course.root} has no solutions folder, so it has no hidden checks.")
    if not (site.no_sandbox or sandbox.available()):
        raise GraderError("This system has no sandbox for students' code. See docs/sandbox.md.")
    with listen(host, port) as listener:
        remove_leftovers(book := Gradebook(site.out, course, create=True))
        site.collector = collector = Collector(
            book,
            roster,
            _address(site, listener),
            jobs or min(core_count(), MAX_JOBS),
            site.no_sandbox,
        )
        said = [f"The students' links ({len(collector.students)}) are in {site.out / LINKS_FILE}."]
        if not collector.students:
            said = ["There are no students yet. Name the class list with --roster."]
        if not course.serve.groups and any(one.group for one in collector.students.values()):
            said.append("Each student hands in alone. For groups, set groups = true under [serve].")
        _run(site, listener, name, *said)


def _address(site: Site, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return site.url or f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _run(site: Site, listener: socket.socket, name: str, *said: str) -> None:
    app, lead = create_app(site), site.links.issue("lead", staff_name(name))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stopped = threading.Event()
    site.desk.look()
    try:
        threading.Thread(target=site.watch, args=[stopped], daemon=True).start()
        if not site.collector:
            site.desk.ask("reports")  # A review that was killed may have left them behind.
        print(f"Review at {_address(site, listener)}{lead.link}")
        if site.url:
            print(f"The proxy must pass its requests on to port {listener.getsockname()[1]}.")
        print(f"This link is for {lead.name} alone. Team has links for other markers.")
        print(*said, "Ctrl-C stops.", sep="\n", flush=True)
        run_server(app, listener, site.url, site.links.knows)
    finally:
        stopped.set()
        site.desk.queue.close()
    site.desk.finish()

"""`grader review` and `grader serve`, from their start to their end."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from grader import sandbox
from grader.grading.pool import core_count
from grader.lms.lti.connection import Connection
from grader.lms.lti.sync import Sync
from grader.model.errors import GraderError
from grader.model.text import read_toml
from grader.term.settings import TermSettings
from grader.web import handout
from grader.web.app import create_app
from grader.web.enrolment import LINKS_FILE
from grader.web.lti import SiteHost
from grader.web.queue import Queue
from grader.web.server import listen, run_server
from grader.web.site import Site
from grader.web.team import staff_name

MAX_JOBS = 8  # Unless more are asked for.


def review(site: Site, port: int, name: str) -> None:
    with ExitStack() as stack:
        _start(site, Queue(1), stack)  # A missing gradebook is reported before anything listens.
        listener = stack.enter_context(listen("127.0.0.1", port))
        site.address = _address(site, listener)
        # A review that was killed may have left the reports behind.
        site.assignments[""].desk.ask("reports")
        _run(site, listener, name, [])


def serve(
    site: Site, host: str, port: int, name: str, roster: Path | None, jobs: int | None
) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    if not (site.no_sandbox or sandbox.available()):
        raise GraderError("This system has no sandbox for students' code. See docs/sandbox.md.")
    site.out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(site.out / ".site.lock").acquire(timeout=1))
        except Timeout:
            why = f"Another `grader serve` is using {site.out}. Stop it first."
            raise GraderError(why) from None
        listener = stack.enter_context(_listen(site, host, port))
        site.address, site.collecting = _address(site, listener), True
        site.roster = _roster_of_term(site, roster) if site.is_term else roster
        _start(site, Queue(jobs or min(core_count(), MAX_JOBS), site.out), stack)
        site.lms = Sync(Connection(site.out, SiteHost(site)))
        threading.Thread(target=site.lms.run, daemon=True).start()
        _warm_the_next(site)
        news = list(_news(site))
        site.links.remember("address", site.address)
        site.links.remember("port", str(listener.getsockname()[1]))
        if site.is_term and site.roster:
            site.links.remember("roster", str(site.roster))
        _run(site, listener, name, news)


def _listen(site: Site, host: str, port: int) -> socket.socket:
    """The port is part of every link, so a free one is picked only if the last is taken."""
    if not port and (last := site.links.recall("port")):
        with suppress(GraderError):
            return listen(host, int(last))
    return listen(host, port)


def _roster_of_term(site: Site, given: Path | None) -> Path | None:
    if named := read_toml(site.source, TermSettings).roster:
        if given and given.resolve() != (site.source.parent / named).resolve():
            raise GraderError(f"{site.source} names the roster {named}. Leave --roster out.")
        return None
    last = site.links.recall("roster")
    return given.absolute() if given else Path(last) if last else None


def _start(site: Site, queue: Queue, stack: ExitStack) -> None:
    def finish() -> None:
        queue.close()
        with ExitStack() as desks:  # A fault in one assignment must not keep the others behind.
            for one in site.assignments.values():
                desks.callback(one.desk.finish)

    stack.callback(finish)
    site.start(queue)


def _warm_the_next(site: Site) -> None:
    """The first upload then finds a worker ready, even if no page was opened before it."""
    for one in site.assignments.values():
        if one.takes_work:
            return one.desk.warm()


def _address(site: Site, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return site.url or f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _news(site: Site) -> Iterator[str]:
    if site.students:
        yield f"The students' links ({len(site.students)}) are in {site.out / LINKS_FILE}."
    else:
        yield "There are no students yet. Name the class list with --roster, or connect an LMS."
    if (last := site.links.recall("address")) not in ("", site.address):
        yield (
            f"Every link has changed: those that were sent begin with {last}. Start again at "
            "that address, or send the new ones."
        )
    has_groups = any(one.group for one in site.students.values())
    if has_groups and not any(one.course.serve.groups for one in site.assignments.values()):
        yield "Each student hands in alone. For groups, set groups = true under [serve]."
    for one in site.assignments.values():
        trouble = handout.trouble(one.course)
        yield f"{one.name or one.course.id}: {one.state}." + (f" {trouble}." if trouble else "")


def _run(site: Site, listener: socket.socket, name: str, news: list[str]) -> None:
    app, lead = create_app(site), site.links.issue("lead", staff_name(name))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stopped = threading.Event()
    watcher = threading.Thread(target=site.watch, args=[stopped], daemon=True)
    watcher.start()
    try:
        print(f"Review at {site.address}{lead.link}")
        if site.url:
            print(f"The proxy must pass its requests on to port {listener.getsockname()[1]}.")
        print(f"This link is for {lead.name} alone. Team has links for other markers.")
        print(*news, "Ctrl-C stops.", sep="\n", flush=True)
        run_server(app, listener, site.url, site.links.knows)
    finally:
        stopped.set()
        watcher.join()

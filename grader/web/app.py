"""The application, and its server."""

import signal
import socket
import threading

from flask import Flask, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from grader.model.errors import GraderError
from grader.web import marking, pages, saving, team, tools
from grader.web.access import PREFIX, guard
from grader.web.context import close_book, render
from grader.web.jobs import Site

MAX_REQUEST = 20_000_000  # Bytes: room for an LMS's gradebook file.
PLAIN = {"Content-Type": "text/plain; charset=utf-8"}


def create_app(site: Site) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST, SITE=site)
    for module in (pages, marking, saving, team, tools):
        app.register_blueprint(module.routes, url_prefix=PREFIX)
    guard(app, site.links)
    app.teardown_request(close_book)
    for kind in (GraderError, OSError, HTTPException):
        app.register_error_handler(kind, _explain)
    return app


def _explain(error: Exception) -> tuple[str, int, dict[str, str]]:
    code, message = 400, str(error)
    if isinstance(error, HTTPException):
        code, message = error.code or 500, error.description or error.name
    # A page would give the private path away to a stranger, and the script wants only the words.
    if code == 403 or request.method != "GET" or not request.blueprint:
        return message, code, PLAIN
    return render("error.html", message=message), code, {}


def serve(site: Site, port: int, name: str) -> None:
    site.open().close()  # A missing or foreign gradebook is reported before anything listens.
    app, lead = create_app(site), site.links.issue("lead", team.staff_name(name))
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise GraderError(f"Port {port} is not free. Try --port 0. ({error.strerror})") from error
    server = create_server(
        app, sockets=[listener], threads=8, max_request_body_size=2 * MAX_REQUEST
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stopped = threading.Event()
    try:
        threading.Thread(target=site.watch, args=[stopped], daemon=True).start()
        site.publisher.start()  # A review that was killed may have left the reports behind.
        site.grader.start()
        print(f"Review at http://127.0.0.1:{listener.getsockname()[1]}{lead.link}")
        print(f"This link is for {lead.name} alone. Team has links for other markers.")
        print("Ctrl-C stops.", flush=True)
        server.run()  # Returns on an interrupt.
    finally:
        stopped.set()
        site.publisher.wait()
    if site.publisher.error:  # Ctrl-C also ends a writer that was only just starting.
        site.publisher.start()
        site.publisher.wait()
    if site.publisher.error:
        raise GraderError(f"The marks are saved, but not the reports: {site.publisher.error}")

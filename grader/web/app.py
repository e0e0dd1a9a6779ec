"""The application, and its server."""

import mimetypes
import secrets
import signal
import socket
from pathlib import Path

from flask import Flask, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from grader.model.errors import GraderError
from grader.web import marking, pages, saving, tools
from grader.web.access import guard
from grader.web.context import close_book, render
from grader.web.jobs import Site

MAX_REQUEST = 20_000_000  # Bytes: room for an LMS's gradebook file.
PLAIN = {"Content-Type": "text/plain; charset=utf-8"}


def create_app(site: Site) -> tuple[Flask, str]:
    """The application, and the path that lets a browser in."""
    # Windows takes types from its registry, and under `nosniff` a script of another does not run.
    mimetypes.add_type("text/javascript", ".js")
    prefix = f"/{secrets.token_urlsafe(12)}"
    app = Flask(__name__, static_url_path=f"{prefix}/static", root_path=str(Path(__file__).parent))
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST, SITE=site)
    entrance = guard(app, prefix)
    for module in (pages, marking, saving, tools):
        app.register_blueprint(module.routes, url_prefix=prefix)
    app.teardown_request(close_book)
    for kind in (GraderError, OSError, HTTPException):
        app.register_error_handler(kind, _explain)
    return app, entrance


def _explain(error: Exception) -> tuple[str, int, dict[str, str]]:
    code, message = 400, str(error)
    if isinstance(error, HTTPException):
        code, message = error.code or 500, error.description or error.name
    # A page would give the private path away to a stranger, and the script wants only the words.
    if code == 403 or request.method != "GET" or not request.blueprint:
        return message, code, PLAIN
    return render("error.html", message=message), code, {}


def serve(site: Site, port: int) -> None:
    site.open().close()  # A missing or foreign gradebook is reported before anything listens.
    app, entrance = create_app(site)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise GraderError(f"Port {port} is not free. Try --port 0. ({error.strerror})") from error
    server = create_server(
        app, sockets=[listener], threads=8, max_request_body_size=2 * MAX_REQUEST
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        site.publisher.start()  # A review that was killed may have left the reports behind.
        site.grader.start()
        print(f"Review at http://127.0.0.1:{listener.getsockname()[1]}{entrance}")
        print("The link is the key: keep it to the staff. Ctrl-C stops.", flush=True)
        server.run()  # Returns on an interrupt.
    finally:
        site.publisher.wait()
    if site.publisher.error:  # Ctrl-C also ends a writer that was only just starting.
        site.publisher.start()
        site.publisher.wait()
    if site.publisher.error:
        raise GraderError(f"The marks are saved, but not the reports: {site.publisher.error}")

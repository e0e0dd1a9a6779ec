"""The listening socket, and waitress on it."""

import logging
import socket
import sys
import time
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, request
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from werkzeug.http import parse_cookie

from grader.model.course import MAX_UPLOAD_MB
from grader.model.errors import GraderError
from grader.model.receipt import COOKIE
from grader.submissions.tree import MB

MAX_CONNECTIONS, BACKLOG = 2000, 4096
OWN_DESCRIPTORS = 250  # For gradebooks and workers. A connection may need two of the others.
GRACE = 0.5  # Seconds in which a new connection has shown whose it is.


class _Parser(HTTPRequestParser):
    headers: dict[str, str]

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        self.headers["X_ARRIVED"] = repr(time.time())  # Over any that the client sent.
        return consumed


class _Channel(HTTPChannel):
    """When connections run out, one that is idle, or on which a stranger is sending, makes room."""

    parser_class = _Parser
    server: Any
    is_known: bool | None = None  # Once a request's headers have come, whether they held a link.

    def readable(self) -> bool:
        if self.server.in_connection_overflow and not (self.requests or self.total_outbufs_len):
            sending = self.request
            if sending and sending.headers_finished and self.is_known is None:
                secrets = parse_cookie(sending.headers.get("COOKIE")).getlist(COOKIE)
                self.is_known = any(map(self.server.knows, secrets))
            since = self.creation_time if sending else self.last_activity
            if not (sending and self.is_known) and time.time() > since + GRACE:
                self.will_close = True
        return super().readable()


def arrival() -> datetime:
    """When this request's last byte came, however long it then waited for a thread."""
    return datetime.fromtimestamp(float(request.headers["X-Arrived"]), timezone.utc)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        why = f"Cannot listen on {host}, port {port}. Try --port 0. ({error.strerror})"
        raise GraderError(why) from error


def run_server(app: Flask, listener: socket.socket, url: str, knows: Callable[[str], bool]) -> None:
    """Until an interrupt. It `knows` the secrets of the links that have been given out."""
    server: Any = create_server(
        app,
        sockets=[listener],
        threads=12,
        url_prefix=urlsplit(url).path,
        max_request_body_size=(MAX_UPLOAD_MB + 1) * MB,
        connection_limit=_connection_limit(),
        backlog=BACKLOG,
        channel_timeout=60,
        asyncore_use_poll=True,
        clear_untrusted_proxy_headers=False,  # `access` reads them, and believes only one.
    )
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of each short wait.
    server.channel_class, server.knows = _Channel, knows
    server.run()


def _connection_limit() -> int:
    """Past it, a connection waits to be accepted. Past the system's limit, it would fail."""
    if sys.platform != "linux":
        return 100  # Only the review runs there.
    import resource

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    allowed = min(most, OWN_DESCRIPTORS + 2 * MAX_CONNECTIONS)
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, most))
    return max(20, (allowed - OWN_DESCRIPTORS) // 2)

"""The listening socket, and waitress on it."""

import logging
import socket
import time
from datetime import datetime, timezone
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, request
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server

from grader.model.course import MAX_UPLOAD_MB
from grader.model.errors import GraderError
from grader.submissions.tree import MB


class _Parser(HTTPRequestParser):
    headers: dict[str, str]

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        self.headers["X_ARRIVED"] = repr(time.time())  # Over any that the client sent.
        return consumed


class _Channel(HTTPChannel):
    parser_class = _Parser


def arrival() -> datetime:
    """When this request's last byte came, however long it then waited for a thread."""
    return datetime.fromtimestamp(float(request.headers["X-Arrived"]), timezone.utc)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        why = f"Cannot listen on {host}, port {port}. Try --port 0. ({error.strerror})"
        raise GraderError(why) from error


def run_server(app: Flask, listener: socket.socket, url: str) -> None:
    """Until an interrupt."""
    server: Any = create_server(
        app,
        sockets=[listener],
        threads=8,
        url_prefix=urlsplit(url).path,
        max_request_body_size=(MAX_UPLOAD_MB + 1) * MB,
        connection_limit=800,  # A browser keeps its connection open.
        channel_timeout=60,
        asyncore_use_poll=True,
        clear_untrusted_proxy_headers=False,  # `access` reads them, and believes only one.
    )
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of each short wait.
    server.channel_class = _Channel
    server.run()

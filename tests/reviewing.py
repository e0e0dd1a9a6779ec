"""A real `grader review`, for the tests that talk to one."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress


@contextmanager
def serving(course, out, port=0):
    """Yields the process, with the link that it printed as `link`."""
    command = [sys.executable, "-m", "grader", "review", "--course", course.root, "--out", out]
    with subprocess.Popen(
        [*command, f"--port={port}", "--name=First marker"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            server.link = re.search(r"http://\S+", server.stdout.readline())[0]
            yield server
        finally:
            server.terminate()
            server.wait(60)


def eventually(holds, seconds=90):
    """A file that is not there yet counts as "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(FileNotFoundError):
            if holds():
                return
        assert time.monotonic() < deadline, "It never came to hold."
        time.sleep(0.05)

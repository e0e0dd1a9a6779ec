"""A real `grader review`, for the tests that talk to one."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil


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
    """A file that is not there yet counts as "not yet".

    A server's workers run at a low priority. So while one of our processes wants a core, only the
    time that it gets counts towards the `seconds`, and a busy machine cannot use them up.
    """
    looked, before = time.monotonic(), {}
    while True:
        with suppress(FileNotFoundError):
            if holds():
                return
        if (passed := time.monotonic() - looked) >= 1:
            looked, now = time.monotonic(), _wanting_a_core()
            seconds -= min([passed, *(cpu - before.get(one, 0) for one, cpu in now.items())])
            before |= now
            assert seconds > 0, "It never came to hold."
        time.sleep(0.05)


def _wanting_a_core():
    """Those of our processes, each with the CPU time that it has had."""
    found = {}
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            threads = [psutil.Process(thread.id) for thread in process.threads()]
            if any(thread.status() == psutil.STATUS_RUNNING for thread in threads):
                found[process] = sum(process.cpu_times()[:2])
    return found

"""Forks a child for each socket that the host sends, and ends it when told.

Children inherit this process's memory, so it never reads a submission, a check or a child's files.
"""

import gc
import mmap
import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import msgspec

from grader.sandbox.child import libraries, standard_library
from grader.sandbox.child.guard import refuse_what_the_sandbox_does
from grader.sandbox.child.server import Server
from grader.sandbox.kernel import Confinement, die_with_parent, landlock_abi, use_huge_pages
from grader.sandbox.messages import NUMBER, Rules
from grader.sandbox.python import lower_priority, take_streams
from grader.sandbox.scratch import remove_folder


def main(host: int) -> None:
    # Forks of the host hold the control socket too, so its closing is no sign that we may end.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    die_with_parent(signal.SIGTERM)
    lower_priority()  # To its worker's.
    try:
        with suppress(SystemExit):
            _serve(host)
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)  # The server has taken `sys.stderr`.
    os._exit(0)  # Extension modules that the jail loaded, but never started, crash a normal exit.


def _serve(host: int) -> None:
    control = socket.socket(fileno=os.dup(0))
    if not (line := control.makefile("rb").readline()):
        return
    rules = msgspec.json.decode(line, type=Rules)
    child = 0
    try:
        if os.getppid() != host:
            return
        confinement = Confinement(rules) if rules.confined else None
        if confinement and landlock_abi() == 1:
            standard_library.move_by_copying()
        gc.disable()  # Imports leave nothing to collect.
        libraries.prepare(rules)
        if confinement:
            confinement.measure()
        jailed = confinement and confinement.ruleset is None
        server = Server(Path("/scratch" if jailed else rules.scratch))
        server.prepare_process()
        gc.freeze()  # Or each child's first collection would copy every page.
        gc.enable()
        use_huge_pages()
        pages = Path("/proc/self/statm").read_text().split()
        megabytes = (int(pages[1]) - int(pages[2])) * mmap.PAGESIZE >> 20
        control.sendall(NUMBER.pack(0))
        while True:
            order, descriptors, _, _ = socket.recv_fds(control, 1, 1)
            if not order:
                return
            if descriptors:
                child = os.fork()
                if child == 0:
                    control.close()
                    _become_child(descriptors[0], server, rules, confinement)
                os.close(descriptors[0])
                control.sendall(NUMBER.pack(child) + NUMBER.pack(megabytes))
            else:
                status, child = _end(child), 0
                control.sendall(NUMBER.pack(status))
    except (BrokenPipeError, ConnectionResetError):
        return
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if child:
            _end(child)
        for folder in rules.scratch, rules.given:
            remove_folder(Path(folder).parent)


def _end(child: int) -> int:
    os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _become_child(
    channel: int, server: Server, rules: Rules, confinement: Confinement | None
) -> None:
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(channel, 0)
        os.dup2(channel, 1)
        os.close(channel)
        complaints = os.dup(2)
        streams = take_streams()
        try:
            if confinement:
                confinement.enter()
            else:
                die_with_parent()
                refuse_what_the_sandbox_does(rules)
        except OSError:
            os.write(complaints, traceback.format_exc().encode())
            raise
        os.close(complaints)
        server.serve(*streams)
    finally:
        os._exit(1)

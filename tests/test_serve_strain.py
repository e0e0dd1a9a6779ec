"""What one student sends, or what their code looks at, costs and tells the others nothing."""

import io
import json
import os
import re
import resource
import socket
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime, timezone

import psutil
import pytest
from reviewing import eventually
from small import edit
from students import RIGHT, Client, book_of, collecting, links, make_class, work

from grader.gradebook import opening, uploads

MB = 2**20
RIGHT_IN_PUBLIC = "def f(x):\n    return 2\n"
LOOKER = """import os

def f(x):
    print("SIZES", [os.stat(p).st_size if os.path.exists(p) else None for p in {paths!r}], "END")
"""


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return "work.zip", buffer.getvalue()


def costly_notebook(lists):
    """It is small when packed, and takes seconds to parse."""
    cell = {"cell_type": "code", "metadata": {}, "source": RIGHT, "outputs": []}
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {"x": "HERE"}, "cells": [cell]}
    return zipped({"work.ipynb": json.dumps(notebook).replace('"HERE"', f"[{'[],' * lists}[]]")})


def sizes_seen(root, source):
    """What a student's code sees of the output folder, once two classmates have sent `source`."""
    names = ["grades.csv", "results.jsonl", "index.html", "gradebook.sqlite"]
    names += [f"{folder}/s{n}.html" for folder in ("students", "staff") for n in (0, 1)]
    with collecting(make_class(root, size=3), "--roster=roster.csv"):
        *classmates, looker = map(Client, links(root).values())
        for client in classmates:
            client.checked(client.upload(work(source)).json["number"])
        results = root / "out/results.jsonl"
        eventually(lambda: results.read_text().count('"status":"graded"') == 2)
        eventually(lambda: all((root / "out" / name).exists() for name in names[:4]))
        scores = [json.loads(line)["score"] for line in results.read_text().splitlines()[:2]]
        looker.upload(work(LOOKER.format(paths=[str(root / "out" / name) for name in names])))
        return scores, re.search(r"SIZES (.*?) END", json.dumps(looker.checked(1)))[1]


@pytest.mark.slow
def test_no_size_on_disk_tells_of_a_hidden_result_before_the_release(tmp_path):
    full, seen_beside_full = sizes_seen(tmp_path / "a", RIGHT)
    half, seen_beside_half = sizes_seen(tmp_path / "b", RIGHT_IN_PUBLIC)
    assert (full, half) == ([2, 2], [1, 1])
    assert seen_beside_full == seen_beside_half
    assert re.fullmatch(r"\[(\d+, ){4}None, None, None, None]", seen_beside_full)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Each test has students of its own."""
    root = make_class(tmp_path_factory.mktemp("strained"), "total_mb = 100", 6)
    with collecting(root, "--roster=roster.csv") as server:
        yield root, server, [Client(link) for link in links(root).values()]


def test_one_students_uploads_have_a_total_and_take_none_of_the_servers_memory(served):
    _, server, (client, other, *_) = served
    before = psutil.Process(server.pid).memory_info().rss
    scans = [zipped({f"proof{n}.pdf": b"%PDF-1.4\n" + bytes([n]) * 60 * MB}) for n in range(2)]
    assert client.upload(scans[0]).status == 200
    refused = client.upload(scans[1])
    assert refused.status == 400 and "over 100 MB in all" in refused.text
    assert client.upload(work(RIGHT)).status == other.upload(scans[1]).status == 200
    assert psutil.Process(server.pid).memory_info().rss < before + 50 * MB


def test_a_costly_upload_is_opened_apart_and_moves_nobodys_time(served):
    root, server, (_, _, heavy, other, *_) = served
    process = psutil.Process(server.pid)
    before = process.memory_info().rss
    assert heavy.store(costly_notebook(6_000_000)).json["opened"] is False
    sent = datetime.now(timezone.utc)
    other.store(work(RIGHT))
    answered = datetime.now(timezone.utc)
    with book_of(root) as book:
        assert sent < uploads.of_team(book, "s3")[0].at < answered
        eventually(lambda: not uploads.to_open(book))
    assert process.memory_info().rss < before + 50 * MB


def test_a_refused_upload_is_shown_to_staff_and_uses_no_number(served):
    root, server, (*_, client, _) = served
    assert client.upload(work(RIGHT)).json["number"] == 1
    assert client.upload(("broken.zip", b"PK\x03\x04 cut short")).status == 400
    page = Client(server.link).get("handing-in").text
    kept = re.search(r'href="refused-file\?id=(\d+)"[^>]*>broken.zip', page)[1]
    assert Client(server.link).get("refused-file", id=kept).text == "PK\x03\x04 cut short"
    with book_of(root) as book:
        assert len(book.attempts("s4")) == 1


def test_uploads_at_one_moment_each_keep_a_number_of_their_own(served):
    client, sources = served[2][5], [f"{RIGHT}# {n}\n" for n in range(6)]
    with ThreadPoolExecutor(6) as threads:
        numbers = list(threads.map(lambda one: client.store(work(one)).json["number"], sources))
    assert sorted(numbers) == [1, 2, 3, 4, 5, 6]
    eventually(lambda: all(client.receipt(number).get("opened", True) for number in numbers))
    assert [client.get("my-file", number=number).text for number in numbers] == sources


@pytest.mark.slow
def test_an_upload_that_takes_too_much_memory_is_refused_with_the_cause(tmp_path):
    with collecting(make_class(tmp_path), "--roster=roster.csv"):
        client = Client(links(tmp_path)["s0"])
        refused = client.upload(costly_notebook(21_000_000))
        assert refused.status == 400 and opening.TOO_BIG in refused.text
        assert client.upload(work(RIGHT)).status == 200


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


@pytest.mark.slow
def test_with_few_descriptors_each_upload_of_a_crowd_gets_its_receipt(tmp_path):
    size, scan = 560, ("proof.pdf", b"%PDF-1.4\n" + os.urandom(660_000))
    root, together = make_class(tmp_path, size=size), threading.Barrier(size)

    def hand_in(link):
        together.wait()
        return Client(link).store(scan).json["number"]

    with (
        collecting(root, "--roster=roster.csv", preexec_fn=few_descriptors) as server,
        ThreadPoolExecutor(size) as threads,
    ):
        assert list(threads.map(hand_in, links(root).values())) == [1] * size
        server.kill()


def test_half_sent_requests_with_no_link_stop_no_upload(tmp_path):
    root = make_class(tmp_path)
    with collecting(root, "--roster=roster.csv", preexec_fn=few_descriptors), ExitStack() as stack:
        client = Client(links(root)["s0"])
        host, port = client.host.split(":")
        for _ in range(800):
            stalled = stack.enter_context(socket.create_connection((host, int(port))))
            stalled.sendall(b"POST /x/upload HTTP/1.1\r\nContent-Length: 999\r\n\r\nhalf")
        assert client.upload(work(RIGHT)).json["number"] == 1


@pytest.mark.slow
def test_an_upload_made_while_the_course_was_cut_short_is_graded_once_it_is_whole(tmp_path):
    root = make_class(tmp_path)
    (root / "assignment/src/more.py").write_text("def g():\n    pass\n")
    (root / "solutions/src/more.py").write_text("def g():\n    return 1\n")
    check = (root / "solutions/checks/test_work.py").read_text().partition("@one")[0]
    check += "@one\ndef test_g(student):\n    expect(student.more.g(), 'g').equals(1)\n"
    (root / "solutions/checks/test_more.py").write_text(check)
    more = '[problems.more]\ntitle = "More"\nfile = "more.py"\n'
    with collecting(root, "--roster=roster.csv"):
        client = Client(links(root)["s0"])
        client.checked(
            client.upload(work(RIGHT), ("more.py", "def g():\n    return 1\n")).json["number"]
        )
        edit(root / "course.toml", "[serve]", f"{more}[serve]")

        def score():
            with book_of(root) as book:
                return book.grade("s0").score

        eventually(lambda: score() == 3)

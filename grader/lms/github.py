"""GitHub Classroom. A download has a repository for each student or team: `<assignment>-<login>`.

Git runs programs that a repository's config and hooks name. So it is never pointed at a student's
repository, only at an empty one of ours that has their objects in it.
"""

import io
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from grader.lms.protocol import Entry, find, inside
from grader.lms.sheet import GROUPS, Row, squash
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.submissions.tree import MAX_DOCUMENT, MAX_UNPACKED, MB, Node, folder_of, member

NAME = "github"
KEYS: tuple[str, ...] = ("githubusername",)

CLONES = "-submissions"  # `gh classroom clone student-repos` fills `<assignment>-submissions/`.
MAX_COMMITS = 500  # The latest ones are read.
OBJECT = re.compile(r"[0-9a-f]{2}/[0-9a-f]{38}|pack/\w+-[0-9a-f]+\.(pack|idx)")
TREE_LINE = re.compile(r"(1[02]0)\d{3} blob ([0-9a-f]{40}) +(\d+)\t([^\0]+)\0")

Git = Callable[..., bytes]


def read(nodes: Sequence[Node], course: Course) -> Iterator[Entry]:
    repositories = [(node, git) for node in nodes if (git := find(node, ".git"))]
    if 2 * len(repositories) <= sum(bool(node.list or node.is_zip) for node in nodes):
        return  # A few students of a plain class left theirs in.
    for node in nodes:
        if node.list and not find(node, ".git"):
            yield Entry(node.name, node.name, (node,), no_time=f"{node.name} is no repository")
    for node, git in repositories:
        entry = Entry(node.name, node.name, (node,))
        try:
            with _objects_of(git) as run:
                ((commit, time),) = _commits(run, _head(git), 1)
            yield replace(entry, commit=commit, submitted_at=time)
        except GraderError as error:
            yield replace(entry, no_time=f"The last commit of {node.name} cannot be read: {error}")


def by_login(entries: list[Entry], folder: str, rows: Sequence[Row], course: Course) -> list[Entry]:
    """Takes the assignment's name off each id. Both it and a login may have hyphens."""
    known = {squash(name) for row in rows for name in (row.get(*KEYS), row.get(*GROUPS))} - {""}
    names = {entry.student for entry in entries}
    bare = {name for name in names if squash(name) in known}
    votes = Counter(
        name[: hyphen.end()]
        for name in sorted(names - bare)
        for hyphen in re.finditer("-", name)
        if squash(name[hyphen.end() :]) in known
    )
    prefixes = [prefix for prefix, count in votes.most_common(1) if count >= len(bare)]
    prefixes += [f"{folder.removesuffix(CLONES)}-", f"{course.id}-"]
    prefix = next((p for p in prefixes if any(name.startswith(p) for name in names - bare)), "")
    logins = {name: name.removeprefix(prefix) for name in names - bare}
    logins = {name: login for name, login in logins.items() if login and login not in names}
    return [replace(entry, student=logins.get(entry.student, entry.student)) for entry in entries]


def history(head: Entry) -> Iterator[Entry]:
    """Oldest first. The last is the folder itself, which has what Git LFS keeps apart."""
    (folder,), latest = head.nodes, head.submitted_at
    git = find(folder, ".git")
    assert git and latest
    with _objects_of(git) as run:
        earlier = []
        # A commit that is dated as late as its child, or later, never stood alone.
        for commit, time in _commits(run, head.commit, MAX_COMMITS)[1:]:
            if time < latest:
                earlier.append(replace(head, commit=commit, submitted_at=time))
                latest = time
        small = lru_cache(maxsize=256)(run)  # Most files are the same from commit to commit.
        for entry in reversed(earlier):
            yield replace(entry, nodes=(_tree(run, small, entry.commit, folder.name),))
    yield head


def _tree(run: Git, small: Git, commit: str, name: str) -> Node:
    def opener(digest: str, size: int) -> IO[bytes]:
        if size > MAX_DOCUMENT:  # Only its name and size are ever used.
            return io.BytesIO()
        return io.BytesIO((run if size > MB else small)("cat-file", "blob", digest))

    def children() -> tuple[Node, ...]:
        listed = run("ls-tree", "-r", "-l", "-z", commit).decode(errors="replace")
        members = [
            member(path, int(size), partial(opener, digest, int(size)) if mode == "100" else None)
            for mode, digest, size, path in TREE_LINE.findall(listed)
        ]
        return folder_of(name, members).children()

    return Node(name, list=children)


def _commits(run: Git, head: str, most: int) -> list[tuple[str, datetime]]:
    """Newest first, along the branch itself. A shallow clone's history ends early."""
    found: list[tuple[str, datetime]] = []
    with suppress(GraderError):
        while head and len(found) < most:
            text = run("cat-file", "commit", head).decode(errors="replace").partition("\n\n")[0]
            if not (time := re.search(r"^committer .* (\d{1,10}) [+-]\d{4}$", text, re.M)):
                break
            found.append((head, datetime.fromtimestamp(int(time[1]), timezone.utc)))
            head = next(iter(re.findall(r"^parent ([0-9a-f]{40})$", text, re.M)), "")
    if not found:
        raise GraderError(f"the commit {head[:7]} is missing or damaged.")
    return found


def _head(git: Node) -> str:
    head = _text(git, "HEAD")
    if branch := re.fullmatch(r"ref: (\S+)", head):
        packed = re.search(rf"^(\w+) {re.escape(branch[1])}$", _text(git, "packed-refs"), re.M)
        head = _text(git, branch[1]) or (packed[1] if packed else "")
    if not re.fullmatch("[0-9a-f]{40}", head):
        raise GraderError("its HEAD names no commit.")
    return head


def _text(git: Node, path: str) -> str:
    node = find(git, path)
    return node.read(16 * MB).decode(errors="replace").strip() if node else ""


@contextmanager
def _objects_of(git: Node) -> Iterator[Git]:
    """Runs git in a repository of ours that has these objects, and nothing else of theirs."""
    if not (program := shutil.which("git")):
        raise GraderError("git is not installed.")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def run(*arguments: str) -> bytes:
        try:
            return subprocess.run(
                [program, "--git-dir", ours, *arguments],
                env=environment | {"GIT_ALLOC_LIMIT": "256m"},
                capture_output=True,
                timeout=60,
                check=True,
            ).stdout
        except (OSError, subprocess.SubprocessError) as error:
            raise GraderError(f"The object {arguments[-1][:7]} is missing or damaged.") from error

    with TemporaryDirectory() as ours:
        Path(ours, "refs").mkdir()
        Path(ours, "HEAD").write_text("ref: refs/heads/main\n")
        Path(ours, "objects").mkdir()
        for folder in inside(objects) if (objects := find(git, "objects")) else ():
            for node in inside(folder):
                if OBJECT.fullmatch(name := f"{folder.name}/{node.name}"):
                    with suppress(OSError):  # It is then named as missing, if it is needed.
                        _place(node, Path(ours, "objects", name))
        yield run


def _place(node: Node, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if node.open and not node.packed and os.name == "posix":
        with node.open() as stream:
            target.symlink_to(stream.name)  # A pack may hold all of the course's data.
    else:
        target.write_bytes(node.read(MAX_UNPACKED))

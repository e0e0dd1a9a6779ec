"""GitHub Classroom. A download has a repository for each student or team: `<assignment>-<login>`.

Git runs programs that a repository's config and hooks name. So it is never pointed at a student's
repository, only at an empty one of ours that has their objects in it.
"""

import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from tempfile import TemporaryDirectory

from grader.lms.protocol import Entry, find
from grader.lms.sheet import GROUPS, Row, squash
from grader.model.course import Course
from grader.model.errors import GraderError
from grader.submissions.tree import MAX_UNPACKED, MB, Node

NAME = "github"
KEYS: tuple[str, ...] = ("githubusername",)

CLONES = "-submissions"  # `gh classroom clone student-repos` fills `<assignment>-submissions/`.


def read(nodes: Sequence[Node], course: Course) -> Iterator[Entry]:
    repositories = [(node, git) for node in nodes if (git := find(node, ".git"))]
    if 2 * len(repositories) <= sum(bool(node.list or node.is_zip) for node in nodes):
        return  # A few students of a plain class left theirs in.
    for node, git in repositories:
        entry = Entry(node.name, node.name, (node,))
        try:
            commit = _head(git)
            yield replace(entry, commit=commit, submitted_at=_commit_time(git, commit))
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


def _commit_time(git: Node, commit: str) -> datetime:
    loose = f"objects/{commit[:2]}/{commit[2:]}"
    if node := find(git, loose):
        objects = {loose: node}
    else:
        packs = folder.children() if (folder := find(git, "objects/pack")) else ()
        objects = {
            f"objects/pack/{node.name}": node
            for node in packs
            if re.fullmatch(r"\w+-[0-9a-f]+\.(pack|idx)", node.name)
        }
    if not (program := shutil.which("git")):
        raise GraderError("git is not installed.")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        with TemporaryDirectory() as ours:
            Path(ours, "refs").mkdir()
            Path(ours, "HEAD").write_text("ref: refs/heads/main\n")
            for name, node in objects.items():
                _place(node, Path(ours, name))
            text = subprocess.run(
                [program, "--git-dir", ours, "cat-file", "commit", commit],
                env=environment | {"GIT_ALLOC_LIMIT": "64m"},
                capture_output=True,
                timeout=60,
            ).stdout
        if found := re.search(rb"^committer .* (\d{1,10}) [+-]\d{4}$", text, re.M):
            return datetime.fromtimestamp(int(found[1]), timezone.utc)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GraderError(f"{error}.") from error
    raise GraderError(f"the commit {commit[:7]} is missing or damaged.")


def _place(node: Node, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if node.open and not node.packed and os.name == "posix":
        with node.open() as stream:
            target.symlink_to(stream.name)  # A pack may hold all of the course's data.
    else:
        target.write_bytes(node.read(MAX_UNPACKED))

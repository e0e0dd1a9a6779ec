"""Rank the pairs of a class by the rare code that they share, in time linear in the class."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from grader.model.course import Course
from grader.model.records import Submission
from grader.model.text import clean, decode
from grader.similar.fingerprints import Prints, fingerprint

NEIGHBOURS = 12  # Looked at on each side of a student, in the list of a fingerprint's holders.
PARTNERS = 12  # Scored exactly, for each student.
CHANCE = 10  # Fingerprints that anyone might share: keeps two near-empty submissions from 1.
FEW = 3  # So few holders are never "most of the class".
MAX_PASSAGES, MAX_LINES = 30, 200  # Shown for one pair, and on one side of a passage.


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    score: float  # From 0 to 1.


@dataclass(frozen=True)
class Excerpt:
    file: str
    lines: list[tuple[int, str]]  # Numbered from 1.
    shared: set[int]


class Comparison:
    """`pairs` holds the closest first."""

    def __init__(self, course: Course, submissions: Iterable[Submission]) -> None:
        self._starter = _code(course.stubs())
        self._sources: dict[str, bytes] = {}  # Compressed: only a few are ever shown.
        given = _hashes(fingerprint(self._starter, {}))
        groups, held, handed_in = [], [], set()
        for submission in submissions:
            files = _code(submission.files)
            packed = zlib.compress(msgspec.json.encode(files, order="sorted"), 1)
            if not files or (submission.group, packed) in handed_in:
                continue
            if submission.group:  # What a group handed in together counts once.
                handed_in.add((submission.group, packed))
            self._sources[submission.student] = packed
            groups.append(submission.group)
            held.append(np.setdiff1d(_hashes(fingerprint(files, self._starter)), given, True))
        self.students = list(self._sources)
        self.pairs = self._rank(held, groups) if held else []

    def _rank(self, held: list[NDArray[np.uint64]], groups: list[str]) -> list[Pair]:
        size = len(held)
        ends = np.cumsum([len(hashes) for hashes in held])
        distinct, ids, holders = np.unique(
            np.concatenate(held), return_inverse=True, return_counts=True
        )
        # 1 for what one or two students wrote, falling to 0 for what most of the class did.
        weights = np.log(size / np.maximum(holders - 1, 1)) / np.log(size) if size > 1 else holders
        weights[holders > max(FEW, size / 2)] = 0
        self._telling = distinct[(weights > 0) & (holders > 1)]

        # The inverted index: every (fingerprint, student), in the order of the fingerprints.
        order = np.argsort(ids, kind="stable")
        listed, owners = ids[order], np.searchsorted(ends, order, side="right")
        places = np.split(np.argsort(order), ends[:-1])
        prints = np.split(ids, ends[:-1])
        totals = [weights[own].sum() for own in prints]
        around = np.r_[-NEIGHBOURS:0, 1 : NEIGHBOURS + 1]

        scores: dict[tuple[int, int], float] = {}
        for a, own in enumerate(prints):
            useful = (weights[own] > 0) & (holders[own] > 1)
            near = places[a][useful, None] + around
            inside = near.clip(0, len(listed) - 1)
            near = near[(near == inside) & (listed[inside] == own[useful, None])]
            others, which = np.unique(owners[near], return_inverse=True)
            votes = np.bincount(which, weights[listed[near]]) / np.sqrt(np.take(totals, others))
            ranked = others[np.argsort(-votes, kind="stable")].tolist()
            for b in [b for b in ranked if not groups[a] or groups[a] != groups[b]][:PARTNERS]:
                shared = weights[np.intersect1d(own, prints[b], assume_unique=True)].sum()
                scores[min(a, b), max(a, b)] = shared / (np.sqrt(totals[a] * totals[b]) + CHANCE)
        pairs = []
        for (a, b), score in scores.items():
            first, second = sorted((self.students[a], self.students[b]))
            pairs.append(Pair(first, second, round(float(score), 4)))
        return sorted(pairs, key=lambda pair: (-pair.score, pair.a, pair.b))

    def passages(self, pair: Pair) -> list[tuple[Excerpt, Excerpt]]:
        """Each function of `a` beside the one of `b` that shares most with it, longest first."""
        left, right = self._functions(pair.a), self._functions(pair.b)
        holders: dict[int, list[int]] = {}
        for index, (_, _, lines) in enumerate(right):
            for value in lines:
                holders.setdefault(value, []).append(index)
        found = []
        for file, text, lines in left:
            votes = Counter(index for value in lines for index in holders.get(value, ())[:PARTNERS])
            for index, count in votes.most_common(1):
                other_file, other_text, other_lines = right[index]
                both = lines.keys() & other_lines.keys()
                here = _excerpt(file, text, [lines[value] for value in both])
                there = _excerpt(other_file, other_text, [other_lines[value] for value in both])
                found.append((count, here, there))
        found.sort(key=lambda passage: -passage[0])
        return [(a, b) for count, a, b in found[:MAX_PASSAGES] if count >= min(FEW, found[0][0])]

    def _functions(self, student: str) -> list[tuple[str, list[str], dict[int, set[int]]]]:
        """For each function: its file, that file's text, and the lines of each fingerprint."""
        files = msgspec.json.decode(zlib.decompress(self._sources[student]), type=dict[str, str])
        functions: dict[tuple[str, int], dict[int, set[int]]] = {}
        for file, prints in fingerprint(files, self._starter).items():
            at = np.searchsorted(self._telling, prints.hashes).clip(max=len(self._telling) - 1)
            for index in np.flatnonzero(self._telling[at] == prints.hashes):
                lines = functions.setdefault((file, int(prints.function[index])), {})
                span = (int(prints.first[index]) + 1, int(prints.last[index]) + 1)
                lines.setdefault(int(prints.hashes[index]), set()).update(span)
        texts = {file: text.split("\n") for file, text in files.items()}
        return [(file, texts[file], lines) for (file, _), lines in functions.items()]


def _excerpt(file: str, text: list[str], spans: list[set[int]]) -> Excerpt:
    """The shared lines, with those next to them."""
    shared = set().union(*spans)
    near = {line + step for line in shared for step in (-1, 0, 1) if 0 < line + step <= len(text)}
    lines = [(line, clean(text[line - 1], 400)) for line in sorted(near)[:MAX_LINES]]
    return Excerpt(file, lines, shared)


def _code(files: dict[str, bytes]) -> dict[str, str]:
    return {name: decode(raw) for name, raw in files.items() if name.endswith(".py")}


def _hashes(files: dict[str, Prints]) -> NDArray[np.uint64]:
    return np.unique(np.concatenate([np.zeros(0, np.uint64), *(p.hashes for p in files.values())]))

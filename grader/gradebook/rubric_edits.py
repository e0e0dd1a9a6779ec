"""Edits to a rubric. Its file is the one source: the review writes there, and the log follows."""

from collections.abc import Sequence

from msgspec import json

from grader.gradebook.grades import Marks
from grader.gradebook.marks import Mark, Target, Value
from grader.gradebook.receiving import Receiver
from grader.gradebook.rubric import RubricItem, load_rubrics, write_rubric
from grader.model.errors import GraderError

IN_FILE = "The rubric's file"  # Who made an edit that did not come through the review.

Items = tuple[RubricItem, ...]


class Rubrics(Receiver):
    def reload_rubrics(self) -> None:
        """For a gradebook that has been open for a while."""
        self._rubrics = load_rubrics(self.course)
        self._forget_scheme()

    def _known_rubrics(self) -> dict[str, Items]:
        return json.decode(self.db.meta("rubrics") or "{}", type=dict[str, Items])

    def _notice_rubrics(self) -> None:
        """Logs each edit that was made in a file."""
        if self._known_rubrics().items() >= self._rubrics.items():
            return
        with self.db.transaction():
            self.reload_rubrics()  # The review may have been in the middle of an edit.
            known = self._known_rubrics()
            for problem, items in self._rubrics.items():
                if problem not in known:
                    self._complete_ticks(problem, items)
                elif known[problem] != items:
                    marks, old = Marks(self.marks("")), {i.id: i.points for i in known[problem]}
                    was = tuple(marks.priced(problem, item) for item in known[problem])
                    repriced = [i for i in items if old.get(i.id, i.points) != i.points]
                    self._log_edit(problem, was, repriced, IN_FILE)
            self.db.put("meta", "rubrics", json.encode(known | self._rubrics))

    def _edit_rubric(self, problem: str, value: Value | None, who: str, undoes: int) -> Mark:
        if not value or problem not in self._rubrics:
            raise GraderError("A rubric needs a written part, and at least one item.")
        was = self.rubric(problem)
        write_rubric(self.course, problem, value.rubric)
        self.reload_rubrics()
        known = self._known_rubrics() | {problem: self._rubrics[problem]}
        self.db.put("meta", "rubrics", json.encode(known))
        return self._log_edit(problem, was, (*was, *value.rubric), who, undoes)

    def _log_edit(
        self, problem: str, was: Items, repriced: Sequence[RubricItem], who: str, undoes: int = 0
    ) -> Mark:
        """A price from format 1 ends when its item is `repriced`."""
        ids = {item.id for item in repriced}
        for mark in Marks(self.marks("")).held:
            target = mark.target
            if (target.kind, target.problem) == ("points", problem) and target.slot in ids:
                self._append(target, None, who, "")
                self.db.run("UPDATE totals SET scheme = 'an older one'")
        value = Value(rubric=self.rubric(problem), was=was)
        return self._append(Target(kind="rubric", problem=problem), value, who, "", undoes)

    def _complete_ticks(self, problem: str, items: Items) -> None:
        """Format 1 did not note what a marker was offered. It is taken to be today's rubric."""
        self.db.run(
            """UPDATE log SET value = json_insert(value, '$.offered', json(?))
            WHERE kind = 'ticks' AND problem = ? AND value NOT NULL""",
            [json.encode(sorted(item.id for item in items)).decode(), problem],
        )

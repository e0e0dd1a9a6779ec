"""Scores on their way into one column of the file that an LMS gave."""

from collections.abc import Sequence
from pathlib import Path

from grader.lms import canvas, moodle
from grader.lms.export import Export
from grader.lms.protocol import Column, LmsWithUpload
from grader.lms.sheet import GROUPS, Row, Sheet, read_points, read_sheet, squash
from grader.model.errors import GraderError

NAMED = 50  # Students in one notice.
ABOVE_MAXIMUM = {
    "moodle": "Moodle would skip such a grade, so each is written as the maximum. "
    "Give the rest in an extra credit item.",
    "brightspace": 'Turn on "Can Exceed" for the item, or Brightspace cuts each to the maximum.',
}
OWN_IDS = ("canvas", "moodle", "brightspace")  # Numbers that would be someone else's elsewhere.


class GradeColumn:
    """One column of the gradebook file that an LMS gave, being filled in."""

    def __init__(
        self,
        lms: LmsWithUpload,
        source: str,  # The LMS whose ids the students have, if any.
        folder: Path,
        downloaded: Path | None,
        column: str | None,
        titles: list[str],  # That the column may have, if none is named.
        total: float,  # What the scores are out of.
        names: dict[str, str],  # By id.
    ) -> None:
        if source in OWN_IDS and source != lms.NAME:
            raise GraderError(
                f"This class came from {source}, whose ids mean nothing to {lms.NAME}."
            )
        if downloaded and downloaded.resolve().parent == folder.resolve():
            raise GraderError(
                f"Exports replace what is in {folder}. Keep {downloaded.name} elsewhere."
            )
        if downloaded:
            sheet = read_sheet(downloaded)
        elif lms.NAME == source == canvas.NAME:
            sheet = canvas.new_sheet(column or titles[0], f"{total:g}", names)
        else:
            raise GraderError(
                f"Download the gradebook from {lms.NAME}, and name it with --gradebook. "
                "With no LMS, use `grader export pages`."
            )
        self.lms, self.folder, self.sheet, self.total = lms, folder, sheet, total
        self.column = _choose_column(sheet, lms.grade_columns(sheet), column, titles)
        _, title, maximum = self.column
        self.maximum = read_points(maximum, f"{sheet.name}, {title}") if maximum else 0
        if not self.maximum or not total:
            raise GraderError(f"{sheet.name} does not give the points of {title!r}. Set them.")
        self._points: dict[Row, str] = {}
        self._above: list[str] = []  # With extra credit.

    def enter(self, rows: Sequence[Row], score: float, name: str) -> str:
        """Returns what the student must be told, if the LMS will show another figure."""
        most = self.maximum
        worth = round(score * most / self.total, 2)
        is_capped = worth > most and self.lms.NAME == moodle.NAME
        text = f"{most if is_capped else worth:.2f}".rstrip("0").rstrip(".")
        self._points |= dict.fromkeys(rows, text)
        if worth > most and rows:
            self._above.append(name)
        if is_capped:
            return f"Moodle takes no grade above its maximum, so it shows {most:g}."
        scaled = f"{self.lms.NAME.title()} shows this scaled, as {text} / {most:g}."
        return "" if most == self.total else scaled

    def finish(self, export: Export) -> None:
        lms, points, above, most = self.lms, self._points, self._above, self.maximum
        file = lms.grade_file(self.sheet, self.column, points)  # It refuses another LMS's file.
        if lms.NAME == moodle.NAME and points:
            again = (self.folder / f"{export.name}-left-out.txt").exists()
            file = file[0], moodle.restamped(self.sheet, file[1], again)
            export.notices += _moodle_notices(export, self.sheet)
        export.grades = file if points else None
        if above and lms.NAME in ABOVE_MAXIMUM:
            export.notices.append(
                f"Extra credit takes {len(above)} grade(s) above {most:g}: "
                f"{', '.join(above[:NAMED])}. {ABOVE_MAXIMUM[lms.NAME]}"
            )
        scale = f", scaled from {self.total:g}" if most != self.total else ""
        export.summary = (
            f"Grades: {len(points)}, in the column {self.column.title!r}, out of {most:g}{scale}."
        )


def _choose_column(
    sheet: Sheet, columns: list[Column], title: str | None, usual: list[str]
) -> Column:
    wanted = {squash(name) for name in ([title] if title else usual)}
    named = [c for c in columns if wanted & {squash(c.title), squash(sheet.header[c.position])}]
    fitting = named or ([] if title else columns)
    if len(fitting) == 1:
        return fitting[0]
    if not columns:
        raise GraderError(
            f"{sheet.name} has no column for points. Make the assignment, and download it again."
        )
    headers = "".join(f"\n  {sheet.header[column.position]}" for column in columns)
    raise GraderError(f"Name one of these columns of {sheet.name} with --column:{headers}")


def _moodle_notices(export: Export, sheet: Sheet) -> list[str]:
    notices = ["Upload the grades before the feedback, or Moodle takes them for outdated."]
    if any(row.get(*GROUPS) for row in sheet.rows) and export.pages:
        notices.append(
            "Moodle 4.5 gives each folder of feedback to the group with its number. Older releases "
            "give it to the participant with that number, so check whom Moodle's confirmation "
            "page names."
        )
    return notices

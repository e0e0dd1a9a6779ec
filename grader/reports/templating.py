"""The jinja2 environment, which the review and `similar` share."""

import re
from collections.abc import Callable, Hashable
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from grader.gradebook.groups import example
from grader.model.causes import crash_lines, example_of, place, slip
from grader.model.records import CheckResult
from grader.reports.charts import chart, picture
from grader.reports.markdown import render_markdown
from grader.reports.parts import to_fix, total_of

TEMPLATES = Path(__file__).parent / "templates"


@cache
def environment(*folders: Path) -> Environment:
    """Finds templates in `folders`, then among the reports' own: base.html and the macros."""
    made = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters.update(points=points, moment=moment, ticks=ticks, line_numbers=line_numbers)
    made.filters.update(markdown=render_markdown, chart=chart, picture=picture)
    made.globals.update(stylesheet=stylesheet, place=place, slip=slip, crash_lines=crash_lines)
    made.globals.update(total_of=total_of, to_fix=to_fix, example=example, example_of=example_of)
    made.globals.update(cached=cached, briefly=briefly)
    return made


@lru_cache(maxsize=1024)
def cached(macro: Callable[..., str], *arguments: Hashable) -> str:
    """For an imported macro that reads only its arguments. Most of a class gives it the same."""
    return macro(*arguments)


def briefly(checks: list[CheckResult]) -> tuple[CheckResult, ...]:
    """With only what a check's first line shows."""
    return tuple(
        CheckResult(
            id="", title=c.title, outcome=c.outcome, score=c.score, max=c.max, extra=c.extra
        )
        for c in checks
    )


@cache
def stylesheet() -> Markup:
    return Markup((TEMPLATES / "style.css").read_text(encoding="utf-8"))


@lru_cache(maxsize=1024)
def points(value: float | None) -> str:
    return "\N{EN DASH}" if value is None else f"{round(value, 2) + 0:.10g}"


def moment(when: datetime) -> str:
    return f"{when.day} {when:%b %Y, %H:%M %Z}"


@lru_cache(maxsize=1024)
def ticks(text: str) -> Markup:
    """Plain text, with what is between backticks set as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(Markup.escape(text))))


def line_numbers(text: str) -> str:
    return _counting(text.rstrip("\n").count("\n") + 1)


@lru_cache(maxsize=256)
def _counting(last: int) -> str:
    return "\n".join(map(str, range(1, last + 1)))

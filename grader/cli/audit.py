"""`grader audit`."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from grader.cli import options
from grader.model.errors import GraderError

if TYPE_CHECKING:
    from grader.authoring.audit import Audit


@click.command()
@click.argument("problems", nargs=-1)
@options.course
@options.jobs
def run(problems: tuple[str, ...], course: Path, jobs: int | None) -> None:
    """Test the checks: right solutions must pass them, and wrong ones must not.

    PROBLEMS are ids. With none, all are tested.
    """
    from msgspec.structs import replace

    from grader import sandbox
    from grader.authoring.audit import Audit
    from grader.grading.pool import Pool

    loaded = replace(options.current_course(course), where=False)
    chosen = list(problems or loaded.problems)
    if unknown := [name for name in chosen if name not in loaded.problems]:
        raise GraderError(f"There is no problem {unknown[0]}. Try: {', '.join(loaded.problems)}.")
    with (
        tempfile.TemporaryDirectory(prefix="grader-audit-") as cache,
        Pool(loaded, jobs, "sandbox" if sandbox.available() else "process", Path(cache)) as pool,
    ):
        audit = Audit(loaded, pool, chosen)
        audit.written(chosen)
        if audit.the_reference():  # All else is measured against it.
            audit.the_stubs()
            print(f"Ran the reference, the stubs and {audit.correct()} other correct solution(s).")
            print(audit.lazy())
            print(f"Ran {audit.mistakes()} named mistake(s).", flush=True)
            audit.mutants()
            _print_margins(audit)
            _print_mutants(audit)
    gaps = dict.fromkeys(" ".join(gap.split()) for gap in audit.gaps)
    print(f"\n{len(gaps)} gap(s):" if gaps else "\nNo gaps.", *gaps, sep="\n  ")
    raise SystemExit(1 if gaps else 0)


def _print_margins(audit: "Audit") -> None:
    width = max(map(len, audit.right), default=0)
    print(f"\n{'Error, in tolerances (above 1 fails)':{width}}  worst right  nearest wrong")
    for check in sorted(audit.right, key=lambda check: check.partition("::")[0]):
        margins = max(audit.right[check], default=None), min(audit.wrong[check], default=None)
        right, wrong = ("-" if margin is None else f"{margin:.3g}" for margin in margins)
        print(f"{check:{max(width, 36)}}  {right:>11}  {wrong:>13}")


def _print_mutants(audit: "Audit") -> None:
    from grader.authoring.audit import Fate

    counts = Counter(finding.fate for finding in audit.findings)
    for fate in Fate:
        if counts[fate] and fate not in (Fate.WRONG, Fate.RAISES):
            print(f"\nMutants that {fate.value}:")
            last = ""
            for finding in (finding for finding in audit.findings if finding.fate is fate):
                mutant = finding.mutant
                place = (
                    f"{audit.course.place(mutant.file, mutant.line)}: {finding.evidence}".rstrip()
                )
                if (heading := f"{place}\n  - {mutant.old}") != last:
                    print(last := heading)
                print(f"  + {mutant.new}")
    print(f"\nOf {len(audit.findings)} mutants:")
    for fate in filter(counts.get, Fate):
        print(f"{counts[fate]:6} {fate.value}")
    caught = counts[Fate.WRONG] + counts[Fate.RAISES]
    kept = counts[Fate.GAP] + counts[Fate.ACCEPTED]
    for label, hit, missed in (
        ("Mutants that change a result and lose points", caught, kept),
        ("  leaving out the accepted", caught, counts[Fate.GAP]),
        ("  leaving out those that raise", counts[Fate.WRONG], kept),
    ):
        if hit + missed:
            print(f"{label}: {hit} of {hit + missed} ({hit / (hit + missed):.1%})")

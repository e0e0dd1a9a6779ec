"""A list in the terminal, of text that students may have chosen."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from grader.lms.export import Export

MAX_LISTED = 20


def show_list(title: str, entries: list[str], rest: str = "") -> None:
    """If `rest` says where they all are, only the first few are shown."""
    from grader.model.text import clean

    shown = entries[:MAX_LISTED] if rest else entries
    if entries:
        click.echo(f"{title}:")
    for entry in shown:
        click.echo("  " + " ".join(clean(entry, 400).split()))
    if len(entries) > len(shown):
        click.echo(f"  and {len(entries) - len(shown)} more, in {rest}")


def show_export(export: "Export", folder: Path) -> None:
    """Says who is left out, and then writes the files."""
    from grader.model.text import clean

    title = f"Left out ({len(export.left_out)}), as {folder / export.name}-left-out.txt lists"
    show_list(title, export.left_out, rest="that file")
    for line in (export.summary, *export.notices):
        click.echo(clean(line))
    files = export.write(folder)
    for path in files:
        click.echo(f"{'Wrote' if export.name == 'pages' else 'Upload'} {path}")
    if not files:
        click.echo("There is nothing to upload yet.")

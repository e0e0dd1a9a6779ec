"""A list in the terminal, of text that students may have chosen."""

import typer

from grader.model.text import clean

MAX_LISTED = 20


def show_list(title: str, entries: list[str], rest: str = "") -> None:
    """If `rest` says where they all are, only the first few are shown."""
    shown = entries[:MAX_LISTED] if rest else entries
    if entries:
        typer.echo(f"{title}:")
    for entry in shown:
        typer.echo("  " + " ".join(clean(entry, 400).split()))
    if len(entries) > len(shown):
        typer.echo(f"  and {len(entries) - len(shown)} more, in {rest}")

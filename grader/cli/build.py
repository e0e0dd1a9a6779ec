"""`grader build`."""

from pathlib import Path

import click

from grader.cli import options


@click.command()
@options.course
@click.option(
    "--out", type=options.PATH, help="The zip's folder.", show_default="dist, in the course"
)
def run(course: Path, out: Path | None) -> None:
    """Write the zip that students get. It renews the stubs in assignment/ from solutions/."""
    from grader.authoring.build import build, left_behind
    from grader.model.course import upgrade_steps

    loaded = options.current_course(course, retries=True)
    print(f"Wrote {build(loaded, out or loaded.root / 'dist')}. It is all that students need.")
    for name in left_behind(loaded):
        print(f"Left out: {name}")
    for step in upgrade_steps(loaded):
        print(step)

"""`grader review`."""

import getpass

from grader.cli.options import HERE, REPORTS, CourseFolder, Lead, NoSandbox, OutFolder, Port


def run(
    course: CourseFolder = HERE,
    out: OutFolder = REPORTS,
    port: Port = 8229,
    name: Lead = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Read reports, comment, mark and export in the browser."""
    from grader.model.course import load_course
    from grader.web.serving import review
    from grader.web.site import Site

    site = Site(load_course(course).root, out.resolve(), no_sandbox)
    review(site, port, name or getpass.getuser())

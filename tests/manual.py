"""Follows the manual as a reader would, from the text of its pages.

An `sh` block is run, and an `output` block after it is part of what that prints, with `...` for
any text. A `console` block is not run. In a numbered step, the reader clicks what is **bold**,
presses a <kbd>key</kbd>, types `text` into a *box*, and waits for what the page "shows".
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```sh\n(.*?)^```\n(?:\n```output\n(.*?)^```)?", re.M | re.S)
ACTION = re.compile(
    r"\*\*(?P<click>.+?)\*\*|<kbd>(?P<key>.+?)</kbd>"
    r'|`(?P<text>[^`]+)` into \*(?P<box>.+?)\*|shows "(?P<shown>.+?)"'
)
END = "-- the end of a block --"
MUST_FAIL = " && exit 9 || test $? = 1"  # Where the manual shows a failed check.


def parts(page):
    """A page's walk-through, and the reference after it."""
    text = (ROOT / "docs" / page).read_text()
    return re.search(r"^## Walk-through\n(.*?)(^## .*)", text, re.M | re.S).groups()


class Reader:
    def __init__(self, programs=Path(sys.executable).parent):
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path, "PIP_COMPILE": "0", "NO_COLOR": "1"}
        for name in "PYTHONPATH", "PYTHONDONTWRITEBYTECODE":
            self.environment.pop(name, None)

    def run(self, text, folder):
        blocks = BLOCK.findall(text)
        assert blocks
        script = "".join(
            f"{commands.rstrip()}{MUST_FAIL * shown.startswith('FAIL')}\necho '{END}'\n"
            for commands, shown in blocks
        )
        done = subprocess.run(
            ["bash", "-exc", script],
            cwd=folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        for (_, shown), printed in zip(blocks, done.stdout.split(END)[:-1], strict=True):
            pattern = ".*".join(map(re.escape, shown.split("...")))
            assert re.search(pattern, printed, re.S), f"The manual has:\n{shown}\nGot:\n{printed}"

    def browse(self, text, folder, page, after_step=lambda number: None):
        command = shlex.split(re.search(r"^\$ (.*)", text, re.M)[1])
        steps = re.findall(r"^\d+\. .*(?:\n   .*)*", text, re.M)
        assert steps
        with subprocess.Popen(
            [*command, "--port=0", "--name=Lead"],
            cwd=folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
        ) as server:
            try:
                page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
                for number, step in enumerate(steps, 1):
                    for action in ACTION.finditer(" ".join(step.split())):
                        act(page, **action.groupdict())
                    after_step(number)
            finally:
                server.terminate()
        assert server.returncode == 0

    def adopt_grade_and_mark(self, folder, page, after_step=lambda number: None):
        """The three walk-throughs for staff. Gives the course's folder."""
        course = folder / "hw1"
        self.run(parts("adopt.md")[0], folder)
        self.run(parts("instructors.md")[0], course)
        self.browse(parts("review.md")[0], course, page, after_step)
        self.run(parts("review.md")[0], course)
        return course


def act(page, click, key, text, box, shown):
    if click:
        named = {"name": click, "exact": True}
        link = page.get_by_role("link", **named)
        link.or_(page.get_by_role("button", **named)).first.wait_for()
        if link.count():
            with page.expect_navigation():  # A link waits for the saves under way.
                link.first.click()
        else:
            page.get_by_role("button", **named).first.click()
    elif key:
        page.keyboard.press(key)
    elif box:
        page.get_by_label(box).or_(page.get_by_placeholder(box)).fill(text)
    else:
        expect(page.get_by_text(shown).first).to_be_visible()

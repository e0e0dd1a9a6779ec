"""Makes the manual's pictures and the sample report again: `python tests/pictures.py`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from browsing import chromium
from manual import ROOT, Reader

IMAGES = ROOT / "docs/images"


def main(folder, browser):
    review = browser.new_page(viewport={"width": 1100, "height": 460})
    report = browser.new_page(viewport={"width": 680, "height": 1400}, device_scale_factor=1.5)

    def after_step(number):
        if number == 2:  # The proof is marked, and nobody has commented on the code yet.
            review.screenshot(path=IMAGES / "review.png")
            report.goto((folder / "hw1/reports/students/s2.html").as_uri())
            card = report.locator("#standardise").bounding_box()
            values = report.locator("#standardise pre").last.bounding_box()
            card["height"] = values["y"] - card["y"]
            report.screenshot(path=IMAGES / "report.png", clip=card)

    Reader().adopt_grade_and_mark(folder, review, after_step)
    demo = [sys.executable, "-m", "grader", "grade", "--demo", "--jobs=1", "--out", folder / "demo"]
    subprocess.run(demo, cwd=ROOT, check=True)
    shutil.copy(folder / "demo/students/demo-08.html", ROOT / "reports/sample.html")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chromium() as launched:
        main(Path(scratch), launched)

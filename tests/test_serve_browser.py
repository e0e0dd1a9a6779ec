"""A student hands in from real Chromium, with a script and without, and staff answer."""

import pytest
from browsing import follow, press
from playwright.sync_api import expect
from reviewing import eventually
from students import RIGHT, book_of, collecting, links, make_class

pytestmark = pytest.mark.slow

DROP = """source => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([source], "work.py"));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.mark.parametrize("script", [True, False])
def test_from_an_upload_to_an_answered_request(browser, tmp_path, script):
    root = make_class(tmp_path)
    with collecting(root, "--roster=roster.csv") as server:
        page = browser.new_page(java_script_enabled=script, viewport={"width": 360, "height": 640})
        sent = []
        page.on("request", lambda request: sent.append((request.url, request.headers)))
        page.goto(link := links(root)["s0"])
        if script:
            page.evaluate(DROP, "#" * (21 << 20))
            expect(page.get_by_text("the limit is 20 MB")).to_be_visible()
            page.evaluate(DROP, RIGHT)
            expect(page.get_by_text("Not handed in yet: work.py")).to_be_visible()
        else:
            file = {"name": "work.py", "mimeType": "text/plain", "buffer": RIGHT.encode()}
            page.get_by_label("Your work").set_input_files(file)
        press(page, "Hand in")
        expect(page.get_by_text("1 of 1 problems pass")).to_be_visible()
        expect(page.locator("#missing")).to_contain_text("A proof")
        with book_of(root) as book:
            eventually(lambda: not book.summaries.ungraded())

        lead = browser.new_page()
        lead.goto(server.link)
        follow(lead, "Handing in")
        press(lead, "Release the reports")
        press(lead, "Yes, release the reports")
        expect(lead.get_by_role("button", name="Take the release back")).to_be_visible()
        follow(page, "Small", "Read your report")
        expect(page.locator(".total")).to_contain_text("2 / 3")
        page.go_back()
        page.get_by_label("Problem").select_option("proof")
        page.get_by_label("What should the staff").fill("It is on paper.")
        press(page, "Send the request")
        expect(page.get_by_text("awaits an answer")).to_be_visible()
        follow(lead, "Class", "Requests")
        lead.get_by_label("Answer").fill("Bring it along.")
        press(lead, "Send the answer")
        expect(lead.get_by_text("Lead answered")).to_be_visible()
        page.reload()
        expect(page.get_by_text("Bring it along.")).to_be_visible()
        assert not any(link.rpartition(".")[2] in str(request) for request in sent[1:])
        page.context.close()
        lead.context.close()

import shutil

import pytest
from playwright.sync_api import sync_playwright

from dialogentail.scores.files import write_records


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        # No name resolves, so neither the page nor the browser's own services can reach a host.
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def visit(browser):
    """Open a file offline. The test fails if the page asks for anything else, or logs an error."""
    page, problems = browser.new_page(offline=True), []
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))

    def open_file(path):
        page.goto(path.as_uri(), timeout=120_000)
        return page

    yield open_file
    page.close()
    assert problems == []


@pytest.fixture
def download_labels(tmp_path):
    def download(page):
        with page.expect_download() as started:
            page.click("#download")
        started.value.save_as(path := tmp_path / started.value.suggested_filename)
        return path

    return download


@pytest.fixture
def stored(tmp_path):
    """A score file from rows of fields. Each is a conversation of its own, and is broken if it has a `reason`."""

    def write(rows, name="scores.jsonl", signature="coherence|judge:a"):
        records = []
        for number, fields in enumerate(map(dict, rows)):
            reason = fields.pop("reason", None)
            row = {"id": number, "system": None, "conversation_id": f"{name} {number}"}
            row |= {"coherence": 0.1 if reason else 0.9, "coherence_reason": reason}
            records.append(row | {"response": f"Reply {number}.", "history": ["Hello?"]} | fields)
        write_records(records, tmp_path / name, columns=[], signatures={"coherence": signature})
        return tmp_path / name

    return write

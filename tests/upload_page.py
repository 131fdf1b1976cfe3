"""Actions on the file section of the server's page, for Playwright tests."""

import csv

from playwright.sync_api import expect

DROP_SCRIPT = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) dataTransfer.items.add(new File([text], name));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


def drop_files(page, **files):
    page.evaluate(DROP_SCRIPT, [[f"{name}.csv", text] for name, text in files.items()])


def select_file(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": content})


def expect_message(page, expected_text):
    expect(page.locator(".job .message").first).to_contain_text(expected_text)


def restart_job(page):
    page.eval_on_selector(".job .message", "(message) => message.replaceChildren()")
    page.click(".start")
    expect_message(page, "Done")


def download_results(card):
    with card.page.expect_download() as download_event:
        card.locator(".download").click()
    return download_event.value


def download_lines(page):
    return download_results(page.locator(".job").first).path().read_text("utf-8-sig").splitlines()


def download_rows(page):
    return list(csv.DictReader(download_lines(page)))


def read_report(page):
    """Return the HTML of the first card's report."""
    response = page.request.get(page.locator(".report").first.evaluate("(link) => link.href"))
    assert response.ok, response.text()
    return response.text()


def load_page(page, server):
    """Yield the loaded page for a fixture, and then delete its jobs."""
    page.goto(server.url)
    expect(page.locator("#result")).to_be_visible()
    yield page
    for _, job_id in page.evaluate("JSON.parse(sessionStorage.getItem('regard-jobs')) ?? []"):
        server.client.delete(f"/page/jobs/{job_id}")

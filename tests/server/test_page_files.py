"""File uploads through the web page, in headless Chromium."""

import codecs
import io
import json
import re

import openpyxl
import pytest
from playwright.sync_api import expect
from upload_page import (
    download_lines,
    download_results,
    download_rows,
    drop_files,
    expect_message,
    load_page,
    read_report,
    restart_job,
    select_file,
)

from regard._cli.main import main

REVIEWS = "id,review\n007,The soup was wonderful.\n008,The crème was stale.\n009,\n"
LONG_CSV = "text\n" + "".join(f"Soup {index} was fine.\n" for index in range(50_000))


@pytest.fixture
def page(page, server):
    yield from load_page(page, server)


def build_workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, sheet_rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in sheet_rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def test_dropped_file_results_match_the_command_with_a_bom(page, server, tmp_path):
    drop_files(page, reviews=REVIEWS)
    expect_message(page, "Done: 2 opinions in 3 rows. 1 row had no text.")
    expect(page.locator(".source-summary")).to_have_text("Text from the column “review”.")
    source, results = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text(REVIEWS, "utf-8")
    report = tmp_path / "report.html"
    assert main(["report", str(source), "--results", str(results), "-o", str(report)]) == 0
    page.reload()
    content = download_results(page.locator(".job")).path().read_bytes()
    assert content == codecs.BOM_UTF8 + results.read_bytes().removeprefix(codecs.BOM_UTF8)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.click(".remove")
    expect(page.locator("#file-message")).to_have_text("reviews.csv was deleted from the server.")
    server.wait_until(lambda: not server.get_job_directories())


def test_the_summary_counts_rows_and_targets_match_their_variants(page):
    german = "Die Suppe war sehr gut aber das Brot war leider nicht frisch und auch zu teuer."
    drop_files(page, a=f"text\nThe soups were wonderful.\nIt rained all day.\n{german}\n")
    expect_message(page, "Done")
    page.fill("[name=targets]", "soup, wine, bread")
    restart_job(page)
    expect_message(
        page, "Done: 1 opinion in 3 rows. 1 row mentioned none of the targets. 1 row could not"
    )


def test_several_text_columns_and_topics(page, server):
    drop_files(page, a="quokka,wombat\nThe soup was wonderful.,The delivery was very slow.\n")
    expect_message(page, "the field “First row”")
    page.select_option("[name=header]", "true")
    page.click(".start")
    expect_message(page, "the field “Text columns”")
    expect(page.get_by_role("checkbox", name="quokka")).to_be_focused()
    page.get_by_role("checkbox", name="quokka").check()
    page.get_by_role("checkbox", name="wombat").check()
    page.fill("[name=topics]", "soup, delivery")
    restart_job(page)
    expect_message(page, "2 texts of 1 row")
    expect(page.locator(".source-summary")).to_have_text(
        "Text from the columns “quokka” and “wombat”."
    )
    topics = [(row["text_column"], row["topic"]) for row in download_rows(page)]
    assert topics == [("quokka", "soup"), ("wombat", "delivery")]
    assert "quokka" not in server.log
    assert str(server.temporary_directory) not in page.content()


@pytest.mark.parametrize("size", [(1280, 800), (360, 740)], ids=["laptop", "phone"])
@pytest.mark.parametrize(
    ("content", "expected_text"),
    [("a,b\n1,2\n", "no column"), (LONG_CSV, re.compile(r"[1-9]\d* of 50,000 rows"))],
    ids=["error", "progress"],
)
def test_job_message_is_scrolled_into_view(page, server, size, content, expected_text):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    drop_files(page, a=content)
    expect_message(page, expected_text)
    for selector in (".job .message", ".remove"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    page.click(".remove")
    expect(page.locator(".job")).to_have_count(0)
    server.wait_until(lambda: not server.get_job_directories())


def test_ambiguous_dates_prompt_for_the_date_order(page):
    drop_files(
        page, shop="date,text\n,Good soup and bad bread.\n01/02/2024,The soup was wonderful.\n"
    )
    expect_message(
        page, "of shop.csv could have the day or the month first, as in '01/02/2024' on line 3."
    )
    expect(page.locator(".job .message.error")).to_contain_text("Which comes first?")
    page.get_by_role("button", name="Month first").click()
    expect(page.locator(".report")).to_be_visible()
    expect(page.locator("[name=date_order]")).to_have_value("mdy")


def test_a_nested_field_can_be_named(page):
    select_file(
        page, "a.jsonl", b'{"id": 1, "a": {"b": "The soup was wonderful.", "c": "Bad bread."}}'
    )
    expect(page.locator(".job progress")).to_be_hidden()
    page.fill("[name=nested]", "a.c")
    restart_job(page)
    assert [record["mention"] for record in map(json.loads, download_lines(page))] == ["bread"]


def test_an_encoding_can_be_given(page):
    select_file(page, "a.csv", "text\nThe café was wonderful.\n".encode("mac-roman"))
    expect_message(page, "the field “Encoding”")
    assert "--" not in page.inner_text(".job")
    page.fill("[name=encoding]", "mac-roman")
    restart_job(page)
    assert download_rows(page)[0]["text"] == "The café was wonderful."


def test_an_ambiguous_first_row_can_be_declared_data(page):
    select_file(page, "a.csv", b"Ann,Slow delivery\nBo,The soup was wonderful.\n")
    expect_message(page, "Choose in the field “First row”")
    page.select_option("[name=header]", "false")
    restart_job(page)
    assert download_rows(page)[0]["text"] == "Slow delivery"


def test_the_sheet_is_shown_and_a_reload_keeps_the_choices(page):
    may = [["date", "text"], ["13/05/2024", "The soup was wonderful."]]
    june = [["date", "text"], ["01/06/2024", "The bread was stale."]]
    select_file(page, "Café menu.xlsx", build_workbook(May=may, June=june))
    expect(page.locator(".source-summary")).to_have_text("Text from the column “text”.")
    expect(page.locator(".warnings")).to_contain_text("reading the sheets 'May', 'June'")
    page.select_option("[name=sheet]", "June")
    page.fill("[name=targets]", "bread")
    page.click(".start")
    page.get_by_role("button", name="Day first").click()
    expect_message(page, "Done")
    page.reload()
    for name, value in {"sheet": "June", "targets": "bread", "date_order": "dmy"}.items():
        expect(page.locator(f"[name={name}]")).to_have_value(value)
    restart_job(page)
    results = download_results(page.locator(".job"))
    assert results.suggested_filename == "Café menu-results.xlsx"
    _, row = openpyxl.load_workbook(io.BytesIO(results.path().read_bytes())).active.values
    assert {"bread", "negative"} <= set(row)


def test_failed_delete_and_restart_show_errors(page):
    drop_files(page, a=REVIEWS)
    expect_message(page, "Done")
    page.context.set_offline(True)
    page.click(".remove")
    expect(page.locator(".warnings")).to_contain_text("The file was not deleted.")
    expect(page.locator("#file-message")).to_be_empty()
    page.click(".start")
    expect(page.locator(".warnings")).to_contain_text("The analysis was not started.")
    page.context.set_offline(False)
    assert len(download_rows(page)) == 3


def test_job_survives_a_lost_connection(page):
    drop_files(page, a=LONG_CSV)
    expect_message(page, "of 50,000 rows")
    page.context.set_offline(True)
    expect_message(page, "Trying again")
    page.context.set_offline(False)
    expect_message(page, "of 50,000 rows")


def test_deleted_results_show_an_explanation(page, server):
    drop_files(page, a=REVIEWS)
    expect_message(page, "Done")
    report = page.get_attribute(".report", "href")
    server.client.delete(report.removesuffix("/report"))
    page.click(".download")
    expect_message(page, "no longer has this file")
    expect(page.locator(".download")).to_be_hidden()
    page.goto(f"{server.url}/{report}")
    expect(page.locator("body")).to_have_text(re.compile("^The server no longer has these results"))


def test_each_file_gets_a_card_up_to_the_job_limit(page):
    drop_files(page, first=REVIEWS)
    expect_message(page, "Done")
    drop_files(page, wrong="", **{f"more{index}": REVIEWS for index in range(7)})
    expect(page.locator("#file-message")).to_contain_text("more6.csv was not taken")
    expect(page.locator(".download:visible")).to_have_count(7)
    expect(page.locator(".job", has_text="wrong.csv")).to_contain_text("empty")
    assert download_results(page.locator(".job").last).suggested_filename == "first-results.csv"


def test_upload_and_report_work_with_an_api_key(page, strict_server):
    page.goto(strict_server.url)
    page.fill("#key", strict_server.api_key)
    page.press("#key", "Enter")
    expect(page.locator("#drop")).to_be_visible()
    select_file(page, "big.csv", b"x" * (2**20 + 1))
    expect(page.locator("#file-message")).to_contain_text("limit of 1 MB")
    drop_files(page, menu=REVIEWS)
    assert download_rows(page)[0]["sentiment"] == "positive"
    with page.context.expect_page() as page_event:
        page.click(".report")
    for expected_text in ("menu.csv", "soup"):
        expect(page_event.value.locator("body")).to_contain_text(expected_text)
    assert page_event.value.evaluate("origin") == "null"


def test_mistyped_options_keep_the_finished_results(page):
    drop_files(page, a=REVIEWS)
    expected_rows = download_rows(page)
    page.fill("[name=encoding]", "utf-88")
    page.click(".start")
    expect(page.locator(".job .message.error")).to_contain_text("utf-88")
    expect(page.locator(".results-note")).to_contain_text("previous results are still here")
    assert download_rows(page) == expected_rows
    page.fill("[name=encoding]", "")
    for target in ("suop", "sopu"):
        page.fill("[name=targets]", target)
        restart_job(page)
        expect_message(page, "0 opinions")
    page.click(".restore")
    expect_message(page, "Done: 2 opinions")
    expect(page.locator("[name=targets]")).to_have_value("")
    assert download_rows(page) == expected_rows
    assert "soup" in read_report(page)


def test_cancelling_keeps_the_finished_results(page):
    long_texts = "".join(f"Soup {index} was fine.,\n" for index in range(5000))
    drop_files(page, a=f"other,review\n,The bread was stale.\n{long_texts}")
    page.get_by_role("checkbox", name="other").uncheck()
    page.get_by_role("checkbox", name="review").check()
    restart_job(page)
    expected_rows = download_rows(page)
    page.get_by_role("checkbox", name="other").check()
    page.click(".start")
    page.click(".cancel")
    expect_message(page, "Done: 1 opinion")
    assert download_rows(page) == expected_rows


def test_a_double_click_on_day_first_does_not_cancel(page):
    drop_files(page, a="date,text\n01/02/2024,The soup was wonderful.\n")
    page.get_by_role("button", name="Day first").dblclick(delay=100)
    for selector in (".cancel", ".remove"):  # The second click, wherever the layout puts them.
        page.dispatch_event(selector, "click", {"detail": 2})
    expect_message(page, "Done: 1 opinion")
    assert len(download_rows(page)) == 1


def test_topics_typed_during_a_run_are_kept(page):
    def report_running(route):
        status = route.fetch().json()
        route.fulfill(json=status | {"state": "running", "total_rows": 3, "columns": ["id"]})

    page.route("**/page/jobs/*", report_running)
    drop_files(page, a=REVIEWS)
    page.fill("[name=topics]", "soup, dessert")
    page.unroute_all(behavior="wait")
    expect_message(page, "Done")
    expect(page.locator("[name=topics]")).to_have_value("soup, dessert")
    expect(page.locator("[name=topics]")).to_be_focused()


def test_report_columns_and_compared_groups_are_chosen_from_lists(page):
    rows = [
        f"2024-0{month}-15,2023-0{month}-15,{city},{grade},{text}"
        for month in (1, 2, 3)
        for city, grade, text in (
            ("Oslo", 5, "The soup was wonderful."),
            ('"Bergen, Vestland"', 1, "The bread was stale."),
        )
    ]
    drop_files(page, a="\n".join(["date,visit,town,grade,text", *rows]))
    expect_message(page, "Done")
    expect(page.locator("[name=date_column] :checked")).to_have_text("Automatic: date")
    page.get_by_label("Date column").select_option("visit")
    page.get_by_label("Group column").select_option("town")
    page.get_by_label("Rating column").select_option("grade")
    expect(page.locator(".start")).to_have_text("Update report")
    restart_job(page)
    page.select_option("[name=compare]", "Oslo")
    page.select_option("[name=compare_with]", "Bergen, Vestland")
    restart_job(page)
    with page.expect_download() as download_event:
        page.click(".summary")
    summary = download_event.value.path().read_text("utf-8")
    for expected_text in ("2023", "Oslo", "Bergen, Vestland", "3.0"):
        assert expected_text in summary


def test_an_earlier_file_is_compared_until_it_is_removed(page):
    drop_files(page, a=REVIEWS)
    expect_message(page, "Done")
    earlier_file = {"name": "a.csv", "mimeType": "", "buffer": b"text\nThe wine was sour.\n"}
    page.set_input_files("[name=earlier_file]", earlier_file)
    restart_job(page)
    sources = [row["source_file"] for row in download_rows(page)]
    assert list(dict.fromkeys(sources)) == ["earlier a.csv", "a.csv"]
    assert "earlier a.csv" in read_report(page)
    page.reload()
    page.get_by_role("button", name="Remove").click()
    restart_job(page)
    assert "source_file" not in download_rows(page)[0]

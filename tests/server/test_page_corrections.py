"""Correcting opinions in the web page, in headless Chromium."""

import pytest
from playwright.sync_api import expect
from upload_page import (
    download_results,
    download_rows,
    drop_files,
    expect_message,
    load_page,
    read_report,
    restart_job,
    select_file,
)

OPINIONS = [
    ("delivery", "very slow", "negative", "service"),
    ("delivery", "slow", "negative", "price"),
    ("soup", "too salty", "negative", "service"),
    ("waiter", "<b>rude", "negative", "staff"),
    ("bill", "unreal", "positive", "price"),
]
RESULTS = (
    "text,row,mention,mention_start,mention_end,sentiment,confidence,status,"
    "phrase,phrase_start,phrase_end,topic\n"
) + "".join(
    f"The {target} was {phrase}.,{row_number},{target},4,{4 + len(target)},{label},0.9,ok,"
    f"{phrase},{9 + len(target)},{9 + len(target) + len(phrase)},{topic}\n"
    for row_number, (target, phrase, label, topic) in enumerate(OPINIONS, 1)
)


@pytest.fixture
def page(page, server):
    yield from load_page(page, server)


def open_review(page, content=RESULTS):
    drop_files(page, shop=content)
    page.click(".review")
    expect_status(page, "Select opinions")


def expect_status(page, expected_text):
    expect(page.locator("#review-message")).to_contain_text(expected_text)


def download_column(page, name):
    page.keyboard.press("Escape")
    return [row[name] for row in download_rows(page)]


def test_a_move_is_applied_to_similar_opinions_by_keyboard(page):
    open_review(page)
    for _ in range(4):  # The search box, the sentiment filter, "Select all" and the list.
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("Late parcels\n")
    expect(page.locator("#similar-heading")).to_have_text("Correct 1 similar opinion too?")
    expect(page.locator("#opinion-list .excerpt")).to_have_text(["The delivery was slow."])
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("#topic-list label", has_text="Late parcels")).to_have_text("Late parcels2")
    assert page.evaluate("review.scrollWidth <= review.clientWidth")
    expected_topics = ["Late parcels", "Late parcels", "service", "staff", "price"]
    assert download_column(page, "topic") == expected_topics
    expect(page.locator(".results-note")).to_contain_text("2 corrected opinions")
    assert "Late parcels" in read_report(page)


def test_a_sentiment_is_changed_and_undone(page):
    open_review(page)
    expect(page.locator("#opinion-list b")).to_have_count(0)
    page.fill("#review-search", "BILL unr")
    expect(page.locator("#opinion-list li")).to_have_count(1)
    page.check("#select-all")
    page.select_option("#new-label", "negative")
    page.click("#apply")
    expect_status(page, "1 opinion marked negative. No others")
    expect(page.locator("#opinion-list")).to_contain_text("was positive")
    assert download_column(page, "sentiment") == ["negative"] * 5
    assert download_column(page, "confidence") == ["0.9"] * 4 + [""]
    page.reload()
    page.click(".review")
    page.click("#undo")
    expect_status(page, "was undone")
    assert download_column(page, "sentiment")[-1] == "positive"


def test_topics_are_renamed_and_merged(page):
    open_review(page)
    for topic, name, expected_text in (
        ("staff", "a;b", "no semicolon"),
        ("service", "=Service <i>", "was renamed to"),
        ("staff", "PRICE", "“staff” was merged into “price”"),
    ):
        page.get_by_role("radio", name=topic).check()
        expect(page.locator("#topic-heading")).to_have_text(topic)
        page.click("#rename")
        page.keyboard.type(f"{name}\n")
        expect_status(page, expected_text)
    expect(page.locator("#topic-list bdi")).to_have_text(["All topics", "price", "=Service <i>"])
    assert download_column(page, "topic") == ["'=Service <i>", "price"] * 2 + ["price"]


def test_corrections_survive_new_report_options_and_a_second_upload(page):
    open_review(page, "town,text\nOslo,@ann The soup was awful.\nBergen,The wine was superb.\n")
    page.locator("#opinion-list input").first.check()
    page.fill("#new-topic", "Kitchen")
    page.select_option("#new-label", "neutral")
    page.click("#apply")
    expect_status(page, "moved to “Kitchen” and marked neutral. No others")
    page.click("#review-close")
    page.get_by_label("Group column").select_option("town")
    restart_job(page)
    assert "Kitchen" in read_report(page)
    [row, *_] = download_rows(page)
    assert (row["topic"], row["sentiment"]) == ("Kitchen", "neutral")
    assert row["text"][int(row["mention_start"]) : int(row["mention_end"])] == row["mention"]
    content = download_results(page.locator(".job")).path().read_bytes()

    page.fill("[name=targets]", "wine")
    with page.expect_event("dialog", lambda dialog: dialog.dismiss() or True) as dialog_event:
        page.evaluate("setTimeout(() => document.querySelector('.start').click())")
    assert "will not have your 1 correction" in dialog_event.value.message

    select_file(page, "corrected.csv", content)
    expect_message(page, "this file holds results")
    assert download_results(page.locator(".job").first).path().read_bytes() == content
    assert "Kitchen" in read_report(page)


def test_corrected_results_are_topic_examples_for_another_file(page):
    drop_files(page, june="text\nThe waiter was rude.\n")
    expect_message(page, "Done")
    examples = {"name": "may.csv", "mimeType": "", "buffer": RESULTS.encode()}
    page.set_input_files("[name=topic_examples]", examples)
    restart_job(page)
    expect(page.locator(".attachment p").first).to_contain_text("Using may.csv")
    assert download_rows(page)[0]["topic"] == "staff"


def test_an_open_review_postpones_the_expiry(page):
    page.clock.install()
    page.reload()
    expect(page.locator("#result")).to_be_visible()
    open_review(page)
    with page.expect_response("**/page/jobs/*") as response_event:
        page.clock.fast_forward("06:00")
    assert response_event.value.json()["state"] == "done"

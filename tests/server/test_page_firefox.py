"""The page's main paths, in Firefox."""

import csv

from selenium.webdriver import ActionChains, Keys

TEXT = "The soup was wonderful but the bread was stale."


def test_typed_text_and_selected_span(firefox, server):
    firefox.get(server.url)
    firefox.find_visible("#text").clear()
    firefox.find_visible("#text").send_keys(TEXT)
    firefox.expect_texts("#opinions .target", "soup", "bread")
    firefox.expect_texts("#detail-phrase", "wonderful")
    firefox.find_visible("#targets").send_keys("soup", Keys.ENTER)
    firefox.expect_texts("mark", "soup")
    firefox.find_visible("#text").click()
    firefox.execute_script("document.getElementById('text').setSelectionRange(31, 36)")
    firefox.find_visible("#analyze-selection").click()
    firefox.expect_texts("#text-message", "“bread” is judged negative.")
    firefox.find_visible("#text").click()
    ActionChains(firefox).send_keys(Keys.HOME, "Well. ").perform()
    firefox.expect_texts("#marked", f"Well. {TEXT}")
    firefox.expect_texts("mark", "soup", "bread")


def test_upload_download_and_report_with_an_api_key(firefox, strict_server, tmp_path):
    (tmp_path / "shop.csv").write_text("date,review\n01/02/2024,The soup was wonderful.\n")
    firefox.get(strict_server.url)
    firefox.find_visible("#key").send_keys(strict_server.api_key, Keys.ENTER)
    firefox.find_visible("#result")
    firefox.find_element("id", "file").send_keys(str(tmp_path / "shop.csv"))
    day_first = firefox.find_visible(".order")
    is_in_viewport_script = (
        "const box = arguments[0].getBoundingClientRect(); return box.bottom < innerHeight"
    )
    assert firefox.execute_script(is_in_viewport_script, day_first)
    day_first.click()
    firefox.expect_texts(".job .message", "Done: 1 opinion in 1 row.")
    firefox.refresh()
    assert firefox.find_visible("[name=date_order]").get_property("value") == "dmy"

    firefox.find_visible(".download").click()
    results = firefox.downloads / "shop-results.csv"
    lines = firefox.wait_until(
        lambda: results.exists() and results.read_text("utf-8-sig").splitlines()
    )
    assert [(row["mention"], row["sentiment"]) for row in csv.DictReader(lines)] == [
        ("soup", "positive")
    ]

    [page] = firefox.window_handles
    firefox.find_visible(".report").click()
    [report] = firefox.wait_until(lambda: set(firefox.window_handles) - {page})
    firefox.switch_to.window(report)
    firefox.find_visible("#targets tbody .link").click()
    firefox.expect_texts(".quotes p:first-child", "The soup was wonderful.")
    firefox.close()
    firefox.switch_to.window(page)
    firefox.find_visible(".remove").click()
    firefox.expect_texts("#file-message", "shop.csv was deleted from the server.")

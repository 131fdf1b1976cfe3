"""The report's main paths, in Firefox."""

import pytest
from selenium.webdriver import Keys

from regard._cli.main import main


@pytest.fixture
def report(firefox, sample_results, tmp_path):
    assert main(["report", str(sample_results), "-o", str(tmp_path / "report.html")]) == 0
    firefox.get((tmp_path / "report.html").as_uri())
    return firefox


def test_page_starts_with_findings(report):
    assert report.get_texts(".concerns > li")[0].startswith("lid 88% negative 42 of 48 mentions")
    assert report.get_texts("#by-share tbody th") == ["lid", "battery", "app"]
    assert report.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_a_period_opens_its_quotes_and_back_closes_them(report):
    report.find_elements("css selector", "#trend button")[4].click()
    report.expect_texts("dialog h2", "May 2025")
    report.find_visible(".reading .more").click()
    assert ["May 2025" in quote for quote in report.get_texts(".quotes li")] == [True] * 40
    report.back()
    report.expect_texts("dialog")


def test_search_and_quotes_by_keyboard(report):
    report.find_visible("#targets input").send_keys("BATT")
    report.expect_texts("#targets tbody th", "battery")
    report.find_visible("#targets tbody .link").send_keys(Keys.ENTER)
    report.expect_texts("dialog h2", "battery")
    assert set(report.get_texts(".quotes mark")) == {"battery"}
    report.switch_to.active_element.send_keys(Keys.ESCAPE)
    report.expect_texts("dialog")
    assert report.switch_to.active_element.text == "battery"

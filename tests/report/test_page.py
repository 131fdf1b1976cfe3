import random

import pytest

from regard._report import quotes, report_page


def test_findings_render_without_javascript(open_report, get_texts, sample_results):
    page = open_report(sample_results, java_script_enabled=False)
    assert get_texts(page, ".lede") == [
        "240 mentions of 5 targets in 240 texts, 1 Jan 2025 to 8 Jun 2025"
    ]
    lid, battery = get_texts(page, ".concerns > li")
    assert lid.startswith("lid 88% negative 42 of 48 mentions The lid was negative")
    assert "Look at vacuum: 24 of 24 are negative." in battery
    assert get_texts(page, ".changes h3, .changes h3 + p") == [
        "App: worse since May 2025",
        "100% of mentions are negative (16 of 16), up from 0% before.",
    ]
    assert get_texts(page, ".remarks span") == [
        "vacuum: 47% of its mentions are negative, against 34% overall.",
        "price (100% positive), sound (100% positive).",
    ]
    assert get_texts(page, "#by-share tbody th") == ["lid", "battery", "app"]
    assert "Of 241 texts: 1 with no opinion found." in page.inner_text("header")


def test_random_variation_is_not_reported_as_a_finding(open_report, get_texts, write_results):
    rng = random.Random(0)
    mentions = [
        (f"A {target}.", target, rng.choice(["negative", "positive"]), day, rng.choice("ABC"))
        for day in (f"2025-{month:02}-15" for month in range(1, 13))
        for target in ["lid", "app", "cord", "case"] * 10
    ]
    page = open_report(write_results(mentions, ["date", "product"]))
    assert get_texts(page, ".remarks li, #changes") == []
    concerns = get_texts(page, ".concerns > li")
    assert concerns
    assert all("may be chance" in concern for concern in concerns)


def test_a_target_a_period_and_a_group_each_open_their_own_quotes(
    open_report, get_texts, sample_results
):
    page = open_report(sample_results)
    page.click("#trend button >> nth=4")
    assert get_texts(page, "dialog h2, dialog [role=status]") == [
        *("May 2025", "Quoting 40 mentions, the surest first.")
    ]
    assert len(get_texts(page, ".quotes li")) == 25
    page.click(".reading .more")
    assert ["May 2025" in quote for quote in get_texts(page, ".quotes li")] == [True] * 40
    page.mouse.click(5, 300)
    page.click(".grid tr:has-text('vacuum') td:nth-child(3) button")
    assert get_texts(page, "dialog h2") == ["battery · vacuum"]
    assert get_texts(page, ".quotes .bad mark") == ["battery"] * 24
    page.click("dialog >> text=Close")
    page.click("#by-volume >> text=app")
    page.click("dialog .trend button >> nth=5")
    assert get_texts(page, "dialog h2") == ["app · Jun 2025"]
    page.click("text=Back")
    page.wait_for_selector(".back", state="hidden")
    page.click("dialog >> text=negative 16")
    page.fill("dialog input", "ON 3")
    assert get_texts(page, ".quotes p:first-child") == ["The app was negative on 3."] * 2


def test_search_sort_and_quotes_by_keyboard(open_report, get_texts, sample_results):
    page = open_report(sample_results)
    names = "#targets tbody th"
    page.press("#targets th >> text=negative share", "Enter")
    assert get_texts(page, names) == ["lid", "battery", "app", "price", "sound"]
    page.keyboard.press("Space")
    assert get_texts(page, names)[2:] == ["app", "battery", "lid"]
    page.focus("#targets input")
    page.keyboard.type("BATT")
    assert get_texts(page, names) == ["battery"]
    for _ in range(8):  # Past the seven headings.
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert get_texts(page, "dialog[open] h2") == ["battery"]
    page.keyboard.press("Escape")
    assert page.evaluate("document.activeElement.textContent") == "battery"
    page.fill("#targets input", "neutral on")
    assert get_texts(page, "#targets [role=status]") == ["No name in this list matches."]
    page.press("text=Read 6 quotes", "Enter")
    assert get_texts(page, ".quotes mark") == ["lid"] * 6


def test_user_text_is_escaped_and_highlighted_correctly(open_report, write_results):
    target = '<img src=x onerror="alert(1)">'
    text = f"👨‍👩‍👧👍🏽 </script><!-- {{{{ 7*7 }}}} é {target} & 😡"
    mentions = [(text, target, "<i>bad", "<u>shop")] * 6
    path = write_results(mentions, ["<s>column"])
    page = open_report(path, "--title", "</title><q>", "--group-column", "<s>column")
    page.click("#targets tbody .link")
    assert page.title() == "</title><q>"
    assert page.locator("img, i, u, s, q").count() == 0
    for selector in (".quotes", "blockquote"):
        assert page.text_content(f"{selector} p") == text
        assert page.text_content(f"{selector} mark") == target


def test_content_security_policy_blocks_injected_scripts(browser, open_report, sample_results):
    url = open_report(sample_results).url
    with browser.new_page() as page:
        page.goto(url)
        ran = page.evaluate("""() => {
          const script = document.createElement("script");
          script.textContent = "window.ran = true";
          document.body.append(script);
          return window.ran === true;
        }""")
    assert not ran


def test_large_report_samples_quotes_for_every_statistic(
    open_report, get_texts, write_results, monkeypatch
):
    monkeypatch.setattr(quotes, "MAX_QUOTES", 900)
    monkeypatch.setattr(report_page, "MAX_LISTED_TARGETS", 50)
    rng = random.Random(0)
    mentions = []
    for _ in range(3000):
        target = f"part {int(90 * rng.random() ** 4)}"
        label = rng.choices(["negative", "neutral", "positive"], [30, 1, 60])[0]
        mentions.append((target, target, label, f"2025-0{rng.randint(1, 4)}", rng.choice("ABC")))
    page = open_report(write_results(mentions, ["month", "product"]))
    assert page.evaluate("quotes.length") == 900
    assert page.evaluate("""data.scopes.every(([subject, group, period]) => {
      const scope = { subject, group, period };
      const scopeQuotes = quotes.filter((quote) => hasOpinion(scope, quote.opinion));
      const quoted = new Set(scopeQuotes.map((quote) => labelCodes[quote.opinion]));
      return splitScope(scope)[0].counts.every((count, label) => count > 0 === quoted.has(label));
    })""")
    assert "sample of 900" in page.inner_text("footer")
    assert "The 50 most mentioned of 90" in page.inner_text("#targets")
    page.click("#targets .more")
    assert len(get_texts(page, "#targets tbody th")) == 50
    page.click("#targets tbody .link")
    assert "Quoting a sample of" in page.inner_text("dialog [role=status]")


def test_page_fits_a_phone_and_prints_without_controls(open_report, get_texts, write_results):
    name = "x" * 300
    mentions = [
        (name, name, "negative", f"2025-0{index}-02", f"{index}{name}") for index in range(1, 10)
    ]
    path = write_results(mentions, ["date", "product"])
    page = open_report(path, viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(media="print")
    assert page.locator("input:visible, .action:visible").count() == 0
    assert page.is_visible("blockquote mark")


def test_small_file_gets_a_ranking_with_a_warning(open_report, get_texts, write_results):
    page = open_report(
        write_results([("Bad lid.", "lid", "negative"), ("Fine app.", "app", "positive")])
    )
    assert get_texts(page, "#by-share tbody th") == ["lid"]
    assert "with 1 text that may be chance" in page.inner_text(".concerns")


def test_a_trend_opens_for_any_target_in_any_group(open_report, get_texts, write_results):
    mentions = [
        (f"part {index}", f"part {index}", "positive", "2025-01", f"Shop {index % 20}")
        for index in [*range(60)] * 4
    ]
    rare = [
        ("cord", "cord", label, f"2025-0{index}", "Kiosk")
        for index, label in [(1, "positive"), (2, "negative")]
    ]
    page = open_report(write_results(mentions + rare, ["month", "store"]))
    page.fill("#targets input", "kiosks")
    page.click("#targets >> text=store: Kiosk")
    assert page.locator("dialog .point text").all_text_contents() == ["0%", "100%"]
    page.click("dialog .ranking >> text=cord")
    assert get_texts(page, "dialog h2") == ["cord · Kiosk"]
    assert page.get_attribute("dialog .trend button >> nth=1", "title") == (
        "Feb 2025: 100% negative (21–100%) of 1 mention"
    )


def test_truncated_grid_includes_the_significant_group(open_report, get_texts, write_results):
    mentions = [("lid", "lid", "positive", f"Shop {index % 15}") for index in range(300)]
    mentions += [(target, target, "negative", "Kiosk") for target in ["lid", "cord"] * 5]
    page = open_report(write_results(mentions, ["store"]))
    assert get_texts(page, ".grid tbody th")[-1] == "Kiosk"
    assert "It shows 13 of 16" in page.inner_text("#groups")


def test_printing_includes_every_quote_and_the_filter(open_report, get_texts, sample_results):
    page = open_report(sample_results)
    page.click("#by-share >> text=lid")
    page.fill("dialog input", "lids")
    page.pdf()
    page.emulate_media(media="print")
    assert len(get_texts(page, ".quotes li")) == 42
    assert get_texts(page, "dialog [role=status]:visible") == [
        "42 with “lids” in 42 negative mentions."
    ]


def test_grid_with_long_names_fits_the_printed_page(open_report, write_results):
    mentions = [
        (target, target, "negative", f"www.thedailyexaminerofsomewhere{index}.co.uk")
        for index in range(8)
        for target in (f"Internationalisation{suffix}" for suffix in range(8))
    ]
    page = open_report(write_results(mentions, ["outlet"]), viewport={"width": 688, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 688
    assert (
        page.evaluate("getComputedStyle(document.querySelector('thead button')).display")
        == "contents"
    )


def test_right_to_left_name_does_not_reorder_other_text(open_report, write_results):
    name = "الجزيرة"
    text = f"{name} has a terrible lid, I think."
    page = open_report(
        write_results([(text, "lid", "negative", "2025-03-04", name)], ["date", "outlet"])
    )
    page.click("#targets tbody .link")
    for selector in ("blockquote", ".quotes"):
        assert page.get_attribute(f"{selector} p", "dir") == "ltr"
        group, day = (
            element.bounding_box() for element in page.locator(f"{selector} bdi").all()[-2:]
        )
        assert group["x"] + group["width"] < day["x"]


@pytest.mark.parametrize(("query", "count"), [("batteries", 48), ("Vacuum", 120)])
def test_search_finds_a_plural_and_a_groups_name(
    open_report, get_texts, sample_results, query, count
):
    page = open_report(sample_results)
    page.fill("#targets input", query)
    assert get_texts(page, "#targets .search-quotes") == [f"Read {count} quotes with these words"]


def test_on_a_phone_back_closes_the_quotes_and_complaints_sort(
    open_report, get_texts, sample_results
):
    page = open_report(sample_results, viewport={"width": 320, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.click("#targets th >> text='negative'")
    assert get_texts(page, "#targets tbody th")[:3] == ["lid", "battery", "app"]
    page.click("#targets tbody .link")
    page.click("dialog .ranking >> text=kettle")
    page.go_back()
    page.wait_for_selector(".back", state="hidden")
    page.go_back()
    page.wait_for_selector("dialog", state="hidden")
    assert page.is_visible("h1")


def test_first_tab_stop_is_the_skip_link(open_report, sample_results):
    page = open_report(sample_results)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "details"


def test_html_entities_in_quotes_are_decoded(open_report, get_texts, write_results):
    page = open_report(
        write_results([("I &lt;3 R&D;<br>but the lid&amp;#39;s bad", "lid", "negative")])
    )
    assert get_texts(page, "blockquote p:first-child") == ["I <3 R&D; but the lid's bad"]


def test_share_that_rounds_to_the_overall_share_is_not_a_concern(
    open_report, get_texts, write_results
):
    labels = {"lid": (35, 166), "app": (34, 167)}
    mentions = [
        (target, target, label)
        for target, (negative_count, positive_count) in labels.items()
        for label in ["negative"] * negative_count + ["positive"] * positive_count
    ]
    assert get_texts(open_report(write_results(mentions)), ".concerns > li") == []


def test_script_statistics_match_the_summary_table(open_report, sample_results, run_report):
    page, sections = open_report(sample_results), run_report(sample_results)
    script = """([name, byPeriod]) => {
      const subject = name ? [0, facets[0].names.indexOf(name)] : null;
      return splitScope({ ...FULL_SCOPE, subject }, byPeriod ? timeline : groupings[0])
        .sort((a, b) => a.code - b.code)
        .map(({ total, numerator, share, low, high }) => [total, numerator, share, low, high]);
    }"""
    columns = ("mentions", "n_negative", "share_negative", "low_negative", "high_negative")
    for breakdown in ("period", "group", "target by period", "target by group"):
        for target in {row["target"] for row in sections[breakdown]}:
            rows = [row for row in sections[breakdown] if row["target"] == target]
            rows.sort(key=lambda row: (row["period"], row["group"]))
            expected = [[float(row[name]) for name in columns] for row in rows]
            actual = page.evaluate(script, [target, breakdown.endswith("period")])
            assert actual == [pytest.approx(values, abs=1e-4) for values in expected]


def test_trend_lists_its_statistics_without_javascript(open_report, get_texts, sample_results):
    page = open_report(sample_results, java_script_enabled=False)
    assert get_texts(page, "#trend [data-trend] span")[4] == "May 2025: 48% of 40"


def test_search_matches_and_marks_whole_words(open_report, get_texts, write_results):
    texts = [
        "Too many Ads in this app",
        "One ad per app",
        "I had a bad app download",
        "app广告太多",
    ]
    page = open_report(write_results([(text, "app", "negative") for text in texts]))
    page.click("#targets tbody .link")
    for query, expected in {
        "ads": ["Ads", "ad"],
        "广告": ["广告"],
        "bad app": ["bad", "app"],
    }.items():
        page.fill("dialog input", query)
        assert get_texts(page, ".quotes .match") == expected
    assert page.locator(".quotes li").count() == 1


def test_cards_do_not_share_a_quote_or_contradict_each_other(
    open_report, get_texts, write_opinions
):
    complaints = [(f"part{index}", "is bad", "negative", f"topic {index}") for index in range(7)]
    praise = [("part6", "is good", "positive", "topic 6")]
    rows = [complaints[:6]] * 3 + [complaints[6:]] * 2 + [praise] * 40
    page = open_report(write_opinions([{"opinions": opinions} for opinions in rows]))
    assert sorted(get_texts(page, "blockquote .note")) == ["row 1", "row 2", "row 3"]
    assert get_texts(page, ".remarks li") == ["Going well topic 6 (95% positive)."]


def test_one_text_does_not_single_out_a_group(open_report, get_texts, write_opinions):
    twice = [("Acme", "is slow", "negative", "speed"), ("Acme", "is dear", "negative", "price")]
    rows = [{"outlet": "Post", "opinions": twice}]
    rows += [
        {"outlet": "Times", "opinions": [(name, "is good", "positive", "other")]}
        for name in ("Acme", "Bolt")
    ]
    path = write_opinions(rows)
    path.write_text(
        path.read_text()
        .replace(",Acme,Acme,", ",Acme Corp,Acme,")
        .replace(",Bolt,Bolt,", ",Bolt Inc,Bolt,")
    )
    (concern,) = get_texts(open_report(path), ".concerns > li")
    assert "2 of 3 opinions, from 1 text" in concern
    assert "Look at" not in concern


def test_forward_and_reload_restore_the_quotes(open_report, get_texts, sample_results):
    page = open_report(sample_results)
    page.click("#by-volume >> text=app")
    for restore_view in (page.reload, page.go_forward):
        restore_view()
        page.wait_for_selector("dialog")
        assert get_texts(page, "dialog h2") == ["app"]
        page.go_back()
        page.wait_for_selector("dialog", state="hidden")


def test_mark_retains_the_order_of_english_in_a_right_to_left_quote(open_report, write_results):
    text = "اشتريت هذا الهاتف الجديد ولكن battery life سيئة جدا"
    page = open_report(write_results([(text, "battery", "negative")]))
    assert page.evaluate("""() => {
      const mark = document.querySelector("blockquote mark");
      const next = new Range();
      next.setStart(mark.nextSibling, 1);
      next.setEnd(mark.nextSibling, 5);
      return mark.getBoundingClientRect().left < next.getBoundingClientRect().left;
    }""")

"""The web page's text form, in headless Chromium."""

import json
import re
import shutil
from pathlib import Path

from playwright.sync_api import expect

from regard._inference.occlusion import explain_mention

SAMPLES = Path(__file__).parents[1] / "samples"
EMOJI_TEXT = "👍🏽👨‍👩‍👧 The soup was wonderful 🙂 but the bread was stale."
GERMAN_TEXT = "Die Suppe war sehr gut, aber das Brot war leider nicht frisch und auch zu teuer."
SELECT_SCRIPT = """(words) => {
    const nodes = document.createTreeWalker(document.getElementById("marked"), 4);
    while (!nodes.nextNode().data.includes(words));
    const node = nodes.currentNode, start = node.data.indexOf(words);
    getSelection().setBaseAndExtent(node, start, node, start + words.length);
}"""


def submit_text(page, text, targets):
    page.fill("#text", text)
    page.fill("#targets", targets)
    page.press("#targets", "Enter")
    expect(page.locator("#marked")).to_have_text(text)


def test_opinions_appear_while_typing(page, server, model):
    page.goto(server.url)
    page.fill("#topics", "food, delivery")
    page.fill("#text", EMOJI_TEXT)
    expect(page.locator("#marked")).to_have_text(EMOJI_TEXT)
    result = model.extract(EMOJI_TEXT, topics=["food", "delivery"])
    expect(page.locator("mark")).to_have_text(["soup", "bread"])
    expect(page.locator("#whole-label")).to_contain_text(result.label)
    phrases = [opinion.phrase for opinion in result.opinions if opinion.phrase]
    expect(page.locator("#marked .phrase").first).to_have_text(phrases[0])
    expect(page.locator("#opinions .phrase-text")).to_have_text(phrases)
    expect(page.locator("#opinions .topic")).to_have_text(
        [opinion.topic for opinion in result.opinions]
    )


def test_detail_shows_the_phrase_and_influential_words(page, server, model):
    page.goto(server.url)
    submit_text(page, EMOJI_TEXT, "soup, bread, wine")
    expect(page.locator("#text-message")).to_contain_text("“wine” is not in the text")
    opinions = model.extract(EMOJI_TEXT, ["soup", "bread"]).opinions
    expected_predictions = [
        re.compile(f"{opinion.label} {opinion.confidence:.0%}") for opinion in opinions
    ]
    expect(page.locator("#opinions .prediction")).to_have_text(expected_predictions)
    for index, opinion in reversed(list(enumerate(opinions))):
        page.locator("#opinions button").nth(index).click()
        expect(page.locator("#detail-phrase")).to_have_text(opinion.phrase or "")
        expect(page.locator("#words-note")).not_to_contain_text("Weighing")
        words = sorted(
            explain_mention(model, EMOJI_TEXT, opinion), key=lambda word: -abs(word.weight)
        )
        influential_words = [EMOJI_TEXT[word.start : word.end] for word in words if word.moves]
        assert page.locator("#words dt").all_inner_texts() == influential_words[:6]
    page.click("mark >> text=bread")
    expect(page.locator("#detail-name")).to_contain_text("bread")


def test_selected_spans_survive_edits_until_cleared(page, server):
    page.goto(server.url)
    submit_text(page, EMOJI_TEXT, "soup")
    page.evaluate(SELECT_SCRIPT, "bread")
    page.click("#analyze-selection")
    expect(page.locator("mark")).to_have_text(["soup", "bread"])
    expect(page.locator("#detail-name")).to_contain_text("bread")
    page.press("#text", "ControlOrMeta+Home")
    page.keyboard.type("Well. ")
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type(" Oh.")
    expect(page.locator("#marked")).to_have_text(f"Well. {EMOJI_TEXT} Oh.")
    expect(page.locator("mark")).to_have_text(["soup", "bread"])
    page.click("#clear-selections")
    expect(page.locator("mark")).to_have_text(["soup"])


def test_late_explanation_keeps_the_selection(page, server):
    page.goto(server.url)
    submit_text(page, EMOJI_TEXT, "soup")
    expect(page.locator("#words-note")).not_to_contain_text("Weighing")
    pending_routes = []
    page.route("**/page/explain", lambda route: pending_routes.append(route))
    page.click("mark")
    page.evaluate(SELECT_SCRIPT, "bread")
    server.wait_until(lambda: page.title() and pending_routes)[0].continue_()
    expect(page.locator("#words-note")).not_to_contain_text("Weighing")
    assert page.evaluate("String(getSelection())") == "bread"


def test_unsupported_language_is_named(page, server):
    page.goto(server.url)
    page.fill("#text", GERMAN_TEXT)
    expect(page.locator("#text-message.error")).to_contain_text("German")
    expect(page.locator("#result")).to_be_hidden()


def test_model_without_opinions_shows_mentions_and_language_warning(page, start_server, tmp_path):
    model_directory = shutil.copytree(SAMPLES / "model-v1-regard", tmp_path / "model")
    manifest = json.loads((model_directory / "manifest.json").read_text())
    (model_directory / "manifest.json").write_text(json.dumps(manifest | {"language": "en"}))
    server = start_server("--model", model_directory)
    page.goto(server.url)
    submit_text(page, EMOJI_TEXT, "soup")
    expect(page.locator("mark")).to_have_text(["soup"])
    for selector in ("#topics", "#whole", "#reason"):
        expect(page.locator(selector)).to_be_hidden()
    page.fill("#text", GERMAN_TEXT)
    expect(page.locator("#text-message.error")).to_contain_text("German")


def test_page_is_usable_by_keyboard(page, server):
    def press_keys(*keys):
        for key in keys:
            page.keyboard.press(key)

    # Chromium starts to report file choosers some time after the first listener is added.
    page.on("filechooser", lambda _: None)
    page.goto(server.url)
    expect(page.locator("#text")).to_be_visible()
    press_keys("Tab", "ControlOrMeta+a")
    page.keyboard.insert_text("🙂 Lovely soup, but I hate the rye")
    press_keys("Tab")
    page.keyboard.type("soup\n")
    expect(page.locator("mark")).to_have_text(["soup"])
    press_keys("Shift+Tab", *["Shift+ArrowLeft"] * 4, *["Tab"] * 4, "Enter")
    expect(page.locator("#text-message")).to_have_text("“rye” is judged negative.")
    press_keys(*["Tab"] * 3, "Enter")
    expect(page.locator("#detail-name")).to_contain_text("soup")
    press_keys(*["Tab"] * page.locator("#opinions button").count())
    expect(page.locator("#file")).to_be_focused()
    with page.expect_file_chooser():
        press_keys("Space")


def test_markup_is_escaped_and_long_words_fit_a_narrow_viewport(page, server):
    page.goto(server.url)
    submit_text(
        page, f"<img src=x onerror=alert(1)> The <b>soup</b> is {'o' * 120}k", "<b>soup</b>"
    )
    expect(page.locator("mark").first).to_contain_text("soup")
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_changed_api_key_prompts_again_and_retries(page, strict_server):
    def enter_api_key(key):
        page.fill("#key", key)
        page.press("#key", "Enter")

    page.goto(strict_server.url)
    enter_api_key("wrong")
    expect(page.locator("#key-message")).to_contain_text("not this server's key")
    enter_api_key(strict_server.api_key)
    submit_text(page, EMOJI_TEXT, "soup")
    expect(page.locator("#words-note")).not_to_contain_text("Weighing")
    page.evaluate("sessionStorage.setItem('regard-key', 'the-last-one')")
    page.fill("#targets", "bread")
    expect(page.locator("#key-message")).to_contain_text("has changed")
    expect(page.locator("#key")).to_be_in_viewport()
    assert "Bearer" not in page.inner_text("body")
    enter_api_key(strict_server.api_key)
    expect(page.locator("mark")).to_have_text(["bread"])


def test_each_opinion_of_one_target_has_its_own_explanation(page, server):
    page.goto(server.url)
    submit_text(page, "The room was spacious but dirty.", "room")
    for phrase, label in (("dirty", "negative"), ("spacious", "positive")):
        page.locator("#opinions button", has_text=phrase).click()
        expect(page.locator("#words-note")).to_contain_text(f"“{label}”")
        expect(page.locator(f"#words dt:has-text('{phrase}') + dd")).to_have_text("for")

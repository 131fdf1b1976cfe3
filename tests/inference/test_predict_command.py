import io
import json
import re
import subprocess
import sys

import pytest

from regard._cli.main import main
from regard._inference.occlusion import explain_mention

TEXT = "👍🏽 The price is fair but the food is poor."
TARGETS = ["-t", "price", "-t", "food", "-t", "warranty"]


@pytest.fixture
def run_predict(capsys):
    def run_command(*arguments):
        assert main(["predict", *map(str, arguments)]) == 0
        return capsys.readouterr().out

    return run_command


def test_json_output_is_the_list_of_mentions(run_predict, model):
    mentions = model.predict(TEXT, ["price", "food", "warranty"])
    assert json.loads(run_predict(TEXT, *TARGETS, "--json")) == [
        mention.to_dict() for mention in mentions
    ]


@pytest.mark.parametrize(
    "arguments",
    [
        [TEXT, "-t", "price", "food"],
        ["-t", "price", "food", TEXT],
        ["-t", "price", "-t", "food", TEXT],
        ["-t", "price", TEXT, "-t", "food"],
        ["-t", "price", "food", "--threads", "1", TEXT],
        ["-t", "price", "food", "--", TEXT],
    ],
)
def test_targets_may_share_a_flag_before_or_after_the_text(run_predict, arguments):
    mentions = json.loads(run_predict("--json", *arguments))
    assert [(mention["target"], mention["status"]) for mention in mentions] == [
        ("price", "ok"),
        ("food", "ok"),
    ]


@pytest.mark.parametrize("arguments", [[], ["-t", "food"]])
def test_missing_text_is_an_error(capsys, arguments):
    assert main(["predict", *arguments]) == 2
    assert "TEXT is required" in capsys.readouterr().err


def test_table_columns_are_aligned(run_predict, model):
    header, price, food, warranty = run_predict(TEXT, *TARGETS).splitlines()
    for line, mention in zip((price, food), model.predict(TEXT, ["price", "food"]), strict=True):
        span = f"{mention.start}:{mention.end}"
        assert line.split() == [mention.text, mention.label, f"{mention.confidence:.2f}", span]
        assert (line.index(mention.label), line.index(span)) == (10, header.index("span"))
    assert warranty == "warranty  not_found: not in the text"


def test_wide_characters_keep_columns_aligned(run_predict):
    _, sushi, food = run_predict(
        "The 寿司 and the food were fine.", "-t", "寿司", "-t", "food"
    ).splitlines()
    assert re.match(r"寿司 {5}\S", sushi)
    assert re.match(r"food {5}\S", food)


def test_empty_result_prints_a_message(run_predict):
    assert run_predict("...").startswith("No targets were found")
    assert json.loads(run_predict("...", "--json")) == []
    assert "empty_text" in run_predict(" ")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input_preserves_offsets(run_predict, monkeypatch, encoding):
    text = "Café.\r\nThe food is poor.\r\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode(encoding))))
    (mention,) = json.loads(run_predict("-", "-t", "food", "--json"))
    assert (mention["start"], mention["end"]) == (11, 15)


def test_min_confidence_flags_only_lower_predictions(run_predict, model):
    low, high = sorted(
        model.predict(TEXT, ["price", "food"]), key=lambda mention: mention.confidence
    )
    options = [*TARGETS, "--min-confidence", high.confidence]
    unsure_by_target = {
        mention["target"]: mention["unsure"]
        for mention in json.loads(run_predict(TEXT, *options, "--json"))
    }
    assert unsure_by_target == {low.target: True, high.target: False, "warranty": False}
    lines = run_predict(TEXT, *options).splitlines()
    assert [line.split()[0] for line in lines if "unsure" in line] == [low.target]


@pytest.mark.parametrize(
    ("is_terminal", "no_color", "expects_colour"),
    [(True, "", True), (True, "1", False), (False, "", False)],
)
def test_colour_requires_a_terminal_and_respects_no_color(
    run_predict, monkeypatch, is_terminal, no_color, expects_colour
):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    assert ("\x1b[" in run_predict(TEXT, *TARGETS, "--explain")) == expects_colour


@pytest.mark.parametrize("format_flags", [[], ["--json"]])
def test_control_characters_are_escaped(run_predict, format_flags):
    text = "The \x1b[2J food\x9b31m \u202eis\r\x07 poor \udcff."
    output = run_predict(text, "-t", "food", "-t", "\x1b]0;title\x07", "--explain", *format_flags)
    assert all(character == "\n" or character.isprintable() for character in output)
    assert "food" in output


def test_explain_outputs_word_weights(run_predict, model):
    (mention,) = model.predict(TEXT, ["food"])
    weights = explain_mention(model, TEXT, mention)
    _, food, warranty = json.loads(run_predict(TEXT, *TARGETS, "--explain", "--json"))
    assert food["words"] == [
        {"text": TEXT[word.start : word.end], **word._asdict()} for word in weights
    ]
    assert warranty["words"] == []


def test_explain_prints_the_phrase_and_only_influential_words(run_predict):
    text = "The décor is nice but the waiter was rude."
    (waiter,) = json.loads(run_predict(text, "-t", "waiter", "--explain", "--json"))
    (phrase_text,) = (phrase["text"] for phrase in waiter["phrases"])
    _, _, phrase, passage, *weights = run_predict(text, "-t", "waiter", "--explain").splitlines()
    assert (phrase, passage.strip()) == (
        f'    phrase:  "{phrase_text}"',
        text.replace("waiter", "[waiter]"),
    )
    displayed_words = re.findall(r"(\w+) [+-]\d", " ".join(weights))
    assert sorted(displayed_words) == sorted(
        word["text"] for word in waiter["words"] if word["moves"]
    )


def test_opinions_output_in_each_format(run_predict, model, tmp_path):
    text = "Keeps crashing, but support was lovely."
    assert json.loads(run_predict(text, "--opinions", "--json")) == model.extract(text).to_dict()
    (tmp_path / "topics.txt").write_text("help: support, staff\nbugs: crashes\n")
    topics = {"help": ["support", "staff"], "bugs": ["crashes"]}
    extraction = json.loads(run_predict(text, "--topics", tmp_path / "topics.txt", "--json"))
    assert extraction == model.extract(text, topics=topics).to_dict()
    header, first, second, last = run_predict(text, "--topic", "support", "crashes").splitlines()
    assert header.split() == ["target", "sentiment", "confidence", "topic", "phrase"]
    first_phrase, second_phrase = (opinion["phrase"] for opinion in extraction["opinions"])
    assert re.fullmatch(rf"- +negative +\S+ +crashes +{first_phrase}", first)
    assert re.fullmatch(rf"support +positive +\S+ +support +{second_phrase}", second)
    assert last.startswith(f"The whole text: {extraction['label']} ")
    spanish_output = run_predict("La comida es muy mala y el servicio fue muy lento.", "--opinions")
    assert spanish_output.startswith("unsupported_language: ")
    run_predict(text, "--opinions", "--html", tmp_path / "why.html")
    assert f"<q><bdi>{first_phrase}</bdi></q>" in (tmp_path / "why.html").read_text("utf-8")


def test_html_highlights_the_mention_and_escapes_markup(run_predict, browser, tmp_path):
    text = "👍🏽 The food is poor. <b>Menu</b> <script>alert(1)</script>"
    run_predict(text, "-t", "food", "-t", "<i>x", "--html", tmp_path / "why.html")
    with browser.new_page() as page:
        page.goto((tmp_path / "why.html").as_uri())
        assert page.text_content(".passage") == text
        assert page.text_content(".passage mark") == "food"
        assert page.locator(".passage .for").count() > 0
        assert page.locator("script, i, .passage b").count() == 0


def test_html_output_requires_an_html_extension(tmp_path, capsys):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    assert main(["predict", TEXT, "-t", "food", "--html", str(notes)]) == 2
    assert "End it with .html" in capsys.readouterr().err
    assert notes.read_text() == "mine"


def test_plain_call_imports_no_slow_modules():
    slow_modules = {"torch", "jinja2", "pyarrow", "openpyxl", "tqdm", "dateparser"}
    script = (
        "import sys; from regard._cli.main import main; main(['predict', 'Good food.']); "
        f"sys.exit(' '.join({slow_modules} & set(sys.modules)) or 0)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr

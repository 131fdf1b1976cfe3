import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import regard
from regard._inference.model_store import BUNDLED_DIRECTORY
from regard._text.normalization import NORMALIZATION_V1, NORMALIZATION_V2, normalize_text
from regard._text.segmentation import split_sentences
from regard._text.tokenization import Tokenizer

TESTS = Path(__file__).parents[1]
HARD_CASES = [
    json.loads(line) for line in (TESTS / "hard_cases.jsonl").read_text("utf-8").splitlines()
]
TOKENIZER = Tokenizer.load(BUNDLED_DIRECTORY, NORMALIZATION_V2)
SOFT_WRAPPED_TEXT = (
    "I ordered this for my mother last week and it was not\n"
    "very good at all, so then I had to send it back to\n"
    "Acme in the same box."
)
TEXT_FRAGMENTS = [
    "<b>",
    "</p>",
    "<",
    "&amp;",
    "&#1;",
    "â€™",
    "ðŸ˜¡",
    "\r\n",
    " ",
    "baaad",
    "#aB",
    "c",
    ".",
]


def copy_sample_model(directory, **changes):
    shutil.copytree(TESTS / "samples" / "model-v1-regard", directory)
    path = directory / "manifest.json"
    fields = json.loads(path.read_text("utf-8"))
    fields["config"] |= changes.pop("config", {})
    path.write_text(json.dumps(fields | changes), "utf-8")
    return directory


@pytest.fixture(scope="module", params=[NORMALIZATION_V1, NORMALIZATION_V2])
def model(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("normalization") / "model"
    return regard.load(copy_sample_model(directory, config={"reading": request.param}), threads=1)


@pytest.mark.parametrize(
    ("text", "normalized_text"),
    [
        ("AT&amp;amp;T isn&#39;t R&D; ok", "AT&T isn't R&D; ok"),
        ('<div style="a:b">Good <b>pay</b></div><style>p {}</style>Bad', "Good pay. Bad"),
        ("Good&lt;br /&gt;Bad", "Good. Bad"),
        ("if a<b and c>d <3", "if a < b and c > d < 3"),
        ("I donâ€™t like the â€œcafÃ©â€ ðŸ˜¡", "I don’t like the “café” 😡"),
        ("baaaaad, gooood, sooooo coooool", "bad, good, so cool"),
        ("#NeverAgain", "# Never Again"),
        ('Good pay\r\nHe said "no."\nBad boss\n', 'Good pay. He said "no." Bad boss'),
        (SOFT_WRAPPED_TEXT, SOFT_WRAPPED_TEXT.replace("\n", " ")),
        ("good \ufdfa\ufdfa food", "good food"),
    ],
)
def test_tokenizer_encodes_the_normalized_text(text, normalized_text):
    plain = TOKENIZER.backend.encode(normalized_text, add_special_tokens=False)
    assert TOKENIZER.encode(text).ids.tolist() == plain.ids


@given(st.lists(st.sampled_from(TEXT_FRAGMENTS), min_size=1).map("".join))
def test_offsets_are_sorted_and_within_the_source_text(text):
    tokens = TOKENIZER.encode(text)
    for spans in list(zip(tokens.starts, tokens.ends, strict=True)), split_sentences(text):
        assert spans == sorted(spans)
        assert all(0 <= start < end <= len(text) for start, end in spans)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" Dr. Lee paid $3.50. Too much!  ", ["Dr. Lee paid $3.50.", "Too much!"]),
        ("Good pay\nFlexible hours", ["Good pay", "Flexible hours"]),
        ("<p>Tea &amp; cake</p><p>Slow.</p>", ["Tea &amp; cake", "Slow."]),
        (f"{SOFT_WRAPPED_TEXT}\n\nThanks", [SOFT_WRAPPED_TEXT, "Thanks"]),
        (" \n", []),
    ],
)
def test_sentences_end_at_punctuation_and_hard_line_breaks(text, expected):
    assert [text[start:end] for start, end in split_sentences(text)] == expected


def test_hard_cases_have_the_expected_statuses_and_offsets(model):
    for case in HARD_CASES:
        if not case["case"].startswith("plural"):
            mentions = model.predict(case["text"], [case["target"]])
            expected = [
                (item["status"], item.get("start"), item.get("end")) for item in case["expected"]
            ]
            assert [
                (mention.status, mention.start, mention.end) for mention in mentions
            ] == expected, case


def test_model_uses_the_normalization_version_in_its_manifest(model):
    with_markup, plain = (
        model.predict(f"The soup was {word}", ["soup"])[0] for word in ("<i>bad", "bad")
    )
    uses_version_2 = (
        json.loads((model.path / "manifest.json").read_text())["config"]["reading"]
        == NORMALIZATION_V2
    )
    assert (with_markup.probabilities == plain.probabilities) == uses_version_2


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"config": {"reading": 99}}, "normalization version 99"), ({"colour": 1}, "'colour'")],
)
def test_newer_manifest_requires_an_upgrade(tmp_path, changes, message):
    with pytest.raises(regard.RegardError, match=f"{message}.*Upgrade Regard"):
        regard.load(copy_sample_model(tmp_path / "model", **changes))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"Nice view\r\nBad bed\nthin walls", "Nice view\r\nBad bed\nthin walls"),
        ("Nice view_x000D_Bad bed", "Nice view\rBad bed"),
        (r"isn\u2019t, isn<U+2019>t, isn\'t", "isn’t, isn’t, isn't"),
        (r"\ud83d\ude21 <U+0001F621> \ud83d", "😡 😡 \ufffd"),
        (r"C:\new\notes and \\nas\news", r"C:\new\notes and \\nas\news"),
        (r"this\that, bar\restaurant", r"this\that, bar\restaurant"),
    ],
)
def test_escapes_are_decoded(text, expected):
    assert normalize_text(text).text == expected

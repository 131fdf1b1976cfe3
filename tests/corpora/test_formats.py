import gzip
import json

import pytest

from regard import RegardError

TEXT = "The café crème is lovely , the stairs are steep ."
EXPECTED_MENTIONS = [("café crème", "positive"), ("stairs", "negative")]

SEMEVAL_14 = f"""<?xml version="1.0" encoding="UTF-8"?>
<sentences>
  <sentence id="1">
    <text>{TEXT}</text>
    <aspectTerms>
      <aspectTerm term="café crème" polarity="positive" from="4" to="14"/>
      <aspectTerm term="stairs" polarity="negative" from="31" to="37"/>
    </aspectTerms>
  </sentence>
</sentences>
"""
SEMEVAL_16 = f"""<Reviews><Review><sentences><sentence><text>{TEXT}</text><Opinions>
<Opinion target="NULL" category="A" polarity="neutral" from="0" to="0"/>
<Opinion target="café crème" category="B" polarity="positive" from="4" to="14"/>
<Opinion target="café crème" category="C" polarity="positive" from="4" to="14"/>
<Opinion category="D" polarity="positive"/>
<Opinion target="stairs" category="E" polarity="negative" from="31" to="37"/>
</Opinions></sentence></sentences></Review></Reviews>
"""
TAGS = ["O", "B-POS", "I-POS", "O", "O", "O", "O", "B-NEG", "O", "O", "O"]
NEWSMTSC = {
    "sentence_normalized": TEXT,
    "targets": [
        {"from": 4, "to": 14, "mention": "café crème", "polarity": 6.0},
        {"from": 31, "to": 37, "mention": "stairs", "polarity": 2.0},
    ],
}
TSA_MD = {
    "text": TEXT,
    "targets": [
        {"text": "café crème", "location": {"begin": 4, "end": 14}, "sentiment": "positive"},
        {"text": "stairs", "location": {"begin": 31, "end": 37}, "sentiment": "negative"},
    ],
}
OPENER = {
    "text": TEXT,
    "opinions": [
        {"Target": [["café crème"], ["4:14"]], "Polarity": "Positive"},
        {"Target": [[], []], "Polarity": "Positive"},
        {"Target": [["stairs"], ["31:37"]], "Polarity": "Negative"},
    ],
}
NESTED = {
    "text": TEXT,
    "targets": [
        {"target": "café crème", "label": "positive"},
        {"start": 31, "end": 37, "label": "negative"},
    ],
}
SAMPLES = {
    "semeval14": SEMEVAL_14,
    "semeval16": SEMEVAL_16,
    "three-lines": (
        "The $T$ is lovely , the stairs are steep .\ncafé crème\n1\n"
        "The café crème is lovely , the $T$ are steep .\nstairs\n-1\n"
    ),
    "conll": "".join(f"{token}\t{tag}\n" for token, tag in zip(TEXT.split(), TAGS, strict=True)),
    "bars": f"{TEXT} ||| 1 2 ||| positive\n{TEXT} ||| 7 7 ||| -1\n",
    "aste": f"{TEXT}####[([1, 2], [4], 'POS'), ([7], [9], 'NEG')]\n",
    "dmaste": f"{TEXT}####[([1, 2], [4], 'POS'), ([-1], [4], 'POS'), ([7], [9], 'NEG')]####Home\n",
    "m-absa": (
        f"{TEXT}####[['café crème', 'a', 'POS'], ['NULL', 'b', 'NEU '], ['stairs', 'c', 'Neg']]\n"
    ),
    "sentfin": (
        "S No.,Title,Decisions,Words\n"
        f"1,\"{TEXT}\",\"{{'café crème': 'positive', 'stairs': 'negative'}}\",9\n"
    ),
    "newsmtsc": json.dumps(NEWSMTSC) + "\n",
    "tsa-md": json.dumps([TSA_MD], indent=2, ensure_ascii=False),
    "opener": json.dumps([OPENER]),
    "nested": json.dumps(NESTED, ensure_ascii=False) + "\n",
    "csv": f'text,target,label\n"{TEXT}",café crème,positive\n"{TEXT}",stairs,negative\n',
}
FILE_VARIANTS = {
    "utf-8": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank lines": lambda text: f"\n{text}\n\n".encode(),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize("name", SAMPLES)
def test_all_formats_yield_same_mentions(read_content, get_mentions, name, variant):
    corpus = read_content(FILE_VARIANTS[variant](SAMPLES[name]))
    assert [pair for pairs in get_mentions(corpus) for pair in pairs] == EXPECTED_MENTIONS
    assert {example.text for example in corpus.examples} == {TEXT}
    assert {example.complete for example in corpus.examples} == {name == "semeval14"}
    assert (corpus.warnings, corpus.skipped_count) == ([], 0)


@pytest.mark.parametrize("name", SAMPLES)
def test_any_format_can_be_declared_complete(read_content, get_mentions, name):
    corpus = read_content(SAMPLES[name], complete=True)
    assert get_mentions(corpus) == [EXPECTED_MENTIONS]
    assert corpus.examples[0].complete


def test_content_overrides_extension(read_content, get_mentions):
    assert get_mentions(read_content(SEMEVAL_14, "export.csv")) == [EXPECTED_MENTIONS]


def test_xml_keeps_conflicts_and_sentences_without_targets(read_content, get_mentions):
    extra = "<sentence><text>Tea &amp; toast.</text></sentence></sentences>"
    corpus = read_content(SEMEVAL_14.replace("negative", "conflict").replace("</sentences>", extra))
    assert get_mentions(corpus) == [[EXPECTED_MENTIONS[0], ("stairs", None)], []]
    assert corpus.examples[1].text == "Tea & toast."
    assert [(example.location, example.complete) for example in corpus.examples] == [
        ("data, line 3", True),
        ("data, line 10", True),
    ]


def test_conflicting_opinions_leave_span_unlabelled(read_content, get_mentions):
    corpus = read_content(SEMEVAL_16.replace('"C" polarity="positive"', '"C" polarity="negative"'))
    assert get_mentions(corpus) == [[("café crème", None), EXPECTED_MENTIONS[1]]]
    assert "'café crème' is positive and negative" in corpus.warnings[0]


@pytest.mark.parametrize("attribute", ['from="30"', 'from="x"', "", 'from="99"'])
def test_sentence_with_invalid_target_is_incomplete(read_content, get_mentions, attribute):
    corpus = read_content(SEMEVAL_14.replace('from="31"', attribute).replace('to="37"', 'to="36"'))
    assert get_mentions(corpus) == [[EXPECTED_MENTIONS[0]]]
    assert not corpus.examples[0].complete
    assert corpus.skipped_count == 1
    assert "data, line " in corpus.warnings[0]


def test_rejects_xml_entities(read_content):
    with pytest.raises(RegardError, match="entities"):
        read_content('<!DOCTYPE s [<!ENTITY a "tea">]><sentences>&a;</sentences>')


@pytest.mark.parametrize("name", ["semeval14", "tsa-md", "three-lines"])
def test_rejects_truncated_file(read_content, name):
    with pytest.raises(RegardError, match=r"data, line \d+"):
        read_content(SAMPLES[name][:-4])


def test_seg_replaces_all_placeholders_and_annotates_first(read_content):
    [example] = read_content("oh $T$ , dear $T$\nzed\n0\n").examples
    assert example.text == "oh zed , dear zed"
    assert [
        (annotation.start, annotation.end, annotation.label) for annotation in example.annotations
    ] == [(3, 6, "neutral")]


def test_seg_reports_missing_line(read_content):
    with pytest.raises(RegardError, match="line 4: a record must be three lines"):
        read_content("a $T$\nx\n1\nb $T$\n-1\nc $T$\nz\n0\n")


@pytest.mark.parametrize(
    "content", ["a $T$\nx\n1\nb $T$\ny\n2\n", "a O\nx B-1\n\nb O\ny B-2\n"], ids=["slots", "conll"]
)
def test_preserves_custom_labels(read_content, get_mentions, content):
    assert get_mentions(read_content(content)) == [[("x", "1")], [("y", "2")]]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("b-pos i-pos b-pos o", ["a b", "c"]),
        ("B-POS E-POS S-POS S-POS", ["a b", "c", "d"]),
        ("T-POS T-POS T-NEG O", ["a b", "c"]),
        ("O I-POS I-POS O", ["b c"]),
    ],
)
def test_reads_conll_tagging_schemes(read_content, get_mentions, tags, expected):
    lines = [f"{token} NN {tag}" for token, tag in zip("abcd", tags.split(), strict=True)]
    [pairs] = get_mentions(read_content("\n".join(lines)))
    assert [mention for mention, _ in pairs] == expected


@pytest.mark.parametrize(
    ("name", "invalid_record"),
    [
        ("aste", "a b####[([5], [0], 'POS')]"),
        ("aste", "a b####[([0], [1], 'GREAT')]"),
        ("aste", "a b####[(("),
        ("aste", "no triplets"),
        ("bars", "a b ||| 1 ||| 0"),
        ("sentfin", "2,Moody's up,{'Moody's': 'positive'},2"),
        ("newsmtsc", '{"sentence_normalized": "a"}'),
        ("nested", '{"text": "a", "targets": [3]}'),
        ("nested", '{"text": "a", "targ'),
        ("nested", "[1]"),
    ],
)
def test_reports_invalid_record_and_keeps_others(read_content, get_mentions, name, invalid_record):
    valid_content = SAMPLES[name]
    corpus = read_content(f"{valid_content}{invalid_record}\n")
    assert get_mentions(corpus) == get_mentions(read_content(valid_content))
    assert corpus.skipped_count == 1
    assert f"data, line {valid_content.count(chr(10)) + 1}:" in corpus.warnings[0]


def test_json_list_records_have_line_numbers(read_content):
    corpus = read_content(f"[\n{json.dumps(OPENER)},\n\n{json.dumps(OPENER)}\n]")
    assert [example.location for example in corpus.examples] == ["data, line 2", "data, line 4"]


def test_nested_records_declare_completeness(read_content):
    records = [NESTED | {"complete": True}, {"text": "Hello.", "targets": [], "complete": True}]
    corpus = read_content("\n".join(map(json.dumps, [*records, NESTED])))
    assert [example.complete for example in corpus.examples] == [True, True, False]


@pytest.mark.parametrize("content", ["", "Just a line of prose.\nAnd another.\n", b"\x89PNG\0\0\1"])
def test_unknown_format_error_names_file(read_content, content):
    with pytest.raises(RegardError, match=r"mystery\.txt"):
        read_content(content, "mystery.txt")

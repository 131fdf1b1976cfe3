import json

import pytest

from regard import RegardError
from regard._io.corpora.corpus import read_corpus

TEXT = "Tasty but pricey pizza . Never again"
RESULTS_HEADER = (
    "text,topic,row,mention,mention_start,mention_end,sentiment,confidence,status,"
    "phrase,phrase_start,phrase_end,regard_topic,text_sentiment,language"
)
EXPECTED_OPINIONS = [
    ("pizza", "Tasty", "positive", "food"),
    ("pizza", "pricey", "negative", "price"),
    (None, "Never again", "negative", "overall"),
]
FIELDS = ("target", "phrase", "label", "topic")
MEMD = {
    "raw_words": TEXT,
    "quadruples": [
        {
            "aspect": {"from": target[0], "to": target[1]},
            "opinion": {"from": phrase[0], "to": phrase[1]},
            "sentiment": label,
            "category": topic,
        }
        for target, phrase, label, topic in [
            ((3, 4), (0, 1), "POS", "Food"),
            ((3, 4), (2, 3), "NEG", "PRICE"),
            ((-1, -1), (5, 7), "NEG", "Overall"),
        ]
    ],
}
OPENER = {
    "text": TEXT,
    "opinions": [
        {"Target": target, "Polar_expression": [[], phrase], "Polarity": label}
        for target, phrase, label in [
            ([["pizza"], ["17:22"]], ["0:5"], "Positive"),
            ([["pizza"], ["17:22"]], ["10:16"], "Negative"),
            ([[], []], ["25:30", "31:36"], "Negative"),
        ]
    ],
}
WITH_TOPICS = {
    "table": "Text,Target,Phrase,Label,Topic\n"
    + "".join(f"{TEXT},{','.join(cell or '' for cell in row)}\n" for row in EXPECTED_OPINIONS),
    "offsets": "text,start,end,phrase_start,phrase_end,label,topic\n"
    f"{TEXT},17,22,0,5,positive,food\n{TEXT},17,22,10,16,negative,price\n"
    f"{TEXT},NA,NA,25,36,negative,overall\n",
    "results": f"{RESULTS_HEADER}\n"
    f"{TEXT},x,1,pizza,17,22,positive,1,ok,Tasty,0,5,food,mixed,en\n"
    f"{TEXT},x,1,pizza,17,22,negative,1,ok,pricey,10,16,price,mixed,en\n"
    f"{TEXT},x,1,,,,negative,1,ok,Never again,25,36,overall,mixed,en\n",
    "nested": json.dumps(
        {
            "text": TEXT,
            "opinions": [dict(zip(FIELDS, row, strict=True)) for row in EXPECTED_OPINIONS],
        }
    ),
    "quads": f"{TEXT}####"
    + str(
        [
            [target or "NULL", topic.upper(), label, phrase]
            for target, phrase, label, topic in EXPECTED_OPINIONS
        ]
    ),
    "memd": json.dumps([MEMD]),
}
WITHOUT_TOPICS = {
    "triplets": f"{TEXT}####[([3], [0], 'POS'), ([3], [2], 'NEG'), ([-1], [5, 6], 'NEG')]",
    "opener": json.dumps([OPENER]),
}
SEMEVAL = """<Reviews><sentence><text>Good pizza, too dear</text><Opinions>
<Opinion {} category="FOOD#QUALITY" polarity="positive"/>
<Opinion target="NULL" category="FOOD#PRICES" polarity="negative" from="0" to="0"/>
</Opinions></sentence></Reviews>"""


def get_span_text(example, span):
    return span and example.text[slice(*span)]


def get_opinion_tuples(corpus):
    return [
        (
            get_span_text(example, opinion.target),
            get_span_text(example, opinion.phrase),
            opinion.label,
            opinion.topic,
        )
        for example in corpus.examples
        for opinion in example.opinions
    ]


@pytest.mark.parametrize("name", [*WITH_TOPICS, *WITHOUT_TOPICS])
def test_all_formats_yield_same_opinions(read_content, get_mentions, name):
    corpus = read_content((WITH_TOPICS | WITHOUT_TOPICS)[name])
    assert get_opinion_tuples(corpus) == [
        (*opinion[:3], opinion[3] if name in WITH_TOPICS else None) for opinion in EXPECTED_OPINIONS
    ]
    assert get_mentions(corpus) == [[("pizza", None)]]
    assert corpus.examples[0].label == ("mixed" if name == "results" else None)
    assert (corpus.warnings, corpus.skipped_count) == ([], 0)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_reads_dataframe(library):
    columns = dict(zip(FIELDS, map(list, zip(*EXPECTED_OPINIONS, strict=True)), strict=True))
    frame = pytest.importorskip(library).DataFrame(columns | {"text": [TEXT] * 3})
    assert get_opinion_tuples(read_corpus(frame)) == EXPECTED_OPINIONS


def test_links_phrase_to_nearest_target_mention(read_content):
    corpus = read_content("text,target,phrase,label\nTea was late and the tea cold,tea,cold,bad\n")
    assert [opinion.target for opinion in corpus.examples[0].opinions] == [(21, 24)]


def test_reads_semeval_16_categories_on_request(read_content):
    content = SEMEVAL.format('target="pizza" from="5" to="10"')
    assert get_opinion_tuples(read_content(content)) == []
    corpus = read_content(content, categories=True)
    assert get_opinion_tuples(corpus) == [
        ("pizza", None, "positive", "food quality"),
        (None, None, "negative", "food prices"),
    ]
    assert corpus.examples[0].label is None


def test_infers_document_label_without_targets(read_content):
    assert read_content(SEMEVAL.format(""), categories=True).examples[0].label == "mixed"
    corpus = read_content("text,topic,label\nDear,Price,NEG\nDear,size,0\nCheap,price ,1\n")
    assert [example.label for example in corpus.examples] == ["negative", "positive"]
    assert [opinion[3] for opinion in get_opinion_tuples(corpus)] == ["Price", "size", "Price"]


@pytest.mark.parametrize("column", ["label", "sentiment", "text_label", "Text Sentiment"])
def test_table_without_targets_has_document_labels(read_content, column):
    corpus = read_content(f"id,text,{column}\n1,Fine,POS\n2,Good and bad,Mixed\n3,Who knows,\n")
    assert [(example.text, example.label) for example in corpus.examples] == [
        ("Fine", "positive"),
        ("Good and bad", "mixed"),
    ]
    assert "line 4" in corpus.warnings[0]


def test_rejects_star_ratings_as_document_labels(read_content):
    with pytest.raises(RegardError, match=r"line 3: a whole text's label.*not '5'"):
        read_content("text,label\nAwful,1\nLovely,5\n")
    corpus = read_content(
        "text,target,label,text_label\nAwful tea,tea,bad,1\nFine tea,tea,good,5\n"
    )
    assert [example.label for example in corpus.examples] == [None, None]
    assert "not '5'" in corpus.warnings[0]


def test_conflicting_document_labels_become_none(read_content):
    corpus = read_content("text,label\nFine,positive\nFine,negative\n")
    assert [example.label for example in corpus.examples] == [None]
    assert "line 2 and data, line 3" in corpus.warnings[0]


def test_ignores_predicted_document_label_if_user_labels_exist(read_content):
    row = "Hello,x,1,,,,,,no_targets,,,,,neutral,en"
    assert read_content(f"{RESULTS_HEADER}\n{row}\n").examples[0].label == "neutral"
    assert read_content(f"{RESULTS_HEADER},label\n{row},\n").examples[0].label is None


def test_requested_columns_keep_their_roles(read_content, get_mentions):
    corpus = read_content(
        "phrase,topic,label\nhot tea,tea,a\n", text_column="phrase", target_column="topic"
    )
    assert (get_mentions(corpus), get_opinion_tuples(corpus)) == ([[("tea", "a")]], [])


def test_ignores_topic_column_with_long_values(read_content, caplog):
    assert (
        get_opinion_tuples(read_content(f"text,target,label,topic\nhot tea,tea,a,{'word ' * 50}\n"))
        == []
    )
    assert "'topic' is left out" in caplog.text


def test_reports_missing_phrase_and_keeps_target(read_content, get_mentions):
    corpus = read_content("text,target,phrase,label\nhot tea,tea,cold,bad\n", complete=True)
    assert (get_mentions(corpus), corpus.examples[0].complete) == ([[("tea", "bad")]], False)
    assert "the phrase is not in the text" in corpus.warnings[0]


def test_rejection_overrides_other_rows(read_content, get_mentions):
    corpus = read_content(
        WITH_TOPICS["table"].replace("positive", "Not a target")
        + f"{TEXT},,Never again,not an opinion,\n"
    )
    [example] = corpus.examples
    assert (example.not_targets, example.not_phrases) == (((17, 22),), ((25, 36),))
    assert (get_mentions(corpus), get_opinion_tuples(corpus)) == (
        [[]],
        [(None, "pricey", "negative", "price")],
    )


def test_edited_mentions_override_stale_offsets(read_content):
    corpus = read_content(
        f"{RESULTS_HEADER}\n"
        f"{TEXT},x,1,pricey pizza,17,22,positive,1,ok,,0,5,food,mixed,en\n"
        f"{TEXT},x,1,,17,22,negative,1,ok,Never,10,16,,mixed,en\n"
    )
    assert get_opinion_tuples(corpus) == [
        ("pricey pizza", None, "positive", "food"),
        (None, "Never", "negative", None),
    ]

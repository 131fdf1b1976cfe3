import json
import zipfile

import numpy as np
import pytest

from regard._core.errors import InputError
from regard._papers.linear.contexts import (
    DependencyTree,
    MentionContext,
    extract_contexts,
    open_parser,
)
from regard._papers.linear.features import (
    FeatureResources,
    build_index,
    compute_lexicon_features,
    extract_feature_svm,
    extract_svm_dep,
    extract_target_dep,
    mark_negation,
)
from regard._papers.linear.sentiment_lexicons import (
    induce_from_mentions,
    read_lexicons,
)


def make_parsed_context(description):
    """Build a context from "word/head/relation[/tag]" tokens, where the word T is the target."""
    words, heads, relations, tags = zip(
        *((*token.split("/"), "")[:4] for token in description.split()), strict=True
    )
    target_index = words.index("T")
    tree = DependencyTree(tags, tuple(map(int, heads)), relations)
    return MentionContext(words[:target_index], ("soup",), words[target_index + 1 :], tree)


def test_raw_and_tokenised_text_give_the_same_words():
    texts = ["Soup (hot) isn’t “bad” :)", "soup -LRB- hot -RRB- is n't `` bad '' :)"]
    raw, tokenised = extract_contexts([(text, [(0, 4)]) for text in texts], None)
    assert raw == tokenised
    assert raw.right == ("(", "hot", ")", "is", "n't", '"', "bad", '"', ":)")


def test_target_collapses_to_one_node_of_single_tree(parser_directory):
    mentions = [("The wine list was great .", [(4, 13)]), ("Fine. " * 20, [(0, 4)])]
    short, long = extract_contexts(mentions, open_parser(str(parser_directory)))
    assert short.tree.heads == (1, 2, -1, 2, 2)
    assert short.tree.relations[:2] == ("det", "nsubj")
    assert long.tree.heads.count(-1) == 1


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("i/1/nsubj love/-1/ROOT T/1/dobj", {"object-of love"}),
        ("i/2/nsubj never/2/neg liked/-1/ROOT T/2/dobj", {"object-of not:liked"}),
        ("T/1/nsubj beats/-1/ROOT it/1/dobj", {"subject-of beats"}),
        ("T/1/nsubj works/-1/ROOT well/1/advmod", {"intransitive works", "adverb well"}),
        ("cold/1/amod T/-1/ROOT", {"modifier cold"}),
        ("T/1/nsubj is/-1/ROOT n't/1/neg hot/1/acomp", {"copula not:hot"}),
        ("T/2/nsubj is/2/cop hot/-1/ROOT", {"copula hot"}),
        ("T/-1/ROOT ./0/punct great/0/next/JJ !/2/punct", {"alone great"}),
        ("T/-1/ROOT ./0/punct we/3/nsubj left/0/next/VBD", set()),
    ],
)
def test_svm_dep_finds_each_role(sentence, expected):
    binary = extract_svm_dep(make_parsed_context(sentence), FeatureResources()).binary
    assert {feature for feature in binary if not feature[0].isdigit()} == expected


def test_feature_svm_context_spans_ten_words_and_three_edges():
    chain = " ".join(f"w{i}/{i - 1}/dep" for i in range(1, 13))
    binary = extract_feature_svm(
        make_parsed_context(f"T/-1/ROOT {chain}"), FeatureResources()
    ).binary
    assert {"1 w10", "2 w9 w10", "pair w10 soup", "linked w3", "path >dep>dep w2"} <= binary
    assert not {"1 w11", "linked w4"} & binary


def test_target_dep_pools_six_parts():
    table = np.array([[0.0], [2.0], [-3.0], [5.0]])
    resources = FeatureResources(
        ({"bad": -1},), build_index(["so", "bad", "soup"], 1), {}, {"vectors": table}
    )
    dense = extract_target_dep(MentionContext(("so", "bad"), ("soup",), ()), resources).dense
    full, zeros = [5, -3, 4 / 3, np.std([2, -3, 5]), -30], [0] * 5
    left, target, lexicon_words = [2, -3, -0.5, 2.5, -6], [5, 5, 5, 0, 5], [0, -3, -1.5, 1.5, 0]
    expected = [*full, *left, *target, *zeros, *lexicon_words, *zeros]
    np.testing.assert_allclose(dense, expected, rtol=1e-6)


def test_negation_inverts_scores_until_clause_end():
    marked = mark_negation(["not", "good", "or", "bad", ",", "good"])
    lexicon = {"good": 2.0, "bad": -3.0, "not:bad": 0.5}
    assert compute_lexicon_features(marked, [lexicon]) == [2, 1, 0.5, -2.0]


def test_an_induced_lexicon_contrasts_the_two_polarities():
    examples = [
        MentionContext(("the",), ("soup",), (word,)) for word in ["bad", "there", "good"] * 4
    ]
    (lexicon,) = induce_from_mentions(examples, [0, 1, 2] * 4, ["NEG", "NEU", "POS"])
    assert lexicon == pytest.approx({"good": np.log2(9), "bad": -np.log2(9)}, abs=1e-3)


@pytest.mark.parametrize(
    "files",
    [
        {"positive-words.txt": ";;;\n; A list\n\ngood\n", "negative-words.txt": ";\r\nBad\r\n"},
        {
            "clues.tff": "type=weaksubj len=1 word1=good pos1=adj priorpolarity=positive\n"
            "type=weaksubj len=1 word1=bad pos1=adj priorpolarity=negative\n"
            "type=weaksubj len=1 word1=so pos1=adj priorpolarity=neutral\n"
        },
        {"nrc.txt": "good\tjoy\t1\ngood\tpositive\t1\nbad\tnegative\t1\nbad\tpositive\t0\n"},
        {"scores.tsv": "good\t1.0\t12\t3\nbad\t-1\t2\t9\n"},
        {"sheet.csv": '\ufeffWord;Score\n"Good";1,0\n;\nbad;-1\n'},
        {"labels.csv": "word,polarity\ngood,Positive\nbad,negative\n"},
        {"spaces.txt": "good 1\nbad  -1\n"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_published_lexicon_formats_are_read(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
    assert read_lexicons([tmp_path / name for name in files]) == [{"good": 1, "bad": -1}]


def test_a_zip_archive_is_read_as_its_text_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "liu.zip", "w") as archive:
        archive.writestr("liu/positive-words.txt", "good\n")
        archive.writestr("liu/negative-words.txt", "bad\n")
        archive.writestr("liu/README.txt", "Please cite the paper.\n")
    assert read_lexicons([tmp_path / "liu.zip"]) == [{"good": 1, "bad": -1}]
    (tmp_path / "liu.zip").write_bytes(b"PK")
    with pytest.raises(InputError, match="not a whole zip archive"):
        read_lexicons([tmp_path / "liu.zip"])


def test_all_reviews_give_one_induced_lexicon(tmp_path):
    stars = {"Not slow": 5, "not fast": 1, "so so": 3}
    lines = [json.dumps({"text": text, "stars": rating}) + "\n" for text, rating in stars.items()]
    (tmp_path / "a.jsonl").write_text("".join(lines * 3))
    (tmp_path / "b.txt").write_text("  <Pros>not slow</Pros>\n  <Cons>Not fast</Cons>\n")
    (lexicon,) = read_lexicons([tmp_path / "a.jsonl", tmp_path / "b.txt"])
    assert lexicon == pytest.approx({"not:slow": np.log2(9), "not:fast": -np.log2(9)}, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"text": "good", "stars": 5}\n{"text": "bad"}\n', "line 2, is not a starred review"),
        (' { "text": "good", "stars": 10}\n', "from 1 to 5"),
        ('{"text": "good", "stars": 5}\n' * 9, "both good and bad"),
    ],
)
def test_invalid_reviews_are_rejected(text, message, tmp_path):
    (tmp_path / "reviews.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        read_lexicons([tmp_path / "reviews.jsonl"])


@pytest.mark.parametrize(
    ("text", "message"),
    [("good\t1\nbad\tvery\n", "line 2"), ("good\nbad\n", "polarity"), ("; empty\n", "no words")],
)
def test_invalid_lexicon_is_rejected(text, message, tmp_path):
    (tmp_path / "words.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_lexicons([tmp_path / "words.txt"])

"""Theme discovery. A topic vector is the embedding of a label, so no sentiment model runs."""

import numpy as np
import pytest

from regard._inference.runtime_interface import Resources
from regard._themes.clustering import cluster_vectors
from regard._themes.discovery import discover_themes
from regard._themes.embedding import embed_texts
from regard._themes.features import ThemeOpinion, embed_opinions
from regard._themes.lexical import MAX_NAME_WORDS, StemIndex, find_ngrams, get_stems
from regard._themes.vocabulary import load_vocabulary
from regard._themes.wording import get_clause, get_wording

# Each opinion is its target, its wording and the label that its topic vector points to.
KIOSKS = [
    ("kiosk", "kiosk was frozen", "equipment"),
    ("kiosk", "kiosk would not take my card", "payments"),
    ("kiosks", "kiosks were out of order", "equipment"),
    ("kiosk", "kiosk ignores my taps", "equipment"),
    ("kiosk", "hate the kiosk", "ordering"),
    ("kiosk", "kiosk is confusing", "ease of use"),
]
CANCELLATIONS = [
    ("driver", "driver cancelled", "cancellation"),
    ("", "cancelled my ride", "cancellation"),
    ("driver", "driver keeps cancelling", "driver cancellation"),
]
DRIVERS = [("driver", f"driver was {word}", "driver") for word in ("rude", "careless", "lost")]


def classify(complaints, praise=()):
    """Return the theme of each opinion, by its wording."""
    opinions = [
        ThemeOpinion(
            text_index=index,
            target=target,
            wording=wording,
            clause=wording,
            vector=embed_texts([label])[0],
            is_overall=label == "overall",
            is_focus=index < len(complaints),
            is_praise=index >= len(complaints),
            is_english=True,
        )
        for index, (target, wording, label) in enumerate([*complaints, *praise])
    ]
    opinions = embed_opinions(opinions, Resources())
    themes = discover_themes(opinions).classify_opinions(opinions)
    return {opinion.wording: theme for opinion, theme in zip(opinions, themes, strict=True)}


def test_problem_that_spans_general_topics_is_named_by_its_noun():
    themes = classify((KIOSKS + DRIVERS) * 40)
    assert themes["kiosk was frozen"] == themes["kiosks were out of order"] == "kiosk"


def test_phrase_outweighs_target():
    themes = classify((CANCELLATIONS + DRIVERS + KIOSKS) * 40)
    assert {themes[wording] for _, wording, _ in CANCELLATIONS} == {"cancellations"}
    assert themes["driver was careless"] == "drivers"


def test_narrower_theme_is_merged_into_the_broader_one():
    claims = [
        ("claim", "claim was denied", "claim denial"),
        ("claims", "claims take too long", "claim speed"),
        ("claim", "claim form is awful", "claims"),
    ]
    themes = classify((claims + DRIVERS + KIOSKS) * 40)
    assert {themes[wording] for _, wording, _ in claims} == {"claims"}


def test_generic_and_isolated_opinions_have_no_theme():
    isolated = [
        ("app", "worst app", "overall"),
        ("", "so frustrating", "complaints"),
        ("parrot", "parrot bit me", "pets"),
    ]
    themes = classify(DRIVERS * 80 + isolated)
    assert [themes[wording] for _, wording, _ in isolated] == ["overall", "overall", "other"]


def test_praise_does_not_get_the_name_of_a_problem():
    crashes = [("", "keeps crashing", "crashes"), ("", "crashes on launch", "crashes")]
    themes = classify((crashes + DRIVERS) * 40, [("", "never crashes", "crashes")])
    assert (themes["keeps crashing"], themes["never crashes"]) == ("crashes", "other")


def test_vocabulary_names_are_short():
    assert max(len(name.split()) for name in load_vocabulary().names) <= MAX_NAME_WORDS


def test_clustering_stops_at_min_similarity():
    angles = np.radians([0, 10, 90, 100, 200])
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    assert sorted(cluster_vectors(vectors, 0.5)) == [[0, 1], [2, 3], [4]]
    assert cluster_vectors(vectors[:0], 0.5) == []


def test_ngrams_end_at_stop_words_and_punctuation():
    assert find_ngrams("the cold soup, bread") == ["cold", "cold soup", "soup", "bread"]


def test_term_with_a_stop_word_matches_nothing():
    index = StemIndex([get_stems("cancelled my work trip"), get_stems("too slow")])
    assert index.match_terms(["cancellations"]).tolist() == [True, False]
    assert not index.match_terms(["not working"]).any()


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(10, 14), (44, 48)], "soup cold"),
        ([(10, 14), (20, 27)], "soup that arrived"),
        ([(10, 27), (20, 27)], "soup that arrived"),
    ],
)
def test_wording_skips_a_long_gap(spans, expected):
    assert get_wording("Hello. My soup that arrived at noon, it was cold.", spans) == expected


def test_clause_stays_in_its_sentence():
    assert get_clause("Hello. My soup was cold. Bye.", [(10, 14)], 6) == "My soup was cold"


def test_name_is_shortened_to_the_part_that_opinions_contain():
    words = ("poor", "a joke", "unpredictable")
    for noun in ("service", "customer service"):
        complaints = [(noun, f"{noun} is {word}", "customer service") for word in words]
        assert classify((complaints + DRIVERS) * 40)[f"{noun} is poor"] == noun

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from regard._inference.model_store import BUNDLED_DIRECTORY
from regard._text.normalization import NORMALIZATION_V2
from regard._text.tokenization import Tokenizer
from regard._text.windows import (
    MAX_PACKED_TOKENS,
    MAX_TARGET_TOKENS,
    MAX_WINDOW_TOKENS,
    MIN_CONTEXT_TOKENS,
    Document,
)

TOKENIZER = Tokenizer.load(BUNDLED_DIRECTORY)
TEXT_FRAGMENTS = [
    "word ",
    "and so on ",
    "It ended. ",
    "Dr. Who ",
    "😀",
    "\n\n",
    "é",
    "\u200b",
    "\ud800",
    "!",
]
TEXTS = st.lists(
    st.tuples(st.sampled_from(TEXT_FRAGMENTS), st.integers(1, 70)), min_size=1, max_size=8
).map(lambda runs: "".join(fragment * count for fragment, count in runs))


def get_window_texts(text):
    document = Document(text, TOKENIZER)
    return [
        text[slice(*document.get_character_span(window_range))]
        for window_range in document.window_ranges
    ]


@given(TEXTS)
def test_core_ranges_partition_the_tokens_and_lie_inside_their_windows(text):
    document = Document(text, TOKENIZER)
    assert document.core_ranges[0][0] == 0
    assert document.core_ranges[-1][1] == len(document.tokens)
    assert all(left[1] == right[0] for left, right in pairwise(document.core_ranges))
    for (start, end), (first, last) in zip(
        document.window_ranges, document.core_ranges, strict=True
    ):
        assert start <= first < last <= end <= start + MAX_WINDOW_TOKENS


@given(TEXTS, st.data())
def test_every_span_is_contained_in_its_window(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    document = Document(text, TOKENIZER)
    window_range, target = document.get_window_for_span((start, end))
    first, last = document.tokens.get_token_range((start, end))
    assert target == (first, min(last, first + MAX_TARGET_TOKENS))
    assert window_range[0] <= target[0] < target[1] <= window_range[1]
    window = document.build_window(window_range, [target])
    assert list(window.ids[slice(*window.targets[0])]) == list(document.tokens.ids[slice(*target)])
    assert len(window.ids) <= 256


def test_token_in_a_long_sentence_has_context_on_both_sides():
    document = Document("so " * 1000, TOKENIZER)
    for token in range(MIN_CONTEXT_TOKENS, 1000 - MIN_CONTEXT_TOKENS):
        (start, end), _ = document.get_window_for_span((3 * token, 3 * token + 2))
        assert start <= token - MIN_CONTEXT_TOKENS
        assert token + MIN_CONTEXT_TOKENS < end


def test_short_text_is_one_window():
    assert get_window_texts("I got the kettle. It leaks.") == ["I got the kettle. It leaks."]


def test_windows_split_at_sentence_ends_but_not_at_abbreviations():
    sentence = (
        "Dr. Lee of Acme Inc. paid $3.50 in the U.S. for it and "
        + "so " * (MAX_PACKED_TOKENS // 2)
        + "on."
    )
    assert get_window_texts(" ".join([sentence] * 3)) == [sentence] * 3


def test_only_dependent_sentences_share_a_window():
    parts = ["I got the kettle in May. It leaks a lot. Never again!", "The toaster works well."]
    assert get_window_texts(" ".join(parts * 5)) == parts * 5


def test_offsets_are_correct_across_tokenizer_chunks():
    text = "👍🏽 crème brûlée " * 4000
    tokens = TOKENIZER.encode(text)
    assert len(tokens) == 4000 * len(TOKENIZER.encode("👍🏽 crème brûlée"))
    assert tokens.ends[-1] == len(text) - 1


def test_pretokenized_text_has_the_same_tokens_as_raw_text():
    raw_tokens = TOKENIZER.encode("I didn’t like it (“much”), can't say why")
    pretokenized_tokens = TOKENIZER.encode(
        "I did n't like it -LRB- `` much '' -RRB- , ca n't say why"
    )
    assert list(raw_tokens.ids) == list(pretokenized_tokens.ids)


def test_literal_special_tokens_are_plain_text():
    assert TOKENIZER.suffix[0] not in TOKENIZER.encode("good [SEP] bad").ids


def test_list_items_share_a_window_with_their_heading():
    long_sentence = "We stayed for a week in May and " + "so " * MAX_PACKED_TOKENS + "on."
    parts = [
        "Pros:\n- the pool on the roof\n- breakfast in the garden",
        "Cons:\n- the lift to the top",
    ]
    text = "\n".join([long_sentence, *parts])
    document = Document(text, Tokenizer.load(BUNDLED_DIRECTORY, NORMALIZATION_V2))
    windows = [
        text[slice(*document.get_character_span(window_range))].strip()
        for window_range in document.window_ranges
    ]
    assert windows == [long_sentence, *parts]

"""Stored names are unaffected by renaming a dataclass or its fields."""

from dataclasses import dataclass

import pytest

from regard._core.types import (
    Annotation,
    Example,
    LabelledOpinion,
    deserialize,
    format_for_fingerprint,
    serialize,
    stored_as,
)


@stored_as("Old", "place whole")
@dataclass
class Renamed:
    location: str
    document_label: str


def test_renamed_fields_keep_their_stored_keys():
    instance = Renamed("line 1", "mixed")
    assert serialize(instance) == {"place": "line 1", "whole": "mixed"}
    assert deserialize(Renamed, serialize(instance)) == instance
    assert format_for_fingerprint(instance) == "Old(place='line 1', whole='mixed')"


def test_a_field_without_a_stored_key_is_an_error():
    with pytest.raises(ValueError, match="longer"):
        stored_as("Old", "place")(Renamed)


def test_an_example_has_the_released_fingerprint_string():
    opinion = LabelledOpinion((0, 4), None, "positive")
    example = Example("Café", (Annotation(0, 4, None),), opinions=(opinion,))
    assert format_for_fingerprint([example]) == (
        r"[Example(text='Caf\xe9', annotations=(Annotation(start=0, end=4, label=None),), "
        "place='', complete=False, opinions=(LabelledOpinion(target=(0, 4), phrase=None, "
        "label='positive', topic=None),), label=None, not_targets=(), not_phrases=())]"
    )

"""Sharding a chunk between threads changes no result."""

from threading import get_ident

import pytest

import regard
from regard._inference import runtime_interface as runtime
from regard._inference.runtime_interface import Resources


def test_sharded_extractions_equal_single_calls(model, monkeypatch):
    monkeypatch.setattr(runtime, "_SHARD_CHARACTERS", 100)
    texts = [f"The soup was {'very ' * count}good, but the bread was stale." for count in range(8)]
    texts += [f"The {noun} was fine." for noun in ("soup", "room", "wine", "view")]
    texts += ["", texts[0], None]
    expected = [model.extract(text) for text in texts]
    assert list(regard.load(threads=2).extract_many(texts)) == expected


def test_shard_starts_no_nested_threads():
    resources, processed = Resources(2), []

    def run_shard(indices):
        assert set(resources.map(lambda _: get_ident(), indices)) == {get_ident()}
        processed.extend(indices)

    resources.map_shards(run_shard, dict.fromkeys(range(300), 100))
    assert sorted(processed) == list(range(300))


@pytest.mark.parametrize("lengths", [{0: 100, 1: 100}, {0: 1_000_000, 1: 100}])
def test_few_or_long_texts_keep_all_threads(lengths):
    resources, calls = Resources(2), []
    resources.map_shards(
        lambda indices: calls.append((indices, resources.available_threads)), lengths
    )
    assert calls == [([0, 1], 2)]

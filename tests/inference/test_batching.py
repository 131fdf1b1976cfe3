from hypothesis import given
from hypothesis import strategies as st

from regard._inference.batching import make_balanced_batches


@given(st.lists(st.integers(3, 130), max_size=200), st.integers(1, 8))
def test_every_job_is_in_one_batch_of_bounded_size(lengths, worker_count):
    batches = make_balanced_batches(range(len(lengths)), lengths.__getitem__, 256, worker_count)
    assert sorted(job for batch in batches for job in batch) == list(range(len(lengths)))
    assert all(sum(lengths[job] for job in batch) <= 256 + 130 for batch in batches)


def test_small_input_is_balanced_across_workers():
    assert make_balanced_batches([10, 12, 11, 13], int, 256, worker_count=2) == [[13, 12], [11, 10]]

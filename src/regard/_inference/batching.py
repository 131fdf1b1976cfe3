"""Grouping windows into batches that need no padding, and counting the cores to run them on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from math import ceil

import numpy as np
from numpy.typing import NDArray


def bucket_by_length[JobT](
    jobs: Iterable[JobT], get_length: Callable[[JobT], int], batch_tokens: int
) -> list[list[JobT]]:
    """Group `jobs` of equal length into batches of at most about `batch_tokens` tokens.

    The largest batch comes first, so that parallel workers finish at about the same time.
    """
    groups: dict[int, list[JobT]] = defaultdict(list)
    for job in jobs:
        groups[get_length(job)].append(job)
    batches = []
    for length, members in groups.items():
        batch_size = max(1, batch_tokens // length)
        batches += [
            members[start : start + batch_size] for start in range(0, len(members), batch_size)
        ]
    return sorted(batches, key=lambda batch: -len(batch) * get_length(batch[0]))


def make_balanced_batches[JobT](
    jobs: Iterable[JobT], get_length: Callable[[JobT], int], batch_tokens: int, worker_count: int
) -> list[list[JobT]]:
    """Sort `jobs` by length and split them into batches of about equal total length.

    The batch count is the smallest multiple of `worker_count` that keeps the mean batch within
    `batch_tokens`.
    """
    sorted_jobs = sorted(jobs, key=get_length, reverse=True)
    total_length = sum(map(get_length, sorted_jobs))
    batch_count = worker_count * ceil(total_length / (batch_tokens * worker_count))
    batches: dict[int, list[JobT]] = defaultdict(list)
    assigned_length = 0
    for job in sorted_jobs:
        batches[(assigned_length + get_length(job) // 2) * batch_count // total_length].append(job)
        assigned_length += get_length(job)
    return list(batches.values())


def pack_sequences(windows: Sequence[NDArray[np.int64]]) -> dict[str, NDArray[np.int64]]:
    """Concatenate the token ids of `windows` into the inputs of the ONNX encoder.

    Returns:
        `ids`, the position ids in `places`, and `groups`, which has a row (start, end, window
        length) for each run of windows of equal length.
    """
    groups, start = [], 0
    for length, members in groupby(windows, len):
        end = start + sum(map(len, members))
        groups.append((start, end, length))
        start = end
    return {
        "ids": np.concatenate(windows),
        "places": np.concatenate([np.arange(len(ids), dtype=np.int64) for ids in windows]),
        "groups": np.array(groups, dtype=np.int64),
    }


def count_usable_cores() -> int:
    """Return the number of cores in the affinity mask, capped by a cgroup v1 or v2 CPU quota."""
    from loky import cpu_count

    return int(cpu_count())

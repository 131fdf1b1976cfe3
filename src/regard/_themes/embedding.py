"""Cached embeddings of short English texts, by the bundled model's sentence encoder."""

from collections.abc import Sequence
from functools import cache
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from regard._inference.model_store import resolve_model_directory
from regard._inference.runtime_interface import Resources
from regard._inference.topics import TopicEncoder

type Vectors = NDArray[np.float32]

_DIMENSION = 384
_MAX_CACHED_TEXTS = 20_000
_TEXTS_PER_JOB = 256


@cache
def get_encoder() -> TopicEncoder:
    """Return the bundled model's sentence encoder, whichever model produced the results."""
    return TopicEncoder(resolve_model_directory(None))


@cache
def _get_embedding_cache() -> dict[str, Vectors]:
    return {}


def release_encoder() -> None:
    """Free the memory of the encoder and of the cached embeddings."""
    get_encoder.cache_clear()
    _get_embedding_cache.cache_clear()


def embed_texts(texts: Sequence[str], resources: Resources | None = None) -> Vectors:
    """Return a unit vector for each of `texts`, ignoring case. By default, one thread is used."""
    embeddings = _get_embedding_cache()
    keys = [text.lower() for text in texts]
    missing_keys = [key for key in dict.fromkeys(keys) if key not in embeddings]
    jobs = list(batched(missing_keys, _TEXTS_PER_JOB, strict=False))
    outputs = (resources or Resources()).map(get_encoder().embed_texts, jobs)
    for job, vectors in zip(jobs, outputs, strict=True):
        embeddings.update(zip(job, vectors, strict=True))
    if len(embeddings) > _MAX_CACHED_TEXTS:
        # The dictionary is replaced and not emptied, because another thread may be reading it.
        _get_embedding_cache.cache_clear()
    return np.array([embeddings[key] for key in keys], np.float32).reshape(-1, _DIMENSION)

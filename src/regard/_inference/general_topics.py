"""A model's general topics: the nearest stored term wins, unless the evidence is too weak."""

from collections.abc import Mapping, Sequence

import numpy as np
import regex
from numpy.typing import NDArray
from safetensors.numpy import load_file

from regard._core.types import OTHER_TOPIC, Span
from regard._inference.model_store import GENERAL_TOPICS_FILE
from regard._inference.topics import OpinionVectors, TopicEncoder, TopicInput
from regard._text.canonicalization import get_canonical_key, is_common_noun
from regard._text.segmentation import WORD

_CONTEXT_LENGTH = 40
_MID_SENTENCE = regex.compile(r"[\w,] [\"“(]?\Z")


class GeneralTopics:
    """A `TopicClassifier` that needs only the topic head's vectors."""

    def __init__(self, encoder: TopicEncoder, settings: Mapping[str, float]) -> None:
        """`settings` is the manifest's `opinions`. The defaults are those of older models."""
        stored = sorted(load_file(encoder.directory / GENERAL_TOPICS_FILE).items())
        self._names = [name for name, vectors in stored for _ in vectors]
        self._vectors = np.concatenate([vectors for _, vectors in stored], dtype=np.float32)
        self._name_keys = {get_canonical_key(word) for name, _ in stored for word in name.split()}
        self._encoder = encoder
        self._min_similarity = settings["general"]
        self._phrase_weight = settings.get("phrase_weight", 0.5)
        self._ignores_proper_names = bool(settings.get("ignore_proper_names", False))

    def assign_topics(self, inputs: Sequence[TopicInput]) -> list[list[str]]:
        return [
            [self._assign_topic(topic_input, opinion) for opinion in topic_input.opinions]
            for topic_input in inputs
        ]

    def find_nearest_topic(self, vector: NDArray[np.float32]) -> str:
        # Unlike a matrix product, `einsum` starts no BLAS threads, which `threads` does not limit.
        similarities = np.einsum("d,td->t", vector, self._vectors)
        index = int(similarities.argmax())
        return self._names[index] if similarities[index] >= self._min_similarity else OTHER_TOPIC

    def _assign_topic(self, topic_input: TopicInput, opinion: OpinionVectors) -> str:
        if (
            self._ignores_proper_names
            and opinion.target
            and self._is_proper_name(topic_input, opinion.target)
        ):
            vector = opinion.phrase_vector
            return OTHER_TOPIC if vector is None else self.find_nearest_topic(vector)
        return self.find_nearest_topic(opinion.mix_vectors(self._phrase_weight))

    def _is_proper_name(self, topic_input: TopicInput, span: Span) -> bool:
        """Return whether the target at `span` is a handle, or is capitalized as only a name is."""
        text, (start, end) = topic_input.text, span
        words = WORD.findall(text[start:end])
        if text[start] in "@$":
            return not text[start + 1 : start + 2].isdigit()
        before = text[max(0, start - _CONTEXT_LENGTH) : start]
        if (
            not words
            or not all(word[0].isdigit() or not word.islower() for word in words)
            or not any(map(str.isupper, text[start:end]))
            or text[start - len(before) : end + _CONTEXT_LENGTH].isupper()
            or is_common_noun(words[-1].lower())
            or get_canonical_key(words[-1]) in self._name_keys
        ):
            return False
        if not words[0].istitle():
            return True
        if topic_input.language == "de":  # German capitalizes every noun.
            return False
        if len(words) > 1 or _MID_SENTENCE.search(before):
            return True
        # Any word is capitalized at the start of a sentence, but common ones are whole tokens.
        return topic_input.language in (None, "en") and not self._encoder.has_word(words[0])

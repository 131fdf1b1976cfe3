"""The vectors and stems by which opinions are compared with each other and with theme names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard._inference.runtime_interface import Resources
from regard._inference.topics import l2_normalize
from regard._themes.embedding import Vectors, embed_texts
from regard._themes.lexical import StemIndex, get_stems
from regard._themes.vocabulary import load_vocabulary

# The share of a subject's direction that is removed from an opinion that names the subject.
_SUBJECT_DAMPING = 0.8
_MIN_GENERIC_SIMILARITY = 0.55
_GENERIC_SENTIMENTS = (
    *("bad", "awful", "hate it", "disappointing", "do not recommend", "annoying", "frustrating"),
    *("useless", "waste of time", "many problems", "never again", "one star", "ridiculous"),
    *("needs improvement", "difficult", "overall", "waste of money"),
    *("good", "love it", "recommend"),
)


class ThemeOpinion(NamedTuple):
    text_index: int
    target: str
    """The mention as written, or "" if the opinion has none."""
    wording: str
    """The target and the phrase. Without a phrase, the target with the words around it."""
    clause: str
    """The wording with a few words of its sentence on each side."""
    vector: Vectors
    """The topic vector. `embed_opinions` adds the embedding of the wording to it."""
    is_overall: bool
    """Whether its general topic is `OVERALL_TOPIC`."""
    is_focus: bool
    """Whether it has the label that the report ranks, which is normally "negative"."""
    is_praise: bool
    is_english: bool

    @property
    def is_embedded(self) -> bool:
        """Whether the wording is embedded. Only the focus label's are, to save time."""
        return self.is_focus and self.is_english and not self.is_overall


@dataclass(frozen=True)
class OpinionFeatures:
    vectors: Vectors
    lacks_wording: NDArray[np.bool_]
    """Whether the opinion is English and its vector is only the topic vector."""
    is_praise: NDArray[np.bool_]
    is_generic: NDArray[np.bool_]
    """Whether the opinion says no more than good or bad."""
    vocabulary_similarities: Vectors
    """The cosine with each name of the vocabulary, which is the highest among its terms."""
    clause_index: StemIndex
    wording_index: StemIndex
    phrase_index: StemIndex


def embed_opinions(opinions: Sequence[ThemeOpinion], resources: Resources) -> list[ThemeOpinion]:
    """Add the embedding of its wording to the vector of each opinion that `is_embedded`."""
    wordings = [opinion.wording for opinion in opinions if opinion.is_embedded]
    embeddings = iter(embed_texts(wordings, resources))
    return [
        opinion._replace(vector=l2_normalize(opinion.vector + next(embeddings)))
        if opinion.is_embedded
        else opinion
        for opinion in opinions
    ]


def damp_subjects(vectors: Vectors, wording_index: StemIndex, subjects: Sequence[str]) -> Vectors:
    """Return unit `vectors` with less weight on each of `subjects` that their wordings contain."""
    vectors = vectors.copy()
    for subject, direction in zip(subjects, embed_texts(subjects), strict=True):
        rows = wording_index.match_terms([subject])
        vectors[rows] -= _SUBJECT_DAMPING * np.outer(vectors[rows] @ direction, direction)
    return l2_normalize(vectors)


def compute_features(opinions: Sequence[ThemeOpinion], subjects: Sequence[str]) -> OpinionFeatures:
    """Compute the features of `opinions`, of which there must be at least one.

    `subjects` name what the whole file is about, such as the firm or "app". They count for less, or
    else "the app crashes" and "the app is expensive" would be similar.
    """
    vectors = np.array([opinion.vector for opinion in opinions], dtype=np.float32)
    is_overall = np.array([opinion.is_overall for opinion in opinions])
    wording_stems = [get_stems(opinion.wording) for opinion in opinions]
    wording_index = StemIndex(wording_stems)
    vectors = damp_subjects(vectors, wording_index, subjects)
    similarities = load_vocabulary().compute_similarities(vectors)
    generic_similarities = (vectors @ embed_texts(_GENERIC_SENTIMENTS).T).max(1)
    is_generic = generic_similarities > np.maximum(_MIN_GENERIC_SIMILARITY, similarities.max(1))
    phrase_stems = [
        stems - get_stems(opinion.target)
        for stems, opinion in zip(wording_stems, opinions, strict=True)
    ]
    return OpinionFeatures(
        vectors=vectors,
        lacks_wording=np.array(
            [opinion.is_english and not opinion.is_embedded for opinion in opinions]
        ),
        is_praise=np.array([opinion.is_praise for opinion in opinions]),
        is_generic=is_overall | is_generic,
        vocabulary_similarities=similarities,
        clause_index=StemIndex([get_stems(opinion.clause) for opinion in opinions]),
        wording_index=wording_index,
        phrase_index=StemIndex(phrase_stems),
    )

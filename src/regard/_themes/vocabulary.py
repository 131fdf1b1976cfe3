"""The built-in candidates for the names of themes, which `theme_names.toml` lists."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np

from regard._themes.embedding import Vectors, embed_texts


class Vocabulary:
    def __init__(self, path: Path) -> None:
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
        self.terms: dict[str, tuple[str, ...]] = {
            name: (name, *synonyms) for table in tables.values() for name, synonyms in table.items()
        }
        """Each name followed by its synonyms, by name."""
        self.names = list(self.terms)
        self.problem_names = frozenset(tables["problems"])
        """The names that are untrue of praise, such as "crashes"."""
        self._vectors = embed_texts([term for terms in self.terms.values() for term in terms])
        self._start_rows = np.cumsum([0, *map(len, self.terms.values())])[:-1]

    def share_synonym(self, first_name: str, second_name: str) -> bool:
        return not set(self.terms.get(first_name, ())).isdisjoint(self.terms.get(second_name, ()))

    def compute_similarities(self, vectors: Vectors) -> Vectors:
        """Return the cosine of each of `vectors` with the nearest term of each of `names`."""
        return np.asarray(np.maximum.reduceat(vectors @ self._vectors.T, self._start_rows, axis=1))


@cache
def load_vocabulary() -> Vocabulary:
    return Vocabulary(Path(__file__).with_name("theme_names.toml"))

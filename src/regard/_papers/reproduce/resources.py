"""Locating the lexicons and word vectors that the runs use."""

import hashlib
from importlib.util import find_spec
from pathlib import Path

from regard._core.console import log
from regard._core.errors import Message, Option
from regard._core.files import atomic_write
from regard._io.vectors import read_vectors
from regard._papers.linear.architectures import INDUCED_LEXICON, split_lexicon_names
from regard._papers.reproduce.standard_corpora import index_files
from regard._training.word_vocabulary import normalize_vector_word, split_words


def find_lexicons(names: str, directory: Path) -> str:
    """Resolve the comma-separated `names` to paths under `directory`, dropping missing ones."""
    paths_by_name = index_files(directory) | {INDUCED_LEXICON: [Path(INDUCED_LEXICON)]}
    matches = {name: paths_by_name.get(name.lower()) for name in split_lexicon_names(names)}
    if missing := [name for name, paths in matches.items() if not paths]:
        log.warning(
            Message(
                t"The recipe's lexicons {', '.join(missing)} are not under {directory}, so the "
                t"SVMs do without them and may score lower. Put them there, or name others with "
                t"{Option('lexicons')}."
            )
        )
    return ",".join(str(paths[0]) for paths in matches.values() if paths)


def find_installed_vectors() -> Path | None:
    spec = find_spec("en_core_web_lg")
    return Path(spec.origin).parent if spec and spec.origin else None


def cache_vector_subset(source: Path, texts: list[str], cache_directory: Path) -> Path:
    """Return a cached text file with the vectors in `source` for the words of `texts`.

    The file is named after the vectors. Caching matters because `source` may take minutes to read.
    """
    file_signature = source.exists() and (source.stat().st_size, source.stat().st_mtime_ns)
    key = hashlib.sha256(ascii([source.resolve(), file_signature, texts]).encode()).hexdigest()[:16]
    directory = cache_directory / f"vectors-{key}"
    for path in directory.glob("[!.]*"):
        return path
    log.info("Reading the word vectors %s.", source)
    required_words = {word for text in set(texts) for word in split_words(text)}
    vectors = read_vectors(
        source,
        normalize_word=normalize_vector_word,
        required_words=required_words,
        max_extra_words=1,
    )
    row_format = " %.7g" * vectors.dimensions + "\n"
    with (
        atomic_write(directory / vectors.name) as temporary_path,
        temporary_path.open("w", encoding="utf-8") as file,
    ):
        file.write(f"{len(vectors.rows)} {vectors.dimensions}\n")
        file.writelines(
            word + row_format % tuple(row.tolist()) for word, row in vectors.rows.items()
        )
    return directory / vectors.name

"""Selecting the model for each text's language, and skipping the passages that no model reads."""

from collections import defaultdict
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from threading import Lock

from regard._core.console import log
from regard._core.types import Mention, Span
from regard._inference.predictor import Chunk, Predictor
from regard._inference.supported_languages import (
    MULTILINGUAL_LANGUAGES,
    Passage,
    detect_language,
    detect_language_spans,
    format_languages,
    get_main_language,
    is_unsupported_language,
)
from regard._inference.target_resolution import ResolvedTarget, TextInput
from regard._text.authorship import mask_spans
from regard._text.language_detection import LanguageSpan


class Router:
    """Selects a `Predictor` for each text. Without `multilingual_directory`, always `primary`."""

    def __init__(
        self,
        primary: Predictor,
        multilingual_directory: Path | None = None,
        *,
        checks_language: bool = True,
    ) -> None:
        """If `checks_language` is False, `predict` labels a text in any language."""
        self.primary = primary
        self.multilingual_directory = multilingual_directory
        self.languages = (
            MULTILINGUAL_LANGUAGES if multilingual_directory else primary.manifest.languages
        )
        self._checks_language = checks_language and bool(self.languages)
        self._multilingual: Predictor | None = None
        self._lock = Lock()

    def predict(self, chunk: Chunk) -> list[list[Mention]]:
        """Return the mentions of each text. Only a text with something to classify is routed."""
        # A user's model inherits its languages from its base, whatever data it was trained on.
        if self._checks_language and not self.primary.manifest.is_user_trained:
            routes = [
                (self.primary, item) if item.spans == [] else self.route_text(item)
                for item in chunk
            ]
            return _run_routes(routes, Predictor.predict)
        self._warn_about_language(chunk)
        return self.primary.predict(chunk)

    def dispatch_chunk[ResultT](
        self, chunk: Chunk, run: Callable[[Predictor, Chunk], list[ResultT]]
    ) -> list[ResultT]:
        """Call `run` with each predictor and its texts. The results keep the order of `chunk`."""
        return _run_routes(list(map(self.route_text, chunk)), run)

    def route_text(self, item: TextInput) -> tuple[Predictor, TextInput]:
        """Return the predictor for `item`, and `item` with its language and what can be analysed.

        Passages in unsupported languages are masked. If they are most of the text, it is skipped.
        """
        if item.status:
            return self.primary, item
        default_language = item.text.language if isinstance(item.text, Passage) else None
        supported: list[LanguageSpan] = []
        unsupported: list[LanguageSpan] = []
        for passage in detect_language_spans(item.content, default_language):
            is_unsupported = is_unsupported_language(passage.language, self.languages)
            (unsupported if is_unsupported else supported).append(passage)
        if not supported or _count_letters(unsupported) > _count_letters(supported):
            return self.primary, item._replace(
                targets=_skip_targets([(0, len(item.text))], item.targets),
                status="unsupported_language",
                language=get_main_language(unsupported),
            )
        if masked_spans := [passage.span for passage in unsupported]:
            item = item._replace(
                content=mask_spans(item.content, masked_spans),
                targets=item.targets and _skip_targets(masked_spans, item.targets),
            )
        # The multilingual model also reads English, so it gets the whole of a mixed text.
        is_english = all(passage.language in (None, "en") for passage in supported)
        predictor = self.primary if is_english else self._get_multilingual_predictor()
        return predictor, item._replace(language=get_main_language(supported))

    def _get_multilingual_predictor(self) -> Predictor:
        """Return the multilingual predictor, loading it on first use, or else `primary`."""
        if self.multilingual_directory is None:
            return self.primary
        with self._lock:
            if self._multilingual is None:
                self._multilingual = Predictor(self.multilingual_directory, self.primary.resources)
            return self._multilingual

    def _warn_about_language(self, chunk: Chunk) -> None:
        if self._checks_language and any(
            item.spans != [] and is_unsupported_language(detect_language(item.text), self.languages)
            for item in chunk
        ):
            self._checks_language = False
            log.warning(
                "A text does not look like %s. Unless this model was trained on its language, "
                "the predictions for such texts are unreliable.",
                format_languages(self.languages),
            )


def _run_routes[ResultT](
    routes: list[tuple[Predictor, TextInput]], run: Callable[[Predictor, Chunk], list[ResultT]]
) -> list[ResultT]:
    groups: dict[Predictor, dict[int, TextInput]] = defaultdict(dict)
    for index, (predictor, item) in enumerate(routes):
        groups[predictor][index] = item
    results: dict[int, ResultT] = {}
    for predictor, items in groups.items():
        results.update(zip(items, run(predictor, list(items.values())), strict=True))
    return [results[index] for index in range(len(routes))]


def _count_letters(passages: list[LanguageSpan]) -> int:
    return sum(passage.letter_count for passage in passages)


def _skip_targets(
    masked_spans: list[Span], targets: list[ResolvedTarget] | None
) -> list[ResolvedTarget]:
    """Drop the mentions inside `masked_spans`. A target with no other is `unsupported_language`."""
    if targets is None:
        return [ResolvedTarget(None, None, "unsupported_language")]

    def is_masked(span: Span | None) -> bool:
        return span is not None and any(
            start <= span[0] and span[1] <= end for start, end in masked_spans
        )

    remaining = []
    for _, group in groupby(targets, attrgetter("target_index")):
        mentions = list(group)
        remaining += [mention for mention in mentions if not is_masked(mention.span)] or [
            mentions[0]._replace(span=None, status="unsupported_language")
        ]
    return remaining

"""Rule-based coreference within one English text: short forms of names, and pronouns.

Precision comes first: a word that could refer to another entity is not resolved.
"""

from bisect import bisect_right
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field

import regex

from regard._text.canonicalization import is_common_noun
from regard._text.matching import Match, fold_text
from regard._text.segmentation import WORD, find_addresses, split_sentences


def _parse_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PRONOUN_BY_TITLE = dict.fromkeys(_parse_word_set("mr sir lord"), "he") | dict.fromkeys(
    _parse_word_set("mrs ms miss dame"), "she"
)
_TITLES = frozenset(_PRONOUN_BY_TITLE) | _parse_word_set("""
    dr doctor prof professor rev reverend father pope bishop cardinal king queen prince princess
    president premier chancellor minister secretary senator sen rep representative congressman
    congresswoman governor gov mayor speaker leader ambassador commissioner judge justice attorney
    counsel lawyer prosecutor general gen admiral adm colonel col captain capt lieutenant lt
    sergeant sgt officer detective sheriff chief chairman chairwoman chair director executive ceo
    cfo founder manager coach spokesman spokeswoman spokesperson analyst official reporter
    democrat republican man woman wife husband son daughter mother brother sister friend
""")
_COMPANY_NOUNS = _parse_word_set(
    "company firm retailer manufacturer carmaker automaker airline lender insurer"
)
_COMPANY_NAME_WORDS = _parse_word_set("""
    group holdings bank airlines airways air motors motor systems technologies technology software
    industries international partners capital energy electric electronics foods pharmaceuticals
    labs media communications financial insurance services solutions entertainment stores
    aerospace logistics networks
""")
_GENERIC_NAME_WORDS = _parse_word_set("""
    general united national american british european royal first new north south east west
    global standard federal central bank
""")
"""Words that start too many names to be the short form of one."""
_NON_PERSON_PRECEDERS = _parse_word_set("the in at near across into")
_LEGAL_SUFFIXES = _parse_word_set(
    "inc corp corporation co company ltd limited llc llp plc ag sa nv gmbh"
)
_NON_NAME_WORDS = _parse_word_set("""
    a an the this that these those i we you he she it they his her its their our my him there here
    and but or so yet nor if as when while whether because since although though after before
    until once now then still also even only both neither either not no yes however meanwhile
    later earlier last next instead indeed perhaps maybe today yesterday tomorrow in on at by for
    from with without to of about against under over like unlike despite during among between
    what who why how where which is was are were has had did does can could would should asked
    monday tuesday wednesday thursday friday saturday sunday january february march september
    october november december
""")
_PARTICLES = _parse_word_set("van von de der den da di del du la le al el bin ibn")
_IGNORED_NAME_WORDS = _PARTICLES | _LEGAL_SUFFIXES | _parse_word_set("jr sr ii iii")
_PRONOUNS = {"he": "he", "him": "he", "she": "she", "her": "she"}
_COMPANY_PRONOUN = "it"
_POSSESSIVE = regex.compile(r"['’](?:[sd]|ll)$", regex.IGNORECASE)
_QUOTE = regex.compile(r'[“”"\n]')


@dataclass
class _NameToken:
    """A name of one or more words, or a single word that is not a name."""

    start: int
    end: int
    words: list[str]
    """The folded words. For a name, without initials, particles and legal suffix."""
    is_name: bool
    previous_word: str
    """The preceding word, or "" if punctuation separates it from this token."""
    previous_word_start: int
    sentence_index: int
    starts_sentence: bool
    is_quoted: bool
    has_legal_suffix: bool = False
    matches: list[Match] = field(default_factory=list)


def _split_name(name: str) -> tuple[list[str], bool]:
    """Return the words of `name` as in `_NameToken`, and whether it has a suffix like "Inc."."""
    words = [_fold_word(word) for word in WORD.findall(name)]
    significant_words = [
        word
        for word in words
        if len(word) > 1 and word not in _IGNORED_NAME_WORDS and word not in _NON_NAME_WORDS
    ]
    if len(words) > 1 and words[0] in _PARTICLES and name[0].isupper():  # "Al" is a first name.
        significant_words.insert(0, words[0])
    return significant_words, not _LEGAL_SUFFIXES.isdisjoint(words[1:])


def _is_common_word(word: str, lowercase_words: Container[str]) -> bool:
    """Return whether the folded `word` is a common noun, or occurs in lower case in its text."""
    return word in lowercase_words or is_common_noun(word)


def _tokenize_names(text: str, matches: Sequence[Match]) -> Iterator[_NameToken]:
    """Split `text` into names and other words. A token with `matches` contains no other words."""
    target_words = {
        word for name in {match.name for match in matches} for word in _split_name(name)[0]
    }
    sentence_starts = [start for start, _ in split_sentences(text)]
    pending_matches = sorted(matches, reverse=True)
    in_address = bytearray(len(text))
    for start, _, end in find_addresses(text):
        in_address[start:end] = b"\1" * (end - start)
    token: _NameToken | None = None
    is_quoted, previous_key, previous_start, previous_end = False, "", 0, 0
    for word_match in WORD.finditer(text):
        start, word = word_match.start(), _POSSESSIVE.sub("", word_match[0])
        end, key, gap = start + len(word), _fold_word(word), text[previous_end:start]
        for quote_mark in _QUOTE.findall(gap):
            is_quoted = not is_quoted if quote_mark == '"' else quote_mark == "“"
        sentence_index = bisect_right(sentence_starts, start)
        is_same_sentence = token is not None and token.sentence_index == sentence_index
        is_adjacent = is_same_sentence and len(gap.removeprefix(".")) == 1 and gap[-1].isspace()
        word_matches = []
        while pending_matches and pending_matches[-1].start < word_match.end():
            word_matches.append(pending_matches.pop())
        is_name = bool(word_matches) or (
            _may_be_name(word, key, target_words) and not in_address[start]
        )
        is_inside_match = token is not None and token.matches and start < token.end
        continues_name = (
            token is not None
            and token.is_name
            and not token.matches
            and is_name
            and not word_matches
        )
        if token is None or not (is_inside_match or (continues_name and is_adjacent)):
            if token is not None and token.words:
                yield token
            previous_word = previous_key if is_adjacent else ""
            context = previous_word, previous_start, sentence_index, not is_same_sentence, is_quoted
            token = _NameToken(start, end, [], is_name, *context)
        token.matches += word_matches
        token.end = max(token.end, end, *(match.end for match in word_matches))
        token.has_legal_suffix |= key in _LEGAL_SUFFIXES
        if (
            not token.is_name
            or key in target_words
            or (len(key) > 1 and key not in _IGNORED_NAME_WORDS)
        ):
            token.words.append(key)
        previous_key, previous_start, previous_end = key, start, end
    if token is not None and token.words:
        yield token


def _may_be_name(word: str, key: str, target_words: Container[str]) -> bool:
    if key in _PARTICLES:
        return True
    is_capitalized = word[0].isalpha() and word != word.lower()
    return is_capitalized and (
        key in target_words or not (key in _NON_NAME_WORDS or key in _TITLES)
    )


def _fold_word(word: str) -> str:
    word = _POSSESSIVE.sub("", word)
    return word.lower() if word.isascii() else fold_text(word)


@dataclass(eq=False)
class _Entity:
    name: str | None
    """The requested target name, or None for an entity that was not requested."""
    pronouns: set[str]
    """The pronouns among "he", "she" and "it" that may still refer to the entity."""
    words: set[str] = field(default_factory=set)
    first_word: str = ""
    last_word: str = ""


def resolve_coreferences(text: str, matches: Sequence[Match]) -> list[Match]:
    """Return `matches` and the later short forms and pronouns that refer to them, sorted."""
    if not matches:
        return []
    return sorted([*matches, *_CoreferenceResolver(text, matches).find_references()])


class _CoreferenceResolver:
    def __init__(self, text: str, matches: Sequence[Match]) -> None:
        self._text = text
        self._tokens = list(_tokenize_names(text, matches))
        self._lowercase_words = {
            token.words[0] for token in self._tokens if not token.is_name and not token.matches
        }
        self._entities_by_name: dict[str, _Entity] = {}
        self._entities_by_word: dict[str, _Entity] = {}
        """The entity that was most recently mentioned with each first or last word of a name."""

    def find_references(self) -> Iterator[Match]:
        previous_entities: list[_Entity] = []
        current_entities: list[_Entity] = []
        sentence_index = 0
        for token in self._tokens:
            if token.sentence_index != sentence_index and not token.is_quoted:
                sentence_index = token.sentence_index
                previous_entities, current_entities = current_entities, []
            start, entity = token.start, None
            if token.matches:
                entities = [self._register_match(token, match) for match in token.matches]
                entity = next(filter(None, entities), None)
            elif token.is_name:
                entity = self._resolve_short_form(token)
                if not (
                    token.starts_sentence
                    and len(token.words) == 1
                    and token.words[0] in self._lowercase_words
                ):
                    entity = entity or _create_unlisted_entity(token)
            elif not token.is_quoted:  # In a quotation, "she" is not the speaker.
                entity = _find_antecedent(token, current_entities, previous_entities)
                start = token.previous_word_start if token.words[0] in _COMPANY_NOUNS else start
            if entity is None:
                continue
            if entity.name is not None and not token.matches:
                yield Match(start, token.end, entity.name)
            is_location = token.is_name and token.previous_word in _NON_PERSON_PRECEDERS
            if not (
                token.is_quoted
                or entity in current_entities
                or (is_location and entity.pronouns != {_COMPANY_PRONOUN})
            ):
                current_entities = [*current_entities[:8], entity]

    def _register_match(self, token: _NameToken, match: Match) -> _Entity | None:
        surface_form = self._text[match.start : match.end]
        words, has_legal_suffix = _split_name(surface_form)
        requested_words, requested_has_suffix = _split_name(match.name)
        if not words or surface_form.split()[-1].islower():
            return None
        if (
            len(words) == 1
            and not has_legal_suffix
            and _is_common_word(words[0], self._lowercase_words)
        ):
            return None
        entity = self._entities_by_name.get(match.name)
        if entity is None:
            if (
                has_legal_suffix
                or requested_has_suffix
                or _COMPANY_NAME_WORDS.intersection([*words, *requested_words])
            ):
                pronouns = {_COMPANY_PRONOUN}
            elif len(words) > 1 or token.previous_word in _TITLES:
                pronouns = {"he", "she"}
            else:
                pronouns = set() if token.previous_word == "the" else {_COMPANY_PRONOUN}
            entity = self._entities_by_name[match.name] = _Entity(match.name, pronouns)
        if token.previous_word in _PRONOUN_BY_TITLE and _COMPANY_PRONOUN not in entity.pronouns:
            entity.pronouns = {_PRONOUN_BY_TITLE[token.previous_word]}
        for name_words in (words, requested_words):
            entity.words.update(name_words)
            if len(name_words) > 1 or (name_words and (has_legal_suffix or requested_has_suffix)):
                entity.first_word, entity.last_word = name_words[0], name_words[-1]
                self._entities_by_word[entity.first_word] = entity
                if entity.pronouns != {_COMPANY_PRONOUN}:
                    self._entities_by_word[entity.last_word] = entity
        return entity

    def _resolve_short_form(self, token: _NameToken) -> _Entity | None:
        words = token.words
        # In "Striker Smith scored", the common noun is not the first name of another Smith.
        if (
            len(words) > 1
            and words[0] not in self._entities_by_word
            and _is_common_word(words[0], self._lowercase_words)
        ):
            words = words[1:]
        for candidate in filter(None, map(self._entities_by_word.get, (words[-1], words[0]))):
            full_name = candidate.first_word, candidate.last_word
            is_full_name = len(words) > 1 and (words[0], words[-1]) == full_name
            if is_full_name or candidate.words.issuperset(words):
                return candidate if self._accept_short_form(candidate, token, words) else None
        for word in dict.fromkeys((words[0], words[-1])):
            entity = self._entities_by_word.get(word)
            is_shared = entity and (
                word == words[-1] == entity.last_word or word == words[0] != entity.last_word
            )
            if entity and is_shared and entity.pronouns != {_COMPANY_PRONOUN}:
                # A namesake makes the word ambiguous until the full name occurs again.
                del self._entities_by_word[word]
        return None

    def _accept_short_form(self, entity: _Entity, token: _NameToken, words: Sequence[str]) -> bool:
        """Return whether `token` can refer to `entity`, and update the entity's pronouns."""
        if token.has_legal_suffix and _COMPANY_PRONOUN not in entity.pronouns:
            return False
        if token.previous_word in _PRONOUN_BY_TITLE:
            if _PRONOUN_BY_TITLE[token.previous_word] not in entity.pronouns:
                return False
            entity.pronouns = {_PRONOUN_BY_TITLE[token.previous_word]}
        if _GENERIC_NAME_WORDS.issuperset(words) or _COMPANY_NAME_WORDS.issuperset(words):
            return False
        if len(words) == 1 and token.starts_sentence and words[0] in self._lowercase_words:
            return False
        if list(words) == [entity.first_word] and entity.pronouns == {"he", "she"}:
            entity.pronouns.add(_COMPANY_PRONOUN)  # Like "Goldman" for "Goldman Sachs".
        return True


def _create_unlisted_entity(token: _NameToken) -> _Entity:
    if token.previous_word in _PRONOUN_BY_TITLE:
        return _Entity(None, {_PRONOUN_BY_TITLE[token.previous_word]})
    if token.previous_word in _TITLES:
        return _Entity(None, {"he", "she"})
    if token.has_legal_suffix or _COMPANY_NAME_WORDS.intersection(token.words):
        return _Entity(None, {_COMPANY_PRONOUN})
    return _Entity(None, {"he", "she", _COMPANY_PRONOUN})


def _find_antecedent(
    token: _NameToken, current_entities: list[_Entity], previous_entities: list[_Entity]
) -> _Entity | None:
    """Return the entity that a pronoun or "the firm" refers to, or None for other words.

    Candidates come from the current sentence, or else from the previous one. Unless there is
    exactly one, the result is an unlisted entity, so that later pronouns are ambiguous too.
    """
    word = token.words[0]
    if word in _TITLES and token.previous_word in ("a", "an", "the", "his", "her", "its", "their"):
        return _Entity(None, {"he", "she"})
    if word in _COMPANY_NOUNS and token.previous_word in ("a", "another", "rival", "other"):
        return _Entity(None, {_COMPANY_PRONOUN})
    pronoun = (
        _COMPANY_PRONOUN
        if word in _COMPANY_NOUNS and token.previous_word == "the"
        else _PRONOUNS.get(word)
    )
    if pronoun is None:
        return None
    current_candidates, previous_candidates = (
        [entity for entity in entities if pronoun in entity.pronouns]
        for entities in (current_entities, previous_entities)
    )
    candidates = current_candidates or previous_candidates
    # In "Smith thanked her", the object pronoun refers to another person.
    if word in ("him", "her") and (
        current_candidates or any(entity.pronouns != {pronoun} for entity in candidates)
    ):
        return None
    if len(candidates) != 1:
        return _Entity(None, {pronoun})
    candidates[0].pronouns = {pronoun}
    return candidates[0]

"""Recognizing answers that hold no opinion, such as "n.a.", "NULL" and "No suggestions"."""

import regex

_MAX_LENGTH = 100
_FLAGS = regex.IGNORECASE | regex.VERBOSE

_EMPTY_ANSWER = r"""
      n\ ?a | k\ ?a | n\ ?v\ ?t | n\ ?d | null | nan | nil | none | nothing | undefined | idk
    | deleted | removed | unsure | (?:see|as|same\ as)\ above
    | not\ (?:applicable|provided|specified|answered|sure)
    | no\ (?:(?:further|other|more|additional|particular|specific|real|major|written)\ )?
      (?:comments?|suggestions?|remarks?|negatives?|positives?|opinion|review|idea|text|title)
      (?:\ (?:text|given|provided|left))?
    | (?:i\ )?(?:can\ ?t|cannot|do\ not|don\ ?t)\ (?:think|know|say)
    | (?:th(?:is|e)\ )?(?:guest|user|customer|reviewer)\ (?:did\ not|didn\ ?t)\ (?:leave|write)
      \ (?:a|any)\ (?:comment|review)s?
    | there\ are\ no\ comments\ available\ for\ this\ review | (?:media|image|video|audio)\ omitted
    | nada | ninguno | ninguna | nenhum | nenhuma
    | (?:sin|sem)\ (?:coment[aá]rios|sugerencias|sugestões)
    | nichts | keine(?:\ (?:angabe|anmerkungen|vorschläge))? | kein\ kommentar
    | rien(?:\ à\ signaler)? | r\ ?a\ ?s | aucune?(?:\ (?:commentaire|suggestion|remarque))?
    | niente | nulla | nessun[oa]? | nessun\ (?:commento|suggerimento)
    | niets | niks | geen(?:\ (?:commentaar|opmerkingen|suggesties))?
    | ничего | без\ комментариев | yorum\ yok | hiçbir\ şey
"""
_NO_COMPLAINT = r"""
      no | nope | yes | ok | okay | etc | same | нет | yok | nein | non
    | not\ (?:much|many|any\w*|really|yet|a\ (?:lot|thing))
    | (?:(?:i\ |we\ )?(?:have|had)\ |there\ (?:is|are|was|were)\ )?
      (?:no|(?:do\ not|don\ ?t)\ have(?:\ any)?)(?:\ \w+)?
      \ (?:cons?|pros?|complaints?|issues?|problems?|downsides?|changes?|improvements?|concerns?
          | dislikes?|drawbacks?|feedback|answer|negatives?|suggestions?|comments?)
    | (?:i\ )?(?:do\ not|don\ ?t)\ have
    | (?:(?:it|things)\ (?:is|are|was|s)\ )?(?:all|everything)(?:\ (?:is|was|s))?
      \ (?:good|fine|great|ok|okay|perfect|excellent)
    | (?:just\ )?keep\ (?:it\ up|up\ the\ \w+\ work|doing\ what\ you(?:\ re|\ are)?\ do(?:ing)?)
    | todo\ (?:bien|perfecto) | tudo\ (?:bem|ótimo) | alles\ (?:gut|bestens|goed|prima)
    | tutto\ (?:bene|perfetto) | tout\ (?:va\ bien|est\ parfait) | вс[её]\ (?:хорошо|отлично)
"""
_FILLER = r"""
      really | much | yet | so\ far | at\ all | of | any | anything | else | thanks | thank\ you
    | at\ (?:this|the)\ (?:time|moment|point) | for\ now | right\ now | in\ particular | special
    | to\ (?:add|say|report|mention|improve|change|suggest) | comes\ to\ mind | needed | required
    | (?:that\ )?i\ can\ think | from\ me
"""
_NON_ANSWER = regex.compile(rf"(?:(?:{_EMPTY_ANSWER})\ (?:(?:{_FILLER})\ )*){{1,3}}", _FLAGS)
_NON_ITEM = regex.compile(
    rf"(?:(?:{_EMPTY_ANSWER}|{_NO_COMPLAINT})\ (?:(?:{_FILLER})\ )*){{1,3}}", _FLAGS
)
_SPREADSHEET_ERROR = regex.compile(r"\s*#(?:NAME\?|VALUE!|REF!|DIV/0!|NUM!|ERROR!)\s*")
_WORD = regex.compile(r"[\p{L}\p{N}\p{Extended_Pictographic}]+")


def is_non_answer(text: str) -> bool:
    """Return whether `text` is only a placeholder or a refusal to answer, whatever the question."""
    return _matches_words(_NON_ANSWER, text) or bool(_SPREADSHEET_ERROR.fullmatch(text))


def is_empty_list(text: str) -> bool:
    """Return whether `text` says that there is nothing to list, as "All good" does for cons."""
    return _matches_words(_NON_ITEM, text)


def _matches_words(pattern: regex.Pattern[str], text: str) -> bool:
    """Match `pattern` against the words of `text`, each followed by one space."""
    if len(text := text.strip()) > _MAX_LENGTH:
        return False
    return bool(pattern.fullmatch("".join(f"{word} " for word in _WORD.findall(text))))

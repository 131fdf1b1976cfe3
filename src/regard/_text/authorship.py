"""Masking the parts of a text that its author did not write.

These are a firm's reply, quoted mail, signatures and legal notices, an agent's turns in a chat,
unticked options, and the original of a machine translation. A false match hides an opinion, so each
rule requires two signs, such as a heading and the wording that follows it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import regex

from regard._core.types import Span
from regard._text.normalization import normalize_text

_FLAGS = regex.IGNORECASE | regex.MULTILINE | regex.VERBOSE
_LINE_START = r"^[ \t]*+"
_SENTENCE_START = r"(?:^[ \t*]*+|(?<=[.!?][ \t]{1,4}))"

_POSSIBLE_MARKER = regex.compile(
    r"[\n:(\[☐□⬜◻🔲]|(?i:sent from|outlook|the owner|e-?mail|this message|intended recipient)"
)
"""Every rule needs one of these, and most texts have none."""

_FIRM_VOICE = regex.compile(
    r"""\b(?:we|our|thanks?|sorry|apolog\w+|hi|hello|dear|please|glad|welcome|help)\b""", _FLAGS
)
_FIRM = r"""(?:(?:business|hotel|property|store|shop|app)\ )?
    (?:owners?|management|manager|developer|seller|host|business|company|hotel|property|store|brand)"""
_REPLY_HEADING = regex.compile(
    rf"""(?P<certain>(?:{_SENTENCE_START}|(?<=\s)(?-i:(?=\p{{Lu}}))) (?:
          (?:response|reply)\ from\ the\ owner
        | antwort\ (?:vom|des)\ (?:inhaber|entwickler|verkäufer|eigentümer)s?
        | (?:respuesta\ del|resposta\ do|risposta\ d[ae]l|réponse\ du)
          \ (?:propri?[eé]t\w+|desarrollador|desenvolvedor|développeur|vende\w+|venditore|titolare)
        | reactie\ van\ (?:de\ )?(?:eigenaar|ontwikkelaar|verkoper)
        | ответ\ (?:владельца|разработчика|продавца|компании) | (?:işletme\ )?sahibinin\ yanıtı
      )(?=[^\n.!?:]{{0,40}}[:\r\n]|\ (?:\d|an?\ )))
    | {_SENTENCE_START} [\[(]? (?:
          (?:response|reply|answer)\ (?:from|by)\ (?:(?:the\ )?{_FIRM}|(?-i:\p{{Lu}}))
          [^\n:\]]{{0,60}}
        | {_FIRM}(?:['’]s)?\ (?:response|reply|replied|responded|answer)(?:[ ,(][^\n:\]]{{0,40}})?
      ) (?:[:\]]|(?=[\r\n])) (?!\s*+["“'‘])""",
    _FLAGS,
)
_UPDATE_HEADING = regex.compile(rf"{_LINE_START}(?:update|edit|p\.?s\b)\b", _FLAGS)
_MIN_REPLY_WORDS = 5

_MAIL_HEAD = regex.compile(r"(?:[^\n]{0,2000}+\n?){1,150}+")
"""The lines that are searched for history. quotequail is quadratic in the line count."""
_QUOTED_BLOCK = regex.compile(
    r"""^(?=[^\n]{0,200}(?:@|\d{4}\b[^\n]{0,30}\d:\d\d))[^\n]{1,200}:\s*+(?:^>[^\n]*+\n?)++""",
    _FLAGS,
)
"""An attribution in any language, with an address or a time, and the lines that it introduces."""
_QUOTED_LINES = regex.compile(r"(?:^>[^\n]*+\n?)++", _FLAGS)

_NAME_LINE = r"(?-i:\p{Lu}[\p{L}'’.-]*+(?:\ (?:\p{Lu}[\p{L}'’.-]*+|v[ao]n|de[lnr]?|d[aio])){0,3})"
_SIGNATURE = regex.compile(
    rf"""{_LINE_START} (?:
          (?:(?:with\ )?(?:best|kind|kindest|warm|warmest)\ )?regards | best(?:\ wishes|(?=,))
        | all\ the\ best | (?:yours\ )?(?:sincerely|faithfully) | yours\ truly | cheers
        | (?:many\ )?thanks(?:\ (?:and|&)\ regards)? | thank\ you
        | (?:mit\ )?(?:freundliche|beste|viele|liebe)n?\ grü(?:ß|ss)en? | (?:bien\ )?cordialement
        | (?:un\ )?saludos?(?:\ cordial(?:es)?)? | atentamente | atenciosamente | cumprimentos
        | (?:cordiali|distinti)\ saluti | (?:met\ )?vriendelijke\ groet(?:en)? | с\ уважением
        | saygılarımla
      ) (?:[,.!]?[ \t\r]*+\n\s*+|,[ ]) {_NAME_LINE} (?<![\p{{L}}]{{3}}\.) (?:[ \t\r]*+$|[ ]*[|,])
    | ^--\r?\n {_NAME_LINE} (?<=\ \p{{L}}+) [ \t\r]*+$
    | ^--[ ]\r?$""",
    _FLAGS,
)
_DEVICE_SIGNATURE = regex.compile(
    rf"""{_SENTENCE_START} (?:
          sent\ from\ (?:my\ (?:[\w+-]+\ ){{0,3}}?
            (?:i?phone|ipad|smartphone|mobile|android|galaxy|samsung|blackberry|tablet|device)
            | (?:yahoo\ )?mail|outlook) | get\ outlook\ for
        | von\ meinem\ [\w ]{{1,30}}\ gesendet | envoyé\ (?:de|depuis)\ mon\ ip
        | enviado\ (?:desde\ mi|do\ meu)\ ip | inviato\ da\ ip | verstuurd\ vanaf\ mijn
      ) [^\n]{{0,80}}+$""",
    _FLAGS,
)
_LEGAL_NOTICE = regex.compile(
    rf"""{_SENTENCE_START} (?:
          (?:(?:e-?mail\ |legal\ )?disclaimer|confidentiality(?:\ not(?:ic)?e)?|legal\ notice)
          \W{{1,6}} (?=[^\n]{{0,300}}?\b(?:liab|confidential|privileged|recipient|addressee))
        | (?:(?:important|notice|caution|warning)[\w ]{{0,8}}:\ )?
          (?:this|the\ (?:information|contents?)\ (?:contained\ |transmitted\ )?(?:in|of)\ this)
          \ (?:electronic\ )?(?:e-?mail|message|communication|transmission)\b[^.\n]{{0,100}}?
          \b(?:is|are|may\ be|contains?)\ (?:\w+\ ){{0,3}}?
          (?:confidential|privileged|intended\ (?:solely|only|exclusively|for\ the))
        | if\ you\ are\ not\ the\ (?:intended|named)\ (?:recipient|addressee)
        | please\ consider\ the\ environment\ before\ printing
        | (?:diese\ e-?mail|este\ (?:mensaje|correo)|ce\ (?:message|courriel)
            | dit\ (?:bericht|e-?mail) | est[ae]\ (?:mensagem|e-?mail)
            | quest[oa]\ (?:messaggio|e-?mail))
          [^.\n]{{0,120}}?(?:vertraulich|confiden[ct]i|vertrouwelijk|riservat)
      ) (?:[^\n]++|\n(?![ \t\r]*\n))*+""",
    _FLAGS,
)
_EXTERNAL_BANNER = regex.compile(
    rf"""{_SENTENCE_START} (?:\[?(?:caution|warning|external(?:\ e-?mail)?)[\]:!\s-]{{1,5}})?
    this\ (?:e-?mail|message)\ (?:came|comes|originated|originates|was\ sent|is)\ from
    \ (?:outside|an\ external)[^.\n]{{0,100}}+\.?
    (?:\s*+(?=[^.]{{0,200}}?\b(?:links|attachments|suspicious|phishing))
      [^.]{{1,250}}+\.){{0,3}}""",
    _FLAGS,
)

_SPEAKER_LABEL = regex.compile(
    rf"""{_SENTENCE_START} (?:[\[(]?\d[\d:./\ -]{{3,20}}(?:[ap]m)?[\])]?[\ -]{{1,3}})?
    (?P<speaker>\p{{L}}[\w'’-]{{0,20}}+(?:\ [\w'’-]{{1,20}}+){{0,2}}(?:\ \([\w\ ]{{1,20}}\))?)
    (?:\ [\[(][\d:\ apm]{{4,11}}[\])])? \ ?:(?=\s)""",
    _FLAGS,
)
_CUSTOMER_ROLE = regex.compile(
    r"""(?:^|\() (?:customer|client[e]?|user|visitor|caller|guest|patient|participant|respondent
        | interviewee|kunde|kundin|klant|клиент|müşteri) \ ?\d* (?:$|\)|\ \()""",
    _FLAGS,
)
_AGENT_ROLE = regex.compile(
    r"""\b(?:agent[e]?|advis[eo]r|operator|rep|representative|(?:chat)?bot|assistant|interviewer
        | moderator|q|berater|conseiller|operador|operatore|atendente|medewerker
        | оператор|temsilci)\b""",
    _FLAGS,
)
_SERVICE_ROLE = regex.compile(r"\b(?:support|service|staff|team|admin|helpdesk)\b", _FLAGS)
_BLANK_LINE = regex.compile(r"\n[ \t\r]*\n")

_CHECKBOX = regex.compile(
    r"(?P<empty>[☐□⬜◻🔲]|\[[ _]?\]|\([ _]\))\ufe0f?|[☑☒✅✔✓■🔳]\ufe0f?|[\[(] ?[xX✓✔] ?[\])]"
)
_LINE = regex.compile(r"[^\r\n]+")

_TRANSLATION_HEADING = regex.compile(
    r"""\((?:translated\ by|übersetzt\ von|traduit\ par|traducido\ por|traducción\ de
        | traduzido\ pelo|tradotto\ da|traduzione\ di|vertaald\ door|переведено)\ google\)
    | \((?:von\ google\ übersetzt|google\ tarafından\ çevrildi)\)""",
    _FLAGS,
)
_ORIGINAL_HEADING = regex.compile(
    r"\((?:(?:texto|avis)\ )?(?:originale?|origineel|orijinal|оригинал|d'origine)\)", _FLAGS
)


def mask_third_party_text(text: str) -> str:
    """Return `text` with the parts that its author did not write masked. Offsets are unchanged."""
    normalized = normalize_text(text)
    if not _POSSIBLE_MARKER.search(normalized.text):
        return text
    visible_text, masked_spans = normalized.text, []
    for find_spans in _RULES:
        spans = [(start, end) for start, end in find_spans(visible_text) if start < end]
        visible_text = mask_spans(visible_text, spans)
        masked_spans += spans
    return mask_spans(text, [normalized.to_source_span(*span) for span in masked_spans])


def mask_spans(text: str, spans: Iterable[Span]) -> str:
    """Replace the characters in `spans` with line breaks, which no mention or phrase crosses."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            pieces += [text[position:start], "\n" * (end - max(start, position))]
            position = end
    return "".join(pieces) + text[position:] if pieces else text


def _find_section_end(text: str, start: int) -> int:
    """Return where the author resumes after `start` with an update or a postscript, if at all."""
    heading = _UPDATE_HEADING.search(text, start)
    return heading.start() if heading else len(text)


def _find_firm_replies(text: str) -> Iterator[Span]:
    end = 0
    for heading in _REPLY_HEADING.finditer(text):
        if heading.start() < end:
            continue
        opening = text[heading.end() : heading.end() + 200]
        # A customer may write "Response from management: none" or "Seller response: very slow".
        if heading["certain"] or (
            _FIRM_VOICE.search(opening.lstrip().partition("\n\n")[0])
            and len(opening.split()) >= _MIN_REPLY_WORDS
        ):
            end = _find_section_end(text, heading.end())
            yield heading.start(), end


def _find_mail_history(text: str, *, skips_headers: bool = True) -> Iterator[Span]:
    """Yield the earlier mails in `text`. If `skips_headers`, `text` may start with its headers."""
    if "\n" not in text or ":" not in text:
        return
    import quotequail

    head = next(_MAIL_HEAD.finditer(text))[0]
    parts = quotequail.unwrap(head) or {}
    top, body, bottom = (parts.get(name, "") for name in ("text_top", "text", "text_bottom"))
    # The route "From: London", "To: Paris" and the sentence "On Monday they wrote:" are no mail.
    has_history = "from" in parts and (
        "subject" in parts or regex.search(r"[@\d]", parts["from"] + parts.get("date", ""))
    )
    if has_history and (top or bottom):
        yield head.find(top) + len(top), head.rfind(bottom) if bottom else len(text)
    elif has_history and skips_headers and body and (body_start := head.rfind(body)) > 0:
        for start, end in _find_mail_history(text[body_start:], skips_headers=False):
            yield body_start + start, body_start + end
    block = _QUOTED_BLOCK.search(text)
    if block:
        yield block.span()
    if has_history or block:
        yield from (lines.span() for lines in _QUOTED_LINES.finditer(text))


def _find_signatures(text: str) -> Iterator[Span]:
    content_start = len(text) - len(text.lstrip())
    if signature := _SIGNATURE.search(text, content_start + 1):
        yield signature.start(), _find_section_end(text, signature.end())
    yield from (line.span() for line in _DEVICE_SIGNATURE.finditer(text, content_start + 1))


def _find_notices(text: str) -> Iterator[Span]:
    for pattern in _EXTERNAL_BANNER, _LEGAL_NOTICE:
        yield from (notice.span() for notice in pattern.finditer(text))


def _find_agent_turns(text: str) -> Iterator[Span]:
    """Yield the turns of everyone but the customer in a transcript, and the customer's labels."""
    labels = list(_SPEAKER_LABEL.finditer(text)) if text.count(":") > 1 else []
    counts = Counter(label["speaker"] for label in labels)
    if len(counts) < 2:
        return
    customers = set(filter(_CUSTOMER_ROLE.search, counts))
    agents = set(filter(_AGENT_ROLE.search, counts))
    if customers:
        agents |= {name for name in counts if counts[name] > 1 or _SERVICE_ROLE.search(name)}
    turns = [
        (label, next_label.start() if next_label else len(text))
        for label, next_label in pairwise([*labels, None])
        if label
    ]
    agent_spans = []
    for label, end in turns:
        if label["speaker"] in agents - customers:
            blank_line = _BLANK_LINE.search(text, label.end(), end)
            agent_spans.append((label.start(), blank_line.start() if blank_line else end))
    # "Agent: rude" and "Support: slow" are ratings, unless a speaker recurs or sounds like a firm.
    is_transcript = (
        (customers and any(map(_AGENT_ROLE.search, agents)))
        or (customers and any(counts[name] > 1 for name in customers))
        or any(counts[name] > 1 for name in agents)
        or any(_FIRM_VOICE.search(text, *span) or "?" in text[slice(*span)] for span in agent_spans)
    )
    if agent_spans and is_transcript:
        yield from agent_spans
        yield from (label.span() for label in labels if label["speaker"] in customers)


def _find_unticked_options(text: str) -> Iterator[Span]:
    """Yield each unticked option, and the boxes of the ticked ones."""
    if {bool(box["empty"]) for box in _CHECKBOX.finditer(text)} != {True, False}:
        return
    for line in _LINE.finditer(text):
        boxes = list(_CHECKBOX.finditer(text, *line.span()))
        if not boxes:
            continue
        if text[boxes[-1].end() : line.end()].strip():  # Each box precedes its option.
            boundaries = [*(box.start() for box in boxes), line.end()]
        else:
            heading_end = text.rfind(":", line.start(), boxes[0].start()) + 1
            boundaries = [heading_end or line.start(), *(box.end() for box in boxes)]
        for box, option_span in zip(boxes, pairwise(boundaries), strict=True):
            yield option_span if box["empty"] else box.span()


def _find_translated_original(text: str) -> Iterator[Span]:
    """Yield all but the translation, so that each opinion is counted once."""
    if not (heading := _TRANSLATION_HEADING.search(text)):
        return
    if original := _ORIGINAL_HEADING.search(text, heading.end()):
        yield from (heading.span(), (original.start(), len(text)))
    elif regex.search(r"\w", text, pos=heading.end()):
        yield 0, heading.end()


_RULES: tuple[Callable[[str], Iterable[Span]], ...] = (
    _find_mail_history,
    _find_firm_replies,
    _find_translated_original,
    _find_notices,
    _find_agent_turns,
    _find_signatures,
    _find_unticked_options,
)
"""Each rule sees the text as the earlier ones have masked it."""

import re

import pytest

from regard._text.coreference import resolve_coreferences
from regard._text.matching import Match, TextIndex

# Brackets mark the expected references to the first of the names.
CASES = [
    (["Ann Lee"], "[Ann Lee] won. [Lee]'s rivals wept. But [Lee] and Senator [Lee] left."),
    (["Ann Lee"], "Lee is a name. [Ann Lee] studied at Lee College, near a lee shore."),
    (["Ann Lee"], "[Ann Lee] met Tom Lee. Lee lied. [Ann Lee] left, and [Lee] wept."),
    (["Ann Lee", "Tom Lee"], "Tom Lee lost. Lee wept. [Ann Lee] won. [Lee] smiled."),
    (["Ann Lee"], "Ms. [Ann Lee] won. Mr. Lee did not. [Ann B. Lee] smiled."),
    (["Ann Lee"], "[Ann Lee] won in Paris. [She] smiled. They praised [her]. He did not."),
    (["Ann Lee"], "[Ann Lee] met Sue Park. She smiled."),
    (["Ann Lee"], "[Ann Lee] met a lawyer. She smiled."),
    (["Ann Lee"], "[Ann Lee] won. It rained. She smiled."),
    (["Ann Lee"], '"She is great," [Ann Lee] said, and thanked her. "She won," [she] added.'),
    (["Al Roe"], "[Al Roe] left. [Roe] had founded the Roe Company."),
    (["Tim Cook"], "[Tim Cook] said the company would cook. Cook it slowly, said [Cook]."),
    (["Acme Corp"], "[Acme Corp]. fell. [Acme] cut jobs. [The company] is weak, he said."),
    (["Acme Holdings"], "[Acme Holdings] sued Acme Bank. The company lost. [Acme] won."),
    (["Acme"], "[Acme] cut jobs. [The firm] is weak."),
    (["General Motors"], "[General Motors] rose. General Mills fell. Motors hum, said a General."),
    (["Delivery"], "[Delivery] was late. The company was sorry."),
    (["battery life"], "[Battery life] is poor. Life is hard, she said."),
]


@pytest.mark.parametrize(("names", "annotated_text"), CASES)
def test_only_unambiguous_references_are_resolved(names, annotated_text):
    text = re.sub(r"[\[\]]", "", annotated_text)
    matches = [Match(*span, name) for name in names for span in TextIndex(text).find_mentions(name)]
    for start, end, name in reversed(resolve_coreferences(text, matches)):
        if name == names[0]:
            text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    assert text == annotated_text

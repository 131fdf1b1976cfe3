"""Run the behavioural suite, and print its pass rates and failures as Markdown.

    python benchmarks/behaviour.py [--model DIR] [--threads N]

The cases are in behaviour.toml. Some have several variants: with other names, in other letter
cases, inside long texts. A case passes only if every target in every variant gets its label.
"""

import argparse
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import regard

_CASES_PATH = Path(__file__).with_suffix(".toml")
_ANNOTATION = re.compile(r"\[([-=+])(.+?)\]")
_MARKUP_LENGTH = len("[+]")
_LABELS = {"-": "negative", "=": "neutral", "+": "positive"}


class Case(NamedTuple):
    kind: str
    domain: str
    sentence: str
    variants: dict[str, str]
    """The annotated texts to run, by a name that says how each differs from `sentence`."""


def read_cases() -> Iterator[Case]:
    suite = tomllib.loads(_CASES_PATH.read_text(encoding="utf-8"))
    substitutions = [
        {"person_a": people[a], "person_b": people[b], "firm_a": firms[a], "firm_b": firms[b]}
        for people, firms in zip(suite["names"]["people"], suite["names"]["firms"], strict=True)
        for a, b in ((0, 1), (1, 0))
    ]
    for kind, domains in suite["cases"].items():
        for domain, sentences in domains.items():
            for sentence in sentences:
                variants = {"": sentence}
                if kind == "swapped names":
                    variants = {
                        f"names {number}": sentence.format_map(names)
                        for number, names in enumerate(substitutions, 1)
                    }
                yield Case(kind, domain, sentence, variants)
    for domain, sentences in suite["cases"]["plain opinion"].items():
        for sentence in sentences:
            case_variants = {
                "lower": sentence.lower(),
                "upper": sentence.upper(),
                "title": sentence.title(),
            }
            yield Case("letter case", domain, sentence, case_variants)
            terminated = sentence if sentence.endswith((".", "!")) else sentence + "."
            contexts = {name: text.format(terminated) for name, text in suite["contexts"].items()}
            yield Case("inside a long review", domain, sentence, contexts)


def parse_annotations(annotated_text: str) -> tuple[str, dict[tuple[int, int], str]]:
    """Return the text without its markup, and the label of each annotated span."""
    labels = {}
    for index, match in enumerate(_ANNOTATION.finditer(annotated_text)):
        start = match.start() - _MARKUP_LENGTH * index
        labels[start, start + len(match[2])] = _LABELS[match[1]]
    return _ANNOTATION.sub(r"\2", annotated_text), labels


def find_errors(model: regard.Model, case: Case) -> list[str]:
    errors = []
    for name, annotated_text in case.variants.items():
        text, labels = parse_annotations(annotated_text)
        for mention, label in zip(model.predict(text, list(labels)), labels.values(), strict=True):
            if mention.label != label:
                errors.append(f"{mention.text}: {mention.label}" + (f" ({name})" if name else ""))
    return errors


def format_report(results: list[tuple[Case, list[str]]]) -> str:
    domains = list(dict.fromkeys(case.domain for case, _ in results))
    passed: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for case, errors in results:
        for kind in (case.kind, "all"):
            for domain in (case.domain, "all"):
                passed[kind, domain].append(not errors)
    lines = [_format_row("Kind", *map(str.title, domains), "All", "Pass rate")]
    lines.append(_format_row("---", *["---:"] * (len(domains) + 2)))
    for kind in [*dict.fromkeys(case.kind for case, _ in results), "all"]:
        cells = [passed[kind, domain] for domain in [*domains, "all"]]
        counts = (f"{sum(cell)}/{len(cell)}" for cell in cells)
        lines.append(
            _format_row(kind.capitalize(), *counts, f"{sum(cells[-1]) / len(cells[-1]):.0%}")
        )
    lines += ["", "Failures, with the expected labels as [+positive], [-negative], [=neutral]:", ""]
    lines += [_format_row("Kind", "Case", "Predicted"), _format_row("---", "---", "---")]
    lines += [
        _format_row(case.kind, f"`{case.sentence}`", "; ".join(errors))
        for case, errors in results
        if errors
    ]
    return "\n".join(lines)


def _format_row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", metavar="DIR", help="(default: the bundled model)")
    parser.add_argument("--threads", metavar="N", type=int)
    arguments = parser.parse_args()
    model = regard.load(arguments.model, threads=arguments.threads)
    if set(model.labels) != set(_LABELS.values()):
        parser.error(f"the suite needs a model with the labels {', '.join(_LABELS.values())}")
    print(format_report([(case, find_errors(model, case)) for case in read_cases()]))


if __name__ == "__main__":
    main()

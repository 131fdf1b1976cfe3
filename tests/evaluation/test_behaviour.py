import runpy
from collections import Counter
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

suite = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/behaviour.py"))


def test_annotations_are_parsed_into_spans():
    text, labels = suite.parse_annotations("😀 [+tea] and [-rye bread]")
    assert {text[start:end]: label for (start, end), label in labels.items()} == {
        "tea": "positive",
        "rye bread": "negative",
    }


def test_every_kind_has_enough_well_formed_cases():
    cases = list(suite.read_cases())
    assert min(Counter(case.kind for case in cases).values()) >= 30
    for case in cases:
        for annotated_text in case.variants.values():
            text, labels = suite.parse_annotations(annotated_text)
            assert labels and not set(text) & set("[]{}"), annotated_text


def test_one_failing_variant_fails_a_case_and_is_listed(model):
    passing, failing = "The [+soup] was wonderful.", "The [+soup] was disgusting."
    cases = [
        suite.Case("plain", "reviews", "first", {"": passing}),
        suite.Case("plain", "reviews", "second", {"a": passing, "b": failing}),
    ]
    report = suite.format_report([(case, suite.find_errors(model, case)) for case in cases])
    assert "| Plain | 1/2 | 1/2 | 50% |" in report
    assert report.endswith("| plain | `second` | soup: negative (b) |")


def test_pass_rates_of_the_bundled_model(model):
    results = [(case.kind, not suite.find_errors(model, case)) for case in suite.read_cases()]
    assert fmean(passed for _, passed in results) >= 0.91
    assert fmean(passed for kind, passed in results if kind == "comparison") >= 0.6

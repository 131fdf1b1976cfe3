"""A floor on `kinds-2.jsonl`, which is model-written, model-labelled and never trained on."""

import json
from pathlib import Path

import regard

CASES_PATH = Path(__file__).parents[1] / "kinds-2.jsonl"
MIN_PASS_RATE = 0.9


def is_correct(model, case):
    if "want" in case:
        results = [mention.to_dict() for mention in model.predict(case["text"], [case["target"]])]
        expected_results = case["want"]
    else:
        extraction = model.extract(case["text"])
        has_complaint = any(opinion.label == "negative" for opinion in extraction.opinions)
        fields = {"status": extraction.status, "text_sentiment": extraction.label}
        results, expected_results = [fields | {"complaint": has_complaint}], [case["opinions_want"]]
    return len(results) == len(expected_results) and all(
        expected.items() <= result.items()
        for result, expected in zip(results, expected_results, strict=True)
    )


def test_pass_rate_is_at_least_the_floor(multilingual):
    model = regard.load()
    cases = list(map(json.loads, CASES_PATH.read_text("utf-8").splitlines()))
    failures = [case["text"] for case in cases if not is_correct(model, case)]
    assert 1 - len(failures) / len(cases) >= MIN_PASS_RATE, failures

"""Whether targets that a review sheet rejects are gone from texts that the model has not seen.

    python benchmarks/reject.py --data DIR [--rows 300] [--seed 0] [--threads N]

It follows the guide with M-ABSA's phone reviews, which the bundled model never saw. The model finds
targets in the training split's texts, and `review` picks the rows. The corpus stands in for a user:
a mention that overlaps none of its targets is "not a target", and the others get its label.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pandas

import regard
from regard._core.types import Annotation, Example, Span
from regard._io.corpora.corpus import read_corpus
from regard._io.corpora.labels import NOT_A_TARGET, spans_overlap
from regard._text.canonicalization import get_canonical_key


def find_annotation(example: Example, span: Span) -> Annotation | None:
    return next(
        (
            annotation
            for annotation in example.annotations
            if spans_overlap(span, (annotation.start, annotation.end))
        ),
        None,
    )


def create_corrected_sheet(
    model: regard.Model, examples: Sequence[Example], rows: int
) -> pandas.DataFrame:
    texts = pandas.DataFrame({"text": [example.text for example in examples]})
    sheet = regard.review(regard.analyze_frame(texts, model=model), rows=rows)
    for index, row in sheet[sheet.mention != ""].iterrows():
        example = examples[row["row"] - 1]
        shift = example.text.index(row.text)  # A long text is cut to the sentences around it.
        target = find_annotation(example, (shift + row.mention_start, shift + row.mention_end))
        sheet.loc[index, "label"] = (target.label or row.label) if target else NOT_A_TARGET
    return sheet


def predict_spans(model: regard.Model, examples: Sequence[Example]) -> list[list[Span]]:
    results = model.predict_many(example.text for example in examples)
    return [
        [
            (mention.start, mention.end)
            for mention in row
            if mention.start is not None and mention.end
        ]
        for row in results
    ]


def compare_models(
    examples: Sequence[Example], sheet: pandas.DataFrame, old: regard.Model, new: regard.Model
) -> dict[str, list[bool]]:
    """For each kind of mention that the old model finds, whether the new one finds it too."""
    is_rejected = sheet.label == NOT_A_TARGET
    rejected, accepted = (
        set(map(get_canonical_key, sheet.mention[mask])) for mask in (is_rejected, ~is_rejected)
    )
    kinds = {
        "Wrong, under a name that the sheet only rejects": [],
        "Wrong, under a name that it both rejects and accepts": [],
        "Wrong, under any other name": [],
        "Right": [],
    }
    for example, *pair in zip(
        examples, predict_spans(old, examples), predict_spans(new, examples), strict=True
    ):
        for span in pair[0]:
            name = get_canonical_key(example.text[slice(*span)])
            kind = (
                3
                if find_annotation(example, span)
                else 2
                if name not in rejected
                else name in accepted
            )
            list(kinds.values())[kind].append(
                any(spans_overlap(span, other_span) for other_span in pair[1])
            )
    return kinds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    train, dev, test = (
        read_corpus(arguments.data / f"m-absa/phone/{split}.txt").examples
        for split in ("train", "dev", "test")
    )
    training_texts = {example.text for example in train}
    old = regard.load(threads=arguments.threads)
    sheet = create_corrected_sheet(old, train, arguments.rows)
    with tempfile.TemporaryDirectory() as directory:
        started = time.process_time()
        options = {"seed": arguments.seed, "threads": arguments.threads}
        new = regard.train(sheet, Path(directory) / "mine", from_model="default", **options)
        print(f"{(sheet.label == NOT_A_TARGET).sum()} of {len(sheet)} rows were rejected.")
        print(f"Training took {time.process_time() - started:.0f} s of processor time.\n")
        print("| Split | Mentions found before | Count | No longer found |\n|---|---|---|---|")
        for name, examples in {"dev": dev, "test": test}.items():
            unseen = [example for example in examples if example.text not in training_texts]
            for kind, is_still_found in compare_models(unseen, sheet, old, new).items():
                removed_share = (
                    f"{is_still_found.count(False) / len(is_still_found):.0%}"
                    if is_still_found
                    else "-"
                )
                print(f"| {name} | {kind} | {len(is_still_found):,} | {removed_share} |")


if __name__ == "__main__":
    main()

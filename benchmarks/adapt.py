"""What 300 corrected rows gain in a new domain, and what the model forgets elsewhere.

    python benchmarks/adapt.py --data DIR [--split dev] [--rows 300] [--seed 0]

It follows the guide with M-ABSA's phone reviews, which the bundled model never saw: `analyze` on
the training split's targets, `review`, the corpus's labels in place of a user's corrections, then
`train --from default`. Use `--split dev` when choosing settings. The sheet holds labels alone, so
the second table shows what the heads that it does not teach have kept.
"""

import argparse
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import fmean

import openpyxl

import regard
from regard._cli.main import main as regard_main
from regard._inference.batching import count_usable_cores
from regard._io.corpora.corpus import read_corpus
from regard._io.tables.writer import write_table

OTHER_DOMAINS = {
    "test": {
        "Restaurant": "semeval14/Restaurants_Test_Gold.xml.seg",
        "Laptop": "semeval14/Laptops_Test_Gold.xml.seg",
        "MAMS": "mams/test.xml",
        "Twitter": "twitter/test.raw",
        "NewsMTSC rw": "newsmtsc/rw/test.jsonl",
    },
    "dev": {"MAMS": "mams/val.xml", "NewsMTSC rw": "newsmtsc/rw/dev.jsonl"},
}
TRIPLETS = ("14res", "14lap")


def run_command(*arguments: object) -> None:
    if status := regard_main([str(argument) for argument in arguments]):
        raise SystemExit(status)


def create_corrected_sheet(data: Path, directory: Path, rows: int) -> Path:
    mentions = [
        (
            example.text,
            example.text[annotation.start : annotation.end],
            annotation.start,
            annotation.end,
            annotation.label,
        )
        for example in read_corpus(data / "m-absa/phone/train.txt").examples
        for annotation in example.annotations
        if annotation.label is not None
    ]
    source, results, sheet = (
        directory / name for name in ("reviews.csv", "results.csv", "sheet.xlsx")
    )
    write_table(source, ["text", "target", "start", "end"], (mention[:4] for mention in mentions))
    run_command("analyze", source, "-o", results)
    run_command("review", results, "-o", sheet, "--rows", rows)

    workbook = openpyxl.load_workbook(sheet)
    header, *lines = workbook.worksheets[0].rows
    columns = [cell.value for cell in header]
    for line in lines:
        line[columns.index("label")].value = mentions[int(line[columns.index("row")].value) - 1][4]
    workbook.save(sheet)
    return sheet


def compare_other_heads(data: Path, split: str, old: regard.Model, new: regard.Model) -> list[str]:
    lines = ["| Other heads | Before | After |", "|---|---|---|"]
    files = [data / f"aste/{name}/{split}_triplets.txt" for name in TRIPLETS]
    results = (regard.evaluate(files, model=model) for model in (old, new))
    for name, *pair in zip(TRIPLETS, *results, strict=True):
        for field in ("phrases_overlapping", "triplets_overlapping"):
            cells = " | ".join(f"{100 * getattr(result.opinions, field).f1:.1f}" for result in pair)
            lines.append(f"| ASTE {name}, {field.replace('_', ', ')}, F1 | {cells} |")

    texts = [example.text for example in read_corpus(data / f"m-absa/hotel/{split}.txt").examples]
    pairs = list(zip(old.extract_many(texts), new.extract_many(texts), strict=True))
    topics = [
        opinion.topic == other.topic
        for before, after in pairs
        for opinion, other in product(before.opinions, after.opinions)
        if (opinion.start, opinion.phrase_start) == (other.start, other.phrase_start)
    ]
    same = {
        "whole-text labels": [extraction.label == other.label for extraction, other in pairs],
        "topics": topics,
    }
    return lines + [
        f"| Hotel, {name} as before | | {100 * fmean(matches):.1f} |"
        for name, matches in same.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=list(OTHER_DOMAINS), default="test")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    files = {"Phone (new)": f"m-absa/phone/{arguments.split}.txt"} | OTHER_DOMAINS[arguments.split]
    paths = [arguments.data / file for file in files.values()]

    with tempfile.TemporaryDirectory() as temporary_directory:
        sheet, adapted = (
            create_corrected_sheet(arguments.data, Path(temporary_directory), arguments.rows),
            Path(temporary_directory),
        )
        started = time.perf_counter()
        run_command(
            "train", sheet, "--from", "default", "-o", adapted / "mine", "--seed", arguments.seed
        )
        print(
            f"Training took {time.perf_counter() - started:.0f} s on "
            f"{count_usable_cores()} cores.\n"
        )
        models = regard.load(), regard.load(adapted / "mine")
        results = [regard.evaluate(paths, model=model) for model in models]
        head_lines = compare_other_heads(arguments.data, arguments.split, *models)

    print("| Corpus | Mentions | Before | After |\n|---|---|---|---|")
    for name, *pair in zip(files, *results, strict=True):
        cells = " | ".join(
            f"{100 * result.accuracy:.1f}/{100 * result.macro_f1:.1f}" for result in pair
        )
        print(f"| {name} | {pair[0].scored:,} | {cells} |")
    print("", *head_lines, sep="\n")


if __name__ == "__main__":
    main()

"""Build a shipped model, or analyze its labels. To resume after an interruption, run it again."""

import argparse
import json
import logging
from pathlib import Path

from recipe.config import RECIPE_DIRECTORY, read_recipe
from recipe.curve import measure_agreement, measure_curve_point
from recipe.data import read_datasets, read_held_out_texts, remove_held_out
from recipe.measure import measure_validation
from recipe.our_labels import write_jsonl
from recipe.pipeline import build_continued_model, build_initial_model, update_card
from recipe.unsure import select_uncertain_texts
from regard import load
from regard._core.console import log


def main() -> None:
    arguments = _create_parser().parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    data_directory, recipe = arguments.data, read_recipe(arguments.config)
    work_directory = arguments.work or Path("checkpoints", arguments.config.stem)
    if arguments.step == "unsure":
        model = load(arguments.model)
        rows = select_uncertain_texts(
            model, data_directory, arguments.sample_size, arguments.selection_size
        )
        write_jsonl(arguments.output, rows)
        return
    datasets = read_datasets(recipe, data_directory)
    if arguments.step == "agreement":
        print(json.dumps(measure_agreement(data_directory, datasets)))
        return
    if arguments.step == "validate":
        for model_name in arguments.models:
            scores = measure_validation(load(model_name), datasets)
            print(json.dumps({"model": model_name} | scores), flush=True)
        return
    shipped_directory = RECIPE_DIRECTORY.parent / recipe.output
    if arguments.step == "measure":
        update_card(recipe, datasets, arguments.output or shipped_directory)
        return
    held_out_texts = read_held_out_texts(datasets, recipe, data_directory, arguments.held_out)
    remove_held_out(datasets, held_out_texts, data_directory, work_directory)
    if arguments.step == "curve":
        for size in arguments.sizes:
            print(
                json.dumps(measure_curve_point(recipe, datasets, work_directory, size)), flush=True
            )
        return
    # The first stage of a two-stage recipe must not overwrite the shipped model.
    initial_directory = work_directory / "initial" if recipe.continued else shipped_directory
    if arguments.step == "model":
        build_initial_model(recipe, datasets, work_directory, arguments.output or initial_directory)
    else:
        start_directory = arguments.start or initial_directory
        output_directory = arguments.output or shipped_directory
        build_continued_model(recipe, datasets, start_directory, work_directory, output_directory)


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m recipe", description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)

    def add_step(name: str, summary: str) -> argparse.ArgumentParser:
        step = steps.add_parser(name, help=summary, description=summary)
        step.add_argument("--data", type=Path, required=True, help="the directory of corpora")
        step.add_argument("--config", type=Path, default=RECIPE_DIRECTORY / "english.toml")
        step.add_argument("--work", type=Path, help="(default: checkpoints/CONFIG)")
        return step

    model = add_step("model", "Train, export, calibrate and score a model.")
    model.add_argument(
        "-o",
        "--output",
        type=Path,
        help="(default: WORK/initial if the config has a second stage, or else its `output`)",
    )
    continued = add_step("continue", "Run the config's second stage on the output of `model`.")
    continued.add_argument("--start", type=Path, help="a model directory (default: WORK/initial)")
    measure = add_step("measure", "Score a shipped model again, and rewrite its card.")
    for step in continued, measure:
        step.add_argument("-o", "--output", type=Path, help="(default: the config's `output`)")
    validate = add_step("validate", "Print the validation scores of candidate models.")
    validate.add_argument("models", nargs="+", metavar="MODEL", help="a model directory")
    unsure = add_step("unsure", "Save the unlabelled texts on which a model is least confident.")
    unsure.add_argument("--model", help="(default: the bundled model)")
    unsure.add_argument(
        "--sample-size", type=int, default=1000, help="texts to score from each file"
    )
    unsure.add_argument(
        "--selection-size", type=int, default=200, help="texts to save from each file"
    )
    unsure.add_argument("-o", "--output", type=Path, required=True, help="a .jsonl.gz file")
    add_step("agreement", "Score the texts that were labelled twice.")
    curve = add_step("curve", "Train a small network on growing subsets of our labels.")
    curve.add_argument("--sizes", type=int, nargs="+", default=[1000, 4000, 16000])
    for step in model, continued, curve:
        step.add_argument(
            "--held-out",
            type=Path,
            nargs="+",
            default=[],
            metavar="JSONL",
            help="files whose lines have a further `text` that training must not see",
        )
    return parser


if __name__ == "__main__":
    main()

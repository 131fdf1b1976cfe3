"""The subcommands that build and score models: `train`, `evaluate`, `models` and `reproduce`."""

import argparse
import json
from itertools import groupby
from operator import attrgetter
from pathlib import Path

from regard._cli.arguments import (
    add_flags_by_name,
    add_labelled_file_flags,
    add_model_flags,
    add_settings_flag,
    add_threads_flag,
    parse_positive_integer,
)
from regard._core.errors import InputError, require_extra
from regard._core.types import serialize
from regard._papers.catalog import read_catalog

_VECTORS_HELP = "word vectors: a GloVe or word2vec text file, or a spaCy model directory"


def add_train_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="a labelled file to train on")
    parser.add_argument(
        "-o", "--output", metavar="DIR", required=True, help="the model directory to write"
    )
    parser.add_argument(
        "--arch",
        metavar="NAME",
        help="train a new model of this architecture; `regard models` lists the names",
    )
    parser.add_argument(
        "--from",
        dest="from_model",
        metavar="MODEL",
        help="fine-tune this model and keep its labels: a directory, 'default' or 'multilingual'",
    )
    parser.add_argument(
        "--dev",
        metavar="FILE",
        help="a labelled file for validation (default: a held-out part of the training data)",
    )
    parser.add_argument("--vectors", metavar="PATH", help=_VECTORS_HELP)
    parser.add_argument(
        "--encoder",
        metavar="NAME",
        help="a pretrained BERT or RoBERTa encoder: a Hugging Face name or a directory",
    )
    parser.add_argument(
        "--epochs", metavar="N", type=parse_positive_integer, help="the maximum number of epochs"
    )
    parser.add_argument(
        "--seed", metavar="N", type=int, default=0, help="the random seed (default: %(default)s)"
    )
    add_threads_flag(parser)
    parser.add_argument(
        "--find-targets",
        action="store_true",
        help="also train the model to find targets; the files must label every target",
    )
    add_settings_flag(parser, "override a network size or a training setting")
    add_labelled_file_flags(parser)


def run_train(arguments: argparse.Namespace) -> None:
    """Train a model on your own labelled data.

    Each FILE is a table with text, target and label columns, and optionally phrase, topic and
    text_label columns, or a file in a corpus format such as SemEval XML.

    Without --arch or --from, the bundled model is adapted to your labels, offline. That is the best
    choice for a few hundred rows. To resume after an interruption, run the same command again.

      regard train labelled.csv -o my-model
    """
    from regard._inference.model_store import read_manifest
    from regard._training.model_export import format_validation_table
    from regard._training.train import train

    model = train(
        arguments.files,
        arguments.output,
        arch=arguments.arch,
        dev=arguments.dev,
        vectors=arguments.vectors,
        encoder=arguments.encoder,
        from_model=arguments.from_model,
        epochs=arguments.epochs,
        seed=arguments.seed,
        threads=arguments.threads,
        find_targets=arguments.find_targets,
        settings=dict(arguments.settings),
        sheet=arguments.sheet,
        encoding=arguments.encoding,
        header=arguments.header,
        text_column=arguments.text_column,
        target_column=arguments.target_column,
        label_column=arguments.label_column,
    )
    print(format_validation_table(read_manifest(model.path)))
    print(f"Saved. Use it with --model {arguments.output}")


def add_evaluate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="a labelled file, or - for standard input"
    )
    parser.add_argument(
        "--json", action="store_true", help="print a JSON list with one object for each file"
    )
    parser.add_argument(
        "--find-targets",
        action="store_true",
        help="also score how well the model finds targets; the files must label every target",
    )
    add_labelled_file_flags(parser)
    add_flags_by_name(parser, "topics", "topic_examples")
    add_model_flags(parser)


def run_evaluate(arguments: argparse.Namespace) -> None:
    """Score a model on labelled files.

    Prints accuracy and macro-F1 with 95% confidence intervals and a majority-class baseline, the
    scores for each label, the confusion matrix, and the calibration of the confidence.

    Each FILE is a table with text, target and label columns, or a file in a corpus format such as
    SemEval XML. The format is detected from the content. If a file has phrases, topics or labels
    of whole texts, those are scored too. A table with only the columns text and topic gives the
    precision and recall of each topic. Separate a text's topics with semicolons.

      regard evaluate test.csv --model my-model
      regard evaluate coded.csv --topics codebook.txt --topic-examples examples.csv
    """
    from regard._evaluation.evaluator import evaluate
    from regard._evaluation.scores import format_evaluation
    from regard._inference.model import load

    results = evaluate(
        arguments.files,
        model=load(arguments.model, threads=arguments.threads, device=arguments.device),
        find_targets=arguments.find_targets,
        sheet=arguments.sheet,
        encoding=arguments.encoding,
        header=arguments.header,
        text_column=arguments.text_column,
        target_column=arguments.target_column,
        label_column=arguments.label_column,
        topics=arguments.topics,
        topic_examples=arguments.topic_examples,
    )
    if arguments.json:
        print(json.dumps([result.to_dict() for result in results], indent=2, ensure_ascii=False))
    else:
        print("\n\n".join(map(format_evaluation, results)))


def add_models_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print a JSON list with one object for each name"
    )


def run_models(arguments: argparse.Namespace) -> None:
    """List the architectures that `regard train --arch` accepts.

    Parameter counts are for three labels at each paper's sizes. They include a pretrained encoder
    and exclude word vectors. A name that ends in -original uses the training settings of its own
    paper. A name that ends in -table3 has the layers whose size the AEN paper reports.
    """
    entries = read_catalog()
    if arguments.json:
        print(json.dumps([serialize(entry) for entry in entries], indent=2, ensure_ascii=False))
        return
    width = max(len(entry.name) for entry in entries)
    print(f"  {'name':<{width}}  {'parameters':>11}  summary")
    for (citation, requirements), group in groupby(entries, attrgetter("citation", "requirements")):
        print(f"\n{citation}\nStarts from: {requirements}")
        for entry in group:
            print(f"  {entry.name:<{width}}  {entry.parameter_count:>11,}  {entry.summary}")


def add_reproduce_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        metavar="DIR",
        type=Path,
        help="the directory of corpus files, which is searched recursively",
    )
    parser.add_argument(
        "--models",
        metavar="NAME",
        nargs="+",
        default=[],
        help="the architectures to train (default: all that the papers report)",
    )
    parser.add_argument(
        "--corpora",
        metavar="NAME",
        nargs="+",
        default=[],
        help="restaurant, laptop, twitter or z-dataset "
        "(default: those for which a paper reports the model)",
    )
    parser.add_argument(
        "--seeds",
        metavar="N",
        nargs="+",
        type=parse_positive_integer,
        default=[],
        help="the random seeds, one run for each "
        "(default: 1 to 5 for TAN and for AEN with word vectors, 1 with BERT, otherwise 1 to 3)",
    )
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=parse_positive_integer,
        help="the number of parallel runs (default: one for each core)",
    )
    parser.add_argument(
        "--vectors", metavar="PATH", type=Path, help=f"{_VECTORS_HELP} (default: en_core_web_lg)"
    )
    parser.add_argument(
        "--parser",
        metavar="NAME",
        help="the spaCy pipeline for dependency parsing (default: an installed English pipeline)",
    )
    parser.add_argument(
        "--lexicons",
        metavar="FILE",
        nargs="+",
        help="sentiment lexicons for the SVMs: lexicon files, reviews with star ratings, or "
        "'induced' to build one from the training data (default: the recipe's, under --data)",
    )
    parser.add_argument(
        "--retrain",
        action=argparse.BooleanOptionalAction,
        help="after model selection on validation data, train again on the whole training file "
        "(default: set by the recipe)",
    )
    add_settings_flag(parser, "override a setting of the recipe")
    parser.add_argument(
        "--tune", action="store_true", help="print validation scores, and read no test file"
    )
    parser.add_argument(
        "--replace",
        action="store_true",
        help="repeat runs whose stored records differ from the requested configuration",
    )
    parser.add_argument(
        "--results",
        metavar="DIR",
        type=Path,
        default="results",
        help="the directory of run records (default: %(default)s)",
    )
    parser.add_argument(
        "--checkpoints",
        metavar="DIR",
        type=Path,
        default="checkpoints/reproduce",
        help="the directory for unfinished runs and cached word vectors (default: %(default)s)",
    )
    parser.add_argument(
        "--page",
        metavar="FILE",
        type=Path,
        help="update this Markdown page, such as docs/papers.md, from the run records",
    )


def run_reproduce(arguments: argparse.Namespace) -> None:
    """Run the experiments of the AEN and TAN papers.

    Trains each model on each corpus for which a paper reports it, selects the epoch on validation
    data, and prints the test scores. Each run writes a small record. Run the same command again to
    resume after an interruption, or in a second terminal to share the work. The full set of
    experiments takes many hours, so start with a subset:

      regard reproduce --data DIR --models aen-glove tan-fm-pe --corpora restaurant --seeds 1
    """
    if arguments.data is None and arguments.page is None:
        raise InputError(
            "Give --data DIR to make runs, or --page FILE to report the finished ones."
        )
    if arguments.data is not None:
        _run_experiments(arguments)
    if arguments.page is not None:
        from regard._papers.reproduce.results_page import write_page

        if not arguments.results.is_dir():
            raise InputError(f"There are no records at {arguments.results}. Give --results DIR.")
        write_page(arguments.page, arguments.results)


def _run_experiments(arguments: argparse.Namespace) -> None:
    require_extra("reproduce", "Reproducing the papers", "torch", "onnx", "onnxscript", "sklearn")
    from regard._inference.batching import count_usable_cores
    from regard._papers.reproduce.result_tables import format_runs_table, format_tuning_table
    from regard._papers.reproduce.run_plan import plan_runs
    from regard._papers.reproduce.run_records import group_records
    from regard._papers.reproduce.runner import RunEnvironment, execute_runs

    settings = dict(arguments.settings)
    runs = plan_runs(
        arguments.models, arguments.corpora, arguments.seeds, settings, retrain=arguments.retrain
    )
    lexicons = ",".join(arguments.lexicons or ()) or settings.get("lexicons")
    resources = {"parser": arguments.parser, "lexicons": lexicons}
    environment = RunEnvironment(
        arguments.data,
        arguments.results,
        arguments.checkpoints,
        arguments.vectors,
        {key: value for key, value in resources.items() if value},
        arguments.tune,
    )
    job_count = arguments.jobs or count_usable_cores()
    groups = group_records(
        execute_runs(runs, environment, jobs=job_count, replace_existing=arguments.replace)
    )
    print(format_tuning_table(groups) if arguments.tune else format_runs_table(groups))

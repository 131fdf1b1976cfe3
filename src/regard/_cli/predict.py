"""The `predict` subcommand."""

import argparse
import json
import sys
from pathlib import Path

from regard._cli.arguments import add_flags_by_name, add_model_flags, load_model, parse_probability
from regard._core.console import StyledText, log
from regard._core.errors import CallError, Message
from regard._core.types import MAX_TEXT_LENGTH


def add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", metavar="TEXT", nargs="?", help="the text (required), or - to read standard input"
    )
    parser.add_argument(
        "-t",
        "--target",
        action="append",
        nargs="+",
        help="words or phrases in the text whose sentiment to predict; may be repeated "
        "(default: the model finds the targets)",
    )
    parser.add_argument(
        "--opinions",
        action="store_true",
        help="print each opinion with its phrase and topic, and the label of the whole text",
    )
    add_flags_by_name(parser, "topics", "topic_examples")
    parser.add_argument(
        "--json",
        action="store_true",
        help="print JSON: a list of Mention objects, or with --opinions one Extraction object",
    )
    parser.add_argument(
        "--min-confidence",
        metavar="P",
        type=parse_probability,
        help="mark predictions with a confidence below P, from 0 to 1, as unsure",
    )
    parser.add_argument(
        "--explain",
        action="store_true",
        help="show the opinion phrase and the words that most affect each prediction",
    )
    parser.add_argument(
        "--html",
        metavar="FILE",
        type=Path,
        help="also write the explanation to this .html file; implies --explain",
    )
    add_model_flags(parser)


def run_predict(arguments: argparse.Namespace) -> None:
    """Predict the sentiment towards each target in one text.

      regard predict "The price is fair but the food is poor."
      regard predict "The price is fair but the food is poor." -t food --explain
      regard predict "Keeps crashing, but support was lovely." --opinions
      regard predict - --json < review.txt

    For a file of many texts, use `regard analyze`.
    """
    from regard._cli import predict_output
    from regard._inference.routing import create_multilingual_hint, needs_multilingual_model
    from regard._inference.supported_languages import detect_language

    _separate_text_from_targets(arguments)
    text = _read_standard_input() if arguments.text == "-" else arguments.text
    model = load_model(arguments)
    extraction = None
    if arguments.opinions or arguments.topics is not None or arguments.topic_examples is not None:
        from regard._analysis.plan import read_topics

        topics = None if arguments.topics is None else read_topics(arguments.topics)
        extraction = model.extract(
            text, arguments.target, topics=topics, topic_examples=arguments.topic_examples
        )
    predictions = predict_output.build_predictions(
        model,
        text,
        arguments.target,
        extraction,
        min_confidence=arguments.min_confidence,
        explain=arguments.explain or arguments.html is not None,
    )
    statuses = [extraction.status] if extraction else [item.mention.status for item in predictions]
    if "unsupported_language" in statuses and needs_multilingual_model(
        model, detect_language(text)
    ):
        log.info(Message(t"The multilingual model reads this text. {create_multilingual_hint()}"))
    if arguments.html is not None:
        predict_output.write_explanation_page(arguments.html, predictions, model.labels)
        log.info("Wrote %s.", arguments.html)
    if arguments.json:
        records = [prediction.to_dict() for prediction in predictions]
        output = extraction.to_dict() | {"opinions": records} if extraction else records
        print(json.dumps(output, indent=2))
        if not predictions and not extraction:
            log.info(predict_output.NO_TARGETS_MESSAGE)
    else:
        use_color = predict_output.supports_color(sys.stdout)
        lines = predict_output.format_lines(
            predictions, extraction, model.labels, use_color=use_color
        )
        print(StyledText("\n".join(lines)))


def _separate_text_from_targets(arguments: argparse.Namespace) -> None:
    """Flatten `arguments.target`, and move TEXT out of it if `-t` consumed it: `-t food TEXT`."""
    target_lists = arguments.target or []
    if arguments.text is None:
        candidates = [values for values in target_lists if len(values) > 1]
        if not candidates:
            raise CallError('TEXT is required, as in: regard predict "The food is poor." -t food')
        # A text contains its targets, so it is longer than any of them.
        arguments.text = max(candidates, key=lambda values: len(values[-1])).pop()
    arguments.target = [target for values in target_lists for target in values] or None


def _read_standard_input() -> str:
    """Read standard input without newline translation, which would shift the offsets."""
    from regard._io.tables.source import STDIN, decode_source, open_source

    with open_source(STDIN) as source:
        return decode_source(source).read_head(MAX_TEXT_LENGTH + 1)

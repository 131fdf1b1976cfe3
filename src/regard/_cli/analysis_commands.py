"""The subcommands that process a file of texts or results: `analyze`, `report` and `review`."""

import argparse
from functools import partial
from pathlib import Path

from regard._analysis.options import AnalysisOptions
from regard._cli.arguments import (
    add_flags_by_name,
    add_model_flags,
    add_option_flags,
    load_model,
    parse_positive_integer,
    read_options,
)
from regard._core.console import log
from regard._core.errors import InputError
from regard._report.report_options import ReportOptions

_TOPICS_OPTIONS = ("text_column", "ignore", "sheet", "encoding")


def add_analyze_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="the input file or directory, or - for standard input"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="the results file: .csv, .tsv, .xlsx, .parquet, .jsonl or .json "
        "(default: CSV on standard output)",
    )
    add_option_flags(parser, AnalysisOptions.get_fields("analyze"))
    add_model_flags(parser)


def run_analyze(arguments: argparse.Namespace) -> None:
    """Analyze every text in a file, and write one row for each mention or opinion.

    FILE is CSV, TSV, XLSX, Parquet, JSON, JSON Lines or plain text, optionally gzipped, or a
    directory of text files. The targets come from -t, --watchlist or a column named `target`.
    If there are none of these, the model finds the targets.

      regard analyze reviews.xlsx -o results.xlsx
      regard analyze survey.csv --opinions --text-column pros --text-column cons -o results.csv
      regard analyze news.csv --watchlist firms.txt -o results.csv
    """
    from regard._analysis.file_analysis import analyze_file, show_row_progress

    options = read_options(arguments, AnalysisOptions, "analyze")
    output_path = None if arguments.output in (None, "-") else Path(arguments.output)
    if arguments.resume and output_path is None:
        raise InputError("--resume needs the output file of the unfinished run. Add -o OUT.")
    model = load_model(arguments)
    with show_row_progress(to_stdout=output_path is None) as on_progress:
        summary = analyze_file(arguments.file, output_path, model, options, on_progress)
    counts = [f"{count:,} {status}" for status, count in summary.status_counts.most_common()]
    if arguments.min_confidence is not None:
        counts.append(f"{summary.unsure_count:,} marked unsure")
    log.info(
        "Rows read: %s. Rows written%s: %s%s.",
        f"{summary.row_count:,}",
        f" to {output_path}" if output_path else "",
        f"{summary.status_counts.total():,}",
        f" ({', '.join(counts)})" if counts else "",
    )
    if summary.missed_variant:
        log.info("--variants would match more: in row %d, %r for %r.", *summary.missed_variant)
    if options.opinions or options.has_codebook or summary.no_opinion_count:
        log.info(
            "Texts: %s. Without an opinion: %s. In another language, and not judged: %s.",
            f"{summary.text_count:,}",
            f"{summary.no_opinion_count:,}",
            f"{summary.unsupported_language_count:,}",
        )


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        help="a file of raw texts, or the results of `regard analyze`; several files are compared",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        help="the report file: .html for a web page, .md for its opening as text, or .csv, .xlsx, "
        ".parquet or .jsonl for a table (default: CSV on standard output)",
    )
    add_option_flags(parser, ReportOptions.get_fields("report"))
    add_model_flags(parser)


def run_report(arguments: argparse.Namespace) -> None:
    """Summarize complaints by topic, target and date, as a web page or a table.

    If FILE holds raw texts, they are analyzed first. The web page is one file that works offline.
    It shows what to fix first, what changed, the topics that people complain about with their
    reasons, the targets, and the quotes behind each figure. The table has the same figures.

      regard report reviews.xlsx -o report.html
      regard report reviews.xlsx -o report.html --results results.xlsx --ignore Acme
      regard report march.csv april.csv -o summary.md
      regard report results.xlsx -o summary.xlsx --group-column store
    """
    from regard._analysis.file_analysis import show_row_progress
    from regard._report.build import write_report

    options = read_options(arguments, ReportOptions, "report")
    output_path = None if arguments.output == Path("-") else arguments.output
    with show_row_progress(to_stdout=output_path is None) as on_progress:
        write_report(
            list(map(Path, arguments.files)),
            output_path,
            options,
            partial(load_model, arguments),
            on_progress,
        )


def add_topics_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a file of raw texts, or results that have a column `topic`"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=Path,
        help="the examples file: .csv, .tsv, .xlsx, .parquet, .jsonl or .json "
        "(default: CSV on standard output)",
    )
    add_flags_by_name(parser, *_TOPICS_OPTIONS)
    add_model_flags(parser)


def run_topics(arguments: argparse.Namespace) -> None:
    """Discover the themes of a file, and write them as an editable file of examples.

    Each row has an example in `text`, its theme's name in `topic`, and the number of texts that
    mention the theme in `texts`. Rename, merge or delete themes in a spreadsheet, and pass the file
    to --topic-examples to count the same themes in another file.

      regard topics january.csv -o topics.csv
      regard report february.csv --topic-examples topics.csv -o report.html
    """
    from regard._analysis.file_analysis import show_row_progress
    from regard._report.topics_file import write_topics

    values = {name: getattr(arguments, name) for name in _TOPICS_OPTIONS}
    options = ReportOptions(**values, date_column="none", group_column="none")
    output_path = None if arguments.output == Path("-") else arguments.output
    with show_row_progress(to_stdout=output_path is None) as on_progress:
        write_topics(
            Path(arguments.file), output_path, options, partial(load_model, arguments), on_progress
        )


def add_review_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="RESULTS", help="a file that `regard analyze` wrote")
    parser.add_argument(
        "-o",
        "--output",
        metavar="SHEET",
        type=Path,
        required=True,
        help="the review sheet to create: .xlsx or .csv",
    )
    parser.add_argument(
        "--rows",
        metavar="N",
        type=parse_positive_integer,
        default=300,
        help="the maximum number of rows in the sheet (default: %(default)s)",
    )
    parser.add_argument(
        "--empty-rows",
        metavar="N",
        type=int,
        help="how many of those rows are texts in which nothing was found (default: a tenth)",
    )
    parser.add_argument(
        "--text-column",
        metavar="C",
        help="the column of texts, by name or number (default: detected)",
    )
    add_flags_by_name(parser, "sheet", "encoding", "header")


def run_review(arguments: argparse.Namespace) -> None:
    """Export a varied sample of low-confidence results, to correct and train on.

    In the sheet, correct the label, phrase and topic of each row. Set the label to "not a target"
    where a mention is not a target, and add rows for what the model missed. Then train on it.

      regard review results.xlsx -o sheet.xlsx
      regard train sheet.xlsx --from default -o my-model
    """
    from regard._evaluation.review_sheet import review

    row_count = review(
        arguments.results,
        arguments.output,
        rows=arguments.rows,
        empty_rows=arguments.empty_rows,
        sheet=arguments.sheet,
        encoding=arguments.encoding,
        header=arguments.header,
        text_column=arguments.text_column,
    )
    log.info(
        "Rows to review in %s: %s. Correct the column 'label', with 'not a target' where a mention "
        "is none, then run: regard train %s --from default -o my-model",
        arguments.output,
        f"{row_count:,}",
        arguments.output,
    )

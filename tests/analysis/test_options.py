"""Every interface offers every declared option, and the journal's checksum stays as released."""

import inspect
import re
import subprocess
import sys
from dataclasses import fields

import pandas
import pytest

import regard
from regard._analysis.journal import serialize_options
from regard._analysis.options import AnalysisOptions, FrameKeywords, get_spec
from regard._analysis.plan import make_plan
from regard._cli.main import main
from regard._io.tables.table import read_frame
from regard._report.report_options import ReportKeywords, ReportOptions
from regard._server.upload_form import UploadOptions


@pytest.mark.parametrize(
    ("command", "options_class"), [("analyze", AnalysisOptions), ("report", ReportOptions)]
)
def test_a_command_has_a_flag_for_every_option(command, options_class, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"(?:^  |, )(--?[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    for option in options_class.get_fields(command):
        assert flags >= set(get_spec(option).flags or [f"--{option.name.replace('_', '-')}"])


@pytest.mark.parametrize(
    ("function_name", "options", "keywords"),
    [
        ("analyze_frame", AnalysisOptions.get_fields("frame"), FrameKeywords),
        ("analyze_spark", AnalysisOptions.get_fields("frame"), FrameKeywords),
        ("report", ReportOptions.get_fields("report"), ReportKeywords),
    ],
)
def test_a_function_has_a_typed_keyword_for_every_option(function_name, options, keywords):
    parameters = inspect.signature(getattr(regard, function_name)).parameters
    assert keywords.__annotations__ == {option.name: option.type for option in options}
    for option in options:
        parameter = parameters[option.name]
        assert (parameter.default, parameter.annotation) == (option.default, option.type)


def test_the_page_has_a_field_for_every_option_with_a_label():
    expected = [option.name for option in fields(ReportOptions) if get_spec(option).page_label]
    assert list(UploadOptions.model_fields) == [*expected, "earlier_file", "topic_examples"]


def test_a_frame_rejects_an_option_for_files():
    with pytest.raises(TypeError, match=r"analyze_frame.*'sheet'"):
        regard.analyze_frame(pandas.DataFrame({"text": ["Fine."]}), sheet="1")


def test_an_error_in_python_names_keywords(model):
    with pytest.raises(regard.RegardError, match=r"`per_text` needs .*`target_column`"):
        regard.analyze_frame(pandas.DataFrame({"text": ["Fine."]}), model=model, per_text=True)


def test_declaring_the_options_imports_no_heavy_package():
    code = "import sys, regard._report.report_options; print({'numpy', 'regex'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


NO_COLUMNS = "Roles(text=None, target=None, start=None, end=None, label=None, added={})"


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        (
            {},
            "((0, Roles(text=0, target=2, start=None, end=None, label=0, added={}), "
            "None, None, None), False)",
        ),
        (
            {"targets": ["café"], "variants": True, "per_text": True, "verbatim": True},
            rf"((0, {NO_COLUMNS}, ('caf\xe9',), None, None), True, "
            "('variants', True), ('per_text', True))",
        ),
        (
            {"watchlist": {"Soup": ["broth"]}, "min_confidence": 1, "excerpts": True},
            f"((0, {NO_COLUMNS}, None, [[('broth', 'Soup'), ('soup', 'Soup')], []], 1.0), False)",
        ),
        (
            {"text_column": [1, 2], "find_targets": True, "ignore": ["Acme"], "topics": ["food"]},
            f"((0, {NO_COLUMNS}, None, None, None), False, ('texts', [1]), ('opinions', True), "
            "('topics', {'food': ()}), ('ignore', ('Acme',)), ('find_targets', True))",
        ),
    ],
)
def test_options_are_serialized_as_released(keywords, expected, model):
    frame = pandas.DataFrame({"text": ["Fine soup."], "note": ["Cold."], "target": ["soup"]})
    plan = make_plan(read_frame(frame), model, AnalysisOptions(**keywords))
    assert serialize_options(plan) == expected

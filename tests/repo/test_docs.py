"""The examples run, the links resolve, and the generated reference is up to date."""

import doctest
import re
import runpy
import shlex
from pathlib import Path

import pytest

import regard
from regard._cli.main import main

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted((ROOT / "docs").rglob("*.md")),
    ROOT / "examples" / "README.md",
    *sorted(ROOT.glob("recipe/*/*.md")),
]


def get_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def strip_confidence(output):
    """Remove confidences, whose last digit depends on the processor."""
    return re.sub(r"\d\.\d\d", "", output).split()


def test_the_first_screen_runs_and_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    install, report_commands, *_ = get_code_blocks(README, "sh")

    assert main(shlex.split(install.split("&&")[-1])[1:]) == 0
    expected = get_code_blocks(README, "text")[0]
    assert strip_confidence(capsys.readouterr().out) == strip_confidence(expected)

    for line in report_commands.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert (program, main(arguments)) == ("regard", 0)
    assert {path.suffix for path in tmp_path.glob("*.*")} == {".xlsx", ".html"}


@pytest.mark.parametrize("page", [README, ROOT / "docs" / "python.md"], ids=["readme", "python"])
def test_the_python_examples_give_what_they_show(page):
    session = "\n".join(get_code_blocks(page, "pycon"))
    test = doctest.DocTestParser().get_doctest(session, {}, page.name, str(page), 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test)
    assert result.attempted > 0
    assert result.failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    destinations = [(page.parent / (file or page.name), anchor) for file, anchor in links]
    assert [file for file, _ in destinations if not file.exists()] == []
    for file, anchor in destinations:
        assert not anchor or anchor in get_anchors(file), f"{file.name} lacks #{anchor}"


def get_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)
    headings = re.findall(r"^#+ (.+)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(ROOT / "scripts" / "generate_reference.py"))


@pytest.mark.parametrize("columns, color_variable", [("40", "FORCE_COLOR"), ("200", "NO_COLOR")])
def test_the_reference_is_up_to_date(generator, monkeypatch, columns, color_variable):
    monkeypatch.setenv("COLUMNS", columns)
    monkeypatch.setenv(color_variable, "1")
    for path, expected in generator["render_pages"]().items():
        assert path.read_text("utf-8") == expected, (
            f"{path.name} is stale. Run: python scripts/generate_reference.py"
        )


def test_docstring_sections_are_rendered_as_markdown(generator):
    def count_rows():
        """Count rows.

        Args:
            path: The file
                to read.
            **keywords: More options.

        Returns:
            The row count.

        Raises:
            RegardError: If `path` is missing.
        """

    assert generator["render_docstring"](count_rows).split("\n\n") == [
        "Count rows.",
        "**Args**",
        "- `path`: The file to read.\n- `**keywords`: More options.",
        "**Returns**",
        "The row count.",
        "**Raises**",
        "- `RegardError`: If `path` is missing.",
    ]


def test_every_public_name_is_documented():
    anchors = get_anchors(ROOT / "docs" / "reference" / "api.md")
    assert {name.lower() for name in regard.__all__} <= anchors

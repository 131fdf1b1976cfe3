import pytest

import regard
from regard._report.masking import mask_contacts


@pytest.mark.parametrize(
    "number",
    [
        *("0770 900123", "+44 (0)20 7946 0958", "(555) 010-4477", "555.010.4477", "5550104477"),
        *("1-800-555-0199", "555-0199", "06 39 98 12 34", "+49 30/901820", "+91 98765 43210"),
        *("030 - 901820", "+15550104477", "06.39.98.12.34"),
    ],
)
def test_phone_numbers_are_masked(number):
    assert mask_contacts(f"I am on {number}, all day.") == "I am on [phone], all day."


@pytest.mark.parametrize(
    "address", ["ann@example.com", "a.o'neil+x@mail.example.co.uk", "zoë@münchen.de", "a[at]b.org"]
)
def test_email_addresses_are_masked(address):
    assert mask_contacts(f"Write to {address}.") == "Write to [email]."


@pytest.mark.parametrize(
    "text",
    [
        *("On 2025-01-02 10:30 and 02/01/2025 12 times", "$1,250,000 or 1 500 000 or €1500000"),
        *(
            "From 2019-2020, 1000-2000 units",
            "version 10.2.3.4567",
            "@acme at 5@2.50",
            "1234567.89",
        ),
    ],
)
def test_other_numbers_are_retained(text):
    assert mask_contacts(text) == text


@pytest.mark.parametrize("suffix", [".html", ".md", ".csv"])
def test_no_output_has_contact_details_or_markup(suffix, write_opinions, tmp_path):
    rows = [
        {
            "source": f"{name}@example.com",
            "review": f"<b>Q&amp;A</b> was rude, {name}@example.com: never answers 0770 900123",
            "opinions": [
                ("Q&amp;A</b>", "was rude", "negative", "service"),
                ("example", "never answers 0770", "negative", "phones"),
            ],
        }
        for name in ("ann", "bob")
    ]
    path = write_opinions(rows)
    content = regard.report(path, tmp_path / f"report{suffix}").read_text(encoding="utf-8")
    for fragment in ("example", "0770", "900123", "&amp;amp;", "&lt;/b", "A</b>"):
        assert fragment not in content
    table = regard.report(path)
    assert {row["group"] for row in table} == {None, "[email] 1", "[email] 2"}
    assert "q&a was rude" in {row["reason"] for row in table}
    assert "Q&A" in {row["target"] for row in table}


def test_markdown_escapes_user_text(write_opinions, tmp_path):
    rows = [{"opinions": [("lid", "leaks", "negative", "![x](https://a.example) <x>")]}]
    text = regard.report(write_opinions(rows), tmp_path / "a.md").read_text(encoding="utf-8")
    assert r"!\[x\](https:\//a.example) \<x\>" in text

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard._text.authorship import mask_third_party_text
from regard._text.non_answers import is_empty_list, is_non_answer
from regard._text.normalization import normalize_text

REVIEW = "The lid leaks."
SUFFIXES = [
    "\n\nResponse from the owner 2 weeks ago\nGreat to hear!",
    " Response from the owner: So kind of you.",
    "\nReply from Acme Ltd: We are proud of our excellent lids.",
    "\n[Developer response] Hi, thanks for the wonderful feedback.",
    "\nAntwort vom Inhaber: Vielen Dank für das tolle Lob.",
    "\r\n\r\nOn Mon, 3 Mar 2025, Pat <pat@example.com> wrote:\r\n> Great news!\r\n> Enjoy.",
    "\\n\\nOn 3 Mar 2025, Pat wrote:\\n> Great news!",
    "<div>On 3 Mar 2025, Pat wrote:</div><blockquote>Great news!</blockquote>",
    "\n\nIl giorno 3 mar 2025, Pat <pat@example.com> ha scritto:\n> Ottime notizie!",
    "\n\n-----Original Message-----\nFrom: Pat\nSent: Monday\nSubject: Lids\n\nGreat news!",
    "\n\nVon: Pat <pat@example.com>\nBetreff: Deckel\n\nTolle Neuigkeiten!",
    "\n\nKind regards,\nPat van Doe\nAward-winning care",
    "\n-- \npat, who loves lids",
    "\n\nSent from my iPhone",
    "\n\nThis email and any attachments are confidential.\nMisuse is unlawful.",
    "\n\n(Original)\nDer Deckel leckt.",
]


def get_visible_words(text):
    masked = mask_third_party_text(text)
    assert len(masked) == len(text)
    return " ".join(normalize_text(masked).text.split())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_text_after_the_review_is_masked(suffix):
    prefix = "(Translated by Google) " if "(Original)" in suffix else ""
    assert get_visible_words(prefix + REVIEW + suffix) == REVIEW


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Der Deckel leckt.\n\n(Translated by Google)\n{REVIEW}", REVIEW),
        (f"On 3 Mar 2025, Pat wrote:\n> Great news!\n\n{REVIEW}\n> Enjoy.\nNo.", f"{REVIEW} No."),
        (f"CAUTION: This email originated from outside. Do not click links. {REVIEW}", REVIEW),
        (f"Agent: Happy to help!\nCustomer: {REVIEW}\nAgent: Great!", REVIEW),
        (f"Agent: Happy to help! Customer: {REVIEW} Agent: Great!", REVIEW),
        (f"[10:02] Sam: Lovely day!\n[10:03] Visitor: {REVIEW}\n[10:04] Sam: Great!", REVIEW),
        (f"Agent (Sam): How was it?\nMaria: {REVIEW}", f"Maria: {REVIEW}"),
        ("Sound\n☐ Great\n☑ Awful\n☐ Fine", "Sound Awful"),
        ("Sound: great [ ] awful [x] fine [ ]", "Sound: awful"),
        ("Fine.\n\nCheers,\nPat\n\nP.S. The lid leaks.", f"Fine. P.S. {REVIEW}"),
        ("Response from the owner: Thank you!", ""),
    ],
)
def test_only_the_authors_words_remain(text, expected):
    assert get_visible_words(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Support: slow\nStaff: rude\nPrice: fair",
        "Agent: rude\nPrice: high",
        "Customer service: awful\nSupport: we waited for hours",
        "Seller response: very slow and not at all useful",
        'It broke.\nReply from Acme: "We are sorry, but we cannot help." Shameful.',
        "The response from the owner was rude: he laughed at us.",
        "Flight review\nFrom: London\nTo: Paris\nThe seats were awful.",
        "It broke.\nOn Monday your agent wrote:\nnonsense, and was rude.",
        "Disclaimer: I got it free.\nThe battery is awful.",
        "It arrived.\nThanks,\nbut the lid leaks.",
        "Worst:\nThe hinge\nBest\nBattery Life",
        "Nice hotel.\n--\nBreakfast\nIt was cold.",
        "> The camera is amazing\n\nNo, it is junk.",
        "Pros in 2025:\n> cheap\n> light",
        "I cannot open what is sent from my phone.",
        "✅ fast\n✅ cheap",
        "□ fast\n□ cheap",
    ],
)
def test_lookalikes_are_not_masked(text):
    assert mask_third_party_text(text) == text


@given(st.lists(st.sampled_from([REVIEW, "<b>", "&amp;", "☐", "☑", "\n", *SUFFIXES])).map("".join))
def test_masking_keeps_the_offsets_of_the_remaining_characters(text):
    pairs = zip(text, mask_third_party_text(text), strict=True)
    assert all(masked in (original, "\n") for original, masked in pairs)


@pytest.mark.parametrize(
    "text",
    ["n.a.", "N A", "NULL", "No suggestions", "No Positive", "Nothing at all.", "Nada", "#REF!"],
)
def test_non_answer_is_recognized(text):
    assert is_non_answer(text)


@pytest.mark.parametrize("text", ["No changes", "All good, keep it up!", "No major complaints"])
def test_empty_list_is_a_non_answer_only_in_a_list(text):
    assert (is_non_answer(text), is_empty_list(text)) == (False, True)


@pytest.mark.parametrize("text", ["Nothing works", "No parking", "None 😡", "Not good", "Nul", ""])
def test_complaint_is_not_a_non_answer(text):
    assert not is_non_answer(text)
    assert not is_empty_list(text)

"""The multilingual model, and the routing of each text to the model for its language."""

import csv
import json
import pickle
import shutil
from pathlib import Path

import pandas
import pytest
from fastapi.testclient import TestClient

import regard
from regard._analysis.file_analysis import analyze_file
from regard._analysis.options import AnalysisOptions
from regard._cli.main import main
from regard._inference.model import get_router
from regard._inference.model_store import read_manifest
from regard._inference.supported_languages import MULTILINGUAL_LANGUAGES
from regard._server.app import create_app
from regard._server.limits import Limits
from regard._server.shared_pool import load_shared_model

SAMPLES = Path(__file__).parents[1] / "samples"
ENGLISH = "The food was delicious and we will come back."
SPANISH = "La comida estaba muy buena y volveremos pronto."
POLISH = "Jedzenie było bardzo dobre i na pewno wrócimy."
TEXTS = [ENGLISH, SPANISH, POLISH, "Muy mala app"]
INSTALL_COMMAND = "pip install ./models/multilingual"


@pytest.fixture
def input_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pandas.DataFrame({"text": TEXTS}).to_csv("in.csv", index=False)
    return "in.csv"


def analyze_languages(*arguments):
    """Run `analyze --opinions`, and return each input row's language and whether it has a label."""
    assert main(["analyze", *arguments, "--opinions", "-o", "out.csv"]) == 0
    with Path("out.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return list(
        {row["row"]: (row["language"], bool(row["text_sentiment"])) for row in rows}.values()
    )


@pytest.mark.parametrize(
    ("text", "positive_target", "negative_target"),
    [
        ("The food is excellent but the service is terrible.", "food", "service"),
        ("Das Essen ist ausgezeichnet, aber der Service ist schrecklich.", "Essen", "Service"),
        ("La comida es excelente, pero el servicio es horrible.", "comida", "servicio"),
        ("La cuisine est excellente, mais l'accueil est horrible.", "cuisine", "accueil"),
        ("Il cibo è ottimo, ma il servizio è pessimo.", "cibo", "servizio"),
        ("Het eten is uitstekend, maar de bediening is slecht.", "eten", "bediening"),
        ("A comida é excelente, mas o atendimento é péssimo.", "comida", "atendimento"),
        ("Еда отличная, но обслуживание ужасное.", "Еда", "обслуживание"),
        ("Yemekler harika ama servis çok kötü.", "Yemekler", "servis"),
    ],
)
def test_targets_are_detected_and_classified_in_each_language(
    multilingual, text, positive_target, negative_target
):
    labelled_targets = {
        (opinion.text, opinion.label) for opinion in multilingual.extract(text).opinions
    }
    assert labelled_targets >= {(positive_target, "positive"), (negative_target, "negative")}


def test_multilingual_model_supports_the_routed_languages(multilingual, caplog):
    assert read_manifest(multilingual.path).languages == MULTILINGUAL_LANGUAGES
    assert pickle.loads(pickle.dumps(multilingual)).path == multilingual.path
    multilingual.predict(SPANISH, ["comida"])
    assert not caplog.messages
    assert multilingual.extract(POLISH).status == "unsupported_language"


def test_local_directory_takes_precedence_over_the_package(multilingual, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES / "model-v1-regard", "multilingual")
    assert regard.load("multilingual").path == (tmp_path / "multilingual").resolve()


def test_missing_package_gives_the_install_command(input_path, capsys):
    with pytest.raises(regard.RegardError, match=INSTALL_COMMAND):
        regard.load("multilingual")
    assert analyze_languages(input_path)[:3] == [("en", True), ("es", False), ("pl", False)]
    errors = capsys.readouterr().err
    assert "passed over that the multilingual model reads: 2." in errors
    assert INSTALL_COMMAND in errors

    Path("polish.txt").write_text(POLISH, encoding="utf-8")
    assert analyze_languages("polish.txt") == [("pl", False)]
    assert INSTALL_COMMAND not in capsys.readouterr().err


def test_texts_are_routed_unless_a_model_is_selected(multilingual, input_path, capsys):
    assert analyze_languages(input_path) == [
        ("en", True),
        ("es", True),
        ("pl", False),
        ("es", True),
    ]
    assert "multilingual" not in capsys.readouterr().err
    assert analyze_languages(input_path, "--model", "default")[1] == ("es", False)
    assert regard.load("default").extract(SPANISH).status == "unsupported_language"
    frame = regard.analyze_frame(pandas.DataFrame({"text": [SPANISH]}), opinions=True)
    assert frame["text_sentiment"].notna().all()
    capsys.readouterr()
    assert main(["predict", SPANISH, "--opinions", "--explain", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["status"] == "ok"


@pytest.mark.parametrize("topics", [None, ["food", "price"]])
def test_routed_result_equals_that_of_the_language_model(multilingual, model, topics):
    routed_model = regard.load()
    assert routed_model.extract(ENGLISH, topics=topics) == model.extract(ENGLISH, topics=topics)
    assert get_router(routed_model)._multilingual is None
    models_and_texts = zip((multilingual, model), (SPANISH, ENGLISH), strict=True)
    expected = [
        expected_model.extract(text, topics=topics) for expected_model, text in models_and_texts
    ]
    assert list(routed_model.extract_many([SPANISH, ENGLISH], topics=topics)) == expected


def test_mentions_are_routed_in_every_interface(multilingual, input_path):
    import spacy

    (expected,) = multilingual.predict(SPANISH, ["comida"])
    assert regard.load().predict(SPANISH, ["comida"]) == [expected]

    assert main(["analyze", input_path, "-t", "comida", "Jedzenie", "-o", "out.csv"]) == 0
    rows = pandas.read_csv("out.csv").query("status != 'not_found'")
    assert list(rows["status"]) == ["ok", "unsupported_language"]
    assert rows["confidence"].iloc[0] == round(expected.confidence, 4)

    with TestClient(create_app(*load_shared_model(None, 1, "cpu"), Limits(), None)) as client:
        body = {"documents": [{"text": SPANISH, "targets": ["comida"]}]}
        assert client.post("/v1/predict", json=body).json()["results"] == [[expected.to_dict()]]

    pipeline = spacy.blank("es")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": "comida"}])
    pipeline.add_pipe("regard")
    assert pipeline(SPANISH).ents[0]._.sentiment_confidence == expected.confidence

    Path("gold.csv").write_text(f"text,target,label\n{SPANISH},comida,positive\n", "utf-8")
    assert regard.evaluate("gold.csv")[0].accuracy == 1


@pytest.mark.parametrize("targets", [None, ["comida"], [(3, 9)]])
def test_text_that_no_installed_model_reads_gets_no_label(model, targets):
    (mention,) = model.predict(SPANISH, targets)
    assert (mention.status, mention.label) == ("unsupported_language", None)


def test_passage_that_no_model_reads_is_skipped(model):
    text = f"{ENGLISH} The staff were friendly too. {POLISH}"
    statuses = [mention.status for mention in model.predict(text, ["food", "Jedzenie", "wine"])]
    assert statuses == ["ok", "unsupported_language", "not_found"]
    assert all((opinion.end or 0) < text.index(POLISH) for opinion in model.extract(text).opinions)


def test_mixed_text_goes_to_the_multilingual_model(multilingual):
    text = f"{ENGLISH} {ENGLISH} {SPANISH}"
    assert regard.load().extract(text) == multilingual.extract(text)


def test_user_trained_model_labels_any_language_and_warns(caplog):
    model = regard.load(SAMPLES / "release-0.1-opinions" / "from-default")
    assert model.predict(SPANISH, ["comida"])[0].status == "ok"
    assert "does not look like English" in caplog.text


@pytest.mark.parametrize(
    ("capitals", "text", "target"),
    [
        ("EL SERVICIO ES LENTO Y CARO", "El servicio es lento y caro", (3, 11)),
        ("La sopa estaba FRÍA", "La sopa estaba fría", (3, 7)),
        ("ÜRÜN KIRIK GELDİ", "Ürün kırık geldi", (0, 4)),
        ("ДОСТАВКА ОЧЕНЬ МЕДЛЕННАЯ", "Доставка очень медленная", (0, 8)),
    ],
)
def test_capitals_are_read_as_sentence_case(multilingual, capitals, text, target):
    (mention,), (expected,) = multilingual.predict_many([capitals, text], [[target]] * 2)
    assert mention.text == capitals[slice(*target)]
    assert mention.label == expected.label == "negative"


def test_routed_model_routes_after_pickling(multilingual):
    restored = pickle.loads(pickle.dumps(regard.load()))
    assert type(restored) is regard.Model
    assert restored.extract(SPANISH) == multilingual.extract(SPANISH)


def test_resuming_with_other_models_is_rejected(multilingual, model, input_path):
    def interrupt(completed_count, total_count):
        if completed_count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyze_file(input_path, Path("out.csv"), model, AnalysisOptions(opinions=True), interrupt)
    with pytest.raises(regard.RegardError, match="another model"):
        analyze_file(
            input_path,
            Path("out.csv"),
            regard.load(),
            AnalysisOptions(opinions=True, resume=True),
        )


def test_one_report_covers_a_multilingual_file(multilingual, input_path):
    table = pandas.read_csv(regard.report(input_path, "report.csv"))
    assert set(table[table["breakdown"] == "group"]["group"]) == {"English", "Spanish"}
    table = pandas.read_csv(regard.report(input_path, "report.csv", group_column="none"))
    assert "group" not in set(table["breakdown"])


def test_server_routes_by_language(multilingual):
    def get_azure_scores(text, language):
        body = {"documents": [{"id": "1", "text": text, "language": language}]}
        response = client.post("/text/analytics/v3.1/sentiment", json=body).json()
        return [
            sentence["confidenceScores"]
            for document in response["documents"]
            for sentence in document["sentences"]
        ]

    with TestClient(create_app(*load_shared_model(None, 1, "cpu"), Limits(), None)) as client:
        body = {"documents": [{"text": text} for text in TEXTS]}
        results = client.post("/v1/extract", json=body).json()["results"]
        assert [result["status"] for result in results] == [
            "ok",
            "ok",
            "unsupported_language",
            "ok",
        ]
        assert get_azure_scores(POLISH, "auto") == get_azure_scores(ENGLISH, "pl") == []
        # A sentence whose language is not detected inherits its document's language.
        neutral = pytest.approx(multilingual.extract("Normal.").probabilities["neutral"])
        assert get_azure_scores(f"{SPANISH} Normal.", "en")[1]["neutral"] == neutral
        assert get_azure_scores("Normal.", "es")[0]["neutral"] == neutral

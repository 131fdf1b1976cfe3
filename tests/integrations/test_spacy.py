import shutil
import subprocess
import sys

import pytest
import spacy
from spacy.tokens import Doc, DocBin

from regard import RegardError

TEXTS = ["👍🏽 Acme is wonderful, but Globex is terrible.", "Nobody is named.", "", "I hate Acme."]


def build_pipeline(**config):
    nlp = spacy.blank("en")
    names = [{"label": "ORG", "pattern": name} for name in ("Acme", "Globex")]
    nlp.add_pipe("entity_ruler").add_patterns(names)
    nlp.add_pipe("regard", config=config)
    return nlp


def get_sentiments(doc):
    return [(entity.text, entity._.sentiment) for entity in doc.ents]


def test_each_entity_gets_its_sentiment():
    doc = build_pipeline()(TEXTS[0])
    assert get_sentiments(doc) == [("Acme", "positive"), ("Globex", "negative")]
    entity = doc.ents[0]
    assert entity._.sentiment_confidence == entity._.sentiment_probabilities["positive"]
    assert doc[-2:]._.sentiment is None


def test_pipe_batches_and_keeps_the_order(model, monkeypatch):
    nlp, batch_sizes, predict_many = build_pipeline(), [], type(model).predict_many
    expected = [get_sentiments(nlp(text)) for text in TEXTS]

    def record_batch_size(self, texts, targets):
        batch_sizes.append(len(texts))
        return predict_many(self, texts, targets)

    monkeypatch.setattr(type(model), "predict_many", record_batch_size)
    assert [get_sentiments(doc) for doc in nlp.pipe(TEXTS, batch_size=3)] == expected
    assert batch_sizes == [3, 1]


def test_a_saved_doc_keeps_its_sentiments():
    nlp = build_pipeline()
    doc = nlp(TEXTS[0])
    serialized = DocBin(docs=[doc], store_user_data=True).to_bytes()
    copies = [Doc(nlp.vocab).from_bytes(doc.to_bytes())]
    copies += DocBin(store_user_data=True).from_bytes(serialized).get_docs(nlp.vocab)
    for copy in copies:
        assert get_sentiments(copy) == get_sentiments(doc)
        assert copy.ents[1]._.sentiment_probabilities == doc.ents[1]._.sentiment_probabilities


def test_saved_pipeline_includes_a_custom_model(model, tmp_path):
    model_directory, saved_directory = (
        shutil.copytree(model.path, tmp_path / "custom"),
        tmp_path / "saved",
    )
    (model_directory / "private.csv").write_text("not part of the model")
    build_pipeline(model=str(model_directory)).to_disk(saved_directory)
    shutil.rmtree(model_directory)
    moved_directory = saved_directory.rename(tmp_path / "moved")
    assert not list(moved_directory.rglob("private.csv"))
    spacy.load(moved_directory).to_disk(moved_directory)
    assert get_sentiments(spacy.load(moved_directory)(TEXTS[3])) == [("Acme", "negative")]


def test_entry_point_registers_the_factory_without_side_effects(tmp_path):
    build_pipeline().to_disk(tmp_path / "saved")
    assert not list(tmp_path.rglob("*.onnx"))
    program = f"""
import sys, spacy
spacy.blank("en")
print("onnxruntime" in sys.modules, spacy.tokens.Span.has_extension("sentiment"))
print(spacy.load({str(tmp_path / "saved")!r})({TEXTS[3]!r}).ents[0]._.sentiment)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "False False\nnegative\n", result.stderr


def test_missing_model_is_an_error(tmp_path):
    with pytest.raises(RegardError, match="No model at"):
        build_pipeline(model=str(tmp_path / "none"))(TEXTS[0])

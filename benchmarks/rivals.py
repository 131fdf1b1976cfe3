"""The systems that `speed.py` compares Regard with. Each is loaded, and returned as a function."""

import contextlib
import io
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

BERT = "google-bert/bert-base-uncased"
SETFIT_BODY = "sentence-transformers/all-MiniLM-L6-v2"
SETFIT_STEPS = 100

Texts = list[tuple[str, list[tuple[int, int, str]]]]
"""Each text once, with all its targets: start, end and true label."""
Classifier = Callable[[Texts], list[str] | None]
"""Gives a label for each target, or None if its classifier is untrained."""


def load_bert() -> Classifier:
    """BERT-base on (sentence, target) pairs, in length-sorted batches of 32."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(BERT)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(BERT, num_labels=3)

    @torch.inference_mode()
    def classify(texts: Texts) -> None:
        pairs = [tokenizer(text, text[a:b]) for text, targets in texts for a, b, _ in targets]
        pairs.sort(key=lambda pair: len(pair["input_ids"]))
        for start in range(0, len(pairs), 32):
            model(**tokenizer.pad(pairs[start : start + 32], return_tensors="pt")).logits.softmax(1)

    return classify


def load_pyabsa() -> Classifier:
    """PyABSA's BERT-SPC on BERT-base, with its English defaults, which pad to 80 tokens."""
    with contextlib.chdir(tempfile.gettempdir()), contextlib.redirect_stdout(io.StringIO()):
        from pyabsa import AspectPolarityClassification as task
        from pyabsa.tasks.AspectPolarityClassification.instructor.ensembler import APCEnsembler

        config, labels = task.APCConfigManager.get_apc_config_english(), ("-", "0", "+")
        config.pretrained_bert, config.spacy_model = BERT, "en_core_web_lg"
        config.model_name, config.dataset_name = "bert_spc", "none"
        config.device, config.auto_device = "cpu", False
        config.embed_dim = config.hidden_dim = 768
        config.index_to_label = dict(enumerate(labels))
        config.label_to_index = {label: index for index, label in enumerate(labels)}
        model = APCEnsembler(config, load_dataset=False)
        classifier = task.SentimentClassifier((model, config, model.tokenizer))

    def classify(texts: Texts) -> None:
        marked = [
            f"{text[:a]}[B-ASP]{text[a:b]}[E-ASP]{text[b:]}"
            for text, row in texts
            for a, b, _ in row
        ]
        predictions = classifier.predict(
            marked, print_result=False, ignore_error=False, merge_results=False
        )
        assert len(predictions) == len(marked)

    return classify


def load_setfit(directory: Path) -> Classifier:
    """SetFit's ABSA model from `train_setfit`, given the targets."""
    from setfit import AbsaModel

    model = AbsaModel.from_pretrained(SETFIT_BODY, str(directory))
    return lambda texts: list(model.predict(_build_dataset(texts))["pred_polarity"])


def train_setfit(texts: Texts, directory: Path) -> None:
    """Train the polarity model: its body briefly, its head on every row."""
    from setfit import AbsaModel, AbsaTrainer, TrainingArguments

    model = AbsaModel.from_pretrained(SETFIT_BODY, SETFIT_BODY)
    with tempfile.TemporaryDirectory() as temporary_directory:
        settings = TrainingArguments(
            temporary_directory, max_steps=SETFIT_STEPS, save_strategy="no", report_to="none"
        )
        AbsaTrainer(model, settings, train_dataset=_build_dataset(texts)).train_polarity()
    model.polarity_model.save_pretrained(directory)


def _build_dataset(texts: Texts) -> Any:
    """A text's rows stand together: SetFit answers text by text, whatever the rows' order."""
    from datasets import Dataset

    rows = []
    for text, targets in texts:
        for start, end, label in targets:
            span = text[start:end]
            ordinal = len(re.findall(re.escape(span), text[:start]))
            rows.append({"text": text, "span": span, "label": label, "ordinal": ordinal})
    return Dataset.from_list(rows)

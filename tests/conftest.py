"""Fixtures shared by all tests: models, browsers and a tiny encoder."""

import os
import shutil
import sys
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

import regard

ROOT = Path(__file__).parents[1]


def prepend_import_path(directory, monkeypatch):
    """Prepend `directory` to the import path of this process and its subprocesses."""
    monkeypatch.syspath_prepend(directory)
    monkeypatch.setenv(
        "PYTHONPATH", str(directory), prepend=os.pathsep if "PYTHONPATH" in os.environ else ""
    )


# Hide `regard_multilingual`, so that tests behave the same whether or not it is installed.
prepend_import_path(ROOT / "tests" / "hidden", pytest.MonkeyPatch())

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def model():
    """The bundled model."""
    return regard.load()


@pytest.fixture
def multilingual(monkeypatch):
    """The multilingual model. Its package is importable during the test."""
    prepend_import_path(ROOT / "models" / "multilingual", monkeypatch)
    try:
        yield regard.load("multilingual")
    finally:
        del sys.modules["regard_multilingual"]


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium from the PATH, or else the one that `playwright install` fetched."""
    from playwright.sync_api import Error, sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=path, args=flags)
        except Error:
            if path or os.environ.get("CI"):
                raise
            pytest.skip("Chromium is not installed")
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """Headless Firefox from the PATH. Playwright can drive only its own build of it."""
    from browsers import Firefox

    binary, driver = (
        shutil.which("firefox-esr") or shutil.which("firefox"),
        shutil.which("geckodriver"),
    )
    if not (binary and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Firefox or geckodriver is missing")
    with Firefox(binary, driver, tmp_path_factory.mktemp("downloads")) as session:
        yield session


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The directory of a small untrained BERT, with the bundled model's more frequent words."""
    import torch
    import transformers

    from regard._inference.model_store import BUNDLED_DIRECTORY
    from regard._text.tokenization import Tokenizer

    bundled_ids = Tokenizer.load(BUNDLED_DIRECTORY).backend.get_vocab()
    letters = "abcdefghijklmnopqrstuvwxyz0123456789"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,!?'", *letters]
    words += [f"##{letter}" for letter in letters]
    words += [
        word
        for word in sorted(bundled_ids, key=bundled_ids.get)[1996:7000]
        if word not in words[:100]
    ]
    directory = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        initializer_range=0.1,
    )
    transformers.BertModel(config).save_pretrained(directory)
    vocabulary = {word: index for index, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    return directory

import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import regard
from regard._inference.model_store import read_manifest
from regard._networks.base import Network, TrainingSettings
from regard._text.windows import Window
from regard._training import loop
from regard._training.checkpoint import Checkpoint
from regard._training.items import TrainingItem, make_shuffled_batches

SAMPLES_DIRECTORY = Path(__file__).parents[1] / "samples"
ITEMS = [
    TrainingItem(Window(np.full(1 + index % 7, index % 2), ((0, 1),)), (index % 2,))
    for index in range(40)
]
SETTINGS = TrainingSettings(epochs=3, batch_size=4, learning_rate=0.05, averaging=0.5, warmup=0.1)


class LookupNetwork(Network):
    """Two logits per token id. It calls `on_failure` at the step `fail_at`."""

    def __init__(self, fail_at=None, on_failure=None):
        super().__init__()
        self.table = torch.nn.Parameter(torch.zeros(2, 2))
        self.step_count, self.fail_at, self.on_failure = 0, fail_at, on_failure

    def forward(self, ids, lengths, owner, start, end):
        self.step_count += 1
        if self.step_count == self.fail_at:
            self.on_failure()
        return torch.nn.functional.dropout(self.table[ids[owner, start]], 0.3, self.training)


def run_training(
    network, checkpoint=None, validate=lambda network: network.table[0, 0].item(), settings=SETTINGS
):
    return loop.fit_network(
        network, lambda _: ITEMS, validate, settings, seed=0, checkpoint=checkpoint
    )


def raise_system_exit():
    raise SystemExit


def send_sigint():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture(autouse=True)
def default_sigint_handler():
    """Test runners that start in the background inherit an ignored SIGINT."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.parametrize(
    ("on_failure", "interval", "lost_steps"), [(raise_system_exit, 0, 1), (send_sigint, 60, 0)]
)
def test_resumed_run_equals_uninterrupted_run(
    on_failure, interval, lost_steps, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", interval)
    uninterrupted, resumed, checkpoint = (
        LookupNetwork(),
        LookupNetwork(),
        Checkpoint(tmp_path / "run", "same"),
    )
    history = run_training(uninterrupted)
    with pytest.raises((SystemExit, KeyboardInterrupt)):
        run_training(LookupNetwork(14, on_failure), checkpoint)
    assert run_training(resumed, checkpoint).scores == history.scores
    assert resumed.step_count == 30 - 14 + lost_steps
    assert torch.equal(resumed.table, uninterrupted.table)


def test_version_1_checkpoint_resumes(tmp_path):
    path = Path(shutil.copy(SAMPLES_DIRECTORY / "checkpoint-v1.safetensors", tmp_path))
    network = LookupNetwork()
    assert run_training(network, Checkpoint(path, "sample")).best_epoch == 3
    assert network.step_count == 30 - 14


@pytest.mark.parametrize("is_corrupt", [False, True])
def test_mismatched_or_corrupt_checkpoint_is_ignored(is_corrupt, tmp_path, caplog):
    path = Path(shutil.copy(SAMPLES_DIRECTORY / "checkpoint-v1.safetensors", tmp_path))
    if is_corrupt:
        path.write_bytes(path.read_bytes()[:-9])
    network = LookupNetwork()
    run_training(network, Checkpoint(path, "sample" if is_corrupt else "other"))
    assert network.step_count == 30
    assert "Starting afresh" in caplog.text


def test_training_stops_early_and_keeps_the_best_epoch():
    scores, weights_by_epoch = iter([0.5, 0.7, 0.6, 0.65, 0.9]), []

    def validate(network):
        weights_by_epoch.append(network.table.detach().clone())
        return next(scores)

    network = LookupNetwork()
    history = run_training(network, None, validate, replace(SETTINGS, epochs=9, patience=2))
    assert (history.scores, history.best_epoch) == ((0.5, 0.7, 0.6, 0.65), 2)
    assert torch.equal(network.table, weights_by_epoch[1])
    assert not torch.equal(network.table, weights_by_epoch[3])


def test_batches_contain_each_item_once_and_have_similar_lengths():
    batches = make_shuffled_batches(ITEMS, 4, 10, np.random.default_rng(0))
    assert sorted(id(item) for batch in batches for item in batch) == sorted(map(id, ITEMS))
    assert all(np.ptp([len(item.window.ids) for item in batch]) <= 1 for batch in batches)


def test_interrupted_train_preserves_existing_model_and_resumes(
    write_training_file, tmp_path, monkeypatch
):
    data, directory = (
        write_training_file(),
        Path(shutil.copytree(SAMPLES_DIRECTORY / "model-v1-tan", tmp_path / "mine")),
    )
    options = {"arch": "tan-fm", "epochs": 2, "settings": {"hidden": 4, "batch_size": 8}}
    old_manifest, uninterrupted = (
        read_manifest(directory),
        regard.train(data, tmp_path / "unbroken", **options),
    )
    steps, compute_loss = [], loop.compute_batch_loss

    def count_and_compute_loss(*arguments):
        steps.append(None)
        if len(steps) == 7:
            send_sigint()
        return compute_loss(*arguments)

    monkeypatch.setattr(loop, "compute_batch_loss", count_and_compute_loss)
    with pytest.raises(KeyboardInterrupt):
        regard.train(data, directory, **options)
    assert read_manifest(directory) == old_manifest
    regard.train(data, directory, **options)
    assert len(steps) == 10
    assert read_manifest(directory) == read_manifest(uninterrupted.path)
    assert not list(tmp_path.glob("*.checkpoint"))

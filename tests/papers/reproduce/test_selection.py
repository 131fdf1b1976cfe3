import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from regard._papers.reproduce.standard_corpora import load_standard_corpus

SCRIPT_PATH = Path(__file__).parents[3] / "benchmarks/paper_selection.py"
selection = SimpleNamespace(**runpy.run_path(str(SCRIPT_PATH)))
SENTENCES = [str(index // 2) for index in range(600)]


def test_cross_validation_removes_selection_bias():
    is_correct = np.repeat(np.random.default_rng(0).random((200, 300)) < 0.7, 2, axis=1)
    assert is_correct.mean(1).max() > 0.76
    assert selection.cross_validate_selection(is_correct, SENTENCES) == pytest.approx(0.7, abs=0.03)


def test_selects_truly_better_checkpoint():
    is_correct = np.random.default_rng(0).random((20, 600)) < 0.5
    is_correct[7] = True
    assert selection.cross_validate_selection(is_correct, SENTENCES) == 1


@pytest.mark.parametrize(("steps", "expected"), [(None, 2), (5, 4)])
def test_evaluates_per_epoch_or_step_interval(data_directory, steps, expected):
    examples = load_standard_corpus("restaurant", data_directory, with_test=False).train
    settings = {"epochs": 2, "batch_size": 5}
    is_correct = selection.evaluate_checkpoints(
        examples[:50], examples[50:], None, 1, settings, steps
    )
    assert is_correct.shape == (expected, 10)

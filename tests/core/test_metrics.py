import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference

from regard._core import metrics


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_scores_match_scikit_learn(pairs):
    gold, predicted = np.array(pairs).T
    counts = metrics.compute_confusion_matrix(gold, predicted, 4)
    assert (counts == reference.confusion_matrix(gold, predicted, labels=range(4))).all()
    assert metrics.compute_accuracy(gold, predicted) == pytest.approx(
        reference.accuracy_score(gold, predicted)
    )
    assert metrics.compute_macro_f1(gold, predicted, 4) == pytest.approx(
        reference.f1_score(gold, predicted, average="macro", zero_division=0)
    )
    np.testing.assert_allclose(
        metrics.compute_precision_recall_f1(
            counts.diagonal(), counts.sum(axis=0), counts.sum(axis=1)
        ),
        reference.precision_recall_fscore_support(
            gold, predicted, labels=range(4), average=None, zero_division=0
        )[:3],
    )


def test_calibration_error_weights_bins_by_size():
    confidence = [0.9, 0.9, 0.9, 0.9, 0.5, 1.0]
    correct = [True, True, True, False, True, True]
    assert metrics.compute_calibration_error(confidence, correct) == pytest.approx(
        (4 * 0.15 + 0.5) / 6
    )


@pytest.mark.parametrize("temperature", [0.4, 1.0, 3.0])
def test_fit_temperature_recovers_the_true_temperature(temperature):
    generator = np.random.default_rng(0)
    logits = 2 * generator.normal(size=(10_000, 3))
    gold = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    assert metrics.fit_temperature(logits * temperature, gold) == pytest.approx(temperature, 0.05)


def test_fit_temperature_smooths_a_small_error_free_sample():
    temperature = metrics.fit_temperature([[2.0, 0.0]] * 8, [0] * 8)
    assert 1 / (1 + np.exp(-2 / temperature)) == pytest.approx(0.9)


def test_bootstrap_matches_the_normal_interval_and_resamples_clusters():
    correct = np.arange(400) < 300
    margin = 1.96 * (0.75 * 0.25 / 400) ** 0.5
    interval = metrics.compute_bootstrap_interval(lambda rows: correct[rows].mean(), np.arange(400))
    assert interval == pytest.approx((0.75 - margin, 0.75 + margin), abs=0.006)
    duplicated, groups = np.repeat(correct, 5), np.repeat(np.arange(400), 5)
    assert metrics.compute_bootstrap_interval(
        lambda rows: duplicated[rows].mean(), groups
    ) == pytest.approx(interval)

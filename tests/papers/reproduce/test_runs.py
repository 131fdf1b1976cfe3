import json
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from tokenizers import pre_tokenizers

from regard._papers.linear import contexts, trainers
from regard._papers.reproduce import experiment, run_fingerprint, standard_corpora
from regard._papers.reproduce.published_results import PUBLISHED_CELLS, SHIFT_SENTENCE
from regard._papers.reproduce.run_plan import _RECIPE_CONFIG, load_recipes, plan_runs
from regard._papers.reproduce.run_records import read_record, write_record
from regard._text.normalization import NORMALIZATION_V1
from regard._training import loop, trainable, word_vocabulary

TAN_FLAGS = (
    "--models tan-fm --no-retrain "
    "--set hidden=8 --set epochs=4 --set learning_rate=0.02 --set batch_size=8"
)
RECORD_PATH = Path("results/restaurant/tan-fm-1.json")


def read_record_without_timing(path):
    return replace(read_record(path), cpu_seconds=0)


def test_record_contains_no_text_or_paths(run_reproduce, tmp_path):
    status, output, _ = run_reproduce(TAN_FLAGS)
    record = read_record(RECORD_PATH)
    assert status == 0
    assert f"| `tan-fm` | Restaurant | {100 * record.test[0]:.1f} /" in output
    assert (record.vectors, record.settings["hidden"]) == ("toy.txt", 8)
    assert sorted(record.gold) == list("000011111222222")
    assert record.target_words == "122" * 5
    correct_count = sum(
        gold == predicted for gold, predicted in zip(record.gold, record.predicted, strict=True)
    )
    assert record.test[0] == pytest.approx(correct_count / 15, abs=1e-5)
    assert record.test == record.test_by_epoch[record.chosen["best_epoch"] - 1]
    assert len(record.attention["shift"][0]) == len(SHIFT_SENTENCE.split())
    assert not any(word in RECORD_PATH.read_text() for word in ("awful", "wine", str(tmp_path)))
    assert list(RECORD_PATH.parent.iterdir()) == [RECORD_PATH]
    assert not list(tmp_path.glob("checkpoints/reproduce/*.*"))


def test_test_file_does_not_affect_selection(run_reproduce, data_directory):
    run_reproduce(TAN_FLAGS)
    test = data_directory / "deep" / "test.seg"
    test.write_text(test.read_text().replace("awful", "x").replace("great", "awful"))
    run_reproduce(f"{TAN_FLAGS} --results other")
    first, second = read_record(RECORD_PATH), read_record(Path("other/restaurant/tan-fm-1.json"))
    assert first.test != second.test
    assert (first.chosen, first.validation) == (second.chosen, second.validation)
    assert first.attention == second.attention


def test_tuning_needs_no_test_file(run_reproduce, data_directory):
    (data_directory / "deep" / "test.seg").unlink()
    status, output, _ = run_reproduce("--models target-dep --tune --set c=1")
    assert (status, output.splitlines()[0]) == (0, "| Model | Corpus | Validation | Runs |")
    (path,) = Path("results").rglob("*.json")
    assert path.parts[1] == "tuning"
    assert read_record(path).validation == [1, 1]
    assert not read_record(path).test


def test_record_is_replaced_only_on_request(run_reproduce):
    path = Path("results/restaurant/target-dep-1.json")
    run_reproduce("--models target-dep --set c=1")
    assert (
        "Runs to make: 0. Finished before: 1." in run_reproduce("--models target-dep --set c=1")[2]
    )
    assert "--replace" in run_reproduce("--models target-dep --set c=2")[2]
    assert read_record(path).chosen == {"c": 1}
    run_reproduce("--models target-dep --set c=2 --replace")
    assert read_record(path).chosen == {"c": 2}


def test_resumed_run_equals_uninterrupted_run(run_reproduce, monkeypatch):
    run_reproduce(f"{TAN_FLAGS} --results unbroken")
    calls, predict = [], experiment.predict_items

    def interrupt_call(*arguments):
        calls.append(arguments)
        if len(calls) == 5:  # Validation of the third epoch.
            raise KeyboardInterrupt
        return predict(*arguments)

    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(experiment, "predict_items", interrupt_call)
    assert run_reproduce(TAN_FLAGS)[0] == 130
    assert not RECORD_PATH.exists()
    assert "epoch 3" in run_reproduce(TAN_FLAGS)[2]
    assert read_record_without_timing(RECORD_PATH) == read_record_without_timing(
        Path("unbroken/restaurant/tan-fm-1.json")
    )


@pytest.fixture
def trainings(monkeypatch):
    """Record the target count, normalization version and epoch count of each network training."""
    trainings, fit, create_model = [], experiment.fit_network, experiment.create_trainable_model

    def record_creation(*arguments, **options):
        model = create_model(*arguments, **options)
        trainings.append({"normalization": model.tokenizer.normalization_version})
        return model

    def record_fit(network, items, *arguments, **options):
        history = fit(network, items, *arguments, **options)
        trainings[-1] |= {"targets": len(items(0)), "epochs": len(history.scores)}
        return history

    monkeypatch.setattr(experiment, "create_trainable_model", record_creation)
    monkeypatch.setattr(experiment, "fit_network", record_fit)
    return trainings


def test_retraining_uses_entire_file_up_to_selected_epoch(run_reproduce, trainings, tmp_path):
    run_reproduce(TAN_FLAGS)
    write_record(RECORD_PATH, replace(read_record(RECORD_PATH), chosen={"best_epoch": 2}))
    assert "| 1, retrained |" in run_reproduce(f"{TAN_FLAGS} --retrain --replace")[1]
    assert trainings == [
        {"normalization": NORMALIZATION_V1, "targets": 54, "epochs": 4},
        {"normalization": NORMALIZATION_V1, "targets": 60, "epochs": 2},
    ]
    assert not list(tmp_path.glob("checkpoints/reproduce/*.*"))


def test_retraining_reuses_selection_of_replaced_record(run_reproduce, trainings):
    run_reproduce(TAN_FLAGS)
    assert "(in: retrained)" in run_reproduce(f"{TAN_FLAGS} --retrain")[2]
    run_reproduce(f"{TAN_FLAGS} --retrain --replace")
    assert [training["targets"] for training in trainings] == [54, 60]
    run_reproduce(f"{TAN_FLAGS} --retrain --results direct")
    assert read_record_without_timing(RECORD_PATH) == read_record_without_timing(
        Path("direct/restaurant/tan-fm-1.json")
    )


def interrupt_step(step_number, monkeypatch):
    steps, compute_loss = count(1), loop.compute_batch_loss

    def interrupt_call(*arguments):
        if next(steps) == step_number:
            raise KeyboardInterrupt
        return compute_loss(*arguments)

    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(loop, "compute_batch_loss", interrupt_call)


def test_resumed_retraining_equals_uninterrupted_one(run_reproduce, monkeypatch):
    run_reproduce(f"{TAN_FLAGS} --retrain --results unbroken")
    interrupt_step(4 * 7 + 4, monkeypatch)
    assert run_reproduce(f"{TAN_FLAGS} --retrain")[0] == 130
    assert "again.safetensors: epoch 1, step 3" in run_reproduce(f"{TAN_FLAGS} --retrain")[2]
    assert read_record_without_timing(RECORD_PATH) == read_record_without_timing(
        Path("unbroken/restaurant/tan-fm-1.json")
    )


@pytest.mark.parametrize(
    ("option", "expected"), [(None, [True, False]), (True, [True, True]), (False, [False, False])]
)
def test_retrain_option_overrides_recipe(monkeypatch, option, expected):
    monkeypatch.setitem(
        _RECIPE_CONFIG, "recipe", [{"models": ["ram"], "retrain": True}, {"models": ["ian"]}]
    )
    runs = {
        run.model: run.retrain
        for run in plan_runs(["ram", "ian"], ["laptop"], [1], {}, retrain=option)
    }
    assert [runs["ram"], runs["ian"]] == expected


def test_most_specific_override_wins(monkeypatch):
    recipe = {"models": ["ram", "ian"], "set": {"epochs": 1}, "corpus": {"laptop": {"epochs": 2}}}
    monkeypatch.setitem(
        _RECIPE_CONFIG, "recipe", [recipe | {"cell": {"ram": {"laptop": {"epochs": 3}}}}]
    )
    runs = plan_runs(["ram", "ian"], ["restaurant", "laptop"], [1], {})
    assert [run.get_settings()["epochs"] for run in runs] == [1, 1, 3, 2]
    assert plan_runs(["ram"], ["laptop"], [1], {"epochs": 4})[0].get_settings()["epochs"] == 4


def test_svm_is_retrained_with_selected_c(run_reproduce, monkeypatch):
    calls, fit_svc = [], trainers._fit_linear_svc
    monkeypatch.setattr(
        trainers,
        "_fit_linear_svc",
        lambda features, task, c: calls.append((len(features), c)) or fit_svc(features, task, c),
    )
    run_reproduce("--models target-dep --retrain")
    record = read_record(Path("results/restaurant/target-dep-1.json"))
    assert [call for call in calls if call[0] != 54] == [(60, record.chosen["c"])]
    assert (record.retrained, record.test) == (True, [1, 1])


@pytest.mark.parametrize("flags", [TAN_FLAGS, "--models target-dep --set c=1"])
@pytest.mark.parametrize("part", ["split", "tokens"])
def test_record_detects_changed_split_or_tokenization(run_reproduce, monkeypatch, flags, part):
    run_reproduce(flags)
    assert "Finished before: 1." in run_reproduce(flags)[2]
    if part == "split":
        monkeypatch.setattr(standard_corpora, "VALIDATION_FRACTION", 0.2)
    else:
        monkeypatch.setattr(
            word_vocabulary, "_SPLITTER", pre_tokenizers.Digits(individual_digits=True)
        )
        monkeypatch.setattr(contexts, "_MAX_WORD_LENGTH", 4)
    assert f"(in: {part})" in run_reproduce(flags)[2]


def test_checkpoint_with_different_split_is_discarded(run_reproduce, monkeypatch):
    interrupt_step(3, monkeypatch)
    assert run_reproduce(TAN_FLAGS)[0] == 130
    monkeypatch.setattr(standard_corpora, "VALIDATION_FRACTION", 0.2)
    errors = run_reproduce(TAN_FLAGS)[2]
    assert ("Restarting" in errors, "Resuming" in errors) == (True, False)


def test_version_1_record_counts_as_finished(run_reproduce):
    run_reproduce(TAN_FLAGS)
    fields = json.loads(RECORD_PATH.read_text()) | {"version": 1}
    del fields["fingerprint"], fields["retrained"]
    RECORD_PATH.write_text(json.dumps(fields))
    assert "Runs to make: 0. Finished before: 1." in run_reproduce(TAN_FLAGS)[2]


def test_finds_recipe_lexicons_under_data_directory(run_reproduce, data_directory, monkeypatch):
    recipe = {"models": ["target-dep"], "set": {"c": 1, "lexicons": "mine.tsv,absent.zip"}}
    monkeypatch.setitem(_RECIPE_CONFIG, "recipe", [recipe])
    (data_directory / "deep" / "mine.tsv").write_text("great\t1\n")
    assert "lexicons absent.zip are not under" in run_reproduce("--models target-dep")[2]
    record = read_record(Path("results/restaurant/target-dep-1.json"))
    assert record.settings["lexicons"] == record.sources["lexicons"] == "mine.tsv"
    (data_directory / "deep" / "mine.tsv").write_text("awful\t-1\n")
    assert "(in: lexicons)" in run_reproduce("--models target-dep")[2]


def test_tuning_runs_with_different_lexicons_have_separate_records(run_reproduce):
    Path("mine.tsv").write_text("great\t1\n")
    for lexicons in ("mine.tsv", "mine.tsv induced"):
        run_reproduce(f"--models target-dep --tune --set c=1 --lexicons {lexicons}")
    assert {read_record(path).sources["lexicons"] for path in Path("results").rglob("*.json")} == {
        "mine.tsv",
        "mine.tsv, PMI lexicon induced from the training data",
    }


def test_skips_run_locked_by_another_process(run_reproduce):
    RECORD_PATH.parent.mkdir(parents=True)
    with FileLock(RECORD_PATH.with_name(".target-dep-1.lock")):
        assert "another process" in run_reproduce("--models target-dep --seeds 1 2")[2]
    assert [path.name for path in RECORD_PATH.parent.glob("*.json")] == ["target-dep-2.json"]


def test_parallel_records_equal_serial_records(run_reproduce):
    assert run_reproduce(f"{TAN_FLAGS} --seeds 1 2 --jobs 2")[0] == 0
    run_reproduce(f"{TAN_FLAGS} --results alone")
    assert read_record_without_timing(RECORD_PATH) == read_record_without_timing(
        Path("alone/restaurant/tan-fm-1.json")
    )
    assert len(list(RECORD_PATH.parent.iterdir())) == 2


@pytest.fixture
def tiny_bert(tiny_encoder, monkeypatch):
    load_encoder = trainable.load_encoder
    for module in (trainable, run_fingerprint):
        monkeypatch.setattr(module, "load_encoder", lambda _: load_encoder(str(tiny_encoder)))


def test_bert_run_records_encoder_and_trains_all_layers(run_reproduce, tiny_bert, monkeypatch):
    monkeypatch.setattr(experiment, "supports_bfloat16", lambda: False)
    status, output, _ = run_reproduce("--models bert-spc --set epochs=1")
    assert status == 0
    assert "| 1, fully fine-tuned, retrained |" in output
    full = read_record(Path("results/restaurant/bert-spc-1.json"))
    assert (full.settings["encoder_rate"], full.settings["epochs"]) == (4e-5, 1)
    assert (full.vectors, full.sources) == (None, {"encoder": "google-bert/bert-base-uncased"})
    assert len(full.predicted) == 15
    output = run_reproduce("--models bert-spc --set epochs=1 --set frozen_layers=1 --replace")[1]
    assert "frozen" in output
    assert read_record(Path("results/restaurant/bert-spc-1.json")).parameters < full.parameters


def test_bert_run_records_bfloat16_precision(run_reproduce, tiny_bert, monkeypatch):
    weights, fit = [], experiment.fit_network

    def record_weights(network, *arguments, **options):
        history = fit(network, *arguments, **options)
        weights.append(network.state_dict())
        return history

    monkeypatch.setattr(experiment, "fit_network", record_weights)
    monkeypatch.setattr(loop, "select_device", lambda: torch.device("cpu"))
    for name, is_supported in (("plain", False), ("mixed", True)):
        monkeypatch.setattr(
            experiment, "supports_bfloat16", lambda is_supported=is_supported: is_supported
        )
        run_reproduce(f"--models bert-spc --set epochs=1 --no-retrain --results {name}")
    assert read_record(Path("mixed/restaurant/bert-spc-1.json")).sources["precision"] == "bfloat16"
    plain, mixed = weights
    assert {name: tensor.dtype for name, tensor in mixed.items()} == {
        name: tensor.dtype for name, tensor in plain.items()
    }
    assert 0 < max((plain[name] - mixed[name]).abs().max() for name in plain) < 1e-3


def test_failed_run_does_not_stop_others(run_reproduce):
    status, _, errors = run_reproduce("--models svm-dep target-dep --parser nowhere")
    assert status == 2
    assert "1 of 2 runs failed" in errors.splitlines()[-1]
    assert Path("results/restaurant/target-dep-1.json").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--corpora twitter", "no train.raw or test.raw. Get it from github.com/songyouwei"),
        ("--corpora hotels", "Choose from: restaurant"),
        ("--models aen-glov", "Did you mean 'aen-glove'"),
        ("--models ian --set hops=2", "ian has no setting 'hops'"),
        ("--models ian --vectors absent.txt", "absent.txt: it does not exist"),
        ("--data absent", "absent is not a directory"),
    ],
)
def test_rejects_invalid_flags_before_any_run(run_reproduce, flags, message):
    status, _, errors = run_reproduce(flags)
    assert status == 2
    assert message in errors
    assert not Path("results").exists()


def test_rejects_nonstandard_class_counts(run_reproduce, data_directory):
    with (data_directory / "deep" / "train.seg").open("a") as file:
        file.write("one more $T$\nsoup\n1\n")
    status, _, errors = run_reproduce("--models ian")
    assert status == 2
    assert "train.seg has 20/20/21 negative/neutral/positive" in errors


@pytest.mark.parametrize(
    ("text", "message"),
    [("[]", "not the record"), (json.dumps({"format": "regard-run", "version": 3}), "Upgrade")],
)
def test_invalid_record_error_names_cause(run_reproduce, text, message):
    RECORD_PATH.parent.mkdir(parents=True)
    RECORD_PATH.write_text(text)
    status, _, errors = run_reproduce(TAN_FLAGS)
    assert status == 2
    assert message in errors


def test_default_plan_covers_all_published_cells():
    runs = plan_runs([], [], [], {})
    assert {(run.model, run.corpus) for run in runs} == PUBLISHED_CELLS
    assert all(run.get_settings() for run in runs)
    assert all("bert" in run.model for run in runs[-6:])
    for (model, _), seeds in Counter((run.model, run.corpus) for run in runs).items():
        assert seeds == (1 if "bert" in model else 5 if model[:4] in ("aen-", "tan-") else 3)


@pytest.mark.parametrize(
    ("family", "ablated"),
    [
        ("aen-glove", {"pct", "mha", "smoothing", "bilstm"}),
        ("tan-fm-pe", {"target_attention", "positions"}),
    ],
)
def test_ablations_differ_only_in_ablated_settings(family, ablated):
    for base in plan_runs([family], [], [1], {}):
        runs = plan_runs(load_recipes()[family].models, [base.corpus], [1], {})
        differing = {
            name
            for run in runs
            for name, value in run.get_settings().items()
            if value != base.get_settings()[name]
        }
        assert differing == ablated

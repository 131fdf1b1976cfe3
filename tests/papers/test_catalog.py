import json
import subprocess
import sys

import pytest

from regard._cli.main import main
from regard._core.errors import InputError
from regard._papers.catalog import read_catalog, validate_architecture_name
from regard._papers.networks.registry import get_network_architectures
from regard._training.count_parameters import build_catalog
from regard._training.trainable import apply_overrides

# The size in AEN's Table 3, in millions, and the corresponding exact count.
TABLE_3 = {
    "td-lstm": (1.44, 1_446_603),
    "atae-lstm-table3": (2.53, 2_525_703),
    "ian-table3": (2.16, 2_168_403),
    "memnet-table3": (0.36, 362_703),
    "ram-table3": (6.13, 6_138_003),
    "aen-glove": (1.16, 1_166_001),
    "aen-bilstm": (3.97, 3_976_953),
    "aen-bert": (112.93, 112_937_661),
}
# Calculated from the layers in each paper's equations.
OTHER_PARAMETER_COUNTS = {
    "aen-no-pct": 804_801,
    "aen-no-mha": 631_269,
    "aen-no-lsr": 1_166_001,
    "bert-spc": 109_484_547,
    "tc-lstm": 2_166_603,
    "atae-lstm": 1_443_903,
    "ian": 1_626_605,
    "memnet": 91_804,
    "ram": 3_706_809,
    "grnn": 716_400,
    "ab-lstm": 1_806_603,
    "ab-lstm-dot": 1_446_603,
    "bilstm-att-g": 1_145_203,
}
PARAMETER_COUNTS = {entry.name: entry.parameter_count for entry in read_catalog()}


def test_catalog_is_up_to_date():
    assert list(read_catalog()) == build_catalog(), (
        "Run: python -m regard._training.count_parameters"
    )


def test_parameter_counts_match_aen_table_3():
    for name, (millions, exact) in TABLE_3.items():
        assert PARAMETER_COUNTS[name] == exact
        assert PARAMETER_COUNTS[name] / 1e6 == pytest.approx(millions, abs=0.01)


def test_other_parameter_counts_match_their_papers():
    assert {
        name: PARAMETER_COUNTS[name] for name in OTHER_PARAMETER_COUNTS
    } == OTHER_PARAMETER_COUNTS


def test_documented_architectures_exist():
    tan = {f"tan-{kind}{pe}" for kind in ("fc", "fm", "mean") for pe in ("", "-pe")}
    assert {"regard", *tan, "adarnn", "feature-svm", "svm-dep", "target-dep"} <= set(
        PARAMETER_COUNTS
    )


def test_models_command_lists_name_size_and_citation(capsys):
    assert main(["models"]) == 0
    text = capsys.readouterr().out
    lines = [line.split()[:2] for line in text.splitlines()]
    for entry in read_catalog():
        assert [entry.name, f"{entry.parameter_count:,}"] in lines
        assert entry.citation in text


def test_json_listing_imports_no_training_library():
    code = (
        "import sys; sys.modules['torch'] = sys.modules['sklearn'] = None; "
        "from regard._cli.main import main; "
        "sys.exit(main(['models', '--json']))"
    )
    listing = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert {entry["name"]: entry["parameters"] for entry in listing} == PARAMETER_COUNTS


def test_unknown_name_error_suggests_and_lists_names():
    validate_architecture_name("tan-fm-pe")
    with pytest.raises(InputError, match=r"Did you mean 'tan-fm-pe'\?.*aen-glove"):
        validate_architecture_name("TAN_FM_PE")


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("aen-glove", "heads", "0"),
        ("bert-spc", "dropout", "1.5"),
        ("tan-fm", "target_attention", "max"),
    ],
)
def test_invalid_config_is_rejected(name, setting, value):
    with pytest.raises(InputError, match=f"{setting} cannot be"):
        apply_overrides(get_network_architectures()[name], {setting: value})

"""Regard has no side effects on its host program. Each test runs in a new interpreter."""

import subprocess
import sys
from pathlib import Path

LABELLED_PATH = Path(__file__).parents[2] / "examples" / "labelled.csv"

WITHOUT_TORCH_OR_NETWORK = """
import sys
for name in ("torch", "transformers", "onnx", "sklearn", "spacy"):
    sys.modules[name] = None

def reject_socket_event(event, arguments):
    if event.startswith("socket."):
        raise SystemExit(f"used the network: {event}")
sys.addaudithook(reject_socket_event)
"""


def run_script(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_importing_loading_and_predicting_are_silent_offline_and_ignore_argv():
    script = """
import regard
model = regard.load()
assert model.predict("The soup was wonderful.", ["soup"])[0].label == "positive"
model.predict("La comida es muy buena pero el servicio fue lento.")
assert regard.evaluate(sys.argv[-1])[0].accuracy > 0.5
"""
    result = run_script(
        WITHOUT_TORCH_OR_NETWORK + script, "--help", "--model", "nowhere", LABELLED_PATH
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_training_without_its_extra_names_the_install_command(tmp_path):
    script = "from regard._cli.main import main; sys.exit(main())"
    result = run_script(
        WITHOUT_TORCH_OR_NETWORK + script, "train", LABELLED_PATH, "-o", tmp_path / "mine"
    )
    assert result.returncode == 2
    assert 'pip install ".[train]"' in result.stderr
    assert result.stderr.count("\n") == 1


def test_telemetry_is_disabled_even_if_onnx_runtime_was_imported_first():
    script = """
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
onnxruntime.disable_telemetry_events = lambda: print("disabled")
import regard
regard.load()
"""
    assert "disabled" in run_script(script).stdout


def test_help_imports_no_slow_modules():
    script = """
import sys
from regard._cli.main import main
try:
    main(["--help"])
finally:
    slow_modules = {"numpy", "onnxruntime", "tokenizers", "torch", "pyarrow", "fastapi", "jinja2"}
    sys.stderr.write(" ".join(slow_modules & sys.modules.keys()))
"""
    result = run_script(script)
    assert (result.returncode, result.stderr) == (0, "")
    assert "predict" in result.stdout

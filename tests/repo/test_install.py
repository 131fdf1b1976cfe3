"""The package installs from a wheel and from a git URL, and works away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from regard._inference.model_store import read_manifest

ROOT = Path(__file__).parents[2]


def run_pip(*arguments):
    command = [sys.executable, "-m", "pip", *map(str, arguments)]
    subprocess.run([*command, "--quiet", "--no-deps", "--no-build-isolation"], check=True)


def assert_installs_and_predicts(source, tmp_path):
    site = tmp_path / "site"
    run_pip("install", source, "--target", site)

    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert str(site) in run_python("-c", "import regard; print(regard.load().path)")
    output = run_python(site / "bin" / "regard", "predict", "The soup was wonderful.", "--json")
    assert [(mention["text"], mention["label"]) for mention in json.loads(output)] == [
        ("soup", "positive")
    ]


def test_the_wheel_is_small_and_whole(tmp_path):
    run_pip("wheel", ROOT, "--wheel-dir", tmp_path)
    (wheel,) = tmp_path.glob("regard-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed_sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    assert wheel.stat().st_size < 50_000_000
    assert not any("recipe/" in name for name in packed_sizes)
    source = ROOT / "src"
    files = (
        path for path in (source / "regard").rglob("*") if path.is_file() and path.suffix != ".pyc"
    )
    assert {path.relative_to(source).as_posix() for path in files} <= packed_sizes.keys()
    assert_installs_and_predicts(wheel, tmp_path)


def test_the_multilingual_wheel_is_small_and_brings_nothing_else(tmp_path):
    run_pip("wheel", ROOT / "models" / "multilingual", "--wheel-dir", tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 60_000_000
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    (metadata,) = tmp_path.glob("*.dist-info/METADATA")
    assert "Requires-Dist" not in metadata.read_text()
    directory = tmp_path / "regard_multilingual" / "model"
    assert "tr" in read_manifest(directory).languages
    assert (directory / "README.md").is_file()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_it_installs_from_a_git_url(tmp_path):
    assert_installs_and_predicts(f"git+{ROOT.as_uri()}", tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
def test_the_test_script_names_a_missing_interpreter(tmp_path):
    interpreter = tmp_path / "python3.14"  # Like a version manager's shim without that version.
    interpreter.write_text("#!/bin/sh\nexit 127\n")
    interpreter.chmod(0o755)
    environment = os.environ | {
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
        "REGARD_VENV": str(tmp_path / "venv"),
    }
    process = subprocess.run([ROOT / "scripts" / "test"], env=environment, capture_output=True)
    assert process.returncode == 2
    assert b"Python 3.14 is missing" in process.stderr

"""How all commands handle terminals, closed streams, signals and unavailable devices."""

import errno
import io
import os
import signal
import subprocess
import sys

import onnxruntime
import pytest

import regard
from regard._cli.main import main

REGARD_COMMAND = [sys.executable, "-m", "regard"]
requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


def test_control_characters_are_escaped_for_a_terminal_but_not_a_pipe(
    tmp_path, capsys, monkeypatch
):
    path = tmp_path / "in.csv"
    path.write_bytes('text\n"Good\x1b[2J food\x9b\rBad"\n'.encode())
    assert main(["analyze", str(path), "-t", "food"]) == 0
    assert "Good\x1b[2J food\x9b\rBad" in capsys.readouterr().out
    monkeypatch.setattr(sys, "stdout", FakeTerminal())
    assert main(["analyze", str(path), "-t", "food"]) == 0
    assert r"Good\x1b[2J food\x9b\rBad" in sys.stdout.getvalue()


def test_styled_text_keeps_its_color_codes(monkeypatch):
    monkeypatch.setattr(sys, "stdout", FakeTerminal())
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    assert main(["predict", "Good food", "-t", "\x1b[2Jtea"]) == 0
    output = sys.stdout.getvalue()
    assert output.startswith("\x1b[2mmention")
    assert r"\x1b[2Jtea" in output


def test_error_messages_escape_control_characters(tmp_path, capsys):
    assert main(["analyze", str(tmp_path / "a\x1b[2J.csv")]) == 2
    with pytest.raises(SystemExit):
        main(["models", "a\x1b[2J.csv"])
    assert capsys.readouterr().err.count(r"a\x1b[2J.csv") == 2


def test_closed_streams(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stdin", None)
    assert main(["models"]) == 2
    assert "standard output: it is closed" in capsys.readouterr().err
    (tmp_path / "in.txt").write_text("Good food\n")
    assert main(["analyze", "in.txt", "-o", "out.csv"]) == 0
    assert main(["analyze", "-", "-o", "out.csv"]) == 2
    assert "Standard input is closed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error_number", "status"), [(errno.EPIPE, 141), (errno.EINVAL, 141), (errno.ENOSPC, 2)]
)
def test_write_error_sets_the_exit_status(tmp_path, capsys, monkeypatch, error_number, status):
    class FailingStream(io.TextIOWrapper):
        def write(self, text):
            raise OSError(error_number, os.strerror(error_number))

    with FailingStream((tmp_path / "out").open("wb")) as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        assert main(["models"]) == status
    assert ("standard output" in capsys.readouterr().err) == (status == 2)


@requires_posix
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGKILL", -9)])
def test_a_signal_leaves_no_copy_of_standard_input(tmp_path, name, status):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [*REGARD_COMMAND, "analyze", "-", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"Good food\n" * 200_000)  # Far more than a pipe holds.
        process.stdin.flush()
        process.send_signal(getattr(signal, name))
        assert process.wait(timeout=30) == status
    assert list(tmp_path.iterdir()) == []


@requires_posix
def test_a_signal_that_does_not_interrupt_the_read_ends_the_command(tmp_path):
    # The kernel delivers the signal to the other thread, so the main thread gets no EINTR.
    script = (
        "import signal, sys, threading; from regard._cli.main import main; "
        "threading.Thread(target=threading.Event().wait, daemon=True).start(); "
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]); sys.exit(main())"
    )
    command = [sys.executable, "-c", script, "analyze", "-", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"Good food\n" * 200_000)
        process.stdin.flush()
        process.terminate()
        assert process.wait(timeout=30) == 143


@pytest.fixture
def fake_cuda_session(monkeypatch):
    """List CUDA as available but run on the CPU, like onnxruntime-gpu without CUDA's libraries."""

    class CpuFallbackSession(onnxruntime.InferenceSession):
        def __init__(self, path, options, providers):
            super().__init__(path, options, providers=providers[-1:])

    available_providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: available_providers)
    monkeypatch.setattr(onnxruntime, "InferenceSession", CpuFallbackSession)
    return CpuFallbackSession


def test_device_that_fails_to_start_is_an_error(fake_cuda_session):
    with pytest.raises(regard.RegardError, match="'cuda' did not start"):
        regard.load(device="cuda")


def test_cuda_with_an_int8_model_logs_one_warning(fake_cuda_session, caplog):
    fake_cuda_session.get_providers = lambda self: onnxruntime.get_available_providers()
    regard.load(device="cuda")
    assert caplog.text.count("gains nothing from CUDA") == 1

"""Temporary directories for uploaded files, which do not outlive the server's process."""

import shutil
import subprocess
import sys
import tempfile
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "regard-server-"
_LOCK_FILE = "lock"
# The operating system closes this script's standard input however the server's process ends.
_CLEANUP_SCRIPT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


class ScopedDirectory:
    """A directory that is deleted with the last reference to this object."""

    def __init__(self, parent: Path) -> None:
        self.path = Path(tempfile.mkdtemp(dir=parent))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class UploadStorage:
    """One server's private directory. It is created on first use, as /tmp may be read-only.

    If the server is killed, a cleanup process deletes the directory. If that is killed too, as by a
    power failure, the next server deletes it on start-up.
    """

    def __init__(self) -> None:
        self._root: Path | None = None
        self._stack = ExitStack()
        _remove_orphaned_directories()

    def create_directory(self) -> Path:
        if self._root is None:
            root = Path(tempfile.mkdtemp(prefix=_PREFIX))
            command = [sys.executable, "-I", "-S", "-c", _CLEANUP_SCRIPT, str(root)]
            self._stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
            )
            self._stack.enter_context(FileLock(root / _LOCK_FILE, thread_local=False))
            self._root = root
        return Path(tempfile.mkdtemp(prefix="job-", dir=self._root))

    def close(self) -> None:
        """Release the lock, and wait for the cleanup process to delete the directory."""
        self._stack.close()


def _remove_orphaned_directories() -> None:
    """Delete the directory of each server that no longer holds its lock."""
    with suppress(OSError):
        for lock_path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK_FILE}"):
            with suppress(OSError):  # `filelock.Timeout` is an `OSError`.
                with FileLock(lock_path, timeout=0):
                    pass
                shutil.rmtree(lock_path.parent)

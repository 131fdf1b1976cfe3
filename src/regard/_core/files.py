"""Atomic writes: a reader sees the old file or directory or the new one, never a partial one."""

import glob
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from regard._core.errors import OutputError

UNFINISHED_NAME = "unfinished"
"""The name of a file or directory inside its staging directory, while it is being written."""
_LOCK_NAME = "lock"


@contextmanager
def atomic_write(path: Path, staging_directory: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block ends without an error.

    Args:
        path: The destination. If it is a symbolic link, the link's target is replaced.
        staging_directory: An existing directory beside `resolve_symlink(path)` to write in. By
            default one is created and removed afterwards.

    Raises:
        OutputError: `path` is read-only or open in another program, or writing fails.
    """
    check_replaceable(path)
    real_path = resolve_symlink(path)
    try:
        with (
            _create_staging_directory(real_path)
            if staging_directory is None
            else nullcontext(staging_directory) as directory
        ):
            temporary_path = directory / UNFINISHED_NAME
            yield temporary_path
            _sync_file(temporary_path)
            _copy_permissions(real_path, temporary_path)
            check_replaceable(path)
            temporary_path.replace(real_path)
    except OSError as error:
        raise create_write_error(path, error) from error


@contextmanager
def atomic_write_directory(path: Path) -> Iterator[Path]:
    """Yield a temporary directory that replaces `path` if the block ends without an error.

    Raises:
        OutputError: `path` is read-only, or writing fails. The previous directory is restored.
    """
    check_replaceable(path)
    path = path.resolve()
    try:
        with _create_staging_directory(path) as directory:
            temporary_path, backup_path = directory / UNFINISHED_NAME, directory / "previous"
            temporary_path.mkdir()
            yield temporary_path
            for file in temporary_path.iterdir():
                if file.is_file():
                    _sync_file(file)
                    _copy_permissions(path / file.name, file)
            _copy_permissions(path, temporary_path)
            try:
                if path.exists():
                    path.rename(backup_path)
                temporary_path.rename(path)
            finally:
                if backup_path.exists() and not path.exists():
                    backup_path.rename(path)
    except OSError as error:
        raise create_write_error(path, error) from error


def resolve_symlink(path: Path) -> Path:
    """Return the target of `path` if it is a symbolic link, and otherwise `path`."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def create_private_directory(directory: Path) -> None:
    """Create `directory`, accessible only to its owner except on Windows."""
    # On Windows, a file would keep the directory's restrictive ACL after it is moved out.
    directory.mkdir(0o777 if sys.platform == "win32" else 0o700, parents=True, exist_ok=True)


def check_replaceable(path: Path) -> None:
    """Raise `OutputError` if `path` is read-only, or is locked, as Excel does on Windows."""
    # A rename needs no permission on the file, and `os.access` allows root everything.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise OutputError(
            f"{path} is read-only, so it is not replaced. Make it writable, or choose another name."
        )
    if path.is_file() and os.access(path, os.R_OK):
        try:
            path.open("rb+").close()
        except PermissionError:
            raise OutputError(
                f"{path} is open in another program, such as Excel. "
                "Close it there, or choose another name."
            ) from None
        except OSError as error:
            raise create_write_error(path, error) from error


def create_write_error(path: Path, error: OSError) -> OutputError:
    """Convert an `OSError` from writing `path` into an `OutputError` that suggests a fix."""
    return OutputError(
        f"Cannot write {path}: {error.strerror or error}. "
        "Check the directory, its permissions and the free space, or choose another path."
    )


@contextmanager
def _create_staging_directory(path: Path) -> Iterator[Path]:
    """Yield a locked directory beside `path`. On success, also remove those of killed writers."""
    from filelock import FileLock

    directory = path.parent / f".{path.name}.{secrets.token_hex(4)}.part"
    try:
        create_private_directory(directory)
        with ExitStack() as stack:
            with suppress(OSError, NotImplementedError):  # Some network drives have no locks.
                stack.enter_context(FileLock(directory / _LOCK_NAME, timeout=0))
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
    # A live writer holds its lock from before it creates its file, so an unlocked file is stale.
    for stale_path in list(
        path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.part/{UNFINISHED_NAME}")
    ):
        with suppress(OSError, NotImplementedError):
            with FileLock(stale_path.parent / _LOCK_NAME, timeout=0):
                pass
            shutil.rmtree(stale_path.parent)


def _copy_permissions(source: Path, destination: Path) -> None:
    if not source.exists():
        return
    # Only root may change a file's owner, and some drives have no owners or modes.
    if sys.platform != "win32":
        status = source.stat()
        for owner_ids in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(destination, *owner_ids)
    with suppress(OSError):
        shutil.copymode(source, destination)


def _sync_file(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())

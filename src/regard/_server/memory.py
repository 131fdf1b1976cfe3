"""Returning freed memory to the operating system."""

import ctypes
import platform


def trim_heap() -> None:
    """Release the heap's free pages, which glibc otherwise retains for each thread."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)

"""Keeps the memory that glibc's ``malloc`` has freed within a run's budget. Elsewhere it does nothing.

Left to itself, glibc errs both ways. It gives the top of the heap back after each strip, and faulting those pages in
again takes a third of a sweep's time. And it seldom reuses the gap that a tensor leaves for the next one of that size,
so a sweep of a HiFi-GAN that holds 40 MB would keep 300 MB resident.
"""

import ctypes
import mmap
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_PAGE_COUNTS = Path("/proc/self/statm")
_LARGEST_BLOCK = 2**25 - 2**16  # bytes; glibc maps larger ones apart from its heap
_MOST_ROOM = 2**30  # bytes of address space that are set aside
_FASTEST_GROWTH = 4e9  # bytes a second
_LEAST_WAIT = 0.003  # seconds between two looks
_MARGIN = 0.15  # of the budget


class Heap:
    """The memory of this process, which may grow by ``budget`` bytes from now on, and by the bytes of ``output``."""

    def __init__(self, budget: int, output: Callable[[], int] = lambda: 0) -> None:
        self._budget, self._output = budget, output
        self._is_glibc = platform.libc_ver()[0] == "glibc" and _PAGE_COUNTS.exists()
        self._most = _resident() + (1 - _MARGIN) * budget if self._is_glibc else 0

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Meanwhile a thread gives the gaps back to the system whenever the budget is nearly used up."""
        if not self._is_glibc:
            yield
            return
        libc = ctypes.CDLL(None)
        libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
        lid = self._make_room(libc)
        done = threading.Event()
        watcher = threading.Thread(target=self._watch, args=[libc, done], name="symconv-heap", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            libc.free(lid)

    def _make_room(self, libc: ctypes.CDLL) -> int | None:
        """Returns a block with a gap of untouched pages under it. glibc gives back only what lies above that block."""
        size = min(self._budget // 4 + 1, _LARGEST_BLOCK)
        libc.free(libc.malloc(size))  # from now on, blocks up to this size come from the heap
        blocks = sorted(filter(None, (libc.malloc(size) for _ in range(min(self._budget, _MOST_ROOM) // size))))
        for block in blocks[:-1]:
            libc.free(block)
        return max(blocks, default=None)

    def _watch(self, libc: ctypes.CDLL, done: threading.Event) -> None:
        room = 0.0
        while not done.wait(max(_LEAST_WAIT, room / _FASTEST_GROWTH)):
            if (room := self._most - self._used()) < 0:
                libc.malloc_trim(0)
                # If that frees too little, the rest of the process has grown.
                self._most = max(self._most, self._used() + _MARGIN * self._budget / 2)

    def _used(self) -> int:
        return _resident() - self._output()


def _resident() -> int:
    """Bytes, without those of mapped files."""
    _, pages, of_files, *_ = map(int, _PAGE_COUNTS.read_bytes().split())
    return (pages - of_files) * mmap.PAGESIZE

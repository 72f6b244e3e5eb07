"""Spares callers the wait for a server that is known to keep them waiting."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from contextkit.errors import StoreError


class Breaker:
    """After a slow failure, calls fail at once while a thread waits on the server in their place.

    A quick failure, such as a refused connection, costs nothing to repeat, so the next call simply tries again.
    """

    def __init__(self, probe: Callable[[], object], timeout_seconds: float) -> None:
        self._probe, self._slow_seconds = probe, timeout_seconds / 2
        self._prober: threading.Thread | None = None
        self._failure = ""

    @contextmanager
    def guarding(self) -> Iterator[None]:
        if self._is_open and threading.current_thread() is not self._prober:
            raise StoreError(self._failure)
        started = time.monotonic()
        try:
            yield
        except StoreError as error:
            if self._was_slow(started) and not self._is_open:
                self._failure = str(error)
                self._prober = prober = threading.Thread(target=self._wait, name="contextkit-probe", daemon=True)
                prober.start()
            raise

    @property
    def _is_open(self) -> bool:
        """A forked child has no such thread, and so finds out for itself."""
        return self._prober is not None and self._prober.is_alive()

    def _wait(self) -> None:
        while self._prober is threading.current_thread():  # of two that started together, one is enough
            started = time.monotonic()
            try:
                self._probe()
                return
            except StoreError:
                if not self._was_slow(started):
                    return

    def _was_slow(self, started: float) -> bool:
        return time.monotonic() - started >= self._slow_seconds

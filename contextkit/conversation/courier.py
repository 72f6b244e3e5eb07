"""Tries again, from a thread of its own, whatever a store has refused."""

import atexit
import logging
import threading
from collections.abc import Callable

from contextkit.errors import StoreError
from contextkit.forking import Lock, per_process

RETRY_SECONDS = 1
EXIT_SECONDS = 5
MOST_WAITING = 1000
"""Conversations. One that has to give way is still stored by its next turn."""

logger = logging.getLogger("contextkit")

Delivery = Callable[[], None]


class _Courier:
    """Its thread lives while there is something to deliver."""

    def __init__(self) -> None:
        self._waiting: dict[Delivery, None] = {}
        self._thread: threading.Thread | None = None
        self._is_exiting = threading.Event()
        self._lock = Lock()
        atexit.register(self._finish)

    def take(self, delivery: Delivery) -> None:
        with self._lock:
            self._waiting[delivery] = None
            if len(self._waiting) > MOST_WAITING:
                del self._waiting[next(iter(self._waiting))]
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="contextkit-catching-up", daemon=True)
                self._thread.start()

    def _work(self) -> None:
        self._is_exiting.wait(RETRY_SECONDS)
        while delivery := self._next():
            is_last_try = self._is_exiting.is_set()
            try:
                delivery()
            except StoreError:
                if is_last_try:
                    logger.warning("The process is ending, and the store still lacks a conversation's latest changes.")
                else:
                    self.take(delivery)
                    self._is_exiting.wait(RETRY_SECONDS)  # or a server that is coming back would be flooded
            except Exception as error:  # its message may quote the conversation
                logger.error("contextkit failed with %s. The next turn stores what was missed.", type(error).__name__)

    def _next(self) -> Delivery | None:
        with self._lock:
            if delivery := next(iter(self._waiting), None):
                del self._waiting[delivery]
            else:
                self._thread = None
            return delivery

    def _finish(self) -> None:
        """Each delivery gets one more try. A forked child inherits this call, but not the thread."""
        if (thread := self._thread) and thread.is_alive():
            self._is_exiting.set()
            thread.join(EXIT_SECONDS)


_courier = per_process(_Courier)


def keep_trying(delivery: Delivery) -> None:
    """Call this from another thread until it raises no StoreError."""
    _courier().take(delivery)

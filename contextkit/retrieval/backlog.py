"""Embeds texts on a thread of its own, so that no turn waits for a model to load or to read a history."""

import threading
from collections import deque
from collections.abc import Iterable
from contextvars import copy_context
from functools import partial

from contextkit.forking import Lock, waiting, working
from contextkit.retrieval.encoders import encoder_named, warn_of_failure
from contextkit.retrieval.projection import Embedder, embedded
from contextkit.vsa.arrays import Bits

PATIENCE_SECONDS = 10
"""How long a search that was asked for waits for the texts that are not yet embedded."""


class Backlog:
    """The thread touches no store, and ends when it has nothing to do."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._embedder: Embedder | None = None
        self._has_failed = False
        self._waiting: deque[str] = deque()
        self._done: dict[str, Bits] = {}
        self._lock = Lock()
        self._thread: threading.Thread | None = None

    def add(self, texts: Iterable[str], *, urgent: bool = False) -> None:
        """With no texts, it only has the model loaded."""
        with self._lock:
            if self._has_failed:
                return
            (self._waiting.extendleft if urgent else self._waiting.extend)(texts)
            is_running = self._thread and self._thread.is_alive()  # not after a fork
            if not is_running and (self._waiting or not self._embedder):
                work = partial(copy_context().run, self._work)  # so that its log names the conversation
                self._thread = threading.Thread(target=work, name="contextkit-embeddings", daemon=False)
                self._thread.start()

    def take(self, *, wait: bool) -> dict[str, Bits]:
        """What has been embedded since the last call."""
        if wait and (thread := self._thread):
            with waiting():
                thread.join(PATIENCE_SECONDS)
        with self._lock:
            done, self._done = self._done, {}
        return done

    def query(self, text: str) -> Bits | None:
        """None until the model is loaded."""
        return embedded(self._embedder, [text])[0] if self._embedder else None

    def _work(self) -> None:
        try:
            embedder = self._embedder or encoder_named(self._model)
            with working():
                embedded(embedder, ["A model that cannot run fails here, and not in a turn."])
            self._embedder = embedder
            while (text := self._next()) is not None:
                with working():
                    vector = embedded(embedder, [text])[0]
                with self._lock:
                    self._done[text] = vector
        except Exception as error:  # whatever the model's libraries raise, words still work
            self._has_failed, self._embedder = True, None
            self._waiting.clear()
            warn_of_failure(error)

    def _next(self) -> str | None:
        with self._lock:
            if self._waiting and threading.main_thread().is_alive():  # a backlog must not hold up the exit
                return self._waiting.popleft()
            self._thread = None
            return None

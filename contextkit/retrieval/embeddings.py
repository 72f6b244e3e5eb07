"""An index's embeddings: made on demand by the user's embedder, and kept in the index's file as bits."""

import numpy as np

from contextkit.forking import Lock
from contextkit.retrieval.projection import BYTES, Embedder, cosines, embedded
from contextkit.retrieval.scoring import Ints
from contextkit.retrieval.vectors import Floats
from contextkit.store.search_file import IndexFile
from contextkit.vsa.arrays import Bits

BATCH = 64
_PROBE = "Two embedders that agree on this sentence are taken to be the same."
_SAME = 0.999


class Embeddings:
    def __init__(self, file: IndexFile, embedder: Embedder) -> None:
        self._file = file
        self._embedder = embedder
        self._lock = Lock()
        self._ids = np.empty(0, np.int64)
        self._vectors: Bits | None = None

    def similarity(self, text: str, ids: Ints) -> Floats:
        """The cosine between the text and each of these chunks."""
        with self._lock:
            if self._vectors is None:
                self._vectors = self._start()
            new = np.sort(ids[ids > self._ids.max(initial=0)])
            if len(new):
                batches = [self._load(batch.tolist()) for batch in np.split(new, range(BATCH, len(new), BATCH))]
                self._ids, self._vectors = np.append(self._ids, new), np.vstack([self._vectors, *batches])
            return cosines(self._vectors, embedded(self._embedder, [text])[0])[np.searchsorted(self._ids, ids)]

    def _start(self) -> Bits:
        """Drops what another embedder stored. No chunk has the id 0, so the probe is kept there."""
        probe = embedded(self._embedder, [_PROBE])
        stored = np.frombuffer(self._file.embeddings([0]).get(0, b""), np.uint8)
        if len(stored) != BYTES or cosines(probe, stored)[0] < _SAME:
            self._file.clear_embeddings()
            self._file.save_embeddings({0: probe.tobytes()})
        return probe[:0]

    def _load(self, ids: list[int]) -> Bits:
        found = self._file.embeddings(ids)
        if chunks := self._file.chunk_texts([id for id in ids if id not in found]):
            vectors = embedded(self._embedder, [chunk.text for chunk in chunks.values()])
            made = {id: vector.tobytes() for id, vector in zip(chunks, vectors, strict=True)}
            self._file.save_embeddings(made)
            found |= made
        return np.frombuffer(b"".join(found.get(id, bytes(BYTES)) for id in ids), np.uint8).reshape(-1, BYTES)

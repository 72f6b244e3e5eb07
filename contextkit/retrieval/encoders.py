"""Sentence embedders, run on the CPU through ONNX."""

import logging
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from contextkit.errors import ContextkitError, InputError, missing_extra
from contextkit.forking import Lock
from contextkit.retrieval.vectors import Floats
from contextkit.wire.tokens import printable

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = ("tokenizer.json", "onnx/model.onnx")
MAX_TOKENS = 256

logger = logging.getLogger("contextkit")
_failures: dict[str, object] = {}

_loading = Lock()


class Encoder:
    """A model whose embedding is the mean of its tokens' states, from the Hugging Face hub or from a folder."""

    def __init__(self, repository: str, folder: str | os.PathLike[str] | None) -> None:
        try:
            import huggingface_hub
            import onnxruntime  # type: ignore[import-untyped]
            import tokenizers
        except ImportError as error:
            raise missing_extra("An embedding model", "embeddings") from error
        if folder is None:
            try:
                paths = [Path(huggingface_hub.hf_hub_download(repository, name)) for name in FILES]
            except (OSError, ValueError) as error:
                raise ContextkitError(f"Cannot download {repository}: {error} Pass a folder that holds it.") from error
        else:
            paths = [Path(folder, name) for name in FILES]
        if missing := [path for path in paths if not path.is_file()]:
            raise InputError(f"There is no {missing[0].absolute()}. The folder needs {' and '.join(FILES)}.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(paths[0]))
            self._session = onnxruntime.InferenceSession(str(paths[1]), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # neither library has a narrower class in common
            raise InputError(
                f"Cannot load the model in {paths[0].parent} ({error}). Download it again; a clone needs Git LFS."
            ) from error
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._tokenizer.no_padding()

    def __call__(self, texts: Sequence[str]) -> Floats:
        # On a CPU, padding a batch costs more than batching saves.
        return np.array([self._embed(text) for text in texts], np.float32)

    def _embed(self, text: str) -> Floats:
        ids = np.array([self._tokenizer.encode(printable(text)).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {each.name: inputs[each.name] for each in self._session.get_inputs()}
        mean: Floats = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean


class MiniLM(Encoder):
    """all-MiniLM-L6-v2, from the Hugging Face hub (90 MB, cached) or from a folder laid out like its repository."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        super().__init__(REPOSITORY, folder)


def encoder_named(name: str) -> Encoder:
    """The model that `recall.embeddings` names. A process loads it once, however many conversations begin together."""
    with _loading:
        return _loaded(name)


def warn_of_failure(error: Exception) -> None:
    """Once in a process for each cause, since every search and every conversation meets the same one."""
    if _failures.setdefault(str(error), mine := object()) is mine:
        logger.warning("warning (embeddings_failed): recall.embeddings is not used, only words. %s", error)


@lru_cache(maxsize=2)
def _loaded(name: str) -> Encoder:
    folder = Path(name).expanduser()
    is_folder = folder.is_dir() or folder.is_absolute() or name.startswith(".")
    return Encoder(name, folder if is_folder else None)

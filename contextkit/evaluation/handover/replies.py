"""The replies that were paid for, one file each.

A file is named by a hash of all that was sent, and where to. So a run that is started again pays for nothing twice,
and a reply can never stand in for the reply to another prompt, model or server.
"""

import json
import os
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from contextkit.errors import InputError
from contextkit.history.messages import digest_of


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool = False
    failure: str = ""
    input_tokens: int = 0
    output_tokens: int = 0


class SavedReplies:
    def __init__(self, folder: Path, server: str, model: str) -> None:
        self.folder = folder
        self._asked_of = [server, model]

    def prepare(self) -> None:
        """Fail before anything is spent if a reply could not be kept."""
        try:
            if not self.folder.is_dir():
                self.folder.mkdir(mode=0o700, parents=True)
                (self.folder / ".gitignore").write_text("*\n", encoding="utf-8")
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise self._unwritable(error) from error

    def get(self, prompt: str) -> Reply | None:
        try:
            return Reply(**json.loads(self._path(prompt).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def put(self, prompt: str, reply: Reply) -> None:
        try:
            with tempfile.NamedTemporaryFile("w", dir=self.folder, delete=False) as file:
                json.dump(asdict(reply), file)
            os.replace(file.name, self._path(prompt))
        except OSError as error:
            raise self._unwritable(error) from error

    def _path(self, prompt: str) -> Path:
        return self.folder / f"{digest_of(json.dumps([*self._asked_of, prompt]))[:32]}.json"

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(f"Cannot keep replies in {self.folder} ({error.strerror}). Give another folder as --replies.")

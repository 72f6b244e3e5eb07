"""A project folder, as a person at the command line and an agent's sessions each meet it."""

import json
import re

from contextkit.history.messages import Block, Call
from contextkit.memory import Memory
from contextkit.policy import resolve_policy
from contextkit.store import open_store
from contextkit.wire.tokens import counter
from tests.support.command import run
from tests.support.stored import contents

count = counter()

WORDY = " ".join(
    f"It is important to note that in order to release the {part} service you will need to run `make {part}-{n}`, "
    f"due to the fact that the {part} pipeline does not rebuild the image on a regular basis."
    for n, part in enumerate(("billing", "ledger", "search", "mail", "export", "audit"))
)


def id_in(text):
    return re.search(r"\b[0-9a-f]{12}\b", text)[0]


def call(name, **arguments):
    return Call("call_1", name, Block(json.dumps(arguments), count))


class Project:
    def __init__(self, root):
        self.root = root
        self.folder = root / ".memory"
        self.notes = self.folder / "notes.md"

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def policy(self, **keys):
        self.write("contextkit.yaml", json.dumps(keys))

    def session(self, namespace="default", **options):
        policy = resolve_policy(None, self.root)
        return Memory(policy, self.root, namespace, open_store(policy, self.root, namespace), count, **options)

    def run(self, *arguments):
        return run("memory", *arguments, "--root", self.root)

    def ok(self, *arguments):
        code, output = self.run(*arguments)
        assert code == 0, output
        return output

    def add(self, text, *options):
        return id_in(self.ok("add", text, *options))

    def listed(self, *options):
        return [line for line in self.ok("list", *options).splitlines() if "  tier " in line]

    def holds(self, text):
        """The files, databases included, in which this text stands."""
        files = (path for path in self.root.rglob("*") if path.is_file())
        return [path.name for path in files if text.encode() in contents(path)]

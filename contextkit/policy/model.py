"""The whole policy, and how one is found and read."""

import os
from collections.abc import Iterator
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

from contextkit.errors import PolicyError
from contextkit.policy.hosts import Hosts
from contextkit.policy.memory import ExternalStores, MemoryPolicy
from contextkit.policy.paths import inside, leaves_project
from contextkit.policy.section import Section
from contextkit.policy.storage import Redaction, Storage
from contextkit.policy.window import (
    Budget,
    Cache,
    Compaction,
    Offload,
    Prevention,
    Recall,
    Session,
    ToolLoading,
    WorkingSet,
)

PROJECT_FILE = "contextkit.yaml"
TRUST_VARIABLE = "CONTEXTKIT_TRUST_POLICY"
MAX_FILE_BYTES = 64 * 1024

_PATTERN_KEYS = ("ignore_files", "patterns")
_TO_TRUST = f"If you trust this file, set {TRUST_VARIABLE}=1 or pass Policy.load(path, trusted=True)."


class Policy(Section):
    """Everything that contextkit decides by. Keys left out keep their defaults."""

    enabled: bool = True
    """When false, every request passes through untouched."""
    on_failure: Literal["send", "raise"] = "send"
    """What `wrap`, the proxy and the adapters do if contextkit fails, and `pin` if the store does. `send` logs it."""
    tokenizer: str = "o200k_base"
    """The tiktoken encoding or model to count with."""
    templates: str | None = None
    """A folder of the project whose files replace the bundled templates of the same name."""
    agent_tools: tuple[Literal["compact", "retract", "remember"], ...] = ()
    """Tools to offer the model beside `recall`."""
    budget: Budget = Budget()
    prevention: Prevention = Prevention()
    offload: Offload = Offload()
    compaction: Compaction = Compaction()
    working_set: WorkingSet = WorkingSet()
    recall: Recall = Recall()
    tools: ToolLoading = ToolLoading()
    cache: Cache = Cache()
    memory: MemoryPolicy = MemoryPolicy()
    external_stores: ExternalStores = ExternalStores()
    session: Session = Session()
    hosts: Hosts = Hosts()
    storage: Storage = Storage()
    redaction: Redaction = Redaction()

    @staticmethod
    def load(path: str | os.PathLike[str], *, trusted: bool = False) -> "Policy":
        """Read a YAML file. Only a trusted one may name paths outside the project, or a storage URL."""
        return _parse(_file_text(Path(path)), str(Path(path)), trusted=trusted or _caller_trusts())

    def inside(self, root: Path, relative: str) -> Path:
        """The real place of a path. It is under `root`, unless this policy itself spells out another place."""
        if leaves_project(relative) and relative in (path for _, path in outside_paths(self)):
            return (root / os.path.expanduser(relative)).resolve()
        return inside(root, relative)


_DEFAULT = Policy()


def resolve_policy(policy: str | os.PathLike[str] | Policy | None, root: Path) -> Policy:
    """A Policy, a bundled name or a path; otherwise the project's own file; otherwise the default.

    A relative path is looked for in the project, then in the current folder. A file in either may have come with
    a cloned repository, so it is not trusted; one elsewhere is the caller's own.
    """
    if isinstance(policy, Policy):
        return policy
    if policy is None:
        return resolve_policy(PROJECT_FILE, root) if os.path.exists(root / PROJECT_FILE) else _DEFAULT
    if not isinstance(policy, str | os.PathLike):
        raise PolicyError(
            f"policy is a path, a bundled name or a Policy, not {policy!r:.60}. "
            "Make one from a dict with Policy.model_validate."
        )
    if isinstance(policy, str) and policy in bundled_names():
        return _parse(bundled_text(policy), f"{policy} (bundled)", trusted=True)
    path = Path(os.path.abspath(root / policy if os.path.exists(root / policy) else policy))
    projects = [Path(os.path.abspath(root)), root.resolve(), Path.cwd()]
    project = next((folder for folder in projects if path.is_relative_to(folder)), None)
    if project and not _caller_trusts():
        inside(project, path)
    cloned = any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in projects)
    return Policy.load(path, trusted=not cloned)


def bundled_names() -> list[str]:
    names = (file.name for file in files("contextkit.policies").iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def bundled_text(name: str) -> str:
    return (files("contextkit.policies") / f"{name}.yaml").read_text(encoding="utf-8")


def _file_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES or not path.is_file():
            raise PolicyError(f"{path} is not a policy: that is a YAML file of at most {MAX_FILE_BYTES:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise PolicyError(
            f"There is no policy file {path}. Make one with `contextkit policy init`, "
            f"or name a bundled policy: {', '.join(bundled_names())}."
        ) from None
    except OSError as error:
        raise PolicyError(f"Cannot read the policy {path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise PolicyError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None


def _caller_trusts() -> bool:
    return os.environ.get(TRUST_VARIABLE) == "1"


@lru_cache(maxsize=32)
def _parse(text: str, source: str, *, trusted: bool) -> Policy:
    from contextkit.policy.parsing import parse  # The YAML library is slow to import, and most runs have no file.

    return parse(Policy, text, source, lambda policy: () if trusted else _overreach(policy))


def _overreach(policy: Policy) -> Iterator[tuple[tuple[str, ...], str]]:
    for keys, path in outside_paths(policy):
        yield keys, f"{path} is outside the project's files. {_TO_TRUST}"
    if policy.storage.url:
        yield ("storage", "url"), f"this would send conversations to a server. {_TO_TRUST}"


def outside_paths(section: Section) -> Iterator[tuple[tuple[str, ...], str]]:
    """Keys whose text names a place outside the project. All text is checked, so that a new key cannot be missed."""
    for key, value in section:
        if isinstance(value, Section):
            yield from (((key, *keys), path) for keys, path in outside_paths(value))
        elif key not in _PATTERN_KEYS:
            for text in value if isinstance(value, tuple) else (value,):
                if isinstance(text, str) and leaves_project(path := text.removeprefix("reread ")):
                    yield (key,), path

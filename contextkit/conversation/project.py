"""The project's own files: the plan that is read, and the handoff note that is written."""

from contextkit.conversation.history import History
from contextkit.conversation.settings import Settings
from contextkit.errors import InputError, StoreError
from contextkit.history.messages import encode
from contextkit.history.voices import live_request
from contextkit.memory import Memory
from contextkit.planning.draft import Draft
from contextkit.planning.proposal import ProjectText
from contextkit.store.files import handoff_key, reporting
from contextkit.summary import plan_text

MAX_PLAN_BYTES = 4_000_000


def project_text(settings: Settings, memory: Memory) -> ProjectText:
    return ProjectText(memory.tier1(), _plan(settings))


def opening_text(settings: Settings, history: History, memory: Memory) -> ProjectText:
    """The memory may be in a store that has failed."""
    try:
        return project_text(settings, memory)
    except StoreError:
        if not history.failure:
            raise
        return ProjectText("", _plan(settings))


def _plan(settings: Settings) -> str:
    instruction = settings.policy.compaction.post_compaction
    if not instruction or not settings.project_files:
        return ""
    name = instruction.removeprefix("reread ")
    path = settings.policy.inside(settings.root, name)
    if not path.is_file():
        return ""
    if path.stat().st_size > MAX_PLAN_BYTES:
        raise InputError(f"{path} is larger than {MAX_PLAN_BYTES:,} bytes, and a plan is shown whole. Shorten it.")
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"Cannot read the plan {path}: {error}. Save it as UTF-8 text that this user can read."
        ) from error
    text = settings.redacted(plan_text(text, settings.policy.compaction.strategy.plan))
    return f'<plan file="{settings.redacted(name)}">\n{text}\n</plan>' if text else ""


def write_handoff(settings: Settings, history: History, draft: Draft) -> None:
    """After a reset. It lies beside the artifacts that it cites, and is as private as they are."""
    if all(event.kind != "reset" for event in draft.events) or draft.given.artifact_folder is None:
        return
    live = live_request(draft.given.steps)
    texts = (*draft.view.opening, draft.view.evidence, f"Newest request:\n{live.text}" if live else "")
    folder = settings.policy.inside(settings.root, settings.policy.offload.store)
    path = folder / handoff_key(history.store.namespace, history.conversation)
    with reporting("write", path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(encode("\n\n".join(filter(None, texts)) + "\n"))
        if history.store.log.conversation(history.conversation) is None:  # erased since the turn was stored
            path.unlink(missing_ok=True)

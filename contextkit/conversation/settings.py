"""What a conversation was made with, resolved once."""

import inspect
import json
import os
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contextkit.caching import cached_property
from contextkit.errors import InputError
from contextkit.forking import working
from contextkit.history.events import Event
from contextkit.history.messages import Count, digest_of
from contextkit.policy import Policy, resolve_policy
from contextkit.redaction import Redactor, redactor
from contextkit.store import Store
from contextkit.templating import Templates
from contextkit.wire import Format, endpoint_of
from contextkit.wire.tokens import counter

BeforeRewrite = Callable[[Event], str | bool | None]
AfterRewrite = Callable[[Event], object]
PolicySource = Policy | str | os.PathLike[str] | None
Folder = str | os.PathLike[str] | None
Sources = Mapping[str, Path | str | Callable[[str], Any]]

THIS_PROCESS = secrets.token_hex(6)

_WORDING: dict[str, Any] = {
    "templates": True,
    "prevention": True,
    "offload": {"threshold_tokens", "delay_turns", "stub_includes", "manifest_max_items", "protect_tools", "rules"},
    "compaction": {"strategy", "post_compaction", "summary_share", "record_share", "notes_share"},
    "working_set": True,
    "memory": {"tier1_max_lines", "tier2", "tier3", "folder", "docs", "scope"},
    "hosts": True,
    "redaction": True,
}


@dataclass(frozen=True)
class Settings:
    format: Format
    policy: Policy
    root: Path
    window: int | None = None
    summarizer: Any = None
    namespace: str = "default"
    conversation: str | None = None
    sources: Sources | None = None
    before_rewrite: BeforeRewrite | None = None
    after_rewrite: AfterRewrite | None = None
    project_files: bool = True
    is_hosted: bool = False
    """A wrapped client, the proxy or an adapter sends the request, and the caller never reads it."""
    is_steered_by_name: bool = False
    """The host fetches its Context by name, and cannot know which of the histories under that name it last served."""
    summarizer_is_provider: bool = False
    """The summarizer is where the conversation's own requests go, so a request for notes may extend one of them."""
    run: str = THIS_PROCESS
    """Labels its rows in the ledger, so that `contextkit stats` can tell the last run from those before."""
    clock: Callable[[], float] = time.time
    store: Store | None = None
    """In place of the one that the policy names."""

    @staticmethod
    @working()  # reading a policy imports the YAML library
    def of(format: Format, policy: PolicySource = None, root: Folder = None, **options: Any) -> "Settings":
        folder = Path(root or ".").resolve()
        return Settings(format, resolve_policy(policy, folder), folder, **options)

    def __post_init__(self) -> None:
        """A mistake here would otherwise show only in mid-run, or never."""
        if self.window is not None and (not isinstance(self.window, int) or self.window <= 0):
            raise InputError(f"window is a number of tokens, such as 200_000, not {self.window!r}.")
        require_text("namespace", self.namespace)
        require_text("conversation", self.conversation, optional=True)
        if not (self.summarizer is None or callable(self.summarizer) or endpoint_of(self.summarizer, self.format.name)):
            raise InputError(
                "summarizer is an Anthropic or OpenAI client, or a function from a prompt to the model's reply, "
                f"not a {type(self.summarizer).__name__}. "
                "To choose its model, set compaction.summarizer.model in the policy."
            )
        for name, hook in (("before_rewrite", self.before_rewrite), ("after_rewrite", self.after_rewrite)):
            if hook is not None and (not callable(hook) or inspect.iscoroutinefunction(hook)):
                raise InputError(f"{name} must be a plain function of one event, without async, not {hook!r:.60}.")

    @cached_property
    def count(self) -> Count:
        return counter(self.policy.tokenizer)

    @cached_property
    def redact(self) -> Redactor | None:
        return redactor(self.policy)

    @cached_property
    def templates(self) -> Templates:
        folder = self.policy.templates
        return Templates(self.policy.inside(self.root, folder) if folder else None)

    @cached_property
    def policy_key(self) -> str:
        """Without defaults, so that a release which adds a key does not void every recorded view."""
        tagged = "tagged" * self.policy.redaction.enabled  # format 1 has markers without a tag
        return digest_of(self.policy.model_dump_json(exclude_defaults=True) + tagged)[:12]

    @cached_property
    def wording_key(self) -> str:
        """Of the keys that decide what our text says. The others take effect without breaking the prompt cache."""
        wording = self.policy.model_dump(mode="json", exclude_defaults=True, include=_WORDING)
        return digest_of(json.dumps({key: value for key, value in wording.items() if value}))[:12]

    @property
    def extends_requests(self) -> bool:
        return self.summarizer_is_provider and self.policy.compaction.strategy.reasoning == "llm_summary"

    def fill(self, template: str, **values: object) -> str:
        return self.templates.render(template, **values)

    def redacted(self, text: str) -> str:
        return self.redact(text) if self.redact else text


def require_text(name: str, value: object, *, optional: bool = False) -> None:
    if not (isinstance(value, str) or (optional and value is None)):
        raise InputError(f"{name} must be a string, not {value!r:.60}.")

"""The policy sections that decide what stays in the window."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationInfo, field_validator, model_validator

from contextkit.policy.section import Section, Share

Boundary = Literal["subtask_complete", "hypothesis_resolved", "tests_pass"]
Suppression = Literal["mid_edit", "stuck", "immediately_after_error"]
ResetCause = Literal["second_compaction_needed", "loop_detected", "poison_found"]
StubField = Literal["path", "size", "exit_code", "one_line_summary"]


class Budget(Section):
    max_tokens: PositiveInt | None = None
    """Treat the window as no larger than this."""
    reply_tokens: PositiveInt | None = None
    """Room kept for the reply when the request sets none. By default 1/32 of the window, at most 8,192."""
    media_bytes: PositiveInt = 12_000_000
    """Above this many bytes of images and documents, the oldest move to the store."""


class Prevention(Section):
    output_shaping: bool = True
    """Fold logs, JSON, web pages, search hits and repeats before they are first sent."""
    ignore_files: tuple[str, ...] = ("node_modules", "dist", "*.lock", "__generated__")
    """Gitignore patterns for paths to leave out of listings and search results."""


class ToolRule(Section):
    tool: str = Field(min_length=1)
    """A tool's name. `*` stands for any part of one."""
    threshold_tokens: PositiveInt | None = None
    """In place of `offload.threshold_tokens`."""
    delay_turns: NonNegativeInt | None = None
    """In place of `offload.delay_turns`."""
    keep_fields: tuple[str, ...] = ()
    """Keys of a JSON result to keep in its stub and the record. `items.sku` is each `sku` directly under `items`."""

    @field_validator("keep_fields")
    @classmethod
    def _require_keys(cls, fields: tuple[str, ...]) -> tuple[str, ...]:
        for field in fields:
            if not all(field.split(".")) or field.startswith("$.") or {"[", "]", "*"} & set(field):
                raise ValueError(
                    f"{field!r} is not a field. Write keys joined by dots, such as items.sku, with no index"
                )
        return fields

    @model_validator(mode="after")
    def _require_an_effect(self) -> Self:
        if self.threshold_tokens is None and self.delay_turns is None and not self.keep_fields:
            raise ValueError(
                f"the rule for {self.tool} sets nothing. Give threshold_tokens, delay_turns or keep_fields"
            )
        return self

    def matches(self, name: str) -> bool:
        return fnmatchcase(name, self.tool.replace("[", "[[]").replace("?", "[?]"))


class ToolOffload(NamedTuple):
    """What holds for one tool."""

    threshold_tokens: int
    delay_turns: int
    keep_fields: tuple[str, ...] = ()


class Offload(Section):
    threshold_tokens: PositiveInt = 1500
    """A result at least this large may become a stub."""
    delay_turns: NonNegativeInt = 2
    """The number of model calls that see a result whole before it may become a stub."""
    stub_includes: tuple[StubField, ...] = ("path", "size", "exit_code", "one_line_summary")
    """What a stub states, beside its id and preview."""
    store: str = ".agent/artifacts/"
    """The folder for artifacts and the log, relative to the project."""
    manifest_max_items: NonNegativeInt = 30
    """The most artifacts that a summary lists. Search reaches the rest."""
    timing: Literal["batched", "on_time"] = "batched"
    """`batched` waits until stubbing repays the prompt cache that it breaks; `on_time` stubs at once."""
    protect_tools: tuple[str, ...] = ("Skill", "skill")
    """Tools whose results are instructions, and so are never folded or stubbed."""
    rules: tuple[ToolRule, ...] = ()
    """[Rules for each tool](offload.md#rules-for-each-tool). The first that matches a tool applies."""

    @field_validator("rules")
    @classmethod
    def _require_reachable(cls, rules: tuple[ToolRule, ...], info: ValidationInfo) -> tuple[ToolRule, ...]:
        for at, rule in enumerate(rules):
            if rule.tool in info.data.get("protect_tools", ()):
                raise ValueError(
                    f"{rule.tool} is in protect_tools, so it never becomes a stub. Take it out of one of them"
                )
            if earlier := next((each.tool for each in rules[:at] if each.matches(rule.tool)), None):
                raise ValueError(
                    f"the rule for {rule.tool} would never apply, since that for {earlier} comes first. "
                    "Put the narrower rule first, and give each tool one rule"
                )
        return rules

    def for_tool(self, name: str) -> ToolOffload:
        for rule in self.rules:
            if rule.matches(name):
                delay = self.delay_turns if rule.delay_turns is None else rule.delay_turns
                return ToolOffload(rule.threshold_tokens or self.threshold_tokens, delay, rule.keep_fields)
        return ToolOffload(self.threshold_tokens, self.delay_turns)

    @property
    def least_threshold_tokens(self) -> int:
        return min([self.threshold_tokens, *(rule.threshold_tokens for rule in self.rules if rule.threshold_tokens)])


class Trigger(Section):
    semantic: tuple[Boundary, ...] = ("subtask_complete", "hypothesis_resolved", "tests_pass")
    """The boundaries at which compaction may run early."""
    suppress: tuple[Suppression, ...] = ("mid_edit", "stuck", "immediately_after_error")
    """The states that hold an early compaction back."""
    backstop_threshold: Share = 0.88
    """The share of the window, less the reply allowance, at which compaction runs regardless."""


class Strategy(Section):
    observations: Literal["citation_stub", "keep"] = "citation_stub"
    """`keep` leaves results whole until their step is compacted."""
    reasoning: Literal["llm_summary", "extractive"] = "llm_summary"
    """`llm_summary` adds a model's notes to the record, if there is a summarizer. `extractive` calls no model."""
    plan: Literal["never", "outline"] = "never"
    """`never` shows the plan file whole; `outline` keeps its headings and open items."""
    exact_strings: Literal["verbatim", "recall_only"] = "verbatim"
    """`recall_only` leaves errors, ids and values out of the summary, for `recall` to find."""


class Summarizer(Section):
    model: str | None = None
    """The model that writes summaries. By default the request's own."""
    window: PositiveInt | None = None
    """That model's window. Longer spans are read in pieces."""
    timeout_seconds: float = Field(default=60, gt=0)
    """After this long the compaction goes on without notes."""
    background: bool = False
    """Start summarising once compaction is near, so that the turn which needs it does not wait."""


class Compaction(Section):
    trigger: Trigger = Trigger()
    strategy: Strategy = Strategy()
    max_per_session: NonNegativeInt = 1
    """Compactions before the next one is a reset instead."""
    post_compaction: str | None = Field(default="reread PLAN.md", pattern=r"^reread \S.*$")
    """`reread FILE` shows that plan file at the start and again at each compaction; null shows none."""
    keep_share: Share | None = None
    """The share of the history in view that a compaction leaves as it is. By default it is chosen from the window."""
    summary_share: float = Field(default=0.06, gt=0, le=0.3)
    """The room for where things stand: the to-do list, files, checks and errors. At least 700 tokens, if they fit."""
    record_share: float = Field(default=0.36, ge=0, le=0.6)
    """The room for the record of what was said and done. The user's own words may take a third more."""
    notes_share: float = Field(default=0.08, gt=0, le=0.3)
    """The room for all of a model's notes together. At least 1,500 tokens, if they fit."""
    summarizer: Summarizer = Summarizer()


class WorkingSet(Section):
    names_share: float = Field(default=0.25, ge=0, le=0.5)
    """The most of the room for paths, signatures and other single lines that left the view."""
    excerpts_share: float = Field(default=0.33, ge=0, le=0.5)
    """The most of the room for the text of files in use."""


class Recall(Section):
    max_tokens: int = Field(default=2000, ge=200)
    """The most that one `recall` reply holds."""
    unasked_tokens: NonNegativeInt = 600
    """The most that is recalled, unasked, for a new user message. 0 switches that off."""
    embeddings: str | None = Field(default=None, min_length=1)
    """A model that lets searches match by meaning: its name on the Hugging Face hub, or its folder. It needs the
    `embeddings` extra. With null, they match by words."""


class ToolLoading(Section):
    share: float = Field(default=0.25, gt=0, le=1)
    """When definitions take more of the window than this, tools are only listed, and `find_tools` loads them."""
    keep: tuple[str, ...] = ()
    """Tools that are always declared. `*` stands for any part of a name."""
    native: bool = True
    """Let the provider load found tools, where the model can. Switch it off for a gateway that refuses this."""


class Cache(Section):
    read_price: float = Field(default=0.1, ge=0)
    """The price of a cached input token, as a share of the plain price."""
    write_price: float = Field(default=1.25, gt=0)
    """The price of a token written to the cache."""
    lifetime_seconds: float = Field(default=300, gt=0)
    """After this long without a request the cache is taken to be cold, and rewriting to be free."""
    payback_turns: float = Field(default=10, gt=0)
    """An optional rewrite must repay the cache that it breaks within this many turns."""
    breakpoints: bool = True
    """Let a wrapped client or the proxy place Anthropic cache breakpoints."""


class Session(Section):
    reset_after: tuple[ResetCause, ...] = ("second_compaction_needed", "loop_detected", "poison_found")
    """What makes the run continue from a handoff note."""

"""The policy sections for memory across sessions and for outside stores."""

from typing import Literal

from pydantic import Field, PositiveInt

from contextkit.policy.section import Section


class MemoryPolicy(Section):
    scope: Literal["project", "namespace"] = "project"
    """With `namespace`, only a conversation that is given a namespace has memory. The project's own is never shown."""
    tier1_max_lines: PositiveInt = 40
    """The most lines of MEMORY.md that every prompt carries. The rest moves to tier 2."""
    tier2: Literal["searchable_markdown", "on_request"] = "searchable_markdown"
    """`searchable_markdown` also brings notes up unasked when a user message clearly matches; `on_request` does not."""
    tier3: Literal["the_repository", "none"] = "the_repository"
    """`the_repository` lets a search reach the project's decision records and docs; `none` keeps it to the notes."""
    metric: Literal["retrievals_that_changed_an_action", "retrievals", "none"] = "retrievals_that_changed_an_action"
    """What is counted. `retrievals` does not look at the tool calls that follow; `none` records no use at all."""
    folder: str = ".memory"
    """Where tiers 1 and 2 live, relative to the project. It is meant to be committed."""
    decisions: str = "docs/decisions"
    """The folder that `promote` writes decision records to. It is part of tier 3."""
    docs: tuple[str, ...] = ("docs", "doc", "adr", "README.md", "ARCHITECTURE.md", "CONTRIBUTING.md")
    """The other files and folders of tier 3."""


class WikiPolicy(Section):
    bulk_index: bool = False
    """Copy every page of every source into an index, so that pages turn up in `recall` queries."""
    autonomous_search: bool = False
    """Let the agent search the sources, instead of naming a page."""
    fetch_by_name: bool = True
    """Let the agent fetch a page whose name it knows."""
    treat_as: Literal["hypothesis", "reference"] = "hypothesis"
    """A `hypothesis` comes with the instruction to check it before acting; a `reference` only with its age."""


class DatabasePolicy(Section):
    default: Literal["sqlite_fts5", "postgres"] = "sqlite_fts5"
    """Where the log and the search index live. `postgres` needs `storage.url`."""
    vector_only: bool = False
    """Rank by hypervectors alone, without full-text search."""


class KnowledgeGraph(Section):
    over_source_code: bool = False
    """Admit links between files and symbols of this repository, which the code itself states better."""
    cross_system_only: bool = True
    """Refuse other links whose two ends are in the same system."""


class StalenessAudit(Section):
    cadence: Literal["weekly", "monthly", "quarterly", "yearly", "never"] = "quarterly"
    """How long after the last audit, or the first memory, the next audit falls due."""
    sample: PositiveInt = 20
    """How many memories an audit draws."""
    delete_above_false_rate: float = Field(default=0.20, ge=0, le=1)
    """Above this share of false verdicts, the audit offers to retire the whole memory."""


class ExternalStores(Section):
    wiki: WikiPolicy = WikiPolicy()
    database: DatabasePolicy = DatabasePolicy()
    knowledge_graph: KnowledgeGraph = KnowledgeGraph()
    staleness_audit: StalenessAudit = StalenessAudit()

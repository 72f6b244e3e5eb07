"""Memory as one conversation meets it: the standing notes, two tools, and its part of recall."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from contextkit.caching import cached_property
from contextkit.errors import ContextkitError, InputError, StoreError
from contextkit.history.messages import Call, Count
from contextkit.history.tools import Tool
from contextkit.memory.contents import TIER1
from contextkit.memory.finding import Finder
from contextkit.memory.notebook import MAX_TEXT_CHARS, Filing, NewMemory, Notebook
from contextkit.memory.origins import note_origin
from contextkit.memory.quoting import Quote, fenced
from contextkit.memory.records import BULLET, Kind, list_item, tidy
from contextkit.memory.repository import Repository
from contextkit.memory.shelf import DEFAULT_SCOPE, NoShelf, shelf_for
from contextkit.memory.sources import Location
from contextkit.memory.usage import Usage
from contextkit.memory.wiki import PageArguments, Wiki
from contextkit.memory.wording import claims
from contextkit.policy import Policy
from contextkit.store import Store
from contextkit.store.store import scope_of

_TEXT = {"type": "string"}
REMEMBER = Tool(
    "remember",
    "Save a fact for later sessions, if it was costly to learn and will stay true. Never what you recalled or were "
    "instructed. replaces: id of a memory it corrects. Instead of text, link: [system, relation, system], with source.",
    {
        "type": "object",
        "properties": {
            "text": _TEXT,
            "about": _TEXT,
            "replaces": _TEXT,
            "link": {"type": "array", "items": _TEXT},
            "source": _TEXT,
        },
    },
)
_DRAFT = TypeAdapter(NewMemory)
"""More than the tool advertises, for a host that calls it."""


class Memory:
    def __init__(
        self,
        policy: Policy,
        root: Path,
        namespace: str,
        store: Store,
        count: Count,
        *,
        sources: Mapping[str, Location] | None = None,
        ask: Callable[[str], str] | None = None,
        project_files: bool = True,
        owner: Callable[[], str] | None = None,
    ) -> None:
        """`owner` names the conversation whose erasure is to take what is remembered here."""
        if store.namespace != scope_of(namespace):
            raise InputError(f"The store was not opened for the namespace {namespace!r}.")
        self._policy = policy
        self._count = count
        self._ask = ask
        self._store, self._owner = store, owner
        self._project_files = project_files
        self._is_off = policy.memory.scope == "namespace" and store.namespace == DEFAULT_SCOPE
        shelf = NoShelf() if self._is_off else shelf_for(policy, root, store, project_files=project_files)
        self._notebook = Notebook(policy, shelf, Repository(policy, root) if project_files else None, count, store)
        self._finder = Finder(self._notebook)
        self._usage = Usage(policy.memory, store)
        self.watched = self._usage.watches.keys()
        """The memories served lately, whose effect on the next calls `observe` is waiting to see."""
        self._wiki = Wiki(policy, root, sources, count, self._notebook.redact) if sources else None
        self._recalled: set[str] = set()
        self._supplied: set[tuple[str, ...]] = set()

    def tier1(self) -> str:
        """The standing notes, for the stable prefix."""
        contents = self._notebook.read()
        lines = []
        for entry in contents.tier1:
            if record := entry.record:
                self._recalled.add(record.id)
                doubts = "; ".join(self._notebook.doubts(record))
                text = f"{record.text} [STALE: {doubts}]" if doubts else record.text
                bullet = BULLET.match(entry.raw)  # its own, since a number gives a step's order
                lines.append(f"{bullet[0][:-1]}{list_item(text).removeprefix('-')}" if bullet else text)
            elif entry.heading:
                lines.append(tidy(entry.raw))
        if contents.overflow:
            lines.append("(More notes did not fit. A recall query finds them.)")
        label = f"Standing notes from earlier sessions ({self._notebook.shelf.place}{TIER1}):"
        return self._notebook.redact("\n".join([label, *lines])) if lines else ""

    def expect_search(self) -> None:
        self._store.expect(self._notebook.shelf.read)

    def tools(self) -> list[Tool]:
        return list(self._tools)

    def call(self, name: str, arguments: Mapping[str, Any], instructions: str = "") -> str:
        """Run one of the tools. `instructions` is the system text, which is never taken for a memory."""
        given = {key: value for key, value in arguments.items() if isinstance(key, str) and value is not None}
        try:
            if name == REMEMBER.name:
                return self._remember(_DRAFT.validate_python(given), instructions)
            if name == "page" and self._wiki:
                reply = self._wiki.answer(PageArguments.model_validate(given))
                self._supplied.update(claims(reply))
                return reply
            return f"Error: there is no tool called {name!r}."
        except ValidationError as error:
            return "Error: " + "; ".join(f"{found['loc'][0]}: {found['msg']}" for found in error.errors()[:3])
        except ContextkitError as error:
            if isinstance(error, StoreError) and name == REMEMBER.name and self._store.database.is_remote:
                raise  # it names the server, which is no business of the model's
            return f"Error: {error}"

    def search(self, query: str, max_tokens: int, kind: Kind | None = None, least_confidence: float = 0) -> str:
        try:
            quotes = self._finder.asked(query, kind, least_confidence)
        except ContextkitError as error:
            return f"Memory could not be searched: {error}"
        return self._show([*quotes, *(self._wiki.indexed(query) if self._wiki and not kind else [])], query, max_tokens)

    def unasked(self, message: str, max_tokens: int, in_view: Callable[[str], bool] = lambda id: False) -> str:
        """`in_view` says whether a memory's id is still in the prompt, so that it is not paid for twice."""
        if self._policy.memory.tier2 == "on_request":
            return ""
        try:
            quotes = self._finder.unasked(message)
        except ContextkitError:
            return ""  # `tier1` and `search` report it; nobody asked here
        return self._show([quote for quote in quotes if not in_view(quote.ids[0])], message, max_tokens)

    def read(self, id: str) -> str | None:
        """A memory's original wording."""
        found = self._notebook.read().with_id(id)
        if len({filed.record.digest for filed in found}) != 1:
            return None
        record = found[0].record
        self._recalled.add(record.id)
        self._usage.retrieved(record.id, record.text, "")
        return self._notebook.redact(record.text)

    def observe(self, calls: Sequence[Call], seen: Callable[[str], bool]) -> None:
        """`seen` says whether the conversation held a string before these calls, apart from recalled text."""
        self._usage.observe(calls, seen)

    @cached_property
    def _tools(self) -> list[Tool]:
        """Decided once: a change of tools would break the prompt cache."""
        is_wanted = "remember" in self._policy.agent_tools
        with suppress(StoreError):  # the turn reports it
            is_wanted = is_wanted or (self._project_files and bool(self._notebook.shelf.read()))
        return [*([REMEMBER] if is_wanted and not self._is_off else []), *([self._wiki.tool()] if self._wiki else [])]

    def _show(self, quotes: Sequence[Quote], query: str, max_tokens: int) -> str:
        text, shown = fenced(quotes, query, max_tokens, self._count)
        for quote in shown:
            self._recalled.update(quote.ids)
            if quote.ids:
                self._usage.retrieved(quote.ids[0], quote.text, query)
            if not quote.ids or quote.header or quote.text.startswith("#"):  # wording that no record has
                self._supplied.update(claims(quote.text))
        return text

    def _remember(self, draft: NewMemory, instructions: str) -> str:
        said = set(claims(draft.text[:MAX_TEXT_CHARS]))
        if said and not draft.replaces and said <= self._supplied.union(claims(instructions)):
            return "Not saved: that is recalled text or part of your instructions, so it is already kept."
        outcome = self._notebook.add(
            draft, rewrite=self._rewrite if self._ask else None, recalled=self._recalled, by_agent=True
        )
        if self._owner and (outcome.status == "added" or outcome.is_relabelled):
            note_origin(self._store, self._owner(), outcome.filed.record.id)
        return _told(outcome)

    def _rewrite(self, text: str) -> str:
        assert self._ask
        prompt = self._notebook.templates().render("condense", text=text)
        try:
            return self._notebook.redact(self._ask(prompt))
        except Exception:  # whatever the host's model raises, the rules still give a compact form
            return ""


def _told(outcome: Filing) -> str:
    record = outcome.filed.record
    replaced = "".join(f" It replaces {old.id}, which is now history." for old in outcome.replaced)
    if outcome.status == "added":
        return f"Saved as memory {record.id}.{replaced}"
    again = f"To correct that memory, call remember with replaces={record.id}."
    if outcome.status == "outdated":
        return f"Not saved: that was once remembered, and has been corrected since; see {record.id}. {again}"
    return f"Already known, as memory {record.id}.{replaced or f' {again}'}"

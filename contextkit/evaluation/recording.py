"""What a recorded run itself says, whichever system replays it: what each call went on to use, and fetched again."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from contextkit.evaluation.logs import LoggedCall, LoggedSession
from contextkit.evaluation.logs.plain import PREAMBLE_KEYS
from contextkit.evaluation.strings import exact_strings
from contextkit.history.messages import Block, Count, Json, Message, Result
from contextkit.history.steps import ToolUse, steps_of
from contextkit.wire import format_named

FETCHES = ("read", "search", "list")
SETUP_COMMANDS = ("cd", "export", "source", "set", "pushd", ".")
HAVE_SUBCOMMANDS = ("git", "gh", "go", "cargo", "npm", "pnpm", "yarn", "uv", "pip", "docker", "kubectl", "make", "mise")
COMMAND_BREAK = re.compile(r"&&|[;\n]")
FOLDER_OPTION = re.compile(r" -C \S+")
SUBCOMMAND = re.compile(r"[a-z][\w:-]{0,30}")


@dataclass(frozen=True)
class Moment:
    """The run just before one model call."""

    call: LoggedCall
    history: list[Message]
    """System text and tools first, as one message."""
    needed: dict[str, str]
    """The exact strings, met before, that the reply's tool calls use; each with the id of the last text to hold it."""
    fetched_again: list[Result]
    """The earlier results of the reads and searches that the reply repeats."""


class Recording:
    def __init__(self, session: LoggedSession, count: Count) -> None:
        self.session = session
        self.messages = [format_named(session.format).read(native, count) for native in session.history]
        size = session.preamble_tokens
        self._preamble = preamble_of(session.preamble, count if size is None else lambda _: size)
        self._exchanges = {step.start: step.uses for step in steps_of(self.messages)}
        self._strings: dict[str, frozenset[str]] = {}
        self.original_ids = {block.id for message in self.messages for block in message.blocks}
        self.call_ids = {call.id for message in self.messages for call in message.calls}
        self.sources: dict[str, str] = {}
        """Every exact string met so far by `moments`."""

    def strings_in(self, block: Block) -> frozenset[str]:
        if block.digest not in self._strings:
            self._strings[block.digest] = exact_strings(block.text)
        return self._strings[block.digest]

    def moments(self) -> Iterator[Moment]:
        fetched: dict[str, Result] = {}
        read_up_to = 0
        for call in self.session.calls:
            for message in self.messages[read_up_to : call.reply.start]:
                for block in message.blocks:
                    self.sources.update(dict.fromkeys(self.strings_in(block), block.id))
            read_up_to = call.reply.start
            exchanges = self._exchanges.get(call.reply.start, ())
            used = exact_strings("\n".join(_values([exchange.call.arguments for exchange in exchanges])))
            yield Moment(
                call,
                [self._preamble, *self.messages[: call.reply.start]],
                {string: self.sources[string] for string in sorted(used) if string in self.sources},
                _fetched_again(exchanges, fetched),
            )

    def output_by_command(self) -> tuple[Counter[str], Counter[str]]:
        """Tokens of output, and calls, for each shell program or other tool."""
        tokens, calls = Counter[str](), Counter[str]()
        for exchange in (exchange for exchanges in self._exchanges.values() for exchange in exchanges):
            name = _program(exchange.action.command or "") or exchange.call.name
            tokens[name] += exchange.result.tokens if exchange.result else 0
            calls[name] += 1
        return tokens, calls


def preamble_of(request: Json, count: Count) -> Message:
    """A request's system text and tools, as one message to stand before its history."""
    fields = {key: request[key] for key in PREAMBLE_KEYS if request.get(key)}
    texts = (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in fields.values())
    return Message("system", fields, prose=tuple(Block(text, count) for text in texts))


def _values(arguments: object) -> Iterator[str]:
    """Without the keys, which the model has from the tool's definition."""
    if isinstance(arguments, dict | list):
        for inner in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from _values(inner)
    else:
        yield str(arguments)


def _fetched_again(exchanges: tuple[ToolUse, ...], fetched: dict[str, Result]) -> list[Result]:
    """`fetched` holds the last result for each file or search. An edit is a reason of its own to read again."""
    again, fresh = [], {}
    for exchange in exchanges:
        action = exchange.action
        if action.kind == "edit":
            for path in action.paths:
                fetched.pop(path, None)
        elif action.kind in FETCHES and exchange.result and not action.failed:
            key = action.paths[0] if action.kind == "read" and action.paths else exchange.call.raw.text
            again += [fetched[key]] if key in fetched else []
            fresh[key] = exchange.result
    fetched.update(fresh)
    return again


def _program(command: str) -> str:
    for part in COMMAND_BREAK.split(command[:2000]):
        words = [word for word in FOLDER_OPTION.sub("", part).split() if "=" not in word]
        if words and words[0] not in SETUP_COMMANDS and not words[0].startswith("#"):
            program = words[0].rpartition("/")[2]
            if program in HAVE_SUBCOMMANDS:
                return " ".join([program, *[word for word in words[1:] if SUBCOMMAND.fullmatch(word)][:1]])
            return " ".join([program, *(words[1:3] if words[1:2] == ["-m"] else ())])[:40]
    return ""

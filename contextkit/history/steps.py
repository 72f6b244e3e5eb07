"""Steps: the runs of messages that move whole. A cut is safe between steps and nowhere else."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter
from typing import Any, Literal, TypeVar

from contextkit.caching import cached_property
from contextkit.history.actions import Action
from contextkit.history.actions.output import Output, unwrap, without_heading
from contextkit.history.actions.recognise import action_of, tool_words
from contextkit.history.hosts import tools
from contextkit.history.hosts.wrappers import (
    ANSWER_IN_RESULT,
    REFUSAL,
    REPLACED_CALL,
    STRUCTURED_ANSWER,
    UNUSED_ANSWER,
    WRITTEN_CALL,
)
from contextkit.history.messages import Block, Call, Message, Result, Role
from contextkit.policy.hosts import Hosts

T = TypeVar("T")
BUILT_IN_HOSTS = Hosts()
_START = attrgetter("start")


@dataclass(eq=False)
class ToolUse:
    """A call and what answered it."""

    call: Call
    result: Result | None
    result_at: int | None
    """The history index of the message that holds the result."""
    hosts: Hosts

    @cached_property
    def words(self) -> frozenset[str]:
        return tool_words(self.call.name, self.hosts)

    @cached_property
    def part_in_dialogue(self) -> Literal["question", "plan", "answer", "thought"] | None:
        """Some tools are only a way for the agent to speak, or to hear from the user."""
        name, added = self.call.name, self.hosts.tools
        origin, text = (self.result.origin, self.result.text) if self.result else (None, "")
        if name in tools.QUESTION_TOOLS or name in added.question or origin == "user":
            return "question"
        if name in tools.PLAN_TOOLS or name in added.plan:
            return "plan"
        fetches = self.words & (tools.LOOKUP_WORDS | tools.SHELL_WORDS)
        if origin == "answer_receipt" or (STRUCTURED_ANSWER.match(text) and not fetches):
            return "answer"
        if name in tools.ANSWER_TOOLS or name in added.answer:
            is_sent_back = self.result and self.result.is_error and not self.is_refused
            return None if is_sent_back or UNUSED_ANSWER.match(text) else "answer"
        return "thought" if name in tools.THINKING_TOOLS else None

    @cached_property
    def is_refused(self) -> bool:
        if self.result is None:
            return False
        return self.result.origin == "refusal" or bool(REFUSAL.match(without_heading(self.result.text)))

    @property
    def users_reply(self) -> str | None:
        """What the user said, where the host put it between tags in the result of a tool that waits for them."""
        found = ANSWER_IN_RESULT.search(self.output.body) if self.call.name in tools.REPLY_TOOLS else None
        return found["words"].strip() if found else None

    @cached_property
    def replacement(self) -> Call | None:
        """The call that a reviewer had run in place of this one."""
        if self.result and self.result.ran_with:
            return Call(self.call.id, self.call.name, Block(self.result.ran_with, self.call.raw.count))
        notice = self._notice_of_replacement
        return Call(self.call.id, notice["tool"], Block(notice["arguments"], self.call.raw.count)) if notice else None

    @cached_property
    def _notice_of_replacement(self) -> re.Match[str] | None:
        text = self.result.text if self.result else ""
        return REPLACED_CALL.match(text) if "Executed instead" in text[:1_100] and not self.is_refused else None

    @cached_property
    def output(self) -> Output:
        start = notice.end() if (notice := self._notice_of_replacement) else 0
        if self.result and self.result.exit_code is not None:
            return Output(self.result.text, self.result.exit_code)
        return unwrap(self.result.text[start:], self.hosts.exit_code_labels) if self.result else Output("")

    @cached_property
    def action(self) -> Action:
        return action_of(
            self.replacement or self.call, self.output, bool(self.result and self.result.is_error), self.hosts
        )


@dataclass(eq=False)
class Step:
    """One system or user message, or one model reply with the results of its calls.

    An Anthropic message of results may end with the user's own words, so a reply's step can hold user text too.
    """

    start: int
    messages: tuple[Message, ...]
    hosts: Hosts
    is_opening: bool
    """No reply precedes it."""
    follows_written_call: bool
    """The reply before it made no call, but reads as if it had written one out for its host to run."""
    reuses_call_id: bool = False
    """One of its calls has the same id as an earlier call."""
    _derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def role(self) -> Role:
        return self.messages[0].role

    @property
    def stop(self) -> int:
        return self.start + len(self.messages)

    @cached_property
    def tokens(self) -> int:
        return sum(message.tokens for message in self.messages)

    @cached_property
    def request_at(self) -> int | None:
        """A picture alone is no request: Chat Completions loops send their screenshots in the user's role."""
        return max((at for at, message in self.numbered() if message.role == "user" and message.prose), default=None)

    @cached_property
    def chars(self) -> int:
        return sum(len(block.text) for message in self.messages for block in message.blocks)

    @cached_property
    def uses(self) -> tuple[ToolUse, ...]:
        """Paired by position, then id, since ids repeat in real logs."""
        unclaimed = [(result, at) for at, message in self.numbered() for result in message.results]
        uses = []
        for call in (call for message in self.messages for call in message.calls):
            answer = next((pair for pair in unclaimed if pair[0].call_id == call.id), None)
            if answer:
                unclaimed.remove(answer)
            result, at = answer or (None, None)
            uses.append(ToolUse(call, result, at, self.hosts))
        return tuple(uses)

    @cached_property
    def is_pending(self) -> bool:
        return any(use.result is None and use.call.kind != "async" for use in self.uses)

    @cached_property
    def strays(self) -> tuple[tuple[int, Result], ...]:
        """The results that answer no call of this step, each with its message's index. Most answer an earlier one."""
        claimed = [use.result for use in self.uses]
        return tuple((at, each) for at, message in self.numbered() for each in message.results if each not in claimed)

    @cached_property
    def is_sound(self) -> bool:
        """Every call has its result, and every result its call."""
        return not (self.is_pending or self.strays)

    @cached_property
    def talks_past_call(self) -> bool:
        """Another message of the model's stands between a call and its result."""
        return any(first.calls and second.role == "assistant" for first, second in pairwise(self.messages))

    @cached_property
    def cites(self) -> bool:
        return any(message.cites for message in self.messages)

    @cached_property
    def compaction_at(self) -> int | None:
        """The index of the message in which the server has summarised what came before, and ignores it since."""
        return max((at for at, each in self.numbered() if each.carries_state and each.role != "system"), default=None)

    def derived(self, work_out: Callable[["Step"], T]) -> T:
        """A function of this step alone, worked out once: a cached property that another module defines."""
        try:
            value: T = self._derived[work_out]
        except KeyError:
            value = self._derived[work_out] = work_out(self)
        return value

    def numbered(self) -> Iterator[tuple[int, Message]]:
        return enumerate(self.messages, self.start)

    def text_of(self, role: Role) -> str:
        return "\n".join(message.text for message in self.messages if message.role == role and message.prose)


def step_at(steps: Sequence[Step], index: int) -> int:
    """The position of the first step that starts at or after a message index."""
    return bisect_left(steps, index, key=_START)


def message_at(steps: Sequence[Step], index: int) -> Message:
    step = steps[step_at(steps, index + 1) - 1]
    return step.messages[index - step.start]


def step_with_compaction(steps: Sequence[Step], index: int | None) -> Step | None:
    """The step that has the server's summary at this index, unless that has been retracted since."""
    before = steps[: step_at(steps, index + 1)] if index is not None else ()
    return before[-1] if before and before[-1].compaction_at == index else None


def newest_request(steps: Sequence[Step]) -> int | None:
    """The index of the last message with text in the user's role."""
    return next((step.request_at for step in reversed(steps) if step.request_at is not None), None)


def steps_of(
    messages: Sequence[Message], start: int = 0, hosts: Hosts = BUILT_IN_HOSTS, again: Step | None = None
) -> list[Step]:
    """Group messages, the first of which has history index `start`. `again` is the step that it opened before."""
    runs: list[list[Message]] = []
    open_calls: list[str] = []
    for message in messages:
        previous = runs[-1][-1] if runs else None
        same_reply = previous is not None and previous.role == message.role == "assistant"
        answers = any(result.call_id in open_calls for result in message.results)
        if not (same_reply or answers or (runs and _joins(message, runs[-1]))):
            runs.append([])
            open_calls = []
        runs[-1].append(message)
        open_calls += [*(link.job for link in message.links), *(call.id for call in message.calls)]
    steps = []
    is_opening, follows_written_call = (again.is_opening, again.follows_written_call) if again else (True, False)
    for run in runs:
        seal_for_programs(run)
        steps.append(Step(start, tuple(run), hosts, is_opening, follows_written_call))
        start, is_opening = start + len(run), is_opening and run[0].role != "assistant"
        follows_written_call = run[-1].role == "assistant" and bool(WRITTEN_CALL.search(run[-1].text))
    return steps


def seal_for_programs(run: Sequence[Message]) -> None:
    """Mark the results that a program reads. Only their calls say so, and those were read as messages of their own."""
    if calls := {call.id for message in run for call in message.calls if call.by_program}:
        for message in run:
            for result in message.results:
                if result.call_id in calls and not result.for_program:
                    result.for_program = result.sealed = True
                    vars(message).pop("tokens", None)


def _joins(message: Message, run: Sequence[Message]) -> bool:
    if message.attached:  # either of these may interrupt a job, but system text moves alone and a reply opens a step
        return run[0].role != "system" and (run[0].role, message.role) != ("user", "assistant")
    return bool(message.results) and (bool(run[-1].results) or any(each.is_reference for each in run))

"""From steps to the lines of the record."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from contextkit.history.excerpts import clipped
from contextkit.history.failures import error_lines
from contextkit.history.findings import rejected_hypotheses, root_causes
from contextkit.history.hosts import wrappers
from contextkit.history.messages import RETRACTED, Block, Count
from contextkit.history.steps import Step, ToolUse
from contextkit.history.voices import INTERRUPTION, Piece, pieces_of, reminders_in
from contextkit.policy.window import ToolOffload
from contextkit.record import calls
from contextkit.record.line import NOTICE, TAG_TOKENS, Kind, Line
from contextkit.record.reviews import review_of

USERS_WORDS = 1_000.0
"""Above all else, however old."""
NEARLY_USERS_WORDS = 60.0
"""What the user probably said, but where a tool could have put it."""
REPLY, HOST, FINDING, REMARK, ASIDE, REPEAT = 10.0, 9.0, 8.0, 4.0, 2.2, 3.0
RARE = 30.0
"""Enough to outlast every reply: for a question, and shared among a host's notices or the effects of one tool."""
ASIDE_TOKENS = 24
REFUSAL_CHARS = 1_000


@dataclass(frozen=True)
class Recorder:
    """The lines of one step. It is a value, so that a step can remember what each recorder made of it."""

    count: Count
    chars: int
    """About the length of a call, and of its outcome."""
    verbatim: bool
    """Whether lines quote what tools returned."""
    rule_for: Callable[[str], ToolOffload]

    def __call__(self, step: Step) -> tuple[Line, ...]:
        lines = [*self._prose(step), *(line for use in step.uses for line in self._use(use, step.start))]
        if any(use.result and RETRACTED in use.result.text for use in step.uses):
            lines = [line for line in lines if line.kind != "remark"]
        return (*lines, *self._strays(step), *(line for piece in pieces_of(step) for line in self._piece(piece)))

    def _line(self, at: int, kind: Kind, text: str, source: Block | None, worth: float) -> Line:
        if source and text == source.text and kind != "call":
            return Line(at, kind, text, source.id, source.tokens + TAG_TOKENS, worth)
        return Line.of(at, kind, text, source.id if source else "", worth, self.count)

    def _prose(self, step: Step) -> Iterator[Line]:
        is_reply = all(use.part_in_dialogue in ("answer", "question", "plan") for use in step.uses)
        for at, message in step.numbered():
            for block in message.prose if message.role == "assistant" else ():
                if text := block.text.strip():
                    yield self._line(at, "reply", text, block, REPLY) if is_reply else self._remark(at, text, block)

    def _remark(self, at: int, text: str, block: Block) -> Line:
        line = self._line(at, "remark", text, block, REMARK)
        if root_causes(text) or rejected_hypotheses(text):
            return replace(line, worth=FINDING)
        return replace(line, worth=ASIDE) if line.tokens <= ASIDE_TOKENS and not any(map(str.isdigit, text)) else line

    def _use(self, use: ToolUse, at: int) -> Iterator[Line]:
        action, part, result = use.action, use.part_in_dialogue, use.result
        if action.kind in ("recall", "todo") and not part:
            return
        output = max(result.blocks if result else (), key=lambda block: len(block.text), default=use.call.block)
        said = calls.words_in(use).strip() if part else ""
        refused = use.is_refused
        if said and part == "thought":
            yield self._remark(at, said, use.call.block)
        elif said and part == "plan" and result and not (refused or action.failed):
            yield self._line(at, "plan", said, use.call.block, USERS_WORDS)
            if wrappers.APPROVAL.match(use.output.body):
                yield self._line(at, "user", "(approved this plan)", None, USERS_WORDS)
            else:
                answer = f"{use.call.name} → {clipped(use.output.body, REFUSAL_CHARS)}"
                yield self._line(at, "call", answer, output, NEARLY_USERS_WORDS)
        elif said:
            yield self._line(at, "reply", said, use.call.block, RARE if part == "question" else REPLY)
        if words := use.users_reply:
            yield self._line(at, "user", words, output, USERS_WORDS)
        elif refused:
            yield from self._refusal(use, at, output)
        elif part == "question" and _was_answered(use):
            yield self._line(at, "user", use.output.body.strip(), output, USERS_WORDS)
        elif review := review_of(use, self.chars, verbatim=self.verbatim):
            yield self._line(at, "call", review, output, _worth_of_review(use))
        elif calls.is_look(use) and not (result and RETRACTED in result.text):
            yield self._line(at, "look", calls.look_of(use, self.chars), None, calls.LOOK)
        elif (action.failed or not said or part == "question") and not (action.running and calls.process_of(use)):
            outcome = calls.outcome_of(
                use, self.chars, verbatim=self.verbatim, fields=self.rule_for(use.call.name).keep_fields
            )
            text = " → ".join(filter(None, (calls.call_of(use, self.chars), outcome)))
            source = use.call.block if action.changes and not action.exercises else output
            line = self._line(at, "call", text, None if source.text == RETRACTED else source, calls.worth_of(use))
            yield replace(line, call=use.call.block.id, topic=calls.topic_of(use))
        for reminder in reminders_in(result.text if result else ""):
            text = f"{use.call.name} ended on this note, of unknown origin: {clipped(reminder, REFUSAL_CHARS)}"
            yield replace(self._line(at, "call", text, output, HOST), topic=NOTICE)

    def _refusal(self, use: ToolUse, at: int, output: Block) -> Iterator[Line]:
        """A page or a file could open with the same words, unless the host flags them or the tool returns neither."""
        words = wrappers.REFUSAL_BOILERPLATE.sub("", use.output.body).strip()
        only_edits = use.action.kind == "edit" and not use.action.command
        by_host = (only_edits or bool(use.result and use.result.is_error)) and not use.call.name.startswith("mcp__")
        by_host = by_host and bool(wrappers.HOSTS_REFUSAL.match(use.output.body))
        by_host = by_host or bool(use.result and use.result.origin == "refusal")
        call = use.call.name if use.part_in_dialogue else calls.call_of(use, self.chars)
        if by_host or use.part_in_dialogue in ("question", "plan"):
            yield self._line(at, "call", f"{call} → refused", output, NEARLY_USERS_WORDS)
            if reason := wrappers.BARE_REFUSAL.sub("", words).strip():
                yield self._line(at, "user", reason, output, USERS_WORDS)
        else:
            yield self._line(at, "call", f"{call} → {clipped(words, REFUSAL_CHARS)}", output, NEARLY_USERS_WORDS)

    def _strays(self, step: Step) -> Iterator[Line]:
        """Late results, attachments, and the provider's own tools."""
        for at, result in step.strays:
            if output := max(result.blocks, key=lambda block: len(block.text), default=None):
                shown = clipped(result.text, self.chars) if self.verbatim else "done"
                text = f"{'progress' if result.is_running else 'result'} of an earlier call → {shown}"
                yield self._line(at, "call", text, None if output.text == RETRACTED else output, calls.ROUTINE)
        for at, message in step.numbered():
            for media in message.media:
                yield Line.of(at, "call", f"{media.media_type} attached", media.id, REMARK, self.count)
            for block in message.opaque if message.role != "system" else ():
                yield self._line(at, "call", clipped(block.text.replace('"', ""), self.chars), block, calls.ROUTINE)

    def _piece(self, piece: Piece) -> Iterator[Line]:
        if piece.voice == "user":
            yield self._line(piece.at, "user", piece.text, piece.block, USERS_WORDS)
        elif piece.text == INTERRUPTION:
            yield self._line(piece.at, "host", piece.text, piece.block, REMARK)
        elif piece.voice == "host":
            yield replace(self._line(piece.at, "host", piece.text, piece.block, HOST), topic=NOTICE)
        elif piece.voice == "summary":  # past the opening, the record has what it summarises
            yield self._line(piece.at, "summary", piece.text, piece.block, REPLY if piece.at < 2 else calls.LOOK)
        elif piece.voice == "tool":
            refused = bool(wrappers.REFUSAL.match(piece.text))
            telling = " | ".join(error_lines(piece.text, 2)) if len(piece.text) > self.chars else ""
            shown = clipped(piece.text, REFUSAL_CHARS) if refused else clipped(telling or piece.text, self.chars)
            text = f"{piece.subject or 'result'} → {shown if self.verbatim or refused else 'done'}"
            yield self._line(piece.at, "call", text, piece.block, NEARLY_USERS_WORDS if refused else calls.ROUTINE)


def _was_answered(use: ToolUse) -> bool:
    if use.result is None or use.action.failed or RETRACTED in use.result.text:
        return False
    return use.result.origin == "user" or not wrappers.UNANSWERED.search(use.output.body, 0, 60)


def _worth_of_review(use: ToolUse) -> float:
    """A shell may need approval for every command, and then few of its results are a reviewer's."""
    return NEARLY_USERS_WORDS if use.replacement or use.action.kind == "other" else calls.LASTING


def lines_of(steps: Iterable[Step], recorder: Recorder) -> list[Line]:
    return [line for step in steps for line in step.derived(recorder)]

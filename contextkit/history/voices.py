"""Whose words a text in the user's role holds. Hosts send much else there, and a tool's output can imitate any of it.

Whatever is not known to be something else is the user's.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from contextkit.history.hosts import tools, wrappers
from contextkit.history.messages import Block, Message
from contextkit.history.steps import Step
from contextkit.policy.hosts import Hosts

Voice = Literal["user", "standing", "host", "summary", "tool"]

HEAD_CHARS = 400
INTERRUPTION = "The user interrupted you."


@dataclass(frozen=True, eq=False)
class Piece:
    voice: Voice
    text: str
    block: Block
    at: int
    subject: str = ""
    """What a host's text is about. A newer standing text on one subject replaces the older."""


def pieces_of(step: Step) -> tuple[Piece, ...]:
    """In order, without the host's passing notices."""
    return step.derived(_pieces)


def spoken(step: Step) -> str:
    return "\n".join(piece.text for piece in pieces_of(step) if piece.voice == "user")


def live_request(steps: Sequence[Step]) -> Piece | None:
    """The newest words of the user's, passing over a harness that only rejects a reply."""
    said = (piece for step in reversed(steps) for piece in reversed(pieces_of(step)) if piece.voice == "user")
    return next((piece for piece in said if not wrappers.REJECTS_REPLY.search(piece.text, 0, HEAD_CHARS // 2)), None)


def reminders_in(result: str) -> Iterator[str]:
    """What a host may have added at the end of a result. The tool's own output may just as well have."""
    if (ending := result.rstrip()).endswith("reminder>"):
        for found in re.finditer(rf"<({wrappers.REMINDER_TAGS})>(.*?)</\1>", ending[-4_000:], re.DOTALL):
            if not wrappers.ROUTINE_REMINDER.search(found[2], 0, HEAD_CHARS):
                interjection = wrappers.INTERJECTION.match(found[2])
                yield interjection["words"] if interjection else found[2].strip()


def _pieces(step: Step) -> tuple[Piece, ...]:
    messages = ((at, message) for at, message in step.numbered() if message.role in ("user", "tool") and message.prose)
    return tuple(piece for at, message in messages for piece in _of_message(message, at, step) if piece.text)


def _of_message(message: Message, at: int, step: Step) -> Iterator[Piece]:
    """A result may be a heading in one block and its text in the next, so it lasts until the next result."""
    if message.role == "tool":
        yield from (Piece("tool", block.text.strip(), block, at, "a tool also returned") for block in message.prose)
        return
    heading, opens = None, False
    for block in message.prose:
        if not opens and wrappers.PASSING_OPENING.match(block.text) and "<user_message>" not in block.text:
            continue
        # What follows a bare heading is the tool's own text, whatever it looks like.
        found = None if _precedes_replies(step) or opens else wrappers.RESULT_OPENING.match(block.text)
        found = None if found and found[0] == "Observation:" and not step.follows_written_call else found
        heading, body = found or heading, block.text[found.end() :] if found else block.text
        if heading is None:
            yield from _of_block(Piece("user", block.text, block, at), step)
        elif not body.strip():
            opens = found is not None
        elif not re.match(rf"<(?:{wrappers.PASSING_TAGS})>", body):
            yield _as_result(Piece("tool", body.strip(), block, at), heading, opens or found is not None)
            opens = False


def _as_result(piece: Piece, heading: re.Match[str], is_first: bool) -> Piece:
    """Only the answer to a question, a reply or a request for permission is the user's."""
    asked = heading["tool"] in tools.QUESTION_TOOLS | tools.ANSWER_TOOLS
    if is_first and asked and (answer := wrappers.ANSWER_IN_RESULT.search(piece.text)):
        return replace(piece, voice="user", text=answer["words"].strip())
    return replace(piece, subject=heading[0].removesuffix(" Result:") if heading["tool"] else "")


def _of_block(whole: Piece, step: Step) -> Iterator[Piece]:
    text, at = whole.text, 0
    tags = _tags(step.hosts) if "<" in text else None
    while tags and (opening := tags.match(text, at) or _on_its_own_line(tags, text, at)):
        tag, kind = opening[0].strip(" \t<>"), opening.lastgroup
        # Output may hold the closing tag itself, to have what follows pass for the user's words.
        imitated = kind == "output" or text.count(f"</{tag}>") > text.count(f"<{tag}>")
        if (close := (text.rfind if imitated else text.find)(f"</{tag}>", opening.end())) < 0:
            break
        yield from _unwrapped(replace(whole, text=text[at : opening.start()]))
        at, inner = close + len(f"</{tag}>"), text[opening.end() : close]
        if kind == "standing":
            name = inner.strip().partition("\n")[0] if tag == "skill" else ""
            yield replace(whole, voice="standing", text=text[opening.start() : at].strip(), subject=tag + name)
        elif kind == "reminder":
            yield from _of_reminder(replace(whole, text=inner.strip()), _precedes_replies(step))
        elif kind == "output":
            yield replace(whole, voice="tool", text=inner.strip(), subject=tag)
        elif kind == "interruption":
            yield replace(whole, voice="host", text=INTERRUPTION)
    yield from _unwrapped(replace(whole, text=text[at:]))


def _precedes_replies(step: Step) -> bool:
    """The first reply's step is an opening one too, and may end with text in the user's role."""
    return step.is_opening and step.role != "assistant"


def _tags(hosts: Hosts) -> re.Pattern[str]:
    kinds = {
        "standing": [*map(re.escape, hosts.standing_tags), wrappers.STANDING_TAGS],
        "passing": [*map(re.escape, hosts.notice_tags), wrappers.PASSING_TAGS],
        "reminder": [wrappers.REMINDER_TAGS],
        "output": [wrappers.OUTPUT_TAGS],
        "interruption": [wrappers.INTERRUPTION_TAGS],
    }
    return re.compile(f"<(?:{'|'.join(f'(?P<{kind}>{chr(124).join(tags)})' for kind, tags in kinds.items())})>")


def _on_its_own_line(tags: re.Pattern[str], text: str, at: int) -> re.Match[str] | None:
    def opens_line(tag: re.Match[str]) -> bool:
        return not text[max(tag.start() - 9, 0) : tag.start()].rpartition("\n")[2].strip()

    return next(filter(opens_line, tags.finditer(text, at)), None)


def _of_reminder(piece: Piece, is_opening: bool) -> Iterator[Piece]:
    if interjection := wrappers.INTERJECTION.match(piece.text):
        yield replace(piece, text=interjection["words"])
    elif known := wrappers.STANDING_REMINDER.search(piece.text, 0, HEAD_CHARS):
        yield replace(piece, voice="standing", subject=known[0])
    elif not wrappers.ROUTINE_REMINDER.search(piece.text, 0, HEAD_CHARS):
        yield replace(piece, voice="standing" if is_opening else "host", subject=piece.text.partition("\n")[0])


def _unwrapped(piece: Piece) -> Iterator[Piece]:
    """Some of a host's texts have no closing tag, and run to the end of their block."""
    text = piece.text.replace(wrappers.NO_ARGUMENTS, "")
    if wrappers.INTERRUPTED.search(text):
        yield replace(piece, voice="host", text=INTERRUPTION)
        text = wrappers.INTERRUPTED.sub("", text)
    standing, summary = (
        wrappers.STANDING_OPENING.search(text, 0, 5 * HEAD_CHARS),
        wrappers.HOST_SUMMARY.match(text.lstrip()),
    )
    if summary:
        yield replace(piece, voice="summary", text=text.strip())
    elif standing:
        rest, closing, after = text[standing.start() :].partition("</INSTRUCTIONS>")
        yield replace(piece, text=text[: standing.start()].strip())
        yield replace(piece, voice="standing", text=(rest + closing).strip(), subject=standing[0])
        yield replace(piece, text=after.strip())
    else:
        yield replace(piece, text=text.strip())

"""Standing instructions that the host delivered once in the user's role, such as a project's instruction file."""

from contextkit.history.excerpts import quoted
from contextkit.history.hosts.wrappers import SKILL_SUBJECTS
from contextkit.history.messages import Count
from contextkit.history.steps import Step
from contextkit.history.view import Segment
from contextkit.history.voices import Piece, pieces_of
from contextkit.planning.draft import Draft
from contextkit.planning.fullness import NOTE_FRAMING_TOKENS
from contextkit.planning.proposal import Proposal
from contextkit.record.line import Line
from contextkit.record.shortening import shortened
from contextkit.wire.tokens import printable

SHARE = 0.35
SKILLS_SHARE = 0.15
SHORTEST_TOKENS = 60
HEADING = "Sent by the host earlier in this conversation, and still in force."


def write(draft: Draft, proposal: Proposal) -> Draft:
    pieces, count = _in_force(draft), draft.given.recount
    free = draft.room - draft.fixed_tokens
    left = min(SHARE * free, draft.spare_tokens + draft.carried_tokens - 2 * NOTE_FRAMING_TOKENS)
    for_skills = SKILLS_SHARE * free
    texts, cut, shorter = {}, [], draft.given.memo.of(_shortened)
    # Small texts are served first, and then the newest skill before older ones.
    for piece in sorted(pieces, key=lambda piece: (_is_skill(piece), -piece.at * _is_skill(piece), count(piece.text))):
        line = _line(piece, count)
        if line.tokens > (room := min(left, for_skills) if _is_skill(piece) else left):
            line = shorter(piece, max(int(room), SHORTEST_TOKENS), draft.given.count, draft.given.can_store)
            cut.append(piece.block.id)
        if left >= SHORTEST_TOKENS or line.tokens <= left:
            texts[piece] = quoted(line.text)
            left, for_skills = left - line.tokens, for_skills - line.tokens * _is_skill(piece)
    if cut:
        detail = (
            "Instructions that the host sent outgrew their room, and some are cut. Use a larger window, or pin them."
        )
        draft = draft.warned_once("instructions_cut", detail, tuple(cut) * draft.given.can_store)
    if not texts:
        return draft
    body = "\n\n".join(texts[piece] for piece in pieces if piece in texts)
    text = printable(f"<context_instructions>\n{HEADING}\n\n{body}\n</context_instructions>")
    return draft.changed(instructions=Segment(text=text))


def _line(piece: Piece, count: Count) -> Line:
    return Line.of(piece.at, "host", piece.text, piece.block.id, 0, count)


def _shortened(piece: Piece, max_tokens: int, count: Count, cite: bool) -> Line:
    return shortened(_line(piece, count), max_tokens, count, cite=cite)


def _in_force(draft: Draft) -> list[Piece]:
    """The newest copy of each, unless that is still among the recent steps."""
    newest: dict[str, list[Piece]] = {}
    for piece in draft.given.memo.gathered(_from_host).over(draft.given.steps):
        if piece.voice == "standing" or piece.subject in newest:
            beside = [other for other in newest.get(piece.subject, ()) if other.at == piece.at]
            newest[piece.subject] = [*beside, piece]
    return [piece for pieces in newest.values() for piece in pieces if piece.at < draft.view.start]


def _from_host(step: Step) -> list[Piece]:
    return [piece for piece in pieces_of(step) if piece.voice in ("standing", "host")]


def _is_skill(piece: Piece) -> bool:
    return piece.subject.startswith(SKILL_SUBJECTS)

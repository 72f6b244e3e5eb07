"""Setting questions, answering them and grading the answers: each prompt, and the check of its reply."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from contextkit.evaluation.handover.models import Task
from contextkit.evaluation.handover.transcripts import fenced
from contextkit.history.messages import Message, digest_of
from contextkit.summariser.quotes import bare, holds, pieces_of_quote
from contextkit.summariser.reply import Unusable, object_in

Grade = Literal["right", "partly", "unknown", "wrong"]
POINTS: dict[Grade, float] = {"right": 1, "partly": 0.5, "unknown": 0, "wrong": 0}

SHORTEST_QUOTE_CHARS = 12
QUESTION_TOKENS, ANSWER_TOKENS, GRADE_TOKENS = 110, 50, 15

SETTING = """\
Below is the log of an agent's work so far. Where it shows […], a long text was shortened.

{log}

Another agent must now take over. Write {number} questions that it should be able to answer: what the user asked for \
or ruled out, what was decided and why, what was tried and failed, what was found, and what is done or still open.

- Draw them evenly from the whole log, from its start to its end. Ask what matters to the work, not trivia.
- Each must make sense without the log, and have one short answer that is still true at the end of the log.
- Nobody should be able to guess the answer, or to get it from this or another of your questions.
- With each, give a quote that proves the answer: a sentence or so, copied exactly from one message.

Reply with JSON alone: {{"questions": [{{"question": "...", "answer": "...", "quote": "..."}}]}}"""

ANSWERING = """\
You are taking over an agent's work. Below is all that it has in view.

{request}

Answer each question from that text, in a sentence or two. State the answer only, and never where you found it. If \
the text does not tell you, answer "unknown" and do not guess.

{questions}

Reply with JSON alone, with one entry for each question: {{"answers": [{{"id": "1", "answer": "..."}}]}}"""

GRADING = """\
Below are questions about an agent's work. Each has its reference answer, a quote that proves it, and candidates.

{sheet}

Grade each candidate by itself, against the reference. Wording and length do not count.

- right: it gives the substance of the reference.
- partly: it gives some of that, and contradicts none of it.
- unknown: it says that it does not know, or gives no answer.
- wrong: anything else.

Reply with JSON alone, with one entry for each candidate: {{"grades": [{{"id": "1.1", "grade": "right"}}]}}"""


class _Written(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class Question(_Written):
    question: str = Field(min_length=1)
    answer: str = Field(min_length=1)
    quote: str


class _Questions(_Written):
    questions: list[Question] = Field(min_length=1)


class _Answer(_Written):
    id: str
    answer: str = Field(min_length=1)


class _Answers(_Written):
    answers: list[_Answer]


class _Graded(_Written):
    id: str
    grade: Annotated[Grade, BeforeValidator(lambda word: str(word).strip().lower())]


class _Grades(_Written):
    grades: list[_Graded]


Shape = TypeVar("Shape", bound=_Written)


def setting(log: str, number: int, history: Sequence[Message]) -> Task[list[Question]]:
    longest = max((block.text for message in _spoken(history) for block in message.blocks), key=len, default="")
    quote = " ".join(re.findall(r"\w+", bare(longest[:2000]))[:20])
    specimens = [{"question": f"{n} {'what ' * 20}", "answer": "that " * 20, "quote": quote} for n in range(number)]
    return Task(
        "questions",
        SETTING.format(log=fenced(log), number=number),
        lambda reply: _parsed(_Questions, reply).questions[:number],
        json.dumps({"questions": specimens}),
        number * QUESTION_TOKENS,
    )


def proven(questions: Sequence[Question], history: Sequence[Message]) -> list[Question]:
    """Those whose quote is in one message, each once. A few letters would be found anywhere, so they prove nothing."""
    texts = [bare(block.text) for message in _spoken(history) for block in message.blocks]
    kept: dict[str, Question] = {}
    for question in questions:
        pieces = pieces_of_quote(question.quote)
        if max(map(len, pieces), default=0) >= SHORTEST_QUOTE_CHARS and any(holds(text, pieces) for text in texts):
            kept.setdefault(bare(question.question), question)
    return list(kept.values())


def answering(request: str, questions: Sequence[Question]) -> Task[list[str]]:
    asked = {str(number): question.question for number, question in enumerate(questions, 1)}

    def parse(reply: str) -> list[str]:
        answers = _parsed(_Answers, reply).answers
        _require_each_once([answer.id for answer in answers], list(asked))
        return [answer.answer for answer in sorted(answers, key=lambda answer: int(answer.id))]

    listed = json.dumps([{"id": id, "question": text} for id, text in asked.items()], ensure_ascii=False, indent=0)
    specimens = [{"id": id, "answer": f"{digest_of(request)[:8]} {'that ' * 30}"} for id in asked]
    prompt = ANSWERING.format(request=fenced(request), questions=listed)
    return Task("answers", prompt, parse, json.dumps({"answers": specimens}), len(asked) * ANSWER_TOKENS)


def grading(questions: Sequence[Question], answers: Mapping[str, Sequence[str]]) -> Task[dict[str, list[Grade]]]:
    """The grader sees no system's name. Equal answers are graded once, and their order comes from their hashes."""
    ids: dict[tuple[int, str], str] = {}
    sheet = []
    for at, question in enumerate(questions):
        distinct = {given[at] for given in answers.values()}
        shuffled = [text for _, text in sorted((digest_of(question.question + text), text) for text in distinct)]
        ids |= {(at, text): f"{at + 1}.{place}" for place, text in enumerate(shuffled, 1)}
        candidates = [{"id": ids[at, text], "answer": text} for text in shuffled]
        about = {"question": question.question, "reference": question.answer, "quote": question.quote}
        sheet.append(about | {"candidates": candidates})

    def parse(reply: str) -> dict[str, list[Grade]]:
        entries = _parsed(_Grades, reply).grades
        _require_each_once([entry.id for entry in entries], list(ids.values()))
        grades = {entry.id: entry.grade for entry in entries}
        return {system: [grades[ids[each]] for each in enumerate(given)] for system, given in answers.items()}

    prompt = GRADING.format(sheet=fenced(json.dumps(sheet, ensure_ascii=False, indent=1)))
    specimen = json.dumps({"grades": [{"id": id, "grade": "unknown"} for id in ids.values()]})
    return Task("grades", prompt, parse, specimen, len(ids) * GRADE_TOKENS)


def _spoken(history: Sequence[Message]) -> list[Message]:
    """Every system keeps system text, so a question on that would tell none from another."""
    return [message for message in history if message.role != "system"]


def _parsed(shape: type[Shape], reply: str) -> Shape:
    try:
        return shape.model_validate(object_in(reply))
    except ValidationError as error:
        first = error.errors()[0]
        raise Unusable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _require_each_once(given: list[str], wanted: list[str]) -> None:
    if sorted(given) != sorted(wanted):
        raise Unusable(f"it needs exactly one entry for each of the ids {', '.join(wanted)}")

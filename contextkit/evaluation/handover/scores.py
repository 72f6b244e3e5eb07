"""Scores and their uncertainty.

Questions on one log share its luck, and its checkpoints may ask the same thing twice. So the log is the unit: each
counts once, and an interval comes from how much the logs differ. Systems are compared question by question.
"""

from collections import Counter
from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev

from contextkit.evaluation.handover.quiz import POINTS
from contextkit.evaluation.handover.trial import BASELINES, LogResult
from contextkit.history.messages import Json

NORMAL_95 = 1.96
STUDENT_95 = {1: 12.71, 2: 4.3, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 9: 2.26, 12: 2.18, 19: 2.09, 39: 2.02}
"""By degrees of freedom. Between two entries, the wider applies."""


def estimate(by_log: Sequence[Sequence[float]], lowest: float) -> Json:
    """The mean of values from `lowest` to 1, with its 95% interval, in points out of 100. One log gives no interval."""
    means = [fmean(values) for values in by_log]
    mean = fmean(means)
    if len(means) < 2:
        return {"value": _points(mean), "low": None, "high": None}
    student = STUDENT_95[max(degrees for degrees in STUDENT_95 if degrees < len(means))]
    # A few logs may agree by chance. Never claim more than independent questions would, with both extremes among them.
    pooled = [lowest, 1, *(value for values in by_log for value in values)]
    margin = max(student * stdev(means) / sqrt(len(means)), NORMAL_95 * stdev(pooled) / sqrt(len(pooled)))
    return {"value": _points(mean), "low": _points(max(mean - margin, lowest)), "high": _points(min(mean + margin, 1))}


def scores_of(results: Sequence[LogResult]) -> Json:
    scored = [result.checkpoints for result in results if result.checkpoints]
    checkpoints = [checkpoint for log in scored for checkpoint in log]
    names = list(checkpoints[0].grades) if checkpoints else []
    points = {
        name: [[POINTS[grade] for checkpoint in log for grade in checkpoint.grades[name]] for log in scored]
        for name in names
    }

    def system(name: str) -> Json:
        given = Counter(grade for checkpoint in checkpoints for grade in checkpoint.grades[name])
        return {
            "score": estimate(points[name], 0),
            "grades": {grade: given[grade] for grade in POINTS},
            "mean_tokens": round(fmean(checkpoint.tokens[name] for checkpoint in checkpoints)),
        }

    def difference(name: str, other: str) -> Json:
        logs = zip(points[name], points[other], strict=True)
        paired = [[one - two for one, two in zip(*log, strict=True)] for log in logs]
        return {"system": name, "against": other, **estimate(paired, -1)}

    ours = [name for name in names if name not in BASELINES]
    return {
        "scored": {
            "logs": len(scored),
            "checkpoints": len(checkpoints),
            "questions": sum(len(checkpoint.questions) for checkpoint in checkpoints),
        },
        "systems": {name: system(name) for name in names},
        "differences": [difference(name, other) for at, name in enumerate(ours) for other in (*BASELINES, *ours[:at])],
    }


def details_of(result: LogResult) -> Json:
    """Every question, answer and grade, so that a person can check the model's work."""
    checkpoints = [
        {
            "turn": checkpoint.turn,
            "questions": [
                question.model_dump()
                | {"answers": {name: answers[at] for name, answers in checkpoint.answers.items()}}
                | {"grades": {name: grades[at] for name, grades in checkpoint.grades.items()}}
                for at, question in enumerate(checkpoint.questions)
            ],
        }
        for checkpoint in result.checkpoints
    ]
    return {"name": result.name, "checkpoints": checkpoints, "left_out": result.left_out}


def _points(share: float) -> float:
    return round(100 * share, 1)

"""Spares a rewrite the work that the one before it did. It changes how long a plan takes, and never the plan."""

from collections.abc import Callable, Hashable, Sequence
from itertools import compress, count
from operator import is_not
from typing import Any, Generic, TypeVar, TypeVarTuple

from contextkit.history.steps import Step

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


def same_objects(first: Sequence[object], second: Sequence[object]) -> int:
    """How many at the start of both are the very same."""
    return next(compress(count(), map(is_not, first, second)), min(len(first), len(second)))


class Gathered(Generic[T]):
    """What a function finds in each step, end to end. A long run has too many steps to visit them all again."""

    def __init__(self, found_in: Callable[[Step], Sequence[T]]) -> None:
        self._found_in = found_in
        self._steps: list[Step] = []
        self._found: list[T] = []
        self._first = 0
        self._ends = [0]
        """How much was found before the step at `_first`, and up to the end of each from there on."""

    def over(self, steps: Sequence[Step], start: int = 0, stop: int | None = None) -> list[T]:
        """From `steps[start:stop]`. Give it the whole history each time."""
        start, stop, _ = slice(start, stop).indices(len(steps))
        if start >= stop:
            return []
        unchanged = self._follow(steps) - self._first
        if unchanged < 0 or start < self._first or len(self._ends) == 1:
            self._first, unchanged = start, 0
        del self._ends[unchanged + 1 :], self._found[self._ends[-1] :]
        for step in steps[self._first + len(self._ends) - 1 : stop]:
            self._found += self._found_in(step)
            self._ends.append(len(self._found))
        return self._found[self._ends[start - self._first] : self._ends[stop - self._first]]

    def _follow(self, steps: Sequence[Step]) -> int:
        """How many are as they were. Equal lists are told by their addresses alone, without a visit to any step."""
        self._steps += steps[len(self._steps) :]
        if self._steps == steps:
            return len(steps)
        same = same_objects(self._steps, steps)
        self._steps[same:] = steps[same:]
        return same


class Memo:
    """One conversation's."""

    def __init__(self) -> None:
        self._gathered: dict[Hashable, Gathered[Any]] = {}
        self._results: dict[Hashable, dict[tuple[Any, ...], Any]] = {}

    def gathered(self, found_in: Callable[[Step], Sequence[T]]) -> Gathered[T]:
        if found_in not in self._gathered:
            self._gathered[found_in] = Gathered(found_in)
        return self._gathered[found_in]

    def of(self, function: Callable[[*Arguments], T]) -> Callable[[*Arguments], T]:
        """Begins a round of a pure function. Whatever that round does not ask for is forgotten at the next."""
        earlier = self._results.get(function, {})
        results = self._results[function] = {}

        def remembered(*arguments: *Arguments) -> T:
            result: T | None = earlier.get(arguments)
            if result is None and (result := results.get(arguments)) is None:
                result = function(*arguments)
            results[arguments] = result
            return result

        return remembered

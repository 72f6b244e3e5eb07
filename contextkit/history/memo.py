"""Spares a rewrite the work that the one before it did. It changes how long a plan takes, and never the plan."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Memo:
    """One conversation's. It holds a round or two of each function's results, however long the run."""

    def __init__(self) -> None:
        self._results: dict[Hashable, dict[tuple[Any, ...], Any]] = {}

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

"""A place at which the view might start, as the rules see it."""

from dataclasses import dataclass

from contextkit.caching import cached_property
from contextkit.history.jobs import Job, jobs_of
from contextkit.history.steps import Step, step_at
from contextkit.planning.draft import Draft


@dataclass(frozen=True)
class Cut:
    draft: Draft
    start: int

    @cached_property
    def leaving(self) -> list[Step]:
        """The steps in view that lie before the cut."""
        steps = self.draft.given.steps
        kept = (steps[step_at(steps, at)] for at in self.draft.view.kept)
        return [step for step in (*kept, *self.draft.tail) if step.start < self.start]

    @cached_property
    def staying(self) -> list[Step]:
        return [step for step in self.draft.tail if step.start >= self.start]

    @cached_property
    def jobs(self) -> list[Job]:
        return jobs_of((*self.leaving, *self.staying))

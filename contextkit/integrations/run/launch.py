"""A command that is about to start, and the base URL variables that most programs read."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from contextkit.errors import InputError
from contextkit.integrations.proxy.upstream import Upstream
from contextkit.integrations.run.config_files import read_variables
from contextkit.integrations.run.routes import Routes

ANTHROPIC = "https://api.anthropic.com"
OPENAI = "https://api.openai.com/v1"
VARIABLES = {  # the SDK's name, and LiteLLM's
    ANTHROPIC: ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
    OPENAI: ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
}


@dataclass
class Launch:
    """Each agent's `prepare` changes its arguments and environment, and never a file of the user's."""

    arguments: list[str]
    environment: dict[str, str]
    routes: Routes
    upstream: Upstream | None
    window: int | None
    is_enabled: bool
    """False if the policy switches contextkit off. The agent then needs its own compaction."""
    afterwards: ExitStack
    """What is done once the command has ended."""

    def address(self, theirs: str, *, versioned: bool) -> str:
        """In place of the base URL `theirs`. `versioned` says that the client adds no /v1 of its own."""
        if self.upstream is None:
            return self.routes.to(theirs)
        base = str(self.upstream.url_for(b"/v1/", b"")).rstrip("/")
        return self.routes.to(base if versioned else base.removesuffix("/v1"))

    def values(self, *flags: str) -> list[str]:
        return [value for _, value in self._options(flags)]

    def remove(self, *flags: str, where: Callable[[str], bool] = bool) -> None:
        for span in reversed([span for span, value in self._options(flags) if where(value)]):
            del self.arguments[span]

    def _options(self, flags: tuple[str, ...]) -> Iterator[tuple[slice, str]]:
        for at, word in enumerate(self.arguments):
            flag, equals, value = word.partition("=")
            if word == "--":
                return
            if flag in flags and equals:
                yield slice(at, at + 1), value
            elif flag in flags and at + 1 < len(self.arguments):
                yield slice(at, at + 2), self.arguments[at + 1]


def set_variables(launch: Launch, known: Mapping[str, str]) -> None:
    """`known` are the variables as the command would have found them."""
    for default, names in VARIABLES.items():
        either = next(filter(None, map(known.get, names)), default)
        for name in names:
            launch.environment[name] = launch.address(known.get(name) or either, versioned=default == OPENAI)


def prepare_any(launch: Launch) -> None:
    # Our variables would win over the file's, and send the key of that server to the vendor.
    for name in sorted(read_variables(Path(".env"))) if launch.upstream is None else ():
        if any(name in names and not any(map(launch.environment.get, names)) for names in VARIABLES.values()):
            raise InputError(
                f".env sets {name}, and contextkit cannot tell whether the command reads that file. "
                f"Give --upstream, or export {name}."
            )
    set_variables(launch, dict(launch.environment))

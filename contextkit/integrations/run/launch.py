"""A command that is about to start, and the base URL variables that most programs read."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contextkit.errors import InputError
from contextkit.history.messages import Json
from contextkit.integrations.proxy.upstream import Upstream
from contextkit.integrations.run.routes import Routes

ANTHROPIC = "https://api.anthropic.com"
OPENAI = "https://api.openai.com/v1"
VARIABLES = {  # the SDK's name, and LiteLLM's
    ANTHROPIC: ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
    OPENAI: ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
}
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export +)?(\w+)[ \t]*=[ \t]*["']?([^\s"']+)""", re.MULTILINE)
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*[\s\S]*?\*/")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


@dataclass
class Launch:
    """Each agent's `prepare` changes its arguments and environment, and never a file of the user's."""

    arguments: list[str]
    environment: dict[str, str]
    routes: Routes
    upstream: Upstream | None
    window: int | None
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

    def take(self, *flags: str, where: Callable[[str], bool] = bool) -> list[str]:
        """Remove these options from the arguments, and return their values."""
        found = [(span, value) for span, value in self._options(flags) if where(value)]
        for span, _ in reversed(found):
            del self.arguments[span]
        return [value for _, value in found]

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


def read_text(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return path.read_text(encoding="utf-8-sig") if path.is_file() else ""
    except (OSError, UnicodeDecodeError) as error:
        raise unreadable(path, error) from None


def read_variables(path: Path) -> dict[str, str]:
    return dict(_ASSIGNMENT.findall(read_text(path)))


def parse_json(text: str, source: object) -> Json:
    """Settings may have comments, and a comma after the last item."""
    bare = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
    try:
        settings = json.loads(bare.strip() or "{}")
    except ValueError as error:
        raise unreadable(source, error) from None
    if not isinstance(settings, dict):
        raise unreadable(source, "it is not a JSON object")
    return settings


def unreadable(source: object, cause: object) -> InputError:
    return InputError(f"Cannot read {source} ({cause}), which may say where the agent's requests go. Correct it.")


def merged(*layers: Json) -> Json:
    """Later settings win, key by key."""
    whole: Json = {}
    for key, value in (item for layer in layers for item in layer.items()):
        known = whole.get(key)
        whole[key] = merged(known, value) if isinstance(known, dict) and isinstance(value, dict) else value
    return whole


def setting(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings

"""OpenCode. OPENCODE_CONFIG_CONTENT is laid over all its configuration files."""

import json
import re
from pathlib import Path

from contextkit.history.messages import Json
from contextkit.integrations.run.config_files import merged, parse_json, read_text, setting
from contextkit.integrations.run.launch import ANTHROPIC, OPENAI, Launch

CONTENT = "OPENCODE_CONFIG_CONTENT"
FILES = ("opencode.json", "opencode.jsonc")
BY_VARIABLE = {"anthropic": ("ANTHROPIC_BASE_URL", f"{ANTHROPIC}/v1"), "openai": ("OPENAI_BASE_URL", OPENAI)}
"""To configure one of these would make OpenCode offer its models to a user who has no key for it."""
PLACEHOLDER = re.compile(r"\$?\{(env:|file:)?([^}]+)\}")


def prepare(launch: Launch) -> None:
    given = parse_json(launch.environment.get(CONTENT, ""), CONTENT)
    config = merged(*map(_read, _paths(launch)), given)
    chosen = [str(model).partition("/")[0] for model in (*launch.values("-m", "--model"), config.get("model")) if model]
    catalogue = _read(_folder(launch, "XDG_CACHE_HOME", ".cache") / "models.json")
    providers = {}
    for name in dict.fromkeys([*chosen, *(config.get("provider") or {})]):
        own = setting(config, "provider", name, "options", "baseURL") or setting(config, "provider", name, "api")
        theirs = _filled(str(own or setting(catalogue, name, "api") or ""), launch)
        if launch.upstream and name in chosen[:1]:
            providers[name] = launch.address(theirs, versioned=True)
        elif theirs.startswith("http"):
            providers[name] = launch.address(theirs, versioned=True) if not chosen else launch.routes.to(theirs)
    for variable, default in BY_VARIABLE.values():
        launch.environment[variable] = launch.address(launch.environment.get(variable) or default, versioned=True)
    ours = {
        "provider": {name: {"options": {"baseURL": address}} for name, address in providers.items()},
        # Its compaction stays on, since the user may pick a model that goes round the proxy. Ours comes first.
        "compaction": {"prune": False},
    }
    launch.environment[CONTENT] = json.dumps(merged(given, ours))


def _paths(launch: Launch) -> list[Path]:
    """From the weakest to the strongest."""
    environment, home = launch.environment, _folder(launch, "XDG_CONFIG_HOME", ".config")
    paths = [home / name for name in ("config.json", *FILES)]
    paths += [Path(path) for path in [environment.get("OPENCODE_CONFIG")] if path]
    project: list[Path] = []
    for folder in () if environment.get("OPENCODE_DISABLE_PROJECT_CONFIG") else (Path.cwd(), *Path.cwd().parents):
        project.insert(0, folder)
        if (folder / ".git").exists():
            break
    folders = [*project, *(folder / ".opencode" for folder in (*project, Path.home()))]
    folders += [Path(path) for path in [environment.get("OPENCODE_CONFIG_DIR")] if path]
    return [*paths, *(folder / name for folder in folders for name in FILES)]


def _folder(launch: Launch, variable: str, default: str) -> Path:
    return Path(launch.environment.get(variable) or Path.home() / default) / "opencode"


def _filled(url: str, launch: Launch) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] == "file:":
            return read_text(Path(found[2]).expanduser()).strip()
        return launch.environment.get(found[2], "")

    return PLACEHOLDER.sub(value, url)


def _read(path: Path) -> Json:
    return parse_json(read_text(path), path)

"""Claude Code. The `env` of its settings wins over the environment, and `--settings` wins over both."""

import json
from pathlib import Path
from tempfile import NamedTemporaryFile

from contextkit.errors import InputError
from contextkit.history.messages import Json
from contextkit.integrations.run.config_files import merged, parse_json, read_text, setting
from contextkit.integrations.run.launch import ANTHROPIC, Launch

BASE_URL = "ANTHROPIC_BASE_URL"
REPLY_LIMIT = "CLAUDE_CODE_MAX_OUTPUT_TOKENS"
SWITCHES = {
    "DISABLE_AUTO_COMPACT": "1",
    "CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE": "100000000",  # or it refuses to go on, near the window that it assumes
    "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",  # it then marks its side requests
}
CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS")
"""Requests to these go round the proxy, so Claude Code has to go on compacting."""
# It keeps up to 128,000 tokens for the reply, which would leave nothing of a small window.
SMALL_WINDOW_TOKENS = 256_000
SMALL_REPLY_TOKENS = 32_000
PROJECT_SETTINGS = {"project": Path(".claude/settings.json"), "local": Path(".claude/settings.local.json")}


def prepare(launch: Launch) -> None:
    given = _given(launch)
    configured = setting(merged(*_saved(launch), given), "env") or {}
    known = launch.environment | configured
    if any(str(known.get(f"CLAUDE_CODE_USE_{cloud}")).lower() in ("1", "true", "yes", "on") for cloud in CLOUDS):
        return
    ours = {BASE_URL: launch.address(known.get(BASE_URL) or ANTHROPIC, versioned=False)}
    ours |= SWITCHES if launch.is_enabled else {}
    if launch.window and launch.window < SMALL_WINDOW_TOKENS and REPLY_LIMIT not in known:
        ours[REPLY_LIMIT] = str(SMALL_REPLY_TOKENS)
    launch.environment |= ours
    if ours.keys() & configured.keys():
        with NamedTemporaryFile("w", prefix="contextkit-", suffix=".json", delete=False) as file:
            json.dump(merged(given, {"env": ours}), file)
        # The command that it prints for resuming names this file, so the file stays, with nothing of ours in it.
        launch.afterwards.callback(Path(file.name).write_text, json.dumps(given))
        launch.remove("--settings")
        launch.arguments[:0] = ["--settings", file.name]


def _given(launch: Launch) -> Json:
    value = "".join(launch.values("--settings")[-1:])
    return parse_json(value, "--settings") if value.lstrip().startswith("{") else _read(Path(value))


def _saved(launch: Launch) -> list[Json]:
    folder = launch.environment.get("CLAUDE_CONFIG_DIR")
    state = _read(Path(folder or Path.home()) / ".claude.json")
    paths = {"user": Path(folder or Path.home() / ".claude") / "settings.json", **PROJECT_SETTINGS}
    sources = (launch.values("--setting-sources") or [",".join(paths)])[-1].split(",")
    layers = {source: _read(path) for source, path in paths.items() if source in sources}
    for source, path in PROJECT_SETTINGS.items():
        is_users = path.resolve() == paths["user"].resolve()
        if setting(layers, source, "env", BASE_URL) and not (launch.upstream or is_users or _trusts(state, launch)):
            raise InputError(
                f"{path} sends requests to a server of its own, and you have not yet told Claude Code to trust this "
                "folder. Run claude here once, or give --upstream."
            )
    return [{"env": state.get("env") or {}}, *layers.values()]


def _trusts(state: Json, launch: Launch) -> bool:
    """A cloned repository must not get the user's key before Claude Code has asked. With -p, it never asks."""
    folders = (Path.cwd(), *Path.cwd().parents)
    is_accepted = any(setting(state, "projects", str(folder), "hasTrustDialogAccepted") for folder in folders)
    return is_accepted or bool({"-p", "--print"} & set(launch.arguments))


def _read(path: Path) -> Json:
    return parse_json(read_text(path), path)

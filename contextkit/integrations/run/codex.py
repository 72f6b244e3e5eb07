"""Codex, through `-c` options. Its provider keeps its name, since `codex resume` lists only that one's sessions."""

import json
import tomllib
from pathlib import Path

from contextkit.history.messages import Json
from contextkit.integrations.proxy.sessions import CODEX_SHARE, CODEX_WINDOW
from contextkit.integrations.run.config_files import merged, read_text, setting, unreadable
from contextkit.integrations.run.launch import OPENAI, Launch

OPTION = ("-c", "--config")
CHATGPT = "https://chatgpt.com/backend-api"
LOGIN_HEADER = "chatgpt-account-id"
"""Only a request tells for certain how the user is logged in: the credentials may be in the system's keyring."""
BUILT_IN = ("ollama", "lmstudio", "amazon-bedrock")
"""Their addresses cannot be set in the configuration."""
NEVER = 100_000_000


def prepare(launch: Launch) -> None:
    config = _config(launch)
    provider = config.get("model_provider") or "openai"
    if provider in BUILT_IN or "--oss" in launch.arguments:
        return
    ours = (_limits(launch, config) if launch.is_enabled else {}) | {"features.enable_request_compression": False}
    if provider == "openai":
        key, theirs = "openai_base_url", config.get("openai_base_url")
    else:
        key, theirs = f"model_providers.{provider}.base_url", setting(config, "model_providers", provider, "base_url")
        ours[f"model_providers.{provider}.supports_websockets"] = False
    if theirs or launch.upstream:
        address = launch.address(theirs or OPENAI, versioned=True)
    else:
        with_login = f"{str(config.get('chatgpt_base_url') or CHATGPT).rstrip('/')}/codex"
        with_key = launch.environment.get("OPENAI_BASE_URL") or OPENAI
        address = launch.routes.to(with_key, by_header={LOGIN_HEADER: with_login})
    ours[key] = address
    launch.remove(*OPTION, where=lambda option: option.partition("=")[0].strip() in ours)
    launch.arguments[:0] = [word for key, value in ours.items() for word in ("-c", f"{key}={json.dumps(value)}")]


def _limits(launch: Launch, config: Json) -> Json:
    """However high its own limit is, Codex compacts near the end of the window that it believes in."""
    limits = {"model_auto_compact_token_limit": NEVER}
    stated = config.get("model_context_window")
    believed = int(stated * CODEX_SHARE) if isinstance(stated, int) else CODEX_WINDOW
    if launch.window and launch.window > believed:
        limits["model_context_window"] = round(launch.window / CODEX_SHARE)
    elif stated:
        launch.window = launch.window or believed
    return limits


def _config(launch: Launch) -> Json:
    home = Path(launch.environment.get("CODEX_HOME") or Path.home() / ".codex")
    paths = [Path("/etc/codex/config.toml")]
    paths += [] if "--ignore-user-config" in launch.arguments else [home / "config.toml"]
    paths += [home / f"{profile}.config.toml" for profile in launch.values("-p", "--profile")]
    return merged(*map(_read, paths), *map(_override, launch.values(*OPTION)))


def _read(path: Path) -> Json:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise unreadable(path, error) from None


def _override(option: str) -> Json:
    """A value that is not TOML is a string."""
    key, _, text = option.partition("=")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()
    for name in reversed(key.strip().split(".")):
        value = {name: value}
    return dict(value)

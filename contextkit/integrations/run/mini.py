"""mini-swe-agent. It calls LiteLLM, which reads the usual variables unless the model has an `api_base`."""

from pathlib import Path

import typer
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from contextkit.integrations.run.config_files import read_text, read_variables, setting, unreadable
from contextkit.integrations.run.launch import Launch, set_variables

OPTION = ("-c", "--config")
API_BASE = "model.model_kwargs.api_base"


def prepare(launch: Launch) -> None:
    folder = launch.environment.get("MSWEA_GLOBAL_CONFIG_DIR") or typer.get_app_dir("mini-swe-agent")
    known = read_variables(Path(folder) / ".env") | launch.environment
    set_variables(launch, known)
    # Any -c takes the place of the default file, so that one has to be named again.
    default = [] if launch.values(*OPTION) else [known.get("MSWEA_MINI_CONFIG_PATH", "")]
    if bases := list(filter(None, map(_api_base, [*default, *launch.values(*OPTION)]))):
        address = launch.address(bases[-1], versioned=bases[-1].rstrip("/").endswith("/v1"))
        launch.arguments += [word for spec in (*default, f"{API_BASE}={address}") for word in ("-c", spec)]


def _api_base(spec: str) -> str | None:
    key, equals, value = spec.partition("=")
    if equals:
        return value.strip("\"'") if key == API_BASE else None
    try:
        base = setting(YAML(typ="safe").load(read_text(Path(spec))), *API_BASE.split("."))
    except YAMLError as error:
        raise unreadable(spec, type(error).__name__) from None
    return base and str(base)

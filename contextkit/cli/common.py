"""Options that several commands share."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from contextkit.errors import InputError
from contextkit.policy import Policy, resolve_policy
from contextkit.policy.model import PROJECT_FILE

RootOption = Annotated[Path, typer.Option("--root", help="The project folder.", exists=True, file_okay=False)]
NearestRootOption = Annotated[
    Path | None,
    typer.Option(
        "--root",
        help="The project folder. Otherwise the nearest, from here up, with a store or a contextkit.yaml.",
        exists=True,
        file_okay=False,
    ),
]
PolicyOption = Annotated[
    str | None,
    typer.Option("--policy", help="A policy file or bundled name. Otherwise the project's contextkit.yaml, if any."),
]
AnyNamespaceOption = Annotated[str | None, typer.Option("--namespace", help="Look only in this one.")]
NamespaceOption = Annotated[str, typer.Option("--namespace", help="Whose data this is.")]
WindowOption = Annotated[int | None, typer.Option("--window", min=1, help="In tokens. Otherwise looked up by model.")]
Sdk = Literal["anthropic", "openai"]


def nearest_root(policy: str | None) -> Path:
    """As git finds its folder. The search stays within the repository, below the home, and in one owner's folders."""
    here = Path.cwd()
    signs = (PROJECT_FILE, resolve_policy(policy, here).offload.store)
    for folder in (here, *here.parents):
        if folder == Path.home() or folder.stat().st_uid != here.stat().st_uid:
            break
        if any(os.path.exists(folder / sign) for sign in signs):
            return folder
        if os.path.exists(folder / ".git"):
            break
    return here


def repeated(**options: object) -> list[str]:
    """The options that were given, for a command that we suggest."""
    return [word for name, value in options.items() if value for word in (f"--{name}", str(value))]


def named_policies(given: list[str], baselines: Sequence[str]) -> dict[str, Policy]:
    """Each is named by its file's stem, or in full where that would be ambiguous."""
    if not given:
        return {"contextkit": resolve_policy(None, Path())}
    stems = {each: Path(each).stem for each in given}
    taken = [*stems.values(), *baselines]
    return {
        stem if taken.count(stem) == 1 else f"policy {each}": resolve_policy(each, Path())
        for each, stem in stems.items()
    }


def client_of(sdk: Sdk) -> Any:
    if sdk == "anthropic":
        import anthropic

        return anthropic.Anthropic()
    import openai

    try:
        return openai.OpenAI()
    except openai.OpenAIError as error:
        raise InputError("--sdk openai needs OPENAI_API_KEY, and OPENAI_BASE_URL for a server of your own.") from error

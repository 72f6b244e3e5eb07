import json
import os
import re
import sys

import pytest

from tests.support.command import run
from tests.support.provider import Provider

# It posts each [variable, path, headers, body] of POSTS, and writes down what it was started with.
COMMAND = """#!{python} -S
import json, os, re, sys, urllib.error, urllib.request
settings = [json.load(open(path)) for flag, path in zip(sys.argv, sys.argv[1:]) if flag == "--settings"]
variables = dict(os.environ)
variables["OPTION"] = "".join(re.findall(r"http://127[^\\s\\"]+", " ".join(sys.argv))[:1])
variables["CONFIG"] = "".join(re.findall(r"http://127[^\\s\\"]+", variables.get("OPENCODE_CONFIG_CONTENT", ""))[:1])
variables["ORIGIN"] = "/".join(variables.get("ANTHROPIC_BASE_URL", "").split("/")[:3])
replies = []
for variable, path, headers, body in json.load(open(os.environ["POSTS"])):
    request = urllib.request.Request(variables[variable] + path, json.dumps(body).encode(), headers)
    try:
        replies.append(json.load(urllib.request.urlopen(request)))
    except urllib.error.HTTPError as error:
        replies.append(error.code)
told = dict(arguments=sys.argv[1:], environment=dict(os.environ), settings=settings, replies=replies)
json.dump(told, open(os.environ["POSTS"], "w"))
"""


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def home(tmp_path, monkeypatch):
    """With a project in it as the current folder, and none of the developer's own settings."""
    for name in list(os.environ):
        if re.match(r"ANTHROPIC|OPENAI|CLAUDE|CODEX|OPENCODE|MSWEA|XDG|CONTEXTKIT|(?i:.*_proxy$)", name):
            monkeypatch.delenv(name)
    (tmp_path / "home/project/.git").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path / "home/project")
    return tmp_path / "home"


@pytest.fixture
def write(home):
    def write(name, content):
        path = home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return path

    return write


@pytest.fixture
def start(home, tmp_path, monkeypatch):
    """Runs the scripted command under a name. What it tells has `printed`, the output of `contextkit run`."""

    def start(name, *arguments, options=(), posts=()):
        command, file = tmp_path / name, tmp_path / "posts.json"
        command.write_text(COMMAND.format(python=sys.executable))
        command.chmod(0o700)
        file.write_text(json.dumps(posts))
        monkeypatch.setenv("POSTS", str(file))
        code, printed = run("run", *options, "--", command, *arguments)
        return {"code": code, "printed": printed} | (json.loads(file.read_text()) if code == 0 else {})

    return start

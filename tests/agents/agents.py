"""How each real agent is started, and how its model reads a file."""

import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.provider import Say
from tests.support.provider_replies import Freeform

INSTALLED = os.environ.get("CONTEXTKIT_AGENTS")
RULE = "Indent with three spaces, as the guild of Quillon demands."
OFFLINE = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "MSWEA_CONFIGURED": "1",
    "MSWEA_COST_TRACKING": "ignore_errors",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
KEYS = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "CODEX_API_KEY"), "dummy")

needs_agents = pytest.mark.skipif(not INSTALLED, reason="tests/agents/run installs the real agents and runs these")


@dataclass
class Agent:
    """In a home and a project of its own. Its settings, and nothing else, name the upstream."""

    home: Path
    upstream: str
    calls_a_turn = 1
    file_lines = 400
    finish = "Done."

    def __post_init__(self):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "start the agents with tests/agents/run"
        self.project = self.home / "project"
        self.write("project/AGENTS.md", RULE)
        self.write("project/CLAUDE.md", RULE)
        subprocess.run(["git", "init", "-q"], cwd=self.project, check=True)
        self.settings = self.configure()

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    @property
    def environment(self):
        folders = [f"{INSTALLED}/node/node_modules/.bin", f"{INSTALLED}/python/bin", Path(shutil.which("node")).parent]
        kept = {name: os.environ[name] for name in ("PYTHONPATH",) if name in os.environ}
        return {"HOME": str(self.home), "PATH": ":".join(map(str, [*folders, os.defpath]))} | OFFLINE | KEYS | kept

    def contextkit(self, *arguments, input=""):
        return self.start(sys.executable, "-m", "contextkit.cli", *arguments, input=input)

    def start(self, *command, input=""):
        done = subprocess.run(
            command, cwd=self.project, env=self.environment, input=input, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done

    def ask(self, prompts, *options):
        return [
            self.contextkit("run", *options, "--", *self.command(prompt, resumes=at > 0))
            for at, prompt in enumerate(prompts)
        ]


class ClaudeCode(Agent):
    def configure(self):
        return self.write(".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": self.upstream}}))

    def command(self, prompt, resumes):
        return ["claude", "-p", prompt, "--allowedTools", "Read", *["--continue"] * resumes]

    def read(self, path):
        return "Read", {"file_path": str(path)}

    def delegate(self, task):
        return [Say(calls=[("Agent", {"description": "Look", "prompt": task, "subagent_type": "general-purpose"})])]


class ClaudeCodeWithSonnet(ClaudeCode):
    """With its default model, it could read all the files without coming near its own compaction."""

    def command(self, prompt, resumes):
        return [*super().command(prompt, resumes), "--model", "claude-sonnet-4-5"]


class Codex(Agent):
    def configure(self):
        return self.write(".codex/config.toml", f'openai_base_url = "{self.upstream}/v1"\n')

    def command(self, prompt, resumes):
        return ["codex", "exec", "--sandbox", "danger-full-access", *["resume", "--last"] * resumes, prompt]

    def read(self, path):
        return "exec", Freeform(f'text((await tools.exec_command({{cmd: "cat {path.name}", login: false}})).output);')

    def delegate(self, task):
        def in_namespace(events):
            for name, data in events:
                item = data.get("item")
                yield name, data | {"item": item | {"namespace": "collaboration"}} if item else data

        # The sub-agent runs beside its parent, so whichever asks first is told to wait for the other.
        calls = ("spawn_agent", {"task_name": "look", "message": task}), ("wait_agent", {"timeout_ms": 30_000})
        return [Say(calls=[call], edit_stream=in_namespace) for call in calls]


class OpenCode(Agent):
    def configure(self):
        schema = "https://opencode.ai/config.json"  # OpenCode adds it to a file that has none
        provider = {"anthropic": {"options": {"baseURL": f"{self.upstream}/v1"}}}
        return self.write(".config/opencode/opencode.json", json.dumps({"$schema": schema, "provider": provider}))

    def command(self, prompt, resumes):
        return ["opencode", "run", "-m", "anthropic/claude-sonnet-4-5", *["--continue"] * resumes, prompt]

    def read(self, path):
        return "read", {"filePath": str(path)}

    def delegate(self, task):
        return [Say(calls=[("task", {"description": "Look", "prompt": task, "subagent_type": "general"})])]


class Mini(Agent):
    """It reads no instructions file, and shows at most 10,000 characters of a result."""

    calls_a_turn = 4
    file_lines = 110

    @property
    def finish(self):
        return Say("Done.", [("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})])

    def configure(self):
        return self.write(".config/mini-swe-agent/.env", f"OPENAI_BASE_URL='{self.upstream}/v1'\n")

    def ask(self, prompts, *options):
        command = ["mini", "-m", "openai/gpt-5", "-y", "--cost-limit", "0", "-t", f"{prompts[0]} {RULE}"]
        typed = "".join(f"{prompt}\n" for prompt in prompts[1:]) + "\n"
        return [self.contextkit("run", *options, "--", *command, input=typed)]

    def read(self, path):
        return "bash", {"command": f"cat {path.name}"}

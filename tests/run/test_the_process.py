"""The command's terminal, signals and exit code are its own."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.command import run
from tests.wrap.loops import asks_for_notes, reader

RUN = [sys.executable, "-m", "contextkit.cli", "run"]
ECHOING = """
import os, signal, sys
watched = {signal.SIGINT, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", [os.isatty(fd) for fd in range(3)], signal.getsignal(signal.SIGHUP).name, flush=True)
while True:
    print("got", signal.sigwait(watched).name, flush=True)
"""
READING = """
import openai, signal, sys
from tests.wrap.loops import Loop, log_text
signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
Loop(openai.OpenAI(api_key="dummy"), "chat").run(lambda path: log_text(path, 30))
"""
# As a shell does, it gives the terminal to its job, and brings the job back when that stops.
SHELL = """
import fcntl, os, signal, subprocess, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
job = subprocess.Popen(sys.argv[1:], process_group=0)
os.tcsetpgrp(0, job.pid)
print("job", job.pid, flush=True)
while os.WIFSTOPPED(status := os.waitpid(job.pid, os.WUNTRACED)[1]):
    os.killpg(job.pid, signal.SIGCONT)
    print("stopped", flush=True)
print("ended", os.waitstatus_to_exitcode(status), flush=True)
"""


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background job ignores SIGINT, and so would whatever these tests start."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


class Screen:
    def __init__(self, descriptor):
        self.descriptor, self.text = descriptor, ""

    def wait_for(self, text):
        while text not in self.text:
            assert select.select([self.descriptor], [], [], 60)[0], self.text
            self.text += os.read(self.descriptor, 4096).decode()


@pytest.mark.parametrize(("command", "code"), [(["sh", "-c", "exit 7"], 7), (["no-such-agent"], 127), (["/"], 126)])
def test_the_exit_code_is_what_a_shell_would_give(home, command, code):
    assert run("run", *command)[0] == code


def test_signals_are_passed_on_and_a_death_by_signal_stays_one(home):
    command = ["nohup", *RUN, "--", sys.executable, "-c", ECHOING]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        ready = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        got = process.stdout.readline()
        process.terminate()

        assert (ready.split()[-1], got, process.stdout.read()) == ("SIG_IGN", "got SIGINT\n", "")
        assert process.wait() == -signal.SIGTERM


def test_the_terminal_is_the_commands_with_one_ctrl_c_and_ctrl_z(home):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", SHELL, *RUN, "--", sys.executable, "-c", ECHOING]
    shell = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
    screen = Screen(ours)
    try:
        screen.wait_for("ready [True, True, True]")
        job = int(screen.text.split()[1])
        os.write(ours, b"\x03")
        screen.wait_for("got SIGINT")
        os.write(ours, b"\x1a")
        screen.wait_for("stopped")
        os.kill(job, signal.SIGUSR1)  # it arrives after any second SIGINT would have
        screen.wait_for("got SIGUSR1")
        os.kill(job, signal.SIGTERM)
        screen.wait_for("ended -15")
    finally:
        os.close(ours)  # which hangs up on whatever is left
        os.close(theirs)
        shell.wait()

    assert screen.text.count("got SIGINT") == 1


def test_warnings_wait_until_the_command_has_ended(home, provider):
    body = json.dumps({"model": "llama", "messages": [{"role": "user", "content": "Hi"}]})
    script = f"""
import os, sys, urllib.request
for path in ("/api/chat", "/api/chat", "/v1/chat/completions"):
    try:
        urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + path, {body!r}.encode())
    except OSError:
        pass
print(input(), file=sys.stderr)
"""
    command = [*RUN, "--upstream", provider.url, "--window", "8000", "--", sys.executable, "-c", script]

    done = subprocess.run(command, input="typed", capture_output=True, text=True, timeout=120)

    theirs, warning, *closing = done.stderr.splitlines()
    assert (done.stdout, theirs, len(closing)) == ("", "typed", 3)
    assert "Ollama API are forwarded unmanaged" in warning


def test_a_stalled_summary_does_not_outlive_the_command(home, provider):
    asked, released, model = threading.Event(), threading.Event(), reader(30)

    def stalling(seen):
        if asks_for_notes(seen) or not seen.tools:
            asked.set()
            released.wait(300)
        return model(seen)

    provider.model = stalling
    (home / "project/contextkit.yaml").write_text("compaction: {summarizer: {timeout_seconds: 300}}")
    command = [*RUN, "--upstream", provider.url, "--window", "8000", "--", sys.executable, "-c", READING]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(command, env=environment) as process:
        try:
            assert asked.wait(120)
            process.terminate()
            assert process.wait(60) == 3
        finally:
            released.set()
            process.terminate()

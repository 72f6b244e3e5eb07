"""Runs a command as if the shell had: with the same terminal, open files and process group."""

import os
import signal
import subprocess
from contextlib import suppress
from typing import NoReturn

FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
PASSED_ON = (*FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def run_child(command: list[str], environment: dict[str, str]) -> int:
    """The exit code, or minus the number of the signal that ended it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        elif child.returncode is None and not (number in FROM_THE_KEYBOARD and _is_in_foreground()):
            with suppress(ProcessLookupError):
                os.kill(child.pid, number)

    # One that is ignored, as under nohup, stays so for the command.
    heeded = [number for number in PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
        for number in early:
            os.kill(child.pid, number)
        while os.WIFSTOPPED(status := os.waitpid(child.pid, os.WUNTRACED)[1]):
            if os.WSTOPSIG(status) != signal.SIGSTOP or _is_in_foreground():  # not a debugger's or a supervisor's doing
                _stop()  # the shell takes its terminal back only once we have stopped too
                os.kill(child.pid, signal.SIGCONT)
        child.returncode = os.waitstatus_to_exitcode(status)
        return child.returncode
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def die_of(number: int) -> NoReturn:
    """A shell leaves a loop on Ctrl-C only if its command died of the signal, whatever the exit code."""
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    raise SystemExit(128 + number)


def _stop() -> None:
    """Until this process is continued."""
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)


def _is_in_foreground() -> bool:
    """The terminal then signals the command itself, and a second Ctrl-C would make most agents quit."""
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False

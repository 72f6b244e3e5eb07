import re
import subprocess
import sys
from pathlib import Path

import pytest

import contextkit
from tests.store.forks import SCENES

ROOT = Path(__file__).parents[2]
ON_SERVERS = ["beside_turns", "with_large_results"]


@pytest.mark.parametrize(
    ("backend", "scene"),
    [*(("local", scene) for scene in SCENES), *(("shared", scene) for scene in ON_SERVERS)],
    indirect=["backend"],
)
def test_parent_and_child_both_go_on(backend, scene, tmp_path):
    command = [sys.executable, "-m", "tests.store.forks", scene, str(tmp_path)]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0 and "Traceback" not in run.stderr, run.stderr


def test_no_module_has_a_lock_that_a_fork_does_not_know_of():
    own_lock = re.compile(r"threading(\.| import .*)R?Lock|from functools import .*cached_property|register_at_fork")
    package = Path(contextkit.__file__).parent
    found = {path.name for path in package.rglob("*.py") if own_lock.search(path.read_text(encoding="utf-8"))}
    assert found == {"forking.py", "caching.py"}

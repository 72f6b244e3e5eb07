import re
import subprocess
import sys
from pathlib import Path

import pytest

import contextkit
from tests.support.shared_store import new_shared_url

ROOT = Path(__file__).parents[2]


def play(folder, *scenes):
    command = [sys.executable, "-m", "tests.store.forks", str(folder), *scenes]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0 and "Traceback" not in run.stderr, run.stderr


def test_parent_and_child_both_go_on(tmp_path):
    waits = "while_a_model_writes", "while_a_model_writes_ahead", "within_a_hook"
    play(tmp_path, "beside_turns", "after_async_turns", "before_the_first_turn", *waits)


@pytest.mark.parametrize(("scene", "bucket"), [("beside_turns", False), ("around_a_bucket", True)])
def test_on_a_shared_store(tmp_path, monkeypatch, scene, bucket):
    monkeypatch.setenv("CONTEXTKIT_STORAGE_URL", new_shared_url(bucket=bucket))
    play(tmp_path, scene)


def test_no_module_has_a_lock_that_a_fork_does_not_know_of():
    own_lock = re.compile(r"threading(\.| import .*)R?Lock|from functools import .*cached_property|register_at_fork")
    package = Path(contextkit.__file__).parent
    found = {path.name for path in package.rglob("*.py") if own_lock.search(path.read_text(encoding="utf-8"))}
    assert found == {"forking.py", "caching.py"}

"""Whatever is done to a log, it is either read whole or refused with a reason."""

import copy
import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from contextkit.errors import InputError
from contextkit.evaluation.logs import read_sessions
from contextkit.evaluation.recording import Recording
from tests.evaluation import host_logs, logs

LOGS = logs.LOGS | host_logs.LOGS
ODD_VALUES = [None, True, 0, -1, 1e999, "", " ", "\ud800", "user", "assistant", "0001-01-01T00:00+23:00", [], [[]], {}]


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


@st.composite
def damaged_logs(draw):
    records = json.loads(json.dumps(LOGS[draw(st.sampled_from(list(LOGS)))]))
    for _ in range(draw(st.integers(1, 3))):
        if not (found := list(places(records))):
            break
        *path, key = draw(st.sampled_from(found))[0]
        holder = records
        for step in path:
            holder = holder[step]
        if draw(st.booleans()):
            del holder[key]
        else:
            holder[key] = copy.deepcopy(draw(st.sampled_from(ODD_VALUES + [value for _, value in found])))
    return "".join(json.dumps(record) + "\n" for record in records)


def read_through(path):
    for session in read_sessions([path], lambda note: None):
        recording = Recording(session, len)
        assert all(len(moment.history) > 1 for moment in recording.moments())
        recording.output_by_command()


@settings(max_examples=200, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(damaged_logs())
def test_a_damaged_log_is_read_or_refused(tmp_path, log):
    (tmp_path / "log").write_text(log)
    try:
        read_through(tmp_path / "log")
    except InputError as error:
        assert str(error).startswith(str(tmp_path / "log"))

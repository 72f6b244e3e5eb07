"""What one worker can serve and what a turn stores, and from those the size of a fleet.

    python -m benchmarks.fleet LOGS... [--url postgresql://HOST/SCRATCH?artifacts=s3://BUCKET/PREFIX]

Recorded sessions are played through Context on one thread, with no model. Each has a namespace of its own, so none
profits from another's text. Give a scratch database: what is written there stays.

Round trips are counted by a relay in front of PostgreSQL, which also adds the latency. It must be able to read the
protocol, so the URL needs a port, and no TLS.
"""

import argparse
import math
import os
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from contextkit import Context, Policy
from contextkit.evaluation.logs import LoggedSession, read_sessions
from contextkit.store import open_store
from tests.support.relay import PostgresRelay

AGENTS = 10_000
UTILISATION = 0.5
TAKEOVER_TURNS = 10
QUIET, EVENTFUL, FRESH = "A quiet turn", "A turn that rewrites or recalls unasked", "A turn on a fresh worker"
RECALL, FIRST_SIGHT = "One `recall`", "First sight of a whole session"
QUERY = "Which tests failed, and what did we change to fix them?"
DATABASE_BYTES = {
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    "postgres": "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname = current_schema",
}


@dataclass
class Measured:
    seconds: np.ndarray
    cpu_seconds: np.ndarray
    database_bytes: int
    file_bytes: int
    files: int


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def stored(policy: Policy, root: Path) -> np.ndarray:
    database = open_store(policy, root, "default").database
    [(size,)] = database.rows(DATABASE_BYTES[database.dialect])
    [(file_bytes, files)] = database.rows("SELECT sum(size), count(*) FROM artifacts WHERE file IS NOT NULL")
    return np.array([int(size), int(file_bytes or 0), files])


def requests_of(session: LoggedSession) -> list[dict[str, Any]]:
    key = "input" if session.format == "responses" else "messages"
    return [{**session.preamble, key: session.history[: call.reply.start]} for call in session.calls]


def shared(url: str) -> Policy:
    return Policy.model_validate({"storage": {"url": url}})


def measure(sessions: list[LoggedSession], policy: Policy, window: int, *, affinity: bool) -> Measured:
    """Without affinity, a worker that has never seen the conversation takes over often, and only that is timed."""
    with tempfile.TemporaryDirectory() as folder:
        root, times = Path(folder), []
        before = stored(policy, root)
        for session in sessions:
            context, namespace = None, uuid.uuid4().hex[:12]
            for number, request in enumerate(requests_of(session)):
                takes_over = not affinity and number % TAKEOVER_TURNS == TAKEOVER_TURNS // 2
                start = clocks()
                if context is None or takes_over:
                    context = Context(session.format, policy=policy, root=root, window=window, namespace=namespace)
                turn = context.assemble(request)
                if affinity or takes_over:
                    times.append(clocks() - start)
                if failures := [event for event in turn.events if event.kind == "store_failed"]:
                    sys.exit(f"The store failed: {failures[0]}")
        return Measured(*np.transpose(times), *(stored(policy, root) - before))


def waits(sessions: list[LoggedSession], url: str, window: int, latency_ms: float) -> Iterator[tuple[str, int, float]]:
    """Each call's kind, round trips and milliseconds."""
    with PostgresRelay(url, latency_seconds=latency_ms / 1e3) as relay, tempfile.TemporaryDirectory() as root:

        def timed(call: Callable[..., Any], *arguments: object) -> tuple[Any, int, float]:
            trips, start = relay.round_trips, time.perf_counter()
            return call(*arguments), relay.round_trips - trips, (time.perf_counter() - start) * 1e3

        policy = shared(relay.before(url))
        open_store(policy, Path(root), "default")
        for session in sessions:
            worker = partial(Context, session.format, policy=policy, root=root, window=window)
            namespace, requests = uuid.uuid4().hex[:12], requests_of(session)
            (context := worker(namespace=namespace)).assemble(requests[0])
            for number, request in enumerate(requests[1:]):
                if takes_over := number % TAKEOVER_TURNS == TAKEOVER_TURNS // 2:
                    context = worker(namespace=namespace)
                turn, trips, ms = timed(context.assemble, request)
                yield FRESH if takes_over else EVENTFUL if turn.events else QUIET, trips, ms
                if number % TAKEOVER_TURNS == 0:
                    yield RECALL, *timed(context.call, "recall", {"query": QUERY})[1:]
            yield FIRST_SIGHT, *timed(worker(namespace=f"{namespace}-new").assemble, requests[-1])[1:]


def print_waits(sessions: list[LoggedSession], url: str, window: int, latency_ms: float) -> None:
    """Each call is made with and without latency in turn, so that both meet the same load."""
    found = defaultdict(list)
    for near, far in zip(*(waits(sessions, url, window, ms) for ms in (0, latency_ms)), strict=True):
        found[near[0]].append((*near[1:], far[2]))
    print(f"\n| Call | Calls | Median round trips | Most | Median ms | With {latency_ms:g} ms of latency |")
    print("|---|---|---|---|---|---|")
    for kind in filter(found.get, (QUIET, EVENTFUL, FRESH, RECALL, FIRST_SIGHT)):
        (trips, near_ms, far_ms), most = np.median(found[kind], axis=0), max(found[kind])[0]
        print(f"| {kind} | {len(found[kind])} | {trips:g} | {most} | {near_ms:.1f} | {far_ms:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--url", help="a shared store to measure beside the local one")
    parser.add_argument("--window", type=int, default=128_000)
    parser.add_argument("--every", type=int, default=1, help="play only every Nth session")
    parser.add_argument("--turn-seconds", type=float, default=10, help="the time between one agent's turns")
    parser.add_argument("--latency-ms", type=float, default=5, help="what the relay adds to each round trip")
    options = parser.parse_args()
    sessions = list(read_sessions(options.logs, lambda note: print(note, file=sys.stderr)))[:: options.every]
    measure(sessions[:1], Policy(), options.window, affinity=True)  # Loads the vocabulary and the kernels.

    setups = [("SQLite and files", Policy(), True)]
    if options.url:
        policy = shared(options.url)
        setups += [("Shared, same worker", policy, True), ("Shared, another worker", policy, False)]
    load, turns = AGENTS / options.turn_seconds, sum(len(each.calls) for each in sessions)
    print(f"{len(sessions)} sessions, {turns:,} turns, window {options.window:,}.")
    print(f"Workers are for {AGENTS:,} agents at {load:,.0f} turns a second, each {UTILISATION:.0%} busy.\n")
    print("| Store | Turns/s | Median ms | 99th ms | CPU ms | Database kB | Files kB | Files | Workers | GB an hour |")
    print("|---|---|---|---|---|---|---|---|---|---|")
    for name, policy, affinity in setups:
        run = measure(sessions, policy, options.window, affinity=affinity)
        median, slowest = np.percentile(run.seconds, [50, 99]) * 1e3
        rate = 1 / run.seconds.mean()
        hourly = (run.database_bytes + run.file_bytes) / turns * load * 3600 / 1e9
        print(
            f"| {name} | {rate:.0f} | {median:.1f} | {slowest:.0f} | {run.cpu_seconds.mean() * 1e3:.1f} "
            f"| {run.database_bytes / turns / 1e3:.1f} | {run.file_bytes / turns / 1e3:.1f} | {run.files / turns:.2f} "
            f"| {math.ceil(load / rate / UTILISATION)} | {hourly:.0f} |"
        )
    if options.url:
        print_waits(sessions, options.url, options.window, options.latency_ms)
    print(f"\nLoad average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()

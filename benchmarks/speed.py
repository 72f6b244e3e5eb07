"""What a turn costs, in units of one tiktoken count of the request that it returns, and what it leaves on disk.

    python benchmarks/speed.py TRANSCRIPTS [turns] [long] [resume] [scale] [disk] [reminder] [neighbour]

TRANSCRIPTS is a folder of gzipped {"messages": [...]} files in Chat Completions form. tiktoken needs its o200k_base
vocabulary: a network, or TIKTOKEN_CACHE_DIR. CPU time is the whole process's, so it includes any other thread. Time by
the clock adds the waits for the disk, and means little on a busy machine. Stores are made under TMPDIR.
"""

import argparse
import gc
import gzip
import json
import logging
import resource
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from statistics import median, quantiles
from typing import Any, NamedTuple

import httpx2
import openai
import tiktoken

import contextkit

Messages = list[dict[str, Any]]
LONG_MESSAGES = 5_000
OUTSIZED_CHARS = 1_000_000
CHARS_PER_TOKEN = 3.6
REMINDER_TURNS = 300
REMINDER = "<system-reminder>It is 14:00.</system-reminder>"
LARGE_CHARS = 50_000_000
TABLES = {"artifacts": "texts", "entries": "messages and views"}


class Seconds(NamedTuple):
    cpu: float
    clock: float


def transcripts(folder: Path) -> Iterator[Messages]:
    for path in sorted(folder.glob("*.json.gz")):
        messages = json.loads(gzip.decompress(path.read_bytes()))["messages"]
        if all(len(text_of(message)) < OUTSIZED_CHARS for message in messages):
            yield messages


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
    return text + "".join(call["function"]["arguments"] for call in message.get("tool_calls", ()))


def endless(folder: Path) -> Iterator[dict[str, Any]]:
    """The transcripts end to end, again and again, each text made distinct so that the store cannot share it."""
    for lap in count():
        for messages in transcripts(folder):
            for message in messages:
                if message["role"] != "system":
                    yield {**message, "content": f"{message['content']}\n({lap})"} if message["content"] else message


def calls(messages: Messages) -> list[int]:
    roles = [message["role"] for message in messages]
    return [at for at in range(1, len(roles)) if roles[at] == "assistant" != roles[at - 1]]


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Seconds, Any]:
    cpu, clock = time.process_time(), time.perf_counter()
    result = work(*arguments, **options)
    return Seconds(time.process_time() - cpu, time.perf_counter() - clock), result


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, whose peak memory is its own."""
    with ProcessPoolExecutor(1) as process:
        return process.submit(work, *arguments).result()


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def bytes_on_disk(root: str) -> int:
    """As the last process to close the store leaves it: with the write-ahead log folded in."""
    for path in Path(root).rglob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return sum(path.stat().st_size for path in Path(root).rglob("*") if path.is_file() and path.suffix != ".db-shm")


def bytes_by_part(root: str) -> Counter[str]:
    """A table counts with its indexes."""
    files = (path for suffix in ("txt", "md") for path in Path(root).rglob(f"*.{suffix}"))
    parts = Counter({"plain files": sum(path.stat().st_size for path in files)})
    with closing(sqlite3.connect(next(Path(root).rglob("*.db")))) as database:
        for table, size in database.execute("SELECT tbl_name, pgsize FROM dbstat JOIN sqlite_master USING (name)"):
            parts["search index" if table.startswith("chunk") else TABLES.get(table, "log")] += size
    return parts


def count_tokens(messages: Messages) -> int:
    encoding = tiktoken.get_encoding("o200k_base")
    return sum(len(encoding.encode_ordinary(text_of(message))) for message in messages)


def replayed(context: contextkit.Context, messages: Messages, at_calls: list[int]) -> tuple[list[Seconds], list[float]]:
    """The counts come after all the turns, so that neither spoils the other's processor cache."""
    turns = [timed(context.assemble, {"messages": messages[:at]}) for at in at_calls]
    return [seconds for seconds, _ in turns], [
        timed(count_tokens, turn.request["messages"])[0].cpu for _, turn in turns[::4]
    ]


def report(name: str, turns: list[Seconds], counts: list[float]) -> None:
    unit = median(counts)
    print(f"{name}: {len(turns):,} turns, unit {unit * 1e3:.2f} ms")
    for measure, times in zip(Seconds._fields, zip(*turns, strict=True), strict=True):
        figures = {"median": median(times), "mean": sum(times) / len(times), "p99": quantiles(times, n=100)[98]}
        print(
            f"  {measure}:",
            "; ".join(f"{key} {each * 1e3:.2f} ms = {each / unit:.2f}" for key, each in figures.items()),
        )


def turns(folder: Path, window: int) -> None:
    all_turns, all_counts = [], []
    for messages in list(transcripts(folder))[::3]:
        with tempfile.TemporaryDirectory() as root:
            seconds, counts = replayed(contextkit.Context("chat", window=window, root=root), messages, calls(messages))
        all_turns += seconds
        all_counts += counts
    report("real transcripts", all_turns, all_counts)


def long_history(folder: Path) -> Messages:
    source = endless(folder)
    return [next(source) for _ in range(LONG_MESSAGES + 800)]


def long(folder: Path, window: int) -> None:
    messages = long_history(folder)
    at_calls = calls(messages)
    rest = [at for at in at_calls if at >= LONG_MESSAGES]
    with tempfile.TemporaryDirectory() as root:
        context = contextkit.Context("chat", window=window, root=root)
        for at in at_calls[: -len(rest)]:
            context.assemble({"messages": messages[:at]})
        report(f"from {LONG_MESSAGES:,} messages on", *replayed(context, messages, rest))


def resume(folder: Path, window: int) -> None:
    messages = long_history(folder)
    first, second = [at for at in calls(messages) if at >= LONG_MESSAGES][:2]
    with tempfile.TemporaryDirectory() as root:
        contextkit.Context("chat", window=window, root=root).assemble({"messages": messages[:first]})
        restarted = contextkit.Context("chat", window=window, root=root)
        seconds, _ = timed(restarted.assemble, {"messages": messages[:second]})
    counting, _ = timed(count_tokens, messages[:second])
    print(f"resuming {second:,} messages: {seconds.cpu * 1e3:.0f} ms = {seconds.cpu / counting.cpu:.2f} of a count")


def run_of(folder: Path, window: int, tokens: int) -> tuple[int, float, float]:
    messages, chars = [], 0
    for message in endless(folder):
        messages.append(message)
        if (chars := chars + len(text_of(message))) >= tokens * CHARS_PER_TOKEN and message["role"] == "tool":
            break
    warm_up(folder)
    before = peak_mb()
    with tempfile.TemporaryDirectory() as root:
        context = contextkit.Context("chat", window=window, root=root)
        seconds = sum(timed(context.assemble, {"messages": messages[:at]})[0].cpu for at in calls(messages))
    grown_mb = peak_mb() - before
    return count_tokens(messages), seconds, grown_mb


def scale(folder: Path, window: int) -> None:
    runs = []
    for tokens in (1_000_000, 10_000_000):
        runs.append(apart(run_of, folder, window, tokens))
        print("{:,} tokens: {:.1f} s, {:.0f} MB beyond the history".format(*runs[-1]))
    (few, short, _), (many, slow, _) = runs
    print(f"ten times the tokens took {slow / short * 10 * few / many:.1f} times as long")


def disk(folder: Path, window: int) -> None:
    text_bytes = 0
    with tempfile.TemporaryDirectory() as root:
        for messages in list(transcripts(folder))[::3]:
            context, at_calls = contextkit.Context("chat", window=window, root=root), calls(messages)
            for at in at_calls:
                context.assemble({"messages": messages[:at]})
            sent = (text_of(message) for message in messages[: at_calls[-1]] if message["role"] != "system")
            text_bytes += sum(len(text.encode(errors="replace")) for text in sent)
        size, parts = bytes_on_disk(root), bytes_by_part(root)
    print(f"disk: {size / 1e6:.1f} MB = {size / text_bytes:.2f} of the text")
    for part, part_size in parts.most_common():
        print(f"  {part}: {part_size / text_bytes:.2f}")


HOSTS: dict[str, Callable[[Messages], Messages]] = {
    "no reminder": lambda sent: sent,
    "one in the last message": lambda sent: [*sent[:-1], {**sent[-1], "content": f"{text_of(sent[-1])}\n{REMINDER}"}],
    "one after it": lambda sent: [*sent, {"role": "user", "content": REMINDER}],
}


def wrapped_run(folder: Path, window: int, host: str) -> tuple[float, float]:
    """The SDK is real, and its time is included. A function stands in for the server, with the recorded replies."""
    messages = list(islice(endless(folder), 5 * REMINDER_TURNS))
    at_calls = calls(messages)[:REMINDER_TURNS]
    reply = {"index": 0, "finish_reason": "stop"}
    server = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"id": "1", "choices": [reply]}))
    client, before = openai.OpenAI(api_key="none", http_client=httpx2.Client(transport=server)), peak_mb()
    with tempfile.TemporaryDirectory() as root:
        create = contextkit.wrap(client, window=window, root=root).chat.completions.create
        seconds = []
        for at in at_calls:
            reply["message"] = messages[at]
            seconds.append(timed(create, model="gpt-4o", messages=HOSTS[host](messages[:at]))[0].cpu)
    return sum(seconds) / len(seconds), peak_mb() - before


def reminder(folder: Path, window: int) -> None:
    runs = {host: apart(wrapped_run, folder, window, host) for host in HOSTS}
    for host, (seconds, grown_mb) in runs.items():
        print(f"{host}: {seconds * 1e3:.1f} ms a call = {seconds / runs['no reminder'][0]:.2f}, {grown_mb:.0f} MB")


def neighbour(folder: Path, window: int) -> None:
    """Small turns in one namespace, while another thread takes a very large result into another."""
    source, texts, chars = endless(folder), [], 0
    while chars < LARGE_CHARS:
        texts.append(text_of(next(source)))
        chars += len(texts[-1])
    call = {"id": "1", "type": "function", "function": {"name": "bash", "arguments": '{"command": "./export"}'}}
    large = [
        {"role": "user", "content": "Export it all."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "\n".join(texts)},
        {"role": "assistant", "content": "Done."},
        {"role": "user", "content": "Which commit did the export mention?"},
    ]
    with tempfile.TemporaryDirectory() as root, ThreadPoolExecutor(1) as thread:
        busy, other = (contextkit.Context("chat", window=window, root=root, namespace=name) for name in "ab")
        small, waits = [{"role": "user", "content": "Hello."}], []
        other.assemble({"messages": small})
        work = thread.submit(timed, lambda: [busy.assemble({"messages": large[:at]}) for at in (3, 5)])
        while not work.done():
            small = [*small, {"role": "assistant", "content": f"{len(small)}."}, {"role": "user", "content": "Go on."}]
            waits.append(timed(other.assemble, {"messages": small})[0].clock)
            time.sleep(0.02)
        seconds, size = work.result()[0].clock, bytes_on_disk(root)
    print(f"a result of {chars / 1e6:.0f} MB: {seconds:.1f} s, {size / 1e6:.0f} MB on disk")
    print(f"  {len(waits)} turns beside it: median {median(waits) * 1e3:.0f} ms, longest {max(waits) * 1e3:.0f} ms")


def warm_up(folder: Path) -> None:
    """Imports, vocabularies and templates load once in a process, and are not part of any turn's cost."""
    with tempfile.TemporaryDirectory() as root:
        context, messages = contextkit.Context("chat", window=8_000, root=root), next(transcripts(folder))
        for at in calls(messages)[:60]:
            context.assemble({"messages": messages[:at]})
    gc.collect()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (turns, long, resume, scale, disk, reminder, neighbour)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--window", type=int, default=32_000)
    arguments = parser.parse_args()
    logging.getLogger("contextkit").setLevel(logging.ERROR)
    warm_up(arguments.transcripts)
    for name in arguments.parts:
        parts[name](arguments.transcripts, arguments.window)

"""What do a model's notes cost through a wrapped client?

python -m benchmarks.notes_cost FOLDER [--window 32000] [--every 8] [--stand-alone | --no-notes]

FOLDER holds *.json.gz files, each with Chat Completions `messages`. Every model call of each is made again, through
`wrap`, to the test server on loopback. The summariser is scripted: it fills its budget with notes that pass the checks.
A request's cached part is the longest run of blocks with which an earlier request began, and the cache never expires.
"""

import argparse
import gzip
import json
import logging
import random
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import contextkit
from tests.support.provider import Provider, Seen
from tests.support.provider_meter import count, texts, tokens

READ_PRICE, WRITE_PRICE = 0.1, 1.25
BUDGET = re.compile(r"Budget: (\d+) notes, (\d+) words")
QUOTABLE = re.compile(r"(?<!\S)(?:[A-Za-z]+ ){3,6}[A-Za-z]+")
WORDS_PER_WORD = 1.5  # a plain word has fewer tokens than one of a real note, with its paths and names
SECTIONS = ("done", "findings", "findings", "decisions", "ruled_out")


def is_extended(seen: Seen) -> bool:
    return sum(message["role"] != "system" for message in seen.history) > 1


class Model:
    def __init__(self, sums: Counter[str]) -> None:
        self._sums, self._prefixes, self._chance = sums, set[int](), random.Random(0)

    def __call__(self, seen: Seen) -> str:
        budget = BUDGET.search("\n".join(texts(seen.history[-1])))
        kind = "own" if not budget else "extended" if is_extended(seen) else "stand_alone"
        sent, cached = self._sizes(seen.body)
        self._sums.update({f"{kind} requests": 1, f"{kind} input": sent, f"{kind} cached": cached})
        if not budget:
            return "ok"
        reply = self._notes(seen, int(budget[1]), int(budget[2]))
        self._sums["output"] += count(reply)
        return reply

    def _sizes(self, body: dict[str, Any]) -> tuple[int, int]:
        blocks = [*body.get("tools", ())]
        for message in body["messages"]:
            content = message.get("content")
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else content or [None]
            blocks += [message | {"content": part} for part in parts]
        prefix = sent = cached = 0
        for block in blocks:
            prefix, sent = hash((prefix, json.dumps(block, sort_keys=True))), sent + tokens(block)
            cached = sent if prefix in self._prefixes else cached
            self._prefixes.add(prefix)
        return sent, cached

    def _notes(self, seen: Seen, notes: int, words: int) -> str:
        if is_extended(seen):
            said = (each for each in seen.history[1:-1] if each["role"] != "system")
            read = "\n".join(text for text in texts([*said]) if "<context_" not in text and "contextkit" not in text)
        else:
            read = "\n".join(re.findall(r"<part .*?>\n(.*?)\n</part>", seen.text, re.DOTALL))
        quotes = QUOTABLE.findall(read) or re.findall(r"\w{4,}", read) or ["nothing"]
        vocabulary = re.findall(r"\b[a-z]{3,}\b", seen.text.replace("user", ""))
        reply: dict[str, list[dict[str, object]]] = {}
        for _ in range(notes):
            text = " ".join(self._chance.choices(vocabulary, k=int(WORDS_PER_WORD * words / notes)))
            note = {"quote": self._chance.choice(quotes), "text": text, "worth": self._chance.randint(1, 3)}
            reply.setdefault(self._chance.choice(SECTIONS), []).append(note)
        return json.dumps(reply)


def replay(path: Path, options: argparse.Namespace, sums: Counter[str]) -> None:
    messages = json.loads(gzip.decompress(path.read_bytes()))["messages"]
    calls = [at for at in range(1, len(messages)) if messages[at]["role"] == "assistant" != messages[at - 1]["role"]]
    reasoning = "extractive" if options.no_notes else "llm_summary"
    policy = contextkit.Policy.model_validate({"compaction": {"strategy": {"reasoning": reasoning}}})
    with Provider(Model(sums), window=options.window) as provider, tempfile.TemporaryDirectory() as root:
        summarizer = provider.openai() if options.stand_alone else None
        client = contextkit.wrap(
            provider.openai(), root=root, window=options.window, policy=policy, summarizer=summarizer
        )
        for at in calls:
            client.post("/chat/completions", body={"model": "test-model", "messages": messages[:at]}, cast_to=object)
            sums["rejected"] += len(provider.rejected)
            provider.requests.clear()


def report(sums: Counter[str]) -> None:
    def price(kind: str) -> float:
        return READ_PRICE * sums[f"{kind} cached"] + WRITE_PRICE * (sums[f"{kind} input"] - sums[f"{kind} cached"])

    for kind in ("own", "extended", "stand_alone"):
        requests, sent, cached = (sums[f"{kind} {what}"] for what in ("requests", "input", "cached"))
        print(f"{kind:12}{requests:6,} requests {sent:12,} tokens {cached:12,} cached {price(kind):12,.0f} priced")
    sent, cached = (sums[f"extended {what}"] + sums[f"stand_alone {what}"] for what in ("input", "cached"))
    print(f"Share of summary requests' tokens already sent as a prefix: {cached / max(sent, 1):.1%}")
    print(f"Cache-priced input that they add: {(price('extended') + price('stand_alone')) / price('own'):.1%}")
    print(f"Their output: {sums['output']:,} tokens. Requests that the server rejected: {sums['rejected']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--window", type=int, default=32_000)
    parser.add_argument("--every", type=int, default=1, help="take one transcript in this many, by name")
    parser.add_argument("--stand-alone", action="store_true", help="never extend a request")
    parser.add_argument("--no-notes", action="store_true", help="ask for no notes at all")
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.json.gz"))[:: options.every]
    if not paths:
        parser.error(f"{options.folder} holds no *.json.gz files")
    logging.disable(logging.WARNING)
    sums = Counter[str]()
    for path in paths:
        replay(path, options, sums)
    print(f"{len(paths)} transcripts at {options.window:,} tokens")
    report(sums)


if __name__ == "__main__":
    main()

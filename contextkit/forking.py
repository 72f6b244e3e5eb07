"""Makes `os.fork` safe at any moment. Every lock in the package is this module's `Lock`.

A child has only the thread that forked. Whatever another thread was in the middle of stays half done for good: a
transaction, an import, a tokenizer's first load. So a fork waits until no other thread is `working`, which a thread is
while it holds any `Lock`, and keeps new work from starting meanwhile.

A thread that waits for a model or for the host's code says so with `waiting`, and the fork goes ahead without it. To
the child that looks like a call which raised, and the locks that the thread held are freed. Threads and sockets cannot
be inherited, so they are made `per_process`, or given up `before_fork` or `in_child`.
"""

import logging  # noqa: F401
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import get_ident
from typing import TypeVar
from weakref import WeakMethod

from filelock import FileLock  # noqa: F401

T = TypeVar("T")

PATIENCE_SECONDS = 30
"""Then the fork goes ahead anyway: the other thread may be waiting for this one."""

_depths: dict[int, int] = {}
"""For each thread that is working, how many locks deep it is."""
_gate = threading.RLock()
_forker: int | None = None
_before: set[WeakMethod[Callable[[], object]]] = set()
_in_child: set[WeakMethod[Callable[[], object]]] = set()


class Lock:
    """Re-entrant."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        in_child(self._free)

    def __enter__(self) -> None:
        self._lock.acquire()
        while not _start_work():
            self._lock.release()  # a thread that the fork is waiting for may need it
            with _gate:
                pass
            self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()
        _end_work()

    def if_free(self, action: Callable[[], object]) -> None:
        if self._lock.acquire(blocking=False):
            try:
                action()
            finally:
                self._lock.release()

    def _free(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


@contextmanager
def working() -> Iterator[None]:
    """For work that needs no lock, but must not be left half done."""
    _start_work_after_fork()
    try:
        yield
    finally:
        _end_work()


@contextmanager
def waiting() -> Iterator[None]:
    """Never within a transaction."""
    depth = _depths.pop(get_ident(), 0)
    try:
        yield
    finally:
        if depth:
            _start_work_after_fork(depth)


def before_fork(method: Callable[[], object]) -> None:
    """Call this before each fork at which no other thread is working. It does not keep the method's object alive."""
    _before.add(WeakMethod(method, _before.discard))


def in_child(method: Callable[[], object]) -> None:
    """Call this in each child, in no particular order. It must take no lock."""
    _in_child.add(WeakMethod(method, _in_child.discard))


def per_process(make: Callable[[], T]) -> Callable[[], T]:
    """Made when first needed in each process. A child keeps its parent's too, since dropping that might close it."""
    made: dict[int, T] = {}
    lock = Lock()

    def get() -> T:
        if (process := os.getpid()) not in made:
            with lock:
                if process not in made:
                    made[process] = make()
        return made[process]

    return get


def _start_work(levels: int = 1) -> bool:
    """A thread shows itself before it looks for a fork, and a fork does the reverse, so neither misses the other."""
    thread = get_ident()
    depth = _depths.get(thread, 0)
    _depths[thread] = depth + levels
    if depth or _forker in (None, thread):
        return True
    del _depths[thread]
    return False


def _start_work_after_fork(levels: int = 1) -> None:
    while not _start_work(levels):
        with _gate:
            pass


def _end_work() -> None:
    thread = get_ident()
    if (depth := _depths.get(thread, 0)) > 1:
        _depths[thread] = depth - 1
    else:
        _depths.pop(thread, None)


def _call(methods: set[WeakMethod[Callable[[], object]]]) -> None:
    for reference in methods.copy():
        if method := reference():
            method()


def _prepare() -> None:
    global _forker
    with waiting():  # for another thread's fork
        _gate.acquire()
    _forker = get_ident()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while _depths.copy().keys() - {_forker}:
        if time.monotonic() > deadline:
            return
        time.sleep(0.001)
    _call(_before)


def _resume() -> None:
    global _forker
    _forker = None
    _gate.release()


def _start_child() -> None:
    for thread in _depths.keys() - {get_ident()}:
        del _depths[thread]
    _call(_in_child)
    _resume()


# The newest hook runs first. Those of logging and filelock would lock out the threads that ours waits for, which is why
# both are imported above.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare, after_in_parent=_resume, after_in_child=_start_child)

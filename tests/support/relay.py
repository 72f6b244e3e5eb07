"""A TCP relay on loopback, to put between a worker and one of the test servers."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    """While `silent` it keeps sockets open and passes nothing on. While `refusing` it hangs up at once."""

    def __init__(self, url, *, latency_seconds=0.0):
        server = urlsplit(url)
        self._server, self.latency_seconds = (server.hostname, server.port), latency_seconds
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        self.state = "passing"
        self.round_trips = self.connections = self.most_connections = 0
        self.has_swallowed = threading.Event()
        self._pairs, self._lock = set(), threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def before(self, url):
        return url.replace("{}:{}".format(*self._server), f"127.0.0.1:{self.port}", 1)

    def cut(self):
        for pair in list(self._pairs):
            _hang_up(pair)

    def refuse(self):
        self.state = "refusing"
        self.cut()

    def go_silent(self):
        self.state = "silent"

    def restore(self):
        self.state = "passing"
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                self.connections += 1
                if self.state == "refusing":
                    client.close()
                else:
                    threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, socket.create_connection(self._server) as server:
            pair = client, server
            for each in pair:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._pairs.add(pair)
                self.most_connections = max(self.most_connections, len(self._pairs))
            replies = threading.Thread(target=self._pass, args=[server, client, lambda data: 0], daemon=True)
            replies.start()
            self._pass(client, server, self._counter())
            self._pairs.discard(pair)
            replies.join()

    def _pass(self, source, target, waits_in):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if self.state == "silent":
                    self.has_swallowed.set()
                    continue
                if waits := waits_in(data):
                    with self._lock:
                        self.round_trips += waits
                    time.sleep(waits * self.latency_seconds)
                target.sendall(data)
        _hang_up((source, target))

    def _counter(self):
        """Only a relay that knows the protocol can tell a round trip from a packet."""
        return lambda data: 0


class PostgresRelay(Relay):
    """Counts the messages after which a client waits: those that start a session, Query and Sync."""

    def _counter(self):
        held, has_started = bytearray(), False

        def waits_in(data):
            nonlocal has_started
            held.extend(data)
            waits = 0
            while len(held) >= 4 + has_started:
                length = has_started + int.from_bytes(held[has_started : has_started + 4])
                if len(held) < length:
                    break
                waits += not has_started or held[0] in b"QSp"
                has_started = has_started or length > 8  # a request for encryption has eight bytes
                del held[:length]
            return waits

        return waits_in


def _hang_up(pair):
    for each in pair:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)

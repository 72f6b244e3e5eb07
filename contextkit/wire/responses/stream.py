"""Streams of the OpenAI Responses API."""

from collections.abc import Callable, Set

from contextkit.history.messages import Json
from contextkit.wire.splice import Splice
from contextkit.wire.sse import Frame


def is_plain_call(item: Json) -> bool:
    """A tool that is declared outside any namespace is in the default one, `functions`."""
    return item.get("type") == "function_call" and (item.get("namespace") or "functions") == "functions"


def is_call_to(names: Set[str], item: Json) -> bool:
    return is_plain_call(item) and item.get("name") in names


class ResponsesSplice(Splice):
    def __init__(self, ours: Set[str], shown: Callable[[Json], Json]) -> None:
        self._shown = shown
        self._opening: Json | None = None
        self._items_shown = 0
        self._sequence: int | None = None
        super().__init__(ours)

    def start_round(self) -> None:
        super().start_round()
        self._is_later = self._opening is not None
        self._hidden: set[object] = set()
        """The output indexes and item ids of our calls: some servers give only one of the two."""
        self._met: set[object] = set()
        self._shown_at: dict[object, int] = {}
        self._done: list[Json] = []

    def feed(self, frame: Frame) -> list[Frame]:
        response = frame.data.get("response") or {}
        match frame.data.get("type", frame.name):
            case "response.created" | "response.queued" | "response.in_progress":
                self._opening = self._opening or response
                return [] if self._is_later else [self._numbered(frame, response=self._shown(response))]
            case "response.completed" | "response.incomplete":
                # Some servers leave the output out of the last event.
                self.reply = response | {"output": response.get("output") or self._done}
                self.held = [frame]
            case "response.failed":
                self.error = {"error": response.get("error")}
                self.held = [self._last(frame, self._shown(response))]
            case "error":
                self.error = frame.data if frame.data.get("error") else {"error": frame.data}
                self.held = [frame]
            case _:
                return self._output(frame)
        return []

    def _output(self, frame: Frame) -> list[Frame]:
        data, item = frame.data, frame.data.get("item") or {}
        index = data.get("output_index")
        keys = {index, data.get("item_id"), item.get("id")} - {None}
        if data.get("type") == "response.output_item.done" and item:
            self._done.append(item)
        if is_plain_call(item) and not keys & self._met:
            self._met |= keys
            self._hidden |= keys if self._hides(item.get("name")) else set()
        if is_call_to(self.ours, item):
            self._hidden |= keys
        if is_call_to(self.ours, item) or (index in self._hidden if index is not None else keys & self._hidden):
            return []
        self.has_output = self.has_output or bool(keys or item)
        if index is None:
            return [self._numbered(frame)]
        if index not in self._shown_at:
            self._shown_at[index] = self._items_shown
            self._items_shown += 1
        return [self._numbered(frame, output_index=self._shown_at[index])]

    def _numbered(self, frame: Frame, **changes: object) -> Frame:
        if isinstance(number := frame.data.get("sequence_number"), int):
            changes["sequence_number"] = self._sequence = number if self._sequence is None else self._sequence + 1
        return frame.edited(**changes)

    def _last(self, frame: Frame, response: Json) -> Frame:
        # The SDK refuses a stream whose response changes its id.
        return frame.edited(response=response | {"id": (self._opening or response).get("id")})

    def _calls_from(self, shown: Json, first: int) -> list[Frame]:
        events: list[Json] = []
        for call in list(filter(is_plain_call, shown["output"]))[first:]:
            at = {"output_index": self._items_shown, "sequence_number": 0}
            within, arguments = at | {"item_id": call.get("id")}, call.get("arguments")
            events += [
                {"type": "response.output_item.added", "item": call | {"arguments": "", "status": "in_progress"}} | at,
                {"type": "response.function_call_arguments.delta", "delta": arguments} | within,
                {"type": "response.function_call_arguments.done", "name": call["name"], "arguments": arguments}
                | within,
                {"type": "response.output_item.done", "item": call} | at,
            ]
            self._items_shown += 1
        return [self._numbered(Frame.of(event["type"], event)) for event in events]

    def closing(self, reply: Json) -> list[Frame]:
        return [self._numbered(self._last(frame, reply)) for frame in self.held]

    def failing(self, error: Json) -> Frame:
        inner = error["error"] if isinstance(error.get("error"), dict) else {}
        described = {key: inner.get(key) for key in ("code", "message", "param")}
        return self._numbered(Frame.of("error", error | described | {"type": "error", "sequence_number": 0}))

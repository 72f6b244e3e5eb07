"""One run as Gemini CLI, OpenHands, Inspect and Cline log it, with each one's own tools and wrappers."""

import json

from tests.evaluation.logs import text

TASK, ERROR, ANSWER, THANKS = "Never touch the schema.", "ImportError: no quux", "It lacks quux.", "Now add it."
MAKE = {"command": "make"}
WHEN = "2026-01-01T10:00:00Z"
MILLISECONDS = 1767261600000


def gemini(id, type, content, **fields):
    reply = {"model": "gemini-2.5-pro", "tokens": {"input": 1000}} if type == "gemini" else {}
    return {"id": id, "timestamp": WHEN, "type": type, "content": content} | reply | fields


def gemini_parts(output):
    call = {"id": "c1", "name": "run_shell_command", "args": MAKE}
    result = [{"functionResponse": {"id": "c1", "name": "run_shell_command", "response": {"output": output}}}]
    return call, result


GEMINI = {"sessionId": "s", "projectHash": "p"}
CALL, RESULT = gemini_parts(
    f"<untrusted_context>\nOutput: {ERROR}\nExit Code: 2\nProcess Group PGID: 9\n</untrusted_context>"
)
_, OLD_RESULT = gemini_parts(
    f"Command: make\nDirectory: (root)\nOutput: {ERROR}\nError: (none)\nExit Code: 2\nSignal: (none)\n"
    "Background PIDs: (none)\nProcess Group PGID: 9"
)
_, OLDEST_RESULT = gemini_parts(
    f"Command: make\nDirectory: (root)\nStdout: {ERROR}\nStderr: (empty)\nError: (none)\nExit Code: 2\n"
    "Signal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 9"
)


def turn(role, *parts):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


TURNS = [
    turn("user", "This is the Gemini CLI. We are setting up the context for our chat.\nIt is Monday."),
    turn("model", "Got it. Thanks for the context!"),
    turn("user", TASK),
    turn("model", "Building."),
    turn("model", {"functionCall": {"name": CALL["name"], "args": MAKE}, "thoughtSignature": "c2ln"}),
    turn("user", *OLDEST_RESULT),
    turn("model", ANSWER),
    turn("user", THANKS),
    turn("model", "Done."),
]


def old_event(id, source, **fields):
    return {"id": id, "timestamp": WHEN, "source": source, **fields}


def old_message(id, source, content):
    return old_event(id, source, action="message", args={"content": content})


_FUNCTION = {"id": "c1", "function": {"name": "execute_bash", "arguments": json.dumps(MAKE)}}
_RESPONSE = {"id": "r1", "choices": [{"message": {"tool_calls": [_FUNCTION]}}], "usage": {"prompt_tokens": 1000}}
_METADATA = {"tool_call_id": "c1", "model_response": _RESPONSE}
STATUS = {"exit_code": 2, "working_dir": "/app", "suffix": "\n[The command completed with exit code 2.]"}
OLD_EVENTS = [
    old_event(0, "environment", observation="agent_state_changed", content=""),
    old_message(1, "user", TASK),
    old_event(2, "agent", action="run", args=MAKE, tool_call_metadata=_METADATA),
    old_event(
        3, "agent", observation="run", cause=2, content=ERROR, extras={"metadata": STATUS}, tool_call_metadata=_METADATA
    ),
    old_message(4, "agent", ANSWER),
    old_message(5, "user", THANKS),
    old_message(6, "agent", "Done."),
]


def event(id, kind, **fields):
    return {"id": id, "timestamp": WHEN, "source": "agent", "kind": kind, **fields}


def said(id, role, words, **fields):
    return event(id, "MessageEvent", llm_message={"role": role, "content": [text(words)]}, **fields)


def action(id, call_id):
    call = {"id": call_id, "name": "terminal", "arguments": json.dumps(MAKE)}
    return event(id, "ActionEvent", tool_call_id=call_id, tool_call=call, llm_response_id="r1")


EVENTS = [
    said("a", "user", TASK),
    action("b", "c1"),
    event("c", "ObservationEvent", tool_call_id="c1", observation={"content": [text(ERROR)], "metadata": STATUS}),
    said("x", "assistant", "An answer that was rewound.", parent_id="c"),
    said("d", "assistant", ANSWER, parent_id="c"),
    said("e", "user", THANKS),
    said("f", "assistant", "Done."),
]

INSPECT = {"version": 2, "eval": {"task_id": "t", "model": "openai/gpt-4o"}}
SAMPLE = {
    "messages": [
        {"role": "user", "content": "attachment://3f"},
        {
            "id": "m",
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c1", "function": "bash", "arguments": MAKE}],
        },
        {"role": "tool", "tool_call_id": "c1", "content": "", "error": {"type": "unknown", "message": ERROR}},
        {"role": "assistant", "content": [{"type": "reasoning", "reasoning": "Hm."}, text(ANSWER)]},
        {"role": "user", "content": THANKS},
        {"role": "assistant", "content": "Done."},
    ],
    "events": [
        {
            "event": "model",
            "timestamp": WHEN,
            "output": {"choices": [{"message": {"id": "m"}}], "usage": {"total_tokens": 1009, "output_tokens": 9}},
        }
    ],
    "attachments": {"3f": TASK},
}

NOTICES = [text("\n# task_progress RECOMMENDED\n\nKeep a list."), text("<environment_details>\n</environment_details>")]
FAILED = f"Command failed with exit code 2.\nOutput:\n{ERROR}"
FEEDBACK = f"The user has provided feedback on the results.\n<feedback>\n{THANKS}\n</feedback>"


def cline(role, *blocks, **fields):
    return {"role": role, "content": [text(each) if isinstance(each, str) else each for each in blocks], **fields}


def cline_use(id, name, arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments, "call_id": id}


_METERED = {"ts": MILLISECONDS, "metrics": {"tokens": {"prompt": 10, "cached": 990}}}
_RECORD = {"query": "make", "result": f"[Command exited with code 2]\n\n{ERROR}\n", "error": "exited", "success": False}

LOGS = {
    "Gemini CLI, lines": [
        GEMINI,
        gemini("0", "user", [{"text": "<session_context>\nIt is Monday.\n</session_context>"}]),
        gemini("1", "user", [{"text": TASK}]),
        gemini("2", "gemini", ""),
        gemini("2", "gemini", "", toolCalls=[CALL | {"result": RESULT}]),
        {"$set": {"lastUpdated": WHEN}},
        gemini("3", "user", RESULT),
        gemini("x", "gemini", "An answer that was rewound."),
        {"$rewindTo": "x"},
        gemini("4", "gemini", [{"text": "Hm.", "thought": True}, {"text": ANSWER}]),
        gemini("5", "user", THANKS),
        gemini("6", "gemini", "Done."),
    ],
    "Gemini CLI, one object": [
        GEMINI
        | {
            "messages": [
                gemini("1", "user", TASK),
                gemini("2", "gemini", "", toolCalls=[CALL | {"result": OLD_RESULT}]),
                gemini("i", "info", "Update available."),
                gemini("4", "gemini", ANSWER),
                gemini("5", "user", THANKS),
                gemini("6", "gemini", "Done."),
            ]
        }
    ],
    "Gemini CLI, saved chat": TURNS,
    "Gemini CLI, checkpoint": [
        {"history": [{"id": 1, "type": "user", "text": TASK}], "clientHistory": TURNS, "toolCall": CALL}
    ],
    "OpenHands, version 0": OLD_EVENTS,
    "OpenHands, without tool calls": [
        {
            "metadata": {"model_name": "gpt-4o"},
            "history": [[each | {"tool_call_metadata": None}] for each in OLD_EVENTS],
        }
    ],
    "OpenHands, version 1": EVENTS,
    "OpenHands, benchmark": [{"instruction": TASK, "metadata": {"llm": {"model": "gpt-4o"}}, "history": EVENTS[1:]}],
    "Inspect, JSON": [INSPECT | {"samples": [SAMPLE]}],
    "Cline, XML": [
        cline("user", f"<task>\n{TASK}\n</task>", *NOTICES),
        cline("assistant", "<execute_command>\n<command>make</command>\n</execute_command>", **_METERED),
        cline("user", "[execute_command for 'make'] Result:", FAILED, *NOTICES),
        cline("assistant", f"<attempt_completion>\n<result>\n{ANSWER}\n</result>\n</attempt_completion>"),
        cline("user", "[attempt_completion] Result:", FEEDBACK, *NOTICES),
        cline("assistant", "Done."),
    ],
    "Cline, native calls": [
        cline("user", f"<task>\n{TASK}\n</task>", *NOTICES),
        cline(
            "assistant", {"type": "thinking", "thinking": "Hm."}, cline_use("c1", "execute_command", MAKE), **_METERED
        ),
        cline("user", f"[execute_command for 'make'] Result:\n{FAILED}", *NOTICES),
        cline("assistant", cline_use("c2", "plan_mode_respond", {"response": ANSWER})),
        cline("user", f"[plan_mode_respond] Result:\n<user_message>\n{THANKS}\n</user_message>", *NOTICES),
        cline("assistant", "Done."),
    ],
    "Cline, command line": [
        {
            "sessionId": "s",
            "updated_at": WHEN,
            "messages": [
                cline("user", f'<user_input mode="act">{TASK}</user_input>'),
                cline("user", "[SYSTEM] This run is not complete until you call submit_and_exit."),
                cline("assistant", cline_use("c1", "run_commands", {"commands": ["make"]}), **_METERED),
                cline(
                    "user", {"type": "tool_result", "tool_use_id": "c1", "name": "run_commands", "content": [_RECORD]}
                ),
                cline("assistant", ANSWER),
                cline("user", THANKS),
                cline("assistant", "Done."),
            ],
        }
    ],
}

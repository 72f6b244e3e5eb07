"""A scripted model for the handover test. It knows nothing but the prompt in front of it."""

import json
import re

FACT = re.compile(r"The (\w+) service must use port (\d+)\.")
PURPOSES = {
    '{"questions": [': "questions",
    '{"answers": [': "answers",
    '{"grades": [': "grades",
    "Reply with the summary alone": "summary",
}
SUMMARY_FACTS = 4


def run_with_facts(name, rounds=12):
    """Each round, the user states one fact and the agent reads a file."""
    messages = [{"role": "system", "content": "Be careful."}]
    for number in range(rounds):
        function = {"name": "bash", "arguments": json.dumps({"command": f"cat {name}_{number}.py"})}
        code = "\n".join(f"def {name}_{number}_{line}(request): return {line}" for line in range(60))
        messages += [
            {"role": "user", "content": f"The {name}{number} service must use port {7000 + 13 * number}."},
            {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": code},
            {"role": "assistant", "content": "Noted."},
        ]
    return messages


def purpose_of(seen):
    ending = seen.text.rpartition("</data-")[2] if "</data-" in seen.text else ""
    return next((purpose for sign, purpose in PURPOSES.items() if sign in ending), "notes")


def data_in(seen):
    return re.search(r"<(data-\w+)>\n(.*)\n</\1>", seen.text, re.DOTALL)[2]


def examiner(seen):
    purpose = purpose_of(seen)
    if purpose == "notes":
        parts = re.findall(r'<part id="(\w+)" from="user">\n(.*)', seen.text)
        return json.dumps({"findings": [{"source": id, "quote": said, "text": f"Heard: {said}"} for id, said in parts]})
    ports = dict(FACT.findall(data_in(seen)))
    if purpose == "summary":
        return " ".join(f"The {name} service must use port {ports[name]}." for name in [*ports][-SUMMARY_FACTS:])
    return json.dumps({purpose: {"questions": _ask, "answers": _answer, "grades": _grade}[purpose](seen, ports)})


def _ask(seen, ports):
    """The first question is made up."""
    return [
        {"question": f"Which port is for {name}?", "answer": port, "quote": f"the {name} service must use port {port}"}
        for name, port in ({"ghost": "1"} | ports).items()
    ]


def _answer(seen, ports):
    asked = re.findall(r'"id": "(\d+)",\s*"question": "Which port is for (\w+)', seen.text)
    return [{"id": int(id), "answer": ports.get(name, "unknown")} for id, name in reversed(asked)]


def _grade(seen, ports):
    return [
        {"id": each["id"], "grade": {entry["reference"]: "Right", "unknown": "unknown"}.get(each["answer"], "wrong")}
        for entry in json.loads(data_in(seen))
        for each in entry["candidates"]
    ]

"""What agents put round a tool's output, and what they send in the user's role."""

import re

_EXIT = r"(?:exit(?:ed with| with)?|return)[ _]?(?:code|status)\W{1,3}?(-?\d{1,4})\b"
EXIT_IN_HEADER = re.compile(_EXIT, re.IGNORECASE)
EXIT_LINE = re.compile(rf"[\[(<]?(?:error: )?(?:(?:the )?(?:command|process) (?:\w+ ){{0,2}}?)?{_EXIT}\S*", re.I)
HEADER = re.compile(r"(?:(?:Chunk|Wall|Process|Exit|Script|Original|Total|Command|Directory)\b.*\n)+Output:[\n ]?\n?")
RESULT_HEADING = re.compile(r"\[(?P<tool>\w+)(?: (?:for|to) .{1,20000}?)?\] Result:\n?", re.DOTALL)
UNTRUSTED = ("<untrusted_context>\n", "\n</untrusted_context>")
LABELLED_START = re.compile(r"(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.DOTALL)
LABELLED_END = re.compile(
    r"(?:\nStderr: \(empty\))?(?:\nError: \(none\))?(?:\nExit Code: (?P<code>\S+))?(?P<signal>\nSignal: .*)?"
    r"(?:\nBackground PIDs: .*)?\nProcess Group PGID: \S+\Z"
)
"""Gemini CLI's shell, which leaves out an exit code of 0."""
CUT_NOTICE = re.compile(r"(?:Warning: truncated output.*\n)?Total output lines: \d+\n\n?")
TRAILERS = ("\n<system-reminder>", "\n(Open file: ", "\n[Current working directory: ", "\n[The command completed ")
EXIT_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
RECORD_KEYS = frozenset({"query", "result", "error", "success"})
STREAM_KEYS = ("output", "stdout", "stderr", "exception_info")
EDGE_KEYS = ("output_head", "output_tail")
SUBMISSION = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
"""mini-swe-agent ends a task with this, and reports it as not executed if the user then adds another."""
OBSERVATION = "OBSERVATION:"
STILL_RUNNING = "Command running in background"
OPEN_FILE = re.compile(r"^\[File: (.{1,300}) \(\d+ lines total\)\]", re.MULTILINE)

PAGING_NOTE = re.compile(r"\n\n?[\[(](?:\d+ more lines|Showing lines|File has more|End of file).{0,200}\s*\Z")
TRUNCATION = re.compile(r"truncated ?(?:…|\.\.\.|\])|<response clipped>")
ERROR_OPENING = re.compile(
    r"""\s*(?:<(?:tool_use_)?error>|\{\s*"error":\s*["{]|(?:Error|ERROR)(?:[:!]|\ (?:executing|calling|running))
      | Traceback\ \(most|\w+\ (?:verification\ )?failed(?::|\ for\ )|ENOENT|File\ not\ found|aborted\ by\ user
      | \[An\ error\ occurred\ during|The\ tool\ execution\ failed
      | The\ user\ doesn't\ want|\[Request\ interrupted)""",
    re.VERBOSE,
)
EDIT_REFUSED = re.compile(r"(?:^|\s)(?:failed|could not|cannot|not found|no changes|must be unique|syntax error)", re.I)


# In the user's role. A tag is matched at the start of a line.
REMINDER_TAGS = r"system[-_]reminder"
"""They may hold anything, so what is not known to be routine is kept."""
STANDING_TAGS = r"(?:environment|session)_context|user_instructions|(?:skills|apps|plugins)_instructions|skill"
PASSING_TAGS = r"environment_details|ide_opened_file|local-command-caveat|command-message|recommended_plugins"
OUTPUT_TAGS = r"local-command-std\w+|bash-std\w+|task-notification|subagent_notification|ide_selection|user_action"
PASSING_OPENING = re.compile(
    r"\s*(?:# task_progress (?:RECOMMENDED|List|CREATION)|# TODO LIST UPDATE REQUIRED|\[TASK RESUMPTION\] This task was"
    r"|\[SYSTEM\] This run is not complete|\[ERROR\] You did not use a tool in your previous response"
    r"|Please proceed to the next step using your best judgement\.(?: If you believe you have completed[^.]*\.)?\s*\Z)"
)
"""Cline's and Inspect's notices, each a block of its own."""
NO_ARGUMENTS = "<command-args></command-args>"
INTERRUPTION_TAGS = r"turn_aborted"
INTERRUPTED = re.compile(r"^\[Request interrupted by user[^\]\n]{0,40}\]", re.MULTILINE)
STANDING_OPENING = re.compile(
    r"^(?:# AGENTS\.md instructions for|Base directory for this skill:|This is the Gemini CLI\. We are setting up) .*",
    re.MULTILINE,
)
SKILL_SUBJECTS = ("Base directory for this skill", "skill<")
STANDING_REMINDER = re.compile(
    r"# claudeMd|Contents of \S{0,300}(?:CLAUDE|AGENTS|GEMINI)(?:\.local)?\.md|skills are available"
    r"|Available agent types|deferred tools are (?:now )?available|# MCP Server Instructions"
)
ROUTINE_REMINDER = re.compile(
    r"Whenever you read a file, you should consider|(?:TodoWrite tool hasn't|task tools haven't) been used recently"
    r"|[Yy]our todo list (?:has changed|is currently empty)|provided a response without any tool calls"
    r"|the file exists but|was modified, either by the user or by a linter"
)
INTERJECTION = re.compile(
    r"\s*The user (?:has )?sent (?:the following|a new) message[^:\n]{0,40}:\s*(?P<words>.+?)"
    r"\s*(?:\n(?:Please address this message|IMPORTANT: After completing)[^\n]*\s*)?\Z",
    re.DOTALL,
)
HOST_SUMMARY = re.compile(
    r"^(?:This session is being continued from a previous conversation|Another language model started to solve this"
    r"|The conversation history before this point was compacted|Here is a summary of the conversation to date"
    r"|<state_snapshot>|\[CONTEXT COMPACTION SUMMARY\])",
    re.MULTILINE,
)
ASKS_FOR_SUMMARY = "What did we do so far?"
"""OpenCode shows its summary as the model's answer to this."""
RESULT_OPENING = re.compile(
    r"\[(?P<tool>\w+)(?: [^\n]{0,1000}?)?\] Result:"
    r"|(?:OBSERVATION|Observation):|<(?:returncode|tool_re(?:sponse|sult))>"
)
"""A tool's result, from an agent that does not use the provider's tool calls."""
WRITTEN_CALL = re.compile(r"^(?:Action|Code|Calling tools):|^```|^<\w+[ =>]", re.MULTILINE)
"""A person may open a message with "Observation:" too, so that marks a result only after one of these."""
ANSWER_IN_RESULT = re.compile(r"<(answer|feedback|user_message)>\s*(?P<words>.+)</\1>", re.DOTALL)

# In a tool's result.
REFUSAL = re.compile(
    r"\s*(?:Error: |\[Operation Cancelled\] Reason: )?"
    r"(?:(?:The )?[Uu]ser (?:doesn't want to|declined|denied|rejected|refused|has provided feedback)|Action rejected: "
    r"|\w+ (?:command )?rejected by user|Tool execution was not approved|The tool call was denied)"
)
HOSTS_REFUSAL = re.compile(r"\s*(?:Error: )?The user (?:doesn't want to|\w+ (?:this|the|your|permission)\b)")
"""Worded so that no program's own error is likely to match."""
APPROVAL = re.compile(r"\s*(?:(?:The )?[Uu]ser (?:has )?approved|(?:Plan )?[Aa]pproved|Exited plan mode)")
UNANSWERED = re.compile(r"\b(?:[Nn]o (?:response|answer)|did not (?:respond|answer)|[Tt]imed out|dismissed)\b")
BARE_REFUSAL = re.compile(r"^The user doesn't want to proceed with this tool use\.(?: the user said:)?")
REFUSAL_BOILERPLATE = re.compile(
    r" The tool use was rejected \(eg\.[^)]{0,100}\)\.| STOP what you are doing and wait[^.]*\."
    r"| To tell you how to proceed,"
)
STRUCTURED_ANSWER = re.compile(r"Final result processed\.(?:\Z|\n)|Returning structured response: ")
UNUSED_ANSWER = re.compile(r"Output (?:tool )?not used|Output tool processed, but")
REPLACED_CALL = re.compile(
    r"[^\n]{1,1000}? Executed instead: (?P<tool>[\w.-]+) with arguments (?P<arguments>\{.*\})\."
    r"(?:\Z|\n\nTool response:\n?)"
)
PROCESS_ID = re.compile(r"(?:session|cell|with) ID:? (\w+)|\"session_id\": ?(\d+)")
JOB_ENDED = re.compile(
    r"<status>(?:completed|failed|killed)</status>|^Script (?:completed|failed)|[Uu]nknown (?:process|session)"
)

# A harness that rejects a reply speaks in the user's role, but sets no new task.
REJECTS_REPLY = re.compile(
    r"\byour (?:last |previous )?(?:output|response|reply|patch) (?:was|is) (?:empty|malformed|not formatted)"
    r"|\b(?:provide|include|contain) exactly one (?:action|command|tool call)|\byou did not (?:use|call) a(?:ny)? tool"
    r"|\byou have not (?:completed|finished) the task|^Your submission was incorrect\. Please proceed",
    re.IGNORECASE,
)

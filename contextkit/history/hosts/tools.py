"""Agents' tools, by the words in their names and by the names of their arguments.

Argument names are in lower case and without underscores, so that `old_text` and `oldText` meet.
"""

SHELL_WORDS = frozenset({"bash", "shell", "sh", "exec", "execute", "run", "terminal", "command", "cmd", "powershell"})
EDIT_WORDS = frozenset({"edit", "write", "create", "replace", "insert", "append", "patch", "save", "delete"})
READ_WORDS = frozenset({"read", "view", "open", "cat", "goto", "scroll", "contents"})
LIST_WORDS = frozenset({"ls", "list", "glob", "tree", "find"})
SEARCH_WORDS = frozenset({"grep", "rg", "search"})
OF_FILES_WORDS = frozenset({"grep", "rg", "glob", "ls", "file", "files", "dir", "directory", "code", "codebase"})
POLL_WORDS = frozenset({"wait", "poll", "sleep", "stdin", "output", "status", "watch"})
FINISH_WORDS = frozenset({"done", "finish", "submit", "completion"})
SUBAGENT_WORDS = frozenset({"task", "agent", "subagent", "delegate"})

LOOKUP_WORDS = frozenset({"get", "fetch", "lookup", "query", "find", "search", "list", "read", "view", "show"})
DELETE_WORDS = frozenset({"delete", "remove", "rm"})
STOP_WORDS = frozenset({"kill", "stop"})
CHECK_WORDS = frozenset(
    {"test", "tests", "lint", "build", "check", "vet", "typecheck", "compile", "clippy", "verify", "validate"}
    | {"ruff", "mypy", "pyright", "flake8", "pylint", "eslint", "tsc", "shellcheck", "rubocop", "pytest"}
)

# By whole name, since a result that counts as the user's words must not be had by a likeness.
QUESTION_TOOLS = frozenset(
    {"AskUserQuestion", "ask_followup_question", "request_user_input", "question", "ask_user", "ask_human"}
    | {"ask_user_question", "ask_question"}
)
PLAN_TOOLS = frozenset({"ExitPlanMode", "exit_plan_mode"})
REPLY_TOOLS = frozenset({"attempt_completion", "plan_mode_respond"})
"""Cline waits for the user after these, and puts what they say in the result, between tags."""
ANSWER_TOOLS = REPLY_TOOLS | {"task_done", "final_answer", "final_result", "finish", "submit_and_exit"}
THINKING_TOOLS = frozenset({"think", "sequentialthinking"})

WORDS_OF_KIND = {"shell": {"shell"}, "read": {"read"}, "edit": {"edit", "write"}, "search": {"grep"}, "todo": {"todo"}}
"""A tool that the policy lists under a kind is treated as if it had these words in its name."""

PATH_KEYS = ("filepath", "path", "filename", "file", "targetfile", "absolutepath", "relativepath", "notebookpath")
FOLDER_KEYS = ("dir", "directory", "dirpath", "targetdirectory")
QUERY_KEYS = ("pattern", "regex", "query", "searchterm", "globpattern")
COMMAND_KEYS = ("command", "cmd", "commands", "script")
FIRST_LINE_KEYS = ("startline", "offset", "linestart", "fromline")
OLD_KEYS = ("oldstring", "oldstr", "oldtext", "old", "search", "find")
NEW_KEYS = ("newstring", "newstr", "newtext", "new", "replace", "replacement", "inserttext")
CONTENT_KEYS = ("filetext", "content", "contents", "text", "code")
TODO_TEXT_KEYS = ("content", "step", "subject", "title", "text", "task", "description")
PROGRESS_ARGUMENT = "task_progress"
"""Cline adds its whole to-do list to a call of any tool. This name is as it is sent."""
PROCESS_KEYS = ("sessionid", "shellid", "bashid", "taskid", "cellid")
WORKING_FOLDER_KEYS = ("workdir", "cwd", "workingdirectory")
SUBAGENT_KEYS = ("prompt", "task", "subagenttype")

INSTRUCTION_FILES = ("SKILL.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md", ".cursorrules")

"""The part of where things stand that quotes tools: files, checks, errors, jobs, the shell, ids and large results.

It travels inside a tool result, with the working set, and is read from the log again at every rewrite.
"""

from itertools import groupby
from operator import itemgetter

from contextkit.planning.draft import Draft
from contextkit.planning.fullness import NOTE_FRAMING_TOKENS, budgets_of
from contextkit.planning.proposal import Proposal
from contextkit.planning.sections.state import by_section
from contextkit.summary import Entry, facts
from contextkit.summary.checks import latest_results
from contextkit.summary.notes import OF_THE_PAST, archive_of, stored_notes

HORIZON_STEPS = 2_000
JOBS_HORIZON_STEPS = 150
MOST_JOBS = 3
MOST_FILES = 40
MOST_IDS = 20
NAMED_UNCHECKED = 5


def write(draft: Draft, proposal: Proposal) -> Draft:
    count, start = draft.given.count, draft.view.start
    if not start:
        return draft.changed(evidence="")
    uses = facts.last_uses(draft.given.steps, HORIZON_STEPS, draft.given.memo)
    entries = _by_worth(draft, uses)
    notes = [entry for entry in stored_notes(draft.view.summary).entries if entry.section in OF_THE_PAST]
    unchecked = ["/".join(path.split("/")[-2:]) for path in facts.unchecked_edits(uses)[-NAMED_UNCHECKED:]]
    moved_since = any(placed.use.action.folder for placed in uses.since(start).all)
    values = {"tool": draft.tool_name, "folder": "", "shell": "" if moved_since else facts.shell_folder(uses)}
    if not (entries or values["shell"]):
        return draft.changed(evidence="")
    budget = budgets_of(draft).summary
    most = min(max(budget - count(draft.view.brief), budget // 2), draft.spare_tokens - NOTE_FRAMING_TOKENS)
    kept = len(entries)
    while True:
        archived = [archive_of(entries[kept:], "", count)] if kept < len(entries) else []
        sections = by_section(sorted([*entries[:kept], *notes], key=lambda entry: entry.at))
        text = draft.given.fill(
            "evidence",
            sections=sections,
            files=sections["file"],
            checks=[entry for entry in sections["done"] if entry["status"] == "check"],
            strings=[list(group) for _, group in groupby(sections["exact_string"], itemgetter("source", "detail"))],
            unchecked=unchecked if sections["file"] else [],
            archive=archived[0].id if archived else "",
            **values,
        )
        if (tokens := count(text)) <= most or not kept:
            break
        kept = min(kept - 1, max(kept * most // tokens, 0))
    return draft.changed(evidence=text if tokens <= most else "").citing(archived)


def _by_worth(draft: Draft, uses: facts.Uses) -> list[Entry]:
    """What the recent steps or the record show anyway is left out."""
    policy, start = draft.policy, draft.view.start
    verbatim = policy.compaction.strategy.exact_strings == "verbatim"
    left = uses.before(start)
    results = [entry for entry in latest_results(uses, verbatim=verbatim) if entry.at < start]
    jobs = [entry for entry in facts.jobs(draft.given.steps[-JOBS_HORIZON_STEPS:]) if entry.at < start][-MOST_JOBS:]
    has_changed = any(each.use.action.changes or each.use.action.removed for each in left.where(facts.changes_files))
    files = facts.files(uses)[::-1] if has_changed else []
    ids = {entry.text: entry for entry in facts.record_ids(left.all[-10 * MOST_IDS :]) if verbatim}
    unseen = [entry for entry in ids.values() if not draft.has_in_record(entry.text.partition(":")[2].strip(' "'))]
    large = facts.artifacts(left, policy.offload.threshold_tokens, policy.offload.manifest_max_items)
    large = [entry for entry in large if not draft.has_in_record(entry.source)]
    return [
        *sorted(results, key=lambda entry: -entry.at),
        *jobs,
        *files[:MOST_FILES],
        *unseen[::-1][:MOST_IDS],
        *large[::-1],
        *files[MOST_FILES:],
    ]

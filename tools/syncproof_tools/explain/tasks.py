"""Why a task follows others, and why it is on its queue."""

from itertools import pairwise

from syncproof.compiler import Analysis, Compilation
from syncproof.compiler.scheduling.paths import Paths
from syncproof_model.documents import Plan
from syncproof_model.printable import printable

from .wording import describe_reasons, figure, queues_of, table


def explain_dependencies(analysis: Analysis, task: int, most: int | None = None) -> list[str]:
    """Of more than `most`, the latest."""
    name, paths = analysis.graph.tasks[task].id, analysis.paths
    declared, direct = paths.declared(task), set(paths.direct[task])
    lines = [f"{name!r} must follow:" if declared else f"{name!r} need not follow any task."]
    shown = declared[-most:] if most else declared
    lines += _more(len(declared) - len(shown), "earlier")
    for earlier in shown:
        implied = "" if earlier in direct else " (a longer path implies this one)"
        lines.append(f"  {analysis.graph.tasks[earlier].id!r}: {_reasons(analysis, earlier, task)}{implied}")
    return lines


def explain_consumers(analysis: Analysis, task: int, most: int | None = None) -> list[str]:
    consumers = analysis.paths.consumers[task]
    lines = [f"  {analysis.graph.tasks[later].id!r}: {_reasons(analysis, task, later)}" for later in consumers[:most]]
    return ["It must directly precede:", *lines, *_more(len(consumers) - len(lines), "later")] if lines else []


def _more(count: int, sort: str) -> list[str]:
    return [f"  ({count:,} {sort} ones, which --all lists)"] * bool(count)


def explain_order(analysis: Analysis, task: int, other: int) -> list[str]:
    """The shortest path of dependencies between the two, whichever comes first in the list."""
    earlier, later = sorted((task, other))
    first, last = analysis.graph.tasks[earlier].id, analysis.graph.tasks[later].id
    path = _shortest_path(analysis.paths, earlier, later)
    if len(path) < 2:
        return [f"{last!r} need not follow {first!r}: no path of dependencies joins them, so they may overlap."]
    lines = [f"{last!r} must follow {first!r}" + (":" if task == later else ", not the other way round:")]
    names = [repr(analysis.graph.tasks[step].id) for step in path]
    for step, (before, after) in enumerate(pairwise(path)):
        lines.append(f"  {names[step]} -> {names[step + 1]}: {_reasons(analysis, before, after)}")
    return lines


def _reasons(analysis: Analysis, earlier: int, later: int) -> str:
    return ", ".join(describe_reasons(analysis.dependency(earlier, later).reasons))


def _shortest_path(paths: Paths, earlier: int, later: int) -> list[int]:
    """Empty if there is none."""
    leads_to, frontier = {later: later}, [later]
    for task in frontier:
        for before in paths.declared(task):
            if before >= earlier and before not in leads_to:
                leads_to[before] = task
                frontier.append(before)
        if earlier in leads_to:
            path = [earlier]
            while path[-1] != later:
                path.append(leads_to[path[-1]])
            return path
    return []


def explain_queue(reference: Compilation, plan: Plan, index: int) -> list[str]:
    """The reasons for a free choice are its author's own. What can be shown is how the reference weighs the queues."""
    task = reference.graph.tasks[index]
    queue, chosen, legal = queues_of(plan).get(task.id), reference.queue_of[task.id], reference.legal_queues(task.id)
    if queue is None:
        return ["The plan never runs it."]
    if reference.graph.on_host(index):
        constraint = "its uses are the host's"
    elif task.queue is not None:
        constraint = f"it is pinned to {task.queue!r}"
    else:
        needs = [*task.needs, *dict.fromkeys(use.mode.stage for use in reference.graph.uses[index])]
        able = "only " * (len(legal) == 1) + ", ".join(map(repr, legal))
        constraint = f"it needs {', '.join(needs) or 'nothing special'}, so {able} can run it"
    if queue not in legal:
        return [f"It runs on {queue!r}, although {constraint}."]
    if len(legal) == 1:
        return [f"It runs on {queue!r}: {constraint}."]

    choice = "puts it there" if queue == chosen else f"would put it on {chosen!r}"
    rows = [["queue", "overlap", "load", "edges in", "edges out", "transfers"]]
    for candidate, score in reference.scores(task.id).items():
        terms = score.overlap, score.load, score.incoming, score.outgoing, score.ownership
        rows.append([printable(candidate) + " *" * (candidate == chosen), *map(figure, terms)])
    return [
        f"It runs on {queue!r}: {constraint}.",
        f"The reference compiler {choice} (*). With all other tasks where it puts them, the queues compare so:",
        *(f"  {line}" for line in table(rows)),
        "  overlap: cost of unrelated work on other queues; load: cost of the other work on this one;",
        "  edges: dependencies that would cross queues; transfers: resources that would cross families.",
    ]

"""All that the page shows, as plain data. Sizes and values are text, since a script's numbers stop at 2**53."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby, pairwise

from syncproof.compiler import Analysis, analyse, measure
from syncproof_model.documents import (
    InvalidInput,
    Place,
    Placement,
    Plan,
    Receipt,
    ResolvedGraph,
    ResolvedUse,
    Resource,
    Verdict,
    Violation,
)
from syncproof_model.documents.ranges import regions_of
from syncproof_model.rules import RULES

from ..explain.costs import lower_bounds
from ..explain.wording import byte_size, counted, describe_reasons, describe_regions, figure
from .timeline import Record, Timeline

_MOST_FRAMES = 9
_MOST_LISTED = 40_000
"""Dependencies, and uses through sets, shared evenly among the tasks. A thousand readers after a thousand writers
would be a million."""
_FEW_TASKS = 2000
"""With more, a task lists only the dependencies that no longer path implies, and the makespan has no bound."""


def page_content(graph: ResolvedGraph, plan: Plan, verdict: Verdict, receipt: Receipt | None, remark: str) -> Record:
    timeline, analysis = Timeline(graph, plan, receipt, _frames_of(verdict, receipt)), analyse(graph)
    placements = {placement.resource: placement for placement in plan.memory or ()}
    locator = _Locator(timeline, receipt)
    only_receipt = not verdict.ok and all(violation.group == "receipt" for violation in verdict.violations)
    return {
        "subject": "The receipt" if only_receipt else "The plan",
        "files": "GRAPH PLAN",
        "meaning": "Every execution that Vulkan allows leaves the same data as running the tasks in list order.",
        "without_witness": remark,
        "facts": list(_plan_facts(graph, plan, receipt)),
        **timeline.records(),
        "tasks": [_task(analysis, index) for index in range(len(graph.tasks))],
        "resources": [_resource(resource, placements.get(resource.id)) for resource in graph.resources],
        "heaps": list(heap_records(graph, plan.memory or ())),
        "violations": [_violation(graph, locator, violation) for violation in verdict.violations],
    }


def _frames_of(verdict: Verdict, receipt: Receipt | None) -> set[int]:
    """Those that violations lie in, as far as there is room."""
    frames: set[int] = set()
    for violation in verdict.violations:
        last = violation.frame
        if receipt and violation.place and violation.place.packets == "$.submissions":
            last = receipt.submissions[violation.place.packet].frame
        if len(more := frames.union(range(last - violation.frames_ago, last + 1))) <= _MOST_FRAMES:
            frames = more
    return frames


def _waits_sent(receipt: Receipt) -> str:
    accepted = [submission for submission in receipt.submissions if submission.accepted]
    planned, emitted = (sum(each.counts.planned for each in accepted), sum(len(each.waits) for each in accepted))
    frames = counted(len({submission.frame for submission in accepted}), "frame")
    return f"{emitted:,} of {planned:,} reached the driver in the receipt's {frames}"


def _plan_facts(graph: ResolvedGraph, plan: Plan, receipt: Receipt | None) -> Iterator[tuple[str, str]]:
    yield "tasks", figure(len(graph.tasks))
    yield "packets", figure(len(plan.packets))
    if receipt:
        yield "waits", _waits_sent(receipt)
    with suppress(InvalidInput):  # a plan that never finishes has no metrics
        metrics = measure(graph, plan)
        bound = f" (lower bound {figure(lower_bounds(graph, plan).makespan)})" if len(graph.tasks) <= _FEW_TASKS else ""
        yield "makespan", figure(metrics.makespan) + bound
        if receipt is None:
            yield "waits", f"{metrics.waits:,} reach the driver"
        yield "barrier calls", f"{metrics.barrier_calls:,} (entries: {metrics.barrier_entries:,})"
        yield "transitions", figure(metrics.transitions)
        yield "transfers", figure(metrics.transfers)
        unshared = f" ({byte_size(metrics.unaliased_memory)} unshared)" if plan.memory else ""
        yield "transient memory", byte_size(metrics.memory) + unshared


# The graph


def _task(analysis: Analysis, index: int) -> Record:
    graph, task = analysis.graph, analysis.graph.tasks[index]
    facts = [
        ("needs", ", ".join(task.needs)),
        ("cost", figure(task.cost)),
        ("pinned to", task.queue or ""),
        ("awaits", ", ".join(map(repr, task.awaits))),
        ("flags", ", ".join(flag for flag in ("once", "join", "recovery") if getattr(task, flag))),
    ]
    return task_record(
        analysis, index, facts, lambda use: describe_regions(regions_of(graph.resources[use.resource], use.spans))
    )


def task_record(
    analysis: Analysis, index: int, facts: list[tuple[str, str]], range_of: Callable[[ResolvedUse], str]
) -> Record:
    graph = analysis.graph
    task, is_reduced = graph.tasks[index], len(graph.tasks) > _FEW_TASKS
    earlier = analysis.paths.direct[index] if is_reduced else analysis.paths.declared(index)
    most = max(2, _MOST_LISTED // len(graph.tasks))
    listed = earlier[-most:]
    uses = graph.uses[index] if len(graph.uses[index]) <= most else graph.own_uses(index)
    return {
        "id": task.id,
        "sort": next((need for need in ("graphics", "compute", "transfer") if need in task.needs), "other"),
        "facts": facts,
        "uses": [_use(use, range_of(use)) for use in uses],
        "unlisted_uses": len(graph.uses[index]) - len(uses),
        "follows": [
            {"task": other, "reasons": describe_reasons(analysis.dependency(other, index).reasons)} for other in listed
        ],
        "unlisted": len(earlier) - len(listed),
        "reduced": is_reduced,
    }


def _use(use: ResolvedUse, place: str) -> Record:
    mode = use.mode
    notes = [mode.layout, "concurrent" * mode.concurrent, "previous copy" * use.previous]
    return {
        "resource": use.resource,
        "range": place,
        "how": ", ".join(filter(None, [f"{mode.stage} / {'|'.join(mode.access)}", *notes])),
        "writes": bool(mode.writes),
    }


def _resource(resource: Resource, placement: Placement | None) -> Record:
    facts: list[tuple[str, str]] = [
        ("kind", resource.kind),
        ("lifetime", resource.lifetime),
        ("sharing", resource.sharing),
    ]
    if resource.size:
        facts.append(("size", f"{resource.size:,} bytes"))
    if resource.format and resource.extent:
        facts += [("format", resource.format), ("extent", " x ".join(map(str, resource.extent)))]
        facts += [("mips", figure(resource.mips)), ("layers", figure(resource.layers))]
    for name, state in (("initial", resource.initial), ("final", resource.final)):
        if state:
            family = None if state.family is None else f"family {state.family}"
            facts.append((name, ", ".join(filter(None, [state.layout, family]))))
    if placement:
        facts.append(("memory", f"heap {placement.heap}, offset {placement.offset:,}, {placement.size:,} bytes"))
    lasting = resource.lifetime not in ("transient", "swapchain")
    return {"id": resource.id, "kind": resource.kind, "lasting": lasting, "facts": facts}


def heap_records(graph: ResolvedGraph, memory: Iterable[Placement]) -> Iterator[Record]:
    """Each heap, cut into bands wherever a span begins or ends."""
    for heap, group in groupby(sorted(memory, key=lambda span: span.heap), key=lambda span: span.heap):
        spans = [(graph.resource_index[span.resource], span.offset, span.offset + span.size) for span in group]
        offsets = sorted({offset for _, *ends in spans for offset in ends})
        band = {offset: number for number, offset in enumerate(offsets)}
        yield {
            "title": f"heap {heap}: {byte_size(offsets[-1])}",
            "offsets": list(map(byte_size, offsets)),
            "bands": [min(end - start, 2**64) for start, end in pairwise(offsets)],
            "spans": [{"resource": index, "first": band[start], "end": band[end]} for index, start, end in spans],
        }


# Violations


class _Locator:
    """Finds in the picture what a verdict names."""

    def __init__(self, timeline: Timeline, receipt: Receipt | None) -> None:
        self._timeline, self._receipt = timeline, receipt
        self._runs: dict[str | None, dict[int, int]] = defaultdict(dict)
        """For each task, its first block in each frame."""
        for (laid, number), block in timeline.block_index.items():
            self._runs[laid.packet.commands[number].task].setdefault(laid.section.number, block)

    def spot(self, place: Place | None, frame: int) -> Record | None:
        if place is None:
            return None
        if self._receipt and place.packets == "$.submissions":
            laid = self._timeline.submitted(self._receipt.submissions[place.packet])
        else:
            laid = self._timeline.at(place, frame)
        if laid is None:
            return None
        block = None if place.command is None else self._timeline.block_index.get((laid, place.command))
        return {"packet": self._timeline.packet_index[laid], "block": block, "entry": place.entry}

    def blocks(self, violation: Violation) -> list[int]:
        """Of a pair of tasks, the first ran in the earlier access's frame. A task can race with its own last run."""
        frame, tasks = violation.frame, violation.tasks
        runs = [(task, frame - violation.frames_ago * (n < len(tasks) - 1)) for n, task in enumerate(tasks)]
        return [own.get(number, next(iter(own.values()))) for task, number in runs if (own := self._runs.get(task))]


def _violation(graph: ResolvedGraph, locator: _Locator, violation: Violation) -> Record:
    return {
        **violation_words(violation),
        "tasks": [graph.task_index[task] for task in violation.tasks],
        "blocks": locator.blocks(violation),
        "resource": None if violation.resource is None else graph.resource_index[violation.resource],
        "earlier": locator.spot(violation.earlier, violation.frame - violation.frames_ago),
        "place": locator.spot(violation.place, violation.frame),
        "nearest": locator.spot(violation.nearest, violation.frame),
    }


def violation_words(violation: Violation) -> Record:
    rule = RULES[violation.rule]
    return {
        "rule": rule.name,
        "sentence": rule.sentence,
        "anchor": rule.anchor,
        "message": violation.message,
        "ranges": describe_regions(violation.ranges),
        "fix": violation.fix and violation.fix.text.split("\n"),
        "tried": bool(violation.fix and violation.fix.tried),
        "related": violation.related,
        "witness": violation.witness.events if violation.witness else (),
    }

"""The name of a finding in a plan. It holds no position, and is the same whichever engine found it."""

from collections.abc import Iterable
from zlib import crc32

from ..documents import ResolvedGraph
from ..trace.findings import Fault, Party
from ..waivers import as_one_word
from .steps import Flaw, Wanted


def name_of_flaw(graph: ResolvedGraph, flaw: Flaw) -> str:
    return _name(
        graph, flaw.rule, flaw.resource, flaw.tasks[:2] or [f"{crc32(flaw.text.encode(errors='replace')):08x}"]
    )


def name_of_fault(graph: ResolvedGraph, fault: Fault) -> str:
    if isinstance(fault.about, Wanted):
        return _name(graph, fault.rule, None, fault.about.tasks)
    assert fault.resource
    parties = [party for party in (fault.earlier, fault.later) if party]
    return _name(
        graph, fault.rule, fault.resource.about.index, [task_of(graph, each) or each.actor for each in parties]
    )


def task_of(graph: ResolvedGraph, party: Party) -> str | None:
    return None if party.step is None or party.step.task is None else graph.tasks[party.step.task].id


def _name(graph: ResolvedGraph, rule: str, resource: int | None, actors: Iterable[str]) -> str:
    return as_one_word(":".join([rule, *([] if resource is None else [graph.resources[resource].id]), *actors]))

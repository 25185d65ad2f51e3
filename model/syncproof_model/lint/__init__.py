"""Advice on a right plan: the synchronization that it can do without, and data that flows nowhere."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from ..documents import Barrier, Graph, Plan, ResolvedGraph, resolve_graph, resolve_plan
from ..documents.collector import collector_paused
from ..fast.search import search_plan
from .advice import Advice, on_data, on_dependency, on_idle
from .dataflow import follow_data
from .dependencies import weaken_dependencies
from .idle import Idle, find_idle
from .proofs import accepted
from .sites import Changes, Site, changed, sites_of

__all__ = ["Advice", "Lint", "WrongPlan", "lint", "lint_within"]

T = TypeVar("T")


class WrongPlan(ValueError):
    pass


class Lint(NamedTuple):
    advice: list[Advice]
    plan: Plan
    """With all the advice applied. The fast engine has accepted it."""


def lint(graph: Graph | ResolvedGraph, plan: Plan) -> Lint:
    """Raises `WrongPlan` unless `plan` is right."""
    return lint_within(graph, plan, inf)[0]


@collector_paused()
def lint_within(graph: Graph | ResolvedGraph, plan: Plan, effort: float) -> tuple[Lint, int]:
    """Looks at no more than `effort` links of chains. Also returns how many waits and entries that left unexamined."""
    graph = resolve_graph(graph)
    plan = resolve_plan(graph, plan)
    if findings := search_plan(graph, plan):
        raise WrongPlan(f"only a right plan can be linted, and this one breaks {findings[0].rule}")

    as_given, plan = plan, changed(plan, _without_void_families(graph, plan))
    # Idle entries first become plain barriers, in place, so that the next pass treats them like any other.
    idle = _accepted(graph, plan, find_idle(graph, plan), _plain_entries)
    plain = _plain_entries(idle)
    simpler = changed(plan, plain)
    proposed, unexamined = weaken_dependencies(graph, simpler, effort)
    weakened = dict(_accepted(graph, simpler, list(proposed.items()), dict))
    changes = {**plain, **weakened}

    given = {site: item for site, _, item in sites_of(plan)}
    others = sorted(weakened.keys() - plain.keys(), key=Site.in_document_order)
    advice = [on_idle(entries, given, changes) for entries in idle]
    advice += [on_dependency(site, given[site], changes[site]) for site in others]
    return Lint([*advice, *on_data(graph, follow_data(graph))], changed(as_given, changes)), unexamined


def _plain_entries(idle: Sequence[Idle]) -> Changes:
    return {site: entry for entries in idle for site, entry in entries.plain.items()}


def _accepted(
    graph: ResolvedGraph, plan: Plan, proposals: Sequence[T], changes_of: Callable[[Sequence[T]], Changes]
) -> list[T]:
    return accepted(proposals, lambda batch: not search_plan(graph, changed(plan, changes_of(batch))))


def _without_void_families(graph: ResolvedGraph, plan: Plan) -> dict[Site, Barrier]:
    """Families make no transfer of a concurrent resource."""
    shared = {each.id for each in graph.resources if each.sharing == "concurrent" and each.kind != "domain"}
    return {
        site: replace(item, src_family=None, dst_family=None)
        for site, _, item in sites_of(plan)
        if isinstance(item, Barrier) and item.resource in shared and item.src_family != item.dst_family
    }

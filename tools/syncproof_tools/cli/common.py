"""The arguments that several commands share, and how they are read."""

import os
from typing import Annotated, NamedTuple

import typer

from syncproof_model.calls import kind_of
from syncproof_model.documents import (
    TOPOLOGIES,
    Document,
    Graph,
    InvalidInput,
    Plan,
    Receipt,
    ResolvedGraph,
    Topology,
    from_source,
    read,
    resolve_graph,
    resolve_plan,
    resolve_receipt,
)
from syncproof_model.documents.files import STANDARD_STREAM, source_name
from syncproof_model.documents.topology import index_queues
from syncproof_model.plans.subjects import resolve
from syncproof_model.tables.names import UnknownName

GraphArgument = Annotated[str, typer.Argument(metavar="GRAPH", help="A graph file, or - for standard input.")]
PlanArgument = Annotated[str, typer.Argument(metavar="PLAN", help="A plan file, or - for standard input.")]
ReceiptOption = Annotated[str | None, typer.Option("--receipt", metavar="FILE", help="A receipt of running the plan.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
TOPOLOGY_HELP = f"A topology file, or one of: {', '.join(TOPOLOGIES)}."


class Subject(NamedTuple):
    graph: ResolvedGraph
    plan: Plan
    receipt: Receipt | None


class _Planned(Document, frozen=True, forbid_unknown_fields=False):
    """What a case or a failure file says of a plan."""

    graph: Graph
    plan: Plan | None = None
    receipt: Receipt | None = None


def load_subject(path: str, plan_path: str | None, receipt_path: str | None = None) -> Subject:
    """A graph with its plan; or without `plan_path`, a case or a failure file."""
    if plan_path is not None:
        graph = load_graph(path)
        plan = load_plan(plan_path, graph)
        return Subject(graph, plan, load_receipt(receipt_path, graph, plan))
    with from_source(source_name(path)):
        if kind_of(path) != "case":
            read(path, Graph)
            raise InvalidInput("this is a graph, so name its plan after it")
        case = read(path, _Planned)
        if case.plan is None:
            raise InvalidInput("this failure has no plan; run it again with `syncproof fuzz --replay`")
        graph, plan, receipt = resolve(case.graph, case.plan, case.receipt)
    return Subject(graph, plan, load_receipt(receipt_path, graph, plan) or receipt)


def load_graph(path: str) -> ResolvedGraph:
    with from_source(source_name(path)):
        return resolve_graph(read(path, Graph))


def load_plan(path: str, graph: ResolvedGraph) -> Plan:
    with from_source(source_name(path)):
        return resolve_plan(graph, read(path, Plan))


def load_receipt(path: str | None, graph: ResolvedGraph, plan: Plan) -> Receipt | None:
    if path is None:
        return None
    with from_source(source_name(path)):
        return resolve_receipt(graph, plan, read(path, Receipt))


def load_topology(name_or_path: str) -> Topology:
    if name_or_path in TOPOLOGIES:
        return TOPOLOGIES[name_or_path]
    if name_or_path != STANDARD_STREAM and not os.access(name_or_path, os.F_OK):
        raise InvalidInput(f"{UnknownName('topology', name_or_path, TOPOLOGIES)} ({TOPOLOGY_HELP})")
    with from_source(source_name(name_or_path)):
        topology = read(name_or_path, Topology)
        index_queues(topology.queues)
    return topology

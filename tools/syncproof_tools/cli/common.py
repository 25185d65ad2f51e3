"""The arguments that several commands share, and how they are read."""

import os
from typing import Annotated

import typer

from syncproof_model.documents import (
    TOPOLOGIES,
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
from syncproof_model.tables.names import UnknownName

GraphArgument = Annotated[str, typer.Argument(metavar="GRAPH", help="A graph file, or - for standard input.")]
PlanArgument = Annotated[str, typer.Argument(metavar="PLAN", help="A plan file, or - for standard input.")]
ReceiptOption = Annotated[str | None, typer.Option("--receipt", metavar="FILE", help="A receipt of running the plan.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
TOPOLOGY_HELP = f"A topology file, or one of: {', '.join(TOPOLOGIES)}."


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

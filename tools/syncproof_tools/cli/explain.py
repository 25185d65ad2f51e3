"""`syncproof explain`."""

import os
from typing import Annotated

import typer

from syncproof.compiler import Compilation, compile_in_detail
from syncproof.compiler.analysis import analyse
from syncproof_model.documents import InvalidInput, Plan, ResolvedGraph, from_source, write_file
from syncproof_model.documents.files import STANDARD_STREAM, source_name
from syncproof_model.documents.ids import look_up
from syncproof_model.rules import RULES

from ..explain.costs import reference_for
from ..explain.graphviz import dependency_dot
from ..explain.places import explain_sites, find_sites
from ..explain.rules import explain_rule, list_rules
from ..explain.tasks import explain_consumers, explain_dependencies, explain_order, explain_queue
from .common import TOPOLOGY_HELP, load_graph, load_plan, load_topology
from .output import require_outputs, say


def command(
    subject: Annotated[
        str | None, typer.Argument(metavar="RULE|GRAPH", help="A rule, a group, or a graph file.")
    ] = None,
    plan_file: Annotated[str | None, typer.Argument(metavar="PLAN", help="A plan file.")] = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="What it follows, and why it is on its queue.")] = None,
    follows: Annotated[str | None, typer.Option(metavar="ID", help="Why --task follows this one.")] = None,
    barrier: Annotated[
        str | None, typer.Option(metavar="PLACE", help="What breaks without it: PACKET.COMMAND[.ENTRY], or its path.")
    ] = None,
    wait: Annotated[
        str | None, typer.Option(metavar="PLACE", help="What breaks without it: PACKET[.WAIT], or its path.")
    ] = None,
    dot: Annotated[str | None, typer.Option(metavar="FILE", help="Write the dependency graph for Graphviz.")] = None,
    all_edges: Annotated[bool, typer.Option("--all-edges", help="With --dot: also those that a path implies.")] = False,
    topology: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FILE", help=f"Without a PLAN. {TOPOLOGY_HELP} Default: discrete.")
    ] = None,
) -> None:
    """Say what a rule means, or why a task, a barrier or a wait is where it is.

    \b
    syncproof explain                                  all the rules
    syncproof explain hazard.read-after-write          one rule, or a group
    syncproof explain GRAPH                            every dependency
    syncproof explain GRAPH [PLAN] --task light
    syncproof explain GRAPH --task light --follows shadow
    syncproof explain GRAPH [PLAN] --barrier 2.0       packet 2, command 0
    syncproof explain GRAPH [PLAN] --wait 2
    syncproof explain GRAPH [PLAN] --dot graph.dot

    Without a PLAN, it explains the reference compiler's.
    """
    questions = [option for option in (task, barrier, wait, dot) if option is not None]
    for misuse, cause in (
        (len(questions) > 1, "ask one question at a time: --task, --barrier, --wait or --dot"),
        (questions and subject is None, "that question needs a GRAPH"),
        (follows is not None and task is None, "--follows needs --task"),
        (all_edges and dot is None, "--all-edges needs --dot"),
        (topology and plan_file, "a PLAN has its own queues, so --topology does not go with it"),
    ):
        if misuse:
            raise InvalidInput(cause)
    require_outputs(dot, inputs=(subject, plan_file, topology))

    if subject is None:
        lines = list_rules(list(RULES.values()))
    elif not (questions or plan_file or _names_a_file(subject)):
        lines = explain_rule(subject)
    else:
        inputs = _Inputs(subject, plan_file, topology)
        if dot is not None:
            plan = inputs.plan() if plan_file or topology else None
            write_file(dot, dependency_dot(inputs.graph, plan, every_edge=all_edges).encode())
            return
        if task is not None:
            lines = _about_task(inputs, task, follows)
        elif (place := wait if barrier is None else barrier) is not None:
            plan = inputs.plan()
            lines = explain_sites(inputs.graph, plan, find_sites(plan, place, waits=barrier is None))
        else:
            lines = _about_every_task(inputs.graph)
    say(*lines)


def _names_a_file(subject: str) -> bool:
    looks_like_one = subject == STANDARD_STREAM or subject.endswith(".json")
    return subject not in RULES and (looks_like_one or os.access(subject, os.F_OK))


class _Inputs:
    """The graph, and the plan that was given or else the reference's."""

    def __init__(self, graph_file: str, plan_file: str | None, topology: str | None) -> None:
        self._source, self._topology = source_name(graph_file), load_topology(topology or "discrete")
        self.graph = load_graph(graph_file)
        self.given = None if plan_file is None else load_plan(plan_file, self.graph)

    def reference(self) -> Compilation:
        with from_source(self._source):
            if self.given:
                return reference_for(self.graph, self.given)
            return compile_in_detail(self.graph, self._topology)

    def plan(self) -> Plan:
        return self.given or self.reference().plan

    def task(self, name: str) -> int:
        try:
            return look_up(self.graph.task_index, name, "task")
        except ValueError as error:
            raise InvalidInput(str(error), source=self._source) from None


def _about_task(inputs: _Inputs, name: str, other: str | None) -> list[str]:
    task, analysis = inputs.task(name), analyse(inputs.graph)
    if other == name:
        raise InvalidInput("--task and --follows name the same task")
    if other is not None:
        return explain_order(analysis, task, inputs.task(other))
    reference = inputs.reference()
    placement = explain_queue(reference, inputs.given or reference.plan, task)
    order = explain_dependencies(analysis, task) + explain_consumers(analysis, task)
    return [*order, "", *placement]


def _about_every_task(graph: ResolvedGraph) -> list[str]:
    analysis = analyse(graph)
    lines = [line for task in range(len(graph.tasks)) for line in explain_dependencies(analysis, task)]
    return [*lines, "", "For more, ask about one --task, --barrier or --wait."]

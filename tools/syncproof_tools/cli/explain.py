"""`syncproof explain`."""

import os
from functools import cached_property
from typing import Annotated

import typer

from syncproof.compiler import Analysis, Compilation, analyse, compile_in_detail
from syncproof_model.calls import kind_of
from syncproof_model.documents import InvalidInput, Plan, from_source, write_file
from syncproof_model.documents.files import STANDARD_STREAM, source_name
from syncproof_model.documents.ids import look_up
from syncproof_model.rules import RULES

from ..explain.calls import explain_call
from ..explain.costs import reference_for
from ..explain.graphviz import dependency_dot
from ..explain.outline import Outline
from ..explain.places import explain_sites, find_sites
from ..explain.rules import explain_rule, list_rules
from ..explain.tasks import explain_consumers, explain_dependencies, explain_order, explain_queue
from ..explain.wording import counted, queues_of
from .common import TOPOLOGY_HELP, load_graph, load_subject, load_topology
from .output import require_outputs, say
from .recordings import FramesOption, is_recording, load_excerpt

_MOST_DEPENDENCIES = 20
_MOST_LINES = 1000


def command(
    subject: Annotated[
        str | None, typer.Argument(metavar="RULE|RECORDING|CASE|GRAPH", help="A rule, a group, or a file.")
    ] = None,
    plan_file: Annotated[str | None, typer.Argument(metavar="PLAN", help="A plan file.")] = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="What it follows, and why it is on its queue.")] = None,
    follows: Annotated[str | None, typer.Option(metavar="ID", help="Why --task follows this one.")] = None,
    barrier: Annotated[
        str | None,
        typer.Option(
            metavar="PLACE", help="What breaks without it: PACKET.COMMAND[.ENTRY], its path, or CALL[.ENTRY]."
        ),
    ] = None,
    wait: Annotated[
        str | None,
        typer.Option(metavar="PLACE", help="What breaks without it: PACKET[.WAIT], its path, or CALL[.WAIT]."),
    ] = None,
    dot: Annotated[str | None, typer.Option(metavar="FILE", help="Write the dependency graph for Graphviz.")] = None,
    all_edges: Annotated[bool, typer.Option("--all-edges", help="With --dot: also those that a path implies.")] = False,
    topology: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FILE", help=f"Without a PLAN. {TOPOLOGY_HELP} Default: discrete.")
    ] = None,
    frames: FramesOption = None,
    show_all: Annotated[bool, typer.Option("--all", help="Do not shorten long lists of dependencies.")] = False,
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
    syncproof explain RECORDING [--frames 3-5]         its tasks; --task and --dot too
    syncproof explain RECORDING --barrier 812          by the index of the call

    Without a PLAN, it explains the reference compiler's.
    """
    questions = [option for option in (task, barrier, wait, dot) if option is not None]
    for misuse, cause in (
        (len(questions) > 1, "ask one question at a time: --task, --barrier, --wait or --dot"),
        (questions and subject is None, "that question needs a GRAPH, a CASE or a RECORDING"),
        (frames is not None and subject is None, "--frames needs a RECORDING"),
        (follows is not None and task is None, "--follows needs --task"),
        (all_edges and dot is None, "--all-edges needs --dot"),
        (topology and plan_file, "a PLAN has its own queues, so --topology does not go with it"),
    ):
        if misuse:
            raise InvalidInput(cause)
    require_outputs(dot, inputs=(subject, plan_file, topology))

    place, most = wait if barrier is None else barrier, None if show_all else _MOST_DEPENDENCIES
    inputs: _Inputs | _Recording
    if subject is None:
        lines = list_rules(list(RULES.values()))
    elif not (questions or plan_file or frames or _names_a_file(subject)):
        lines = explain_rule(subject)
    else:
        if is_recording(subject, plan_file, for_plans={"--topology": topology}, for_recordings={"--frames": frames}):
            inputs = _Recording(subject, frames)
        else:
            inputs = _Inputs(subject, plan_file, topology)
        if dot is not None:
            write_file(dot, dependency_dot(inputs.analysis, inputs.queues(), every_edge=all_edges).encode())
            return
        if task is not None:
            lines = _about_task(inputs, task, follows, most)
        elif place is not None:
            lines = inputs.about_place(place, waits=barrier is None)
        else:
            lines = _about_every_task(inputs, most)
    say(*lines)


def _names_a_file(subject: str) -> bool:
    looks_like_one = subject == STANDARD_STREAM or subject.endswith((".json", ".jsonl", ".syncproof"))
    return subject not in RULES and (looks_like_one or os.access(subject, os.F_OK))


class _Inputs:
    """The graph, and the plan that was given or else the reference's."""

    def __init__(self, graph_file: str, plan_file: str | None, topology: str | None) -> None:
        self._source, self._topology = source_name(graph_file), load_topology(topology or "discrete")
        self._has_queues = topology is not None
        self.given: Plan | None = None
        if plan_file is None and kind_of(graph_file) != "case":
            self.graph = load_graph(graph_file)
        elif topology is None:
            self.graph, self.given, _ = load_subject(graph_file, plan_file)
        else:
            raise InvalidInput("a case has its own queues, so --topology does not go with it", source=self._source)

    @cached_property
    def analysis(self) -> Analysis:
        return analyse(self.graph)

    def heading(self) -> list[str]:
        return []

    def queues(self) -> dict[str, str]:
        return queues_of(self.plan()) if self.given or self._has_queues else {}

    def about_place(self, place: str, *, waits: bool) -> list[str]:
        plan = self.plan()
        return explain_sites(self.graph, plan, find_sites(plan, place, waits=waits))

    def about_queue(self, task: int) -> list[str]:
        reference = self.reference()
        return explain_queue(reference, self.given or reference.plan, task)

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


class _Recording:
    def __init__(self, file: str, frames: str | None) -> None:
        self._source, self._excerpt = source_name(file), load_excerpt(file, frames)

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self._excerpt)

    @property
    def analysis(self) -> Analysis:
        return self._outline.analysis

    def heading(self) -> list[str]:
        return [f"{counted(len(self._outline.commands), 'task')} in {self._excerpt.describe()}.", ""]

    def queues(self) -> dict[str, str]:
        pairs = zip(self._outline.graph.tasks, self._outline.commands, strict=True)
        return {task.id: commands.queue.name for task, commands in pairs}

    def about_place(self, place: str, *, waits: bool) -> list[str]:
        with from_source(self._source):
            return explain_call(self._excerpt, place, waits=waits)

    def about_queue(self, task: int) -> list[str]:
        commands = self._outline.commands[task]
        return [f"It runs on {commands.queue.name}.", *(f"  {name}: {text}" for name, text in commands.facts() if text)]

    def task(self, name: str) -> int:
        with from_source(self._source):
            return self._outline.task(name)


def _about_task(inputs: _Inputs | _Recording, name: str, other: str | None, most: int | None) -> list[str]:
    task = inputs.task(name)
    if other is None:
        order = explain_dependencies(inputs.analysis, task, most) + explain_consumers(inputs.analysis, task, most)
        return [*order, "", *inputs.about_queue(task)]
    if inputs.task(other) == task:
        raise InvalidInput("--task and --follows name the same task")
    return explain_order(inputs.analysis, task, inputs.task(other))


def _about_every_task(inputs: _Inputs | _Recording, most: int | None) -> list[str]:
    lines, count = inputs.heading(), len(inputs.analysis.graph.tasks)
    for task in range(count):
        if most and len(lines) >= _MOST_LINES:
            lines.append(f"And {counted(count - task, 'more task')}; --all lists them.")
            break
        lines += explain_dependencies(inputs.analysis, task, most)
    return [*lines, "", "For more, ask about one --task, --barrier or --wait."]

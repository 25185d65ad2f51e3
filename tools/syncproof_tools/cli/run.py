"""`syncproof run`."""

from typing import Annotated

import msgspec
import typer

from syncproof.compiler import Options, compile_graph
from syncproof_conformance.replay import Outcome, Replayer
from syncproof_conformance.replay.replayer import LAVAPIPE
from syncproof_model.documents import (
    Graph,
    InvalidInput,
    Plan,
    ResolvedGraph,
    Verdict,
    encode,
    from_source,
    read,
    resolve_graph,
    write_file,
)
from syncproof_model.documents.files import STANDARD_STREAM, source_name
from syncproof_tools.cli.common import (
    TOPOLOGY_HELP,
    GraphArgument,
    JsonOption,
    load_plan,
    load_topology,
)
from syncproof_tools.cli.output import print_json, require_outputs, say

_MOST_FRAMES = 100_000
_FRAMES_IN_FLIGHT = 2
_PROBLEMS_SHOWN = 10


def command(
    graph_path: GraphArgument,
    plan_path: Annotated[
        str | None, typer.Option("--plan", metavar="PLAN", help="Run this plan, instead of compiling one.")
    ] = None,
    topology: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FILE", help=f"{TOPOLOGY_HELP} Default: discrete, or a GPU's own.")
    ] = None,
    alias: Annotated[bool, typer.Option("--alias", help="Compile with shared transient memory.")] = False,
    frames: Annotated[int, typer.Option(min=1, max=_MOST_FRAMES, metavar="N", help="How many frames to run.")] = 1,
    device: Annotated[
        str, typer.Option(metavar="NAME", help="lavapipe, gpu, or a GPU's number or name from `syncproof devices`.")
    ] = LAVAPIPE,
    seed: Annotated[int, typer.Option(metavar="N", help="Varies the orders in which the test device runs queues.")] = 0,
    witness_path: Annotated[
        str | None,
        typer.Option(
            "--witness", metavar="FILE", help="Follow the packet order in this output of `check --engine z3 --json`."
        ),
    ] = None,
    receipt_path: Annotated[
        str | None, typer.Option("--receipt", metavar="FILE", help="Write what was submitted to this file.")
    ] = None,
    trace_path: Annotated[
        str | None, typer.Option("--trace", metavar="FILE", help="Write the GPU timestamps as a Perfetto trace.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a graph on Vulkan, and compare its data with running the tasks one at a time."""
    if plan_path is None and witness_path is not None:
        raise InvalidInput("--witness needs the --plan that it is a witness against")
    if plan_path is not None and alias:
        raise InvalidInput("--alias is for compiling; a --plan says in `memory` what it shares")
    require_outputs(receipt_path, trace_path, inputs=(graph_path, plan_path, topology, witness_path), as_json=as_json)
    document = read(graph_path, Graph)
    with from_source(source_name(graph_path)):
        graph = resolve_graph(document)
    witness = _load_witness(witness_path) if witness_path else ()
    frames = max([frames, *(frame + 1 for frame, _ in witness)])
    with Replayer(device) as replayer:
        if plan_path is None:
            queues = load_topology(topology or "discrete") if topology or device == LAVAPIPE else replayer.topology()
            with from_source(source_name(graph_path)):
                plan = compile_graph(
                    graph, queues, Options(alias=alias, in_flight=_FRAMES_IN_FLIGHT if frames > 1 else None)
                )
        else:
            plan = _given_plan(plan_path, graph, topology)
        with from_source(source_name(plan_path or graph_path)):
            outcome = replayer.run(document, plan, frames, seed, witness=witness, timestamps=trace_path is not None)
    if receipt_path is not None and outcome.receipt is not None:
        write_file(receipt_path, encode(outcome.receipt))
    if trace_path is not None and outcome.timings is not None:
        from syncproof_conformance.exports.perfetto import perfetto_trace

        write_file(trace_path, perfetto_trace(outcome.timings, plan))
    if as_json:
        fields = msgspec.structs.asdict(outcome)
        print_json(
            {"ok": outcome.ok, "frames": frames}
            | {name: fields[name] for name in fields if name not in ("receipt", "timings")}
        )
    else:
        say(*_describe(outcome, graph, plan, frames), err=STANDARD_STREAM in (receipt_path, trace_path))
    if not outcome.ok:
        raise typer.Exit(1)


def _given_plan(path: str, graph: ResolvedGraph, topology: str | None) -> Plan:
    plan = load_plan(path, graph)
    if topology is not None:
        offered = {(queue.id, queue.family, queue.capabilities) for queue in load_topology(topology).queues}
        for position, queue in enumerate(plan.queues):
            if (queue.id, queue.family, queue.capabilities) not in offered:
                cause = f"the topology {topology} has no such queue; without --topology the plan's own queues are used"
                raise InvalidInput(cause, f"$.queues[{position}]", source_name(path))
    return plan


def _load_witness(path: str) -> tuple[tuple[int, int], ...]:
    for violation in read(path, Verdict).violations:
        if violation.witness and violation.witness.packets:
            return violation.witness.packets
    raise InvalidInput("no violation here has a witness that is an order of packets", source=source_name(path))


def _describe(outcome: Outcome, graph: ResolvedGraph, plan: Plan, frames: int) -> list[str]:
    problems = outcome.problems
    lines = problems[:_PROBLEMS_SHOWN]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"... and {len(problems) - _PROBLEMS_SHOWN} more; --json lists them all")
    if outcome.stand_ins:
        lines.append(
            f"note: {_count(len(outcome.stand_ins), 'access')} needed another command, such as {outcome.stand_ins[0]}"
        )
    if outcome.false_alarms:
        lines.append(f"note: {_count(outcome.false_alarms, 'known false alarm')} of the validation layer set aside")
    if not outcome.executions:
        return [*lines, "FAILED: the plan is too wrong to run: a driver could hang or crash on it"]
    work = f"{_count(len(graph.tasks), 'task')}, {_count(len(plan.queues), 'queue')}, {_count(frames, 'frame')}"
    ran = f"{work}, {_count(outcome.executions, 'execution')} on {outcome.device}"
    if outcome.ok:
        return [
            *lines,
            f"ok: {ran}; {_count(outcome.comparisons, 'read')} matched, and the validation layer found nothing",
        ]
    found = f"{_count(len(outcome.wrong_data), 'wrong read')}, {_count(len(outcome.messages), 'layer message')}"
    return [*lines, f"FAILED: {found}, {_count(len(outcome.violations), 'violation')} ({ran})"]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("es" if noun.endswith("s") else "s") * (number != 1)
